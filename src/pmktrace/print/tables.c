#include "pmktrace/print/tables.h"

#include "base/array.h"
#include "pmktrace/print/table_draw.h"
#include "pmktrace/print/table_sum.h"

#define SLOTS_MAX 16384

struct table_slot {
    char *host;
    uint64_t index;
    struct table coming, whole;
    bool gathering, has_whole;
    bool is_retired; /* its host was lost, so no later copy replaces it */
    bool has_ended;  /* its host has stopped, so this is all that it has of its period */
};

static bool is_of(const struct table_slot *slot, const struct pmev_param *host)
{
    return host->data && record_text_is(host->data, host->size, slot->host);
}

static struct table_slot *find_slot(struct tables *tables, const struct pmev_param *host,
                                    uint64_t index)
{
    struct table_slot *spare = NULL;

    for (size_t i = 0; i < tables->nslots; i++) {
        struct table_slot *slot = &tables->slots[i];

        if (slot->index != index || !is_of(slot, host))
            continue;
        if (!slot->is_retired)
            return slot;
        spare = slot->has_whole ? spare : slot;
    }
    if (spare) {
        spare->is_retired = false;
        return spare;
    }
    struct table_slot *slots =
        tables->nslots < SLOTS_MAX ? grow(tables->slots, tables->nslots, sizeof(*slots)) : NULL;
    if (!slots)
        return NULL;
    tables->slots = slots;
    slots[tables->nslots] =
        (struct table_slot){ .host = strndup(host->data, host->size), .index = index };
    return slots[tables->nslots].host ? &slots[tables->nslots++] : NULL;
}

static struct table_slot *gathering_slot(const struct tables *tables, const struct pmev_param *host)
{
    for (size_t i = 0; i < tables->nslots; i++)
        if (tables->slots[i].gathering && (!host || is_of(&tables->slots[i], host)))
            return &tables->slots[i];
    return NULL;
}

static void set_gathering(struct tables *tables, struct table_slot *slot, bool gathering)
{
    if (slot->coming.kind == SPEC_LIST && slot->gathering != gathering)
        tables->nlists += gathering ? 1 : -1;
    slot->gathering = gathering;
}

static bool is_final(const struct table_slot *slot)
{
    return slot->has_whole && slot->whole.head[SUMMARY_FINAL];
}

static const struct table *combine(struct tables *tables, size_t index, bool only_final)
{
    struct table *table = &tables->combined;
    bool is_first = true;

    for (const struct table_slot *slot = tables->slots;
         slot && slot < tables->slots + tables->nslots; slot++) {
        if (slot->index != index || !(only_final ? is_final(slot) : slot->has_whole))
            continue;
        if (table_add_part(table, &slot->whole, is_first) == 0)
            is_first = false;
        else
            table->head[SUMMARY_LOST] += slot->whole.head[SUMMARY_EVENTS];
    }
    if (is_first)
        return NULL;
    if (table->is_partial)
        table_sum(table);
    bool is_cut = table->kind != SPEC_LIST && !tables->ignores_top;
    table_sort(table, is_cut ? table->head[SUMMARY_TOP] : 0);
    return table;
}

const struct table *tables_get(struct tables *tables, size_t index)
{
    return combine(tables, index, false);
}

static bool is_crowded(const struct table *table)
{
    const struct table_row *last = table->count ? &table->rows[table->count - 1] : NULL;

    return table->count > 1 && last->is_overflow && last->figures[0] > last[-1].figures[0];
}

/* What is drawn only to be drawn over is not counted. */
static void draw(struct tables *tables, bool only_final, bool counts, bool json,
                 struct output *output)
{
    size_t height = tables->in_place ? table_screen_height() : SIZE_MAX;
    bool follows = tables->has_printed && !tables->in_place;

    table_erase(tables->lines_drawn, output);
    size_t start = table_begin_screen(tables->in_place, output);
    for (size_t index = 0; index < SPEC_TABLES_MAX; index++) {
        const struct table *table = combine(tables, index, only_final);

        if (!table || (table->kind == SPEC_LIST && tables->hides_lists))
            continue;
        if (tables->take_table)
            tables->take_table(tables->context, table);
        else if (json)
            table_draw_json(table, tables->nsec, output);
        else
            table_draw_text(table, height, follows, output);
        follows = true;
        tables->missed += counts ? table->head[SUMMARY_LOST] : 0;
        tables->was_crowded |= counts && is_crowded(table);
        tables->has_printed |= counts;
    }
    tables->lines_drawn = tables->in_place ? table_end_screen(start, height, output) : 0;
}

/* How many tables wait to be printed, of periods that began before a time. */
static size_t count_final(const struct tables *tables, uint64_t before)
{
    size_t count = 0;

    for (const struct table_slot *slot = tables->slots;
         slot && slot < tables->slots + tables->nslots; slot++)
        count += is_final(slot) && slot->whole.head[SUMMARY_START] < before;
    return count;
}

static void print_period(struct tables *tables, bool json, struct output *output)
{
    for (size_t i = 0; i < tables->nslots; i++) {
        uint64_t *head = tables->slots[i].whole.head;

        if (tables->slots[i].has_ended && count_final(tables, head[SUMMARY_START] + 1))
            head[SUMMARY_FINAL] = 1;
    }
    draw(tables, true, true, json, output);
    for (struct table_slot *slot = tables->slots; slot && slot < tables->slots + tables->nslots;
         slot++) {
        if (is_final(slot)) {
            tables->past_events += slot->whole.head[SUMMARY_EVENTS];
            slot->has_whole = false;
        }
    }
}

/* In an archive of the first release, a head does not say how many events there are. */
static void count_events(struct table *table)
{
    for (size_t i = 0, given = table->head[SUMMARY_EVENTS]; i < table->count && !given; i++)
        table->head[SUMMARY_EVENTS] += table->kind <= SPEC_HIST ? table->rows[i].figures[0] : 0;
}

/* An archive does not say how many hosts it has, so there a period ends when the next begins. */
static bool has_whole_period(const struct tables *tables, uint64_t ntables)
{
    size_t count = 0;

    if (tables->has_hosts && tables->nhosts == 0)
        return false;
    for (size_t i = 0; i < tables->nslots; i++)
        count += is_final(&tables->slots[i]) && !tables->slots[i].is_retired;
    return count >= ntables * (tables->nhosts ? tables->nhosts : 1);
}

static void complete(struct tables *tables, struct table_slot *slot, bool json,
                     struct output *output)
{
    struct table spare = slot->whole;

    set_gathering(tables, slot, false);
    slot->whole = slot->coming;
    slot->coming = spare;
    slot->has_whole = true;
    count_events(&slot->whole);
    const uint64_t *head = slot->whole.head;
    if (has_whole_period(tables, head[SUMMARY_TABLES]))
        print_period(tables, json, output);
    else if (tables->in_place && !tables->has_printed && slot->index + 1 == head[SUMMARY_TABLES])
        draw(tables, false, false, json, output);
    tables->events = tables->past_events;
    for (slot = tables->slots; slot && slot < tables->slots + tables->nslots; slot++)
        tables->events += slot->has_whole ? slot->whole.head[SUMMARY_EVENTS] : 0;
}

static int read_record(const struct tables *tables, struct pmev_cursor *cursor, bool is_head,
                       struct table_record *record)
{
    const char *own = tables->host ? tables->host : "localhost";
    int code = 0;

    *record = (struct table_record){ .of_fleet = tables->has_hosts, .keys_as = tables->keys_as };
    while (record->count < TABLE_PARAMS_MAX &&
           (code = pmev_cursor_param(cursor, &record->params[record->count])) > 0)
        record->count++;
    if (is_head)
        record->of_fleet =
            record->count == SUMMARY_HEAD_FIELDS + 1 || record->count == SUMMARY_COLUMNS + 1;
    record->host =
        (struct pmev_param){ .type = PM_TYPE_STRING, .data = own, .size = (uint32_t)strlen(own) };
    if (record->of_fleet && record->count)
        record->host = record->params[--record->count];
    return code < 0 || record->host.type != PM_TYPE_STRING ? PM_ERR_CONV : 0;
}

static int take_head(struct tables *tables, struct plans *plans, const struct table_record *record,
                     struct output *output, struct table_slot **out)
{
    bool is_new = record->count >= SUMMARY_HEAD_FIELDS;
    uint64_t index = is_new ? record->params[SUMMARY_INDEX].atom.ull : 0;
    struct table_slot *slot = gathering_slot(tables, &record->host);

    if (slot)
        set_gathering(tables, slot, false);
    if (index >= SPEC_TABLES_MAX)
        return PM_ERR_CONV;
    if (!(slot = *out = find_slot(tables, &record->host, index)))
        return -ENOMEM;
    /* A host that has not reported on the last period is not waited for any longer. */
    if (is_final(slot) || (is_new && count_final(tables, record->params[SUMMARY_START].atom.ull)))
        print_period(tables, plans->json, output);
    tables->has_hosts = record->of_fleet;
    int code = table_read_head(&slot->coming, plans, record);
    set_gathering(tables, slot, code == 0);
    return code;
}

int tables_take(struct tables *tables, struct plans *plans, const struct pmev_param *common,
                struct pmev_cursor *cursor, struct output *output)
{
    const struct pmev_param *probe = &common[PMEV_PROBE];
    bool is_head = record_text_is(probe->data, probe->size, SUMMARY_HEAD_PROBE);
    struct table_record record;
    struct table_slot *slot = NULL;
    int code = read_record(tables, cursor, is_head, &record);

    tables->nsec = common[PMEV_TIME].atom.ull;
    if (code == 0 && is_head)
        code = take_head(tables, plans, &record, output, &slot);
    else if (code == 0 &&
             (slot = gathering_slot(tables, &record.host))) /* or its head was missed */
        code = table_read_row(&slot->coming,
                              record_text_is(probe->data, probe->size, SUMMARY_OVERFLOW_PROBE),
                              plans->json, &record);
    if (slot && code < 0)
        set_gathering(tables, slot, false);
    else if (slot && table_is_whole(&slot->coming))
        complete(tables, slot, plans->json, output);
    return code;
}

int tables_take_lines(struct tables *tables, const struct pmev_param *host, size_t start, bool json,
                      struct output *output)
{
    struct table_slot *slot = gathering_slot(tables, tables->has_hosts ? host : NULL);

    if (!slot || slot->coming.kind != SPEC_LIST)
        return 0;
    if (table_add_lines(&slot->coming, output->text + start, output->length - start) < 0)
        return -ENOMEM;
    output->length = start;
    if (table_is_whole(&slot->coming))
        complete(tables, slot, json, output);
    return 1;
}

void tables_break(struct tables *tables)
{
    for (size_t i = 0; i < tables->nslots; i++)
        set_gathering(tables, &tables->slots[i], false);
    tables->lines_drawn = 0; /* so that its line is not drawn over */
}

void tables_retire(struct tables *tables, const char *host, size_t size)
{
    for (size_t i = 0; i < tables->nslots && tables->has_hosts; i++) {
        struct table_slot *slot = &tables->slots[i];

        if (!slot->has_whole || !slot->whole.is_partial || !record_text_is(host, size, slot->host))
            continue;
        slot->is_retired = true;
        slot->whole.head[SUMMARY_FINAL] |= slot->whole.head[SUMMARY_START] != 0;
    }
}

void tables_end_host(struct tables *tables, const struct pmev_param *host)
{
    for (size_t i = 0; i < tables->nslots; i++)
        tables->slots[i].has_ended |= is_of(&tables->slots[i], host);
}

void tables_finish(struct tables *tables, bool json, struct output *output)
{
    bool in_place = tables->in_place, has_news = false;

    if (count_final(tables, UINT64_MAX))
        print_period(tables, json, output);
    for (const struct table_slot *slot = tables->slots;
         slot && slot < tables->slots + tables->nslots; slot++)
        has_news |=
            slot->has_whole && (!slot->whole.head[SUMMARY_START] || !tables->has_printed ||
                                slot->whole.head[SUMMARY_EVENTS] || slot->whole.head[SUMMARY_LOST]);
    if (tables->has_printed) /* the last whole period stays */
        tables->lines_drawn = 0;
    tables->in_place = false;
    if (has_news)
        draw(tables, false, true, json, output);
    tables->in_place = in_place;
    tables->past_events = tables->events;
    tables_clear(tables);
}

void tables_clear(struct tables *tables)
{
    for (size_t i = 0; i < tables->nslots; i++) {
        free(tables->slots[i].host);
        table_clear(&tables->slots[i].coming);
        table_clear(&tables->slots[i].whole);
    }
    free(tables->slots);
    table_clear(&tables->combined);
    tables->slots = NULL;
    tables->nslots = tables->nlists = 0;
    tables->combined = (struct table){ 0 };
}
