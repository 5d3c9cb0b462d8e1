#include "export/profile/profile.h"

#include "base/array.h"
#include "engine/stats/summary_records.h"
#include "schema/frame.h"
#include "schema/names.h"

#include <errno.h>
#include <inttypes.h>
#include <pcp/event_archive.h>
#include <sys/param.h>

#define NO_FIELD SIZE_MAX

enum { TABLES_MAX = 16384 };

/* Where one shape of record has what is wanted. */
struct places {
    size_t stack, sum, final, index, host, duration;
};

void profile_init(struct profile *profile, struct glossary glossary)
{
    *profile = (struct profile){ .glossary = glossary };
    for (int i = 0; i < PMEV_COMMONS; i++)
        profile->shapes.common[i] = shapes_common(i)->desc.pmid;
}

void profile_clear(struct profile *profile)
{
    open_waits_weigh(&profile->open_waits, 0);
    call_tree_clear(&profile->tree);
    shapes_clear(&profile->shapes, free);
    for (size_t i = 0; i < profile->ntables; i++) {
        free(profile->tables[i].host);
        free(profile->tables[i].coming.rows);
        free(profile->tables[i].whole.rows);
    }
    free(profile->tables);
}

static const struct places *places_of(const struct profile *profile, struct shape *shape)
{
    struct places *places = shape->user;

    if (places || !(places = shape->user = malloc(sizeof(*places))))
        return places;
    *places = (struct places){ NO_FIELD, NO_FIELD, NO_FIELD, NO_FIELD, NO_FIELD, NO_FIELD };
    for (size_t i = shape->count; i-- > 0;) {
        char *metric =
            profile->glossary.metric_name(profile->glossary.context, shape->fields[i].pmid);
        const char *name = metric ? names_last_part(metric) : "";
        bool is_text = shape->fields[i].type == PM_TYPE_STRING;

        if (is_text && strcmp(name, FRAME_FIELD) == 0)
            places->stack = i;
        if (!is_text && names_after(name, "row_sum"))
            places->sum = i;
        if (!is_text && strcmp(name, "table_final") == 0)
            places->final = i;
        if (!is_text && strcmp(name, "table_index") == 0)
            places->index = i;
        if (!is_text && strcmp(name, "duration_ns") == 0)
            places->duration = i;
        if (is_text && metric && strcmp(metric, NAMES_HOST) == 0)
            places->host = i;
        free(metric);
    }
    return places;
}

static struct call_node *add_label(struct profile *profile, struct call_node *node,
                                   const struct pmev_param *key)
{
    char digits[PUT_NUMBER_MAX];

    if (key->type == PM_TYPE_STRING)
        return call_tree_label(&profile->tree, node, key->data, key->size);
    char *end = key->type == PM_TYPE_64 ? put_signed(digits, key->atom.ll)
                                        : put_unsigned(digits, key->atom.ull);
    return call_tree_label(&profile->tree, node, digits, (size_t)(end - digits));
}

static int note_record(struct profile *profile, uint64_t nsec, bool in_nsec, struct why *why)
{
    if (profile->records++ == 0) {
        profile->tree.in_nsec = in_nsec;
        profile->first = nsec;
    }
    profile->first = MIN(profile->first, nsec);
    profile->last = MAX(profile->last, nsec);
    if (profile->tree.in_nsec != in_nsec)
        return why_set(why, -EINVAL,
                       "some of these stacks are counted and some are timed, so they cannot be "
                       "added up; give a spec that chooses one kind");
    return 0;
}

static int take_event(struct profile *profile, const struct shaped *record,
                      const struct places *places, struct why *why)
{
    bool is_span = record->shape->kind == RECORD_SPAN;
    bool is_open = profile->times_open_waits && !is_span && places->duration != NO_FIELD;
    int32_t tid = record->common[PMEV_TID].atom.l;

    if (places->stack == NO_FIELD) {
        profile->passed_over++;
        return 0;
    }
    const struct pmev_param *stack = &record->fields[places->stack];
    struct call_node *node = add_label(profile, &profile->tree.root, &record->common[PMEV_COMM]);
    if (!(node = call_tree_stack(&profile->tree, node, stack->data, stack->size)))
        return why_no_memory(why);
    int code = note_record(profile, record->nsec, is_span || is_open, why);
    if (code < 0)
        return code;
    if (is_open) {
        uint64_t start = record->nsec - record->fields[places->duration].atom.ull;
        return open_waits_add(&profile->open_waits, tid, start, node) ? 0 : why_no_memory(why);
    }
    open_waits_end(&profile->open_waits, tid);
    call_tree_weigh(node, is_span ? shapes_duration(record) : 1);
    return 0;
}

static void weigh_copy(struct profile *profile, struct profile_table *table)
{
    struct profile_copy *whole = &table->whole;

    for (size_t i = 0; i < whole->count; i++)
        call_tree_weigh(whole->rows[i].node, whole->rows[i].weight);
    profile->missed += whole->lost;
    whole->count = whole->lost = table->expected = 0;
}

void profile_finish(struct profile *profile, uint64_t nsec)
{
    open_waits_weigh(&profile->open_waits, nsec);
    for (size_t i = 0; i < profile->ntables; i++)
        weigh_copy(profile, &profile->tables[i]);
}

static void complete_copy(struct profile *profile, struct profile_table *table)
{
    free(table->whole.rows);
    table->whole = table->coming;
    table->coming = (struct profile_copy){ 0 };
    table->expected = 0;
    if (table->is_final)
        weigh_copy(profile, table);
}

/* A table that has no key named stack is passed over. */
static void take_head(struct profile *profile, struct profile_table *table,
                      const struct shaped *record, size_t final)
{
    const struct pmev_param *keys = &record->fields[SUMMARY_KEYS];

    table->expected = table->nkeys = 0;
    table->stack_key = NO_FIELD;
    if (record->count <= SUMMARY_PROBE || keys->type != PM_TYPE_STRING)
        return;
    for (const char *key = keys->data, *end = key + keys->size; key < end; table->nkeys++) {
        size_t length =
            (size_t)((const char *)(memchr(key, ',', (size_t)(end - key)) ?: end) - key);
        if (record_text_is(key, length, FRAME_FIELD))
            table->stack_key = table->nkeys;
        key += length + 1;
    }
    if (table->stack_key == NO_FIELD)
        return;
    free(table->coming.rows);
    table->coming = (struct profile_copy){ .lost = record->fields[SUMMARY_LOST].atom.ull };
    table->is_final = final != NO_FIELD && record->fields[final].atom.ull;
    table->weighs_time = record->fields[SUMMARY_UNIT].size > 0;
    if ((table->expected = record->fields[SUMMARY_ROWS].atom.ull) == 0)
        complete_copy(profile, table);
}

static int take_row(struct profile *profile, struct profile_table *table,
                    const struct shaped *record, size_t sum, struct why *why)
{
    struct profile_copy *coming = &table->coming;
    struct call_node *node = &profile->tree.root;
    bool is_overflow = strcmp(record->shape->probe, SUMMARY_OVERFLOW_PROBE) == 0;
    size_t nkeys = is_overflow ? 0 : table->nkeys;
    const struct pmev_param *stack = &record->fields[table->stack_key];

    if (record->count <= nkeys || (!is_overflow && stack->type != PM_TYPE_STRING))
        return why_set(why, PM_ERR_CONV, "a table's row does not fit its head");
    for (size_t i = 0; i < nkeys; i++)
        node = i == table->stack_key ? node : add_label(profile, node, &record->fields[i]);
    node = is_overflow ? call_tree_label(&profile->tree, node, "(other)", strlen("(other)"))
                       : call_tree_stack(&profile->tree, node, stack->data, stack->size);
    struct profile_row *rows = grow(coming->rows, coming->count, sizeof(*rows));
    coming->rows = rows ?: coming->rows;
    if (!node || !rows)
        return why_no_memory(why);
    const struct pmev_param *weight = &record->fields[sum == NO_FIELD ? nkeys : sum];
    if (weight->type == PM_TYPE_64 && weight->atom.ll < 0)
        return why_set(why, -ERANGE, "a sum is below zero, and so cannot be a width");
    rows[coming->count++] = (struct profile_row){ node, weight->atom.ull };
    int code = note_record(profile, record->nsec, table->weighs_time && sum != NO_FIELD, why);
    if (coming->count == table->expected)
        complete_copy(profile, table);
    return code;
}

static struct profile_table *add_table(struct profile *profile, struct pmev_param host,
                                       uint64_t index)
{
    struct profile_table *tables = profile->ntables < TABLES_MAX
                                       ? grow(profile->tables, profile->ntables, sizeof(*tables))
                                       : NULL;

    if (!tables)
        return NULL;
    profile->tables = tables;
    tables[profile->ntables] =
        (struct profile_table){ .host = strndup(host.data, host.size), .index = index };
    return tables[profile->ntables].host ? &tables[profile->ntables++] : NULL;
}

/* The records of several hosts may come in any order, but those of one do not. */
static int take_table_record(struct profile *profile, const struct shaped *record,
                             const struct places *places, struct why *why)
{
    bool is_head = strcmp(record->shape->probe, SUMMARY_HEAD_PROBE) == 0;
    uint64_t index = places->index == NO_FIELD ? 0 : record->fields[places->index].atom.ull;
    struct pmev_param host = { .data = "" };
    struct profile_table *headed = NULL;

    if (places->host != NO_FIELD)
        host = record->fields[places->host];
    for (size_t i = 0; i < profile->ntables; i++) {
        struct profile_table *table = &profile->tables[i];

        if (!record_text_is(host.data, host.size, table->host))
            continue;
        if (!is_head && table->expected)
            return take_row(profile, table, record, places->sum, why);
        table->expected = 0;
        headed = table->index == index ? table : headed;
    }
    if (is_head && !headed && !(headed = add_table(profile, host, index)))
        return why_no_memory(why);
    if (is_head)
        take_head(profile, headed, record, places->final);
    return 0;
}

static int take_record(struct profile *profile, const struct shaped *record, struct why *why)
{
    if (!record->shape) {
        profile->missed += MAX(record->head.missed, 1); /* an interruption has no count */
        for (size_t i = 0; i < profile->ntables; i++)
            profile->tables[i].expected = 0;
        open_waits_weigh(&profile->open_waits, 0); /* their ends may be in the gap */
        return 0;
    }
    if (shapes_is_span_end(record) || record->shape->kind == RECORD_NOTE)
        return 0;
    const struct places *places = places_of(profile, record->shape);
    if (!places)
        return why_no_memory(why);
    if (record->shape->kind != RECORD_ROW)
        return take_event(profile, record, places, why);
    return take_table_record(profile, record, places, why);
}

int profile_take(struct profile *profile, const pmValueSet *records, uint64_t until,
                 struct why *why)
{
    struct pmev_cursor cursor;
    struct shaped *record = malloc(sizeof(*record));
    int code = record ? 0 : -ENOMEM, taken = 0;

    for (int i = 0; i < records->numval && code >= 0 && taken == 0; i++) {
        code = pmev_cursor_init(&cursor, records, i);
        while (code >= 0 && taken == 0 &&
               (code = shapes_read(&profile->shapes, &cursor, NULL, record)) > 0) {
            bool is_row = record->shape && record->shape->kind == RECORD_ROW;
            bool is_late = record->nsec > until && !is_row && !shapes_is_span_end(record);
            taken = is_late ? 1 : take_record(profile, record, why);
        }
    }
    free(record);
    return code < 0 ? why_set(why, code, "cannot read the events: %s", pmErrStr(code)) : taken;
}

const char *profile_describe_total(const struct profile *profile, char text[2 * PUT_NUMBER_MAX])
{
    uint64_t total = profile->tree.root.total;

    if (profile->tree.in_nsec)
        put_duration(text, (double)total);
    else
        sprintf(text, "%" PRIu64 "%s", total, profile->ntables ? " in all" : " samples");
    return text;
}
