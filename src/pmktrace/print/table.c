#include "pmktrace/print/table.h"

#include "schema/frame.h"
#include "schema/value.h"

#define SIGN_BIT (1ULL << 63)

static bool says(const struct pmev_param *param, const char *text)
{
    return record_text_is(param->data, param->size, text);
}

static bool is_number(const struct pmev_param *param)
{
    return param->type == PM_TYPE_64 || param->type == PM_TYPE_U64;
}

static struct pmev_param text_param(const char *text, size_t length)
{
    return (struct pmev_param){ .type = PM_TYPE_STRING, .data = text, .size = (uint32_t)length };
}

static size_t end_text(struct table *table, char *end)
{
    size_t start = table->strings.length;

    *end++ = '\0';
    output_commit(&table->strings, end);
    return start;
}

size_t table_keep_text(struct table *table, const char *text, size_t length)
{
    return end_text(table, put_bytes(output_reserve(&table->strings, length + 1), text, length));
}

/* Keeps the parameter as the printer would show it. */
static size_t keep(struct table *table, struct pmev_param param, const struct naming_style *style,
                   bool json)
{
    return end_text(
        table, value_put(output_reserve(&table->strings, value_room(&param)), style, &param, json));
}

static size_t keep_stack(struct table *table, struct pmev_param stack, bool json)
{
    struct output bare = { 0 };
    struct frame frame;
    size_t start = table->strings.length;

    for (const char *at = stack.data, *end = at + stack.size;
         table->keys_as == TABLE_KEYS_AS_FUNCTIONS && frame_next(&at, end, &frame);)
        output_print(&bare, "%s%.*s", bare.length ? "\n" : "", (int)frame.function.length,
                     frame.function.start);
    if (bare.length)
        stack = text_param(bare.text, bare.length);
    if (json) {
        keep(table, stack, NULL, true);
    } else {
        value_print_stack(&table->strings, &stack);
        end_text(table, output_reserve(&table->strings, 1));
    }
    free(bare.text);
    return start;
}

/* Takes the first item from a list with commas. */
static struct pmev_param take_item(struct pmev_param *list)
{
    const char *comma = memchr(list->data, ',', list->size);
    struct pmev_param item =
        text_param(list->data, comma ? (size_t)(comma - list->data) : list->size);

    list->data += item.size + (comma != NULL);
    list->size -= item.size + (comma != NULL);
    return item;
}

static uint64_t take_scale(struct pmev_param *scales)
{
    struct pmev_param item = take_item(scales);
    char digits[PUT_NUMBER_MAX];

    snprintf(digits, sizeof(digits), "%.*s", (int)item.size, item.data);
    return strtoull(digits, NULL, 10);
}

static int read_keys(struct table *table, struct plans *plans, const struct table_record *record,
                     struct pmev_param *scales)
{
    const struct pmev_param *probe = &record->params[SUMMARY_PROBE];
    const struct line_plan *plan = probe->size ? plans_find(plans, probe->data, probe->size) : NULL;

    for (struct pmev_param names = record->params[SUMMARY_KEYS]; names.size; table->nkeys++) {
        struct pmev_param name = take_item(&names);
        struct table_column *key = &table->keys[table->nkeys];

        if (table->nkeys == SPEC_TABLE_KEYS_MAX)
            return PM_ERR_CONV;
        key->name = keep(table, name, NULL, plans->json);
        key->scale = take_scale(scales);
        key->is_stack = says(&name, FRAME_FIELD) || says(&name, "end_" FRAME_FIELD);
        if (plan && plan->naming)
            key->style = naming_find(plan->naming, table_text(table, key->name));
        if (says(&name, "host"))
            table->host_key = table->nkeys;
    }
    table->host = keep(table, record->host, NULL, plans->json);
    if (!record->of_fleet || table->is_partial || table->host_key != TABLE_NO_KEY ||
        table->kind == SPEC_LIST)
        return 0;
    memmove(table->keys + 1, table->keys, table->nkeys++ * sizeof(*table->keys));
    table->keys[0] = (struct table_column){ .name = keep(table, text_param("host", strlen("host")),
                                                         NULL, plans->json) };
    table->host_key = 0;
    table->host_is_added = true;
    return 0;
}

static void add_column(struct table *table, struct pmev_param name, uint64_t scale, bool json)
{
    table->columns[table->ncolumns++] = (struct table_column){
        .name = keep(table, name, NULL, json), .scale = scale, .is_buckets = says(&name, "buckets")
    };
}

/* In an archive of the first release, a table's head says only its kind. */
static void add_usual_columns(struct table *table, bool in_nsec, bool json)
{
    const struct spec_column *usual;

    for (size_t i = 0, count = spec_usual_columns(table->kind, &usual); i < count; i++)
        add_column(table, text_param(usual[i].name, strlen(usual[i].name)), i && in_nsec, json);
    table->head[SUMMARY_RANK] = table->kind == SPEC_SUM;
    table->head[SUMMARY_TABLES] = 1;
}

/* Returns the names of the other columns. */
static struct pmev_param take_partial(struct table *table, struct pmev_param names)
{
    static const char mark[] = "," SUMMARY_PARTIAL;
    const char *found = names.size ? memmem(names.data, names.size, mark, strlen(mark)) : NULL;

    if (!found)
        return names;
    size_t length = (size_t)(found - names.data);
    table->is_partial = true;
    table->partial =
        table_keep_text(table, found + strlen(mark), names.size - length - strlen(mark));
    return text_param(names.data, length);
}

int table_read_head(struct table *table, struct plans *plans, const struct table_record *record)
{
    const struct pmev_param *head = record->params;
    bool is_old = record->count < SUMMARY_HEAD_FIELDS;

    *table = (struct table){ .strings = { table->strings.text, 0, table->strings.capacity },
                             .kind = SPEC_COUNT,
                             .host_key = TABLE_NO_KEY,
                             .keys_as = record->keys_as,
                             .rows = table->rows,
                             .capacity = table->capacity };
    for (size_t i = 0; i < (is_old ? SUMMARY_COLUMNS : SUMMARY_HEAD_FIELDS); i++) {
        bool is_text = i >= SUMMARY_KIND && i <= SUMMARY_SCALES;

        if (i >= record->count || (is_text ? head[i].type != PM_TYPE_STRING : !is_number(&head[i])))
            return PM_ERR_CONV;
        table->head[i] = is_text ? 0 : head[i].atom.ull;
    }
    while (!says(&head[SUMMARY_KIND], spec_summary_name(table->kind)))
        if (table->kind++ == SPEC_LIST)
            return PM_ERR_CONV;
    table->value = keep(table, head[SUMMARY_VALUE], NULL, plans->json);
    struct pmev_param scales = is_old ? text_param("", 0) : head[SUMMARY_SCALES];
    struct pmev_param names = is_old ? scales : take_partial(table, head[SUMMARY_COLUMNS]);
    int code = read_keys(table, plans, record, &scales);
    if (is_old)
        add_usual_columns(table, says(&head[SUMMARY_UNIT], SUMMARY_NSEC), plans->json);
    while (names.size && code == 0) {
        if (table->ncolumns == SPEC_COLUMNS_MAX)
            return PM_ERR_CONV;
        add_column(table, take_item(&names), take_scale(&scales), plans->json);
    }
    return table->ncolumns || table->kind == SPEC_LIST ? code : PM_ERR_CONV;
}

static struct table_row *add_row(struct table *table)
{
    if (table->count == table->capacity) {
        struct table_row *rows = reallocarray(table->rows, 2 * table->count + 1, sizeof(*rows));
        if (!rows)
            return NULL;
        table->rows = rows;
        table->capacity = 2 * table->count + 1;
    }
    struct table_row *row = &table->rows[table->count];
    *row = (struct table_row){ .order = table->count++ };
    return row;
}

static size_t keep_key(struct table *table, size_t index, const struct pmev_param *param, bool json)
{
    const struct table_column *key = &table->keys[index];
    double number = param->type == PM_TYPE_64 ? (double)param->atom.ll : (double)param->atom.ull;

    if (param->type == PM_TYPE_STRING && index == table->host_key && param->size == 0)
        return table->host;
    if (table->keys_as == TABLE_KEYS_AS_SENT)
        return param->type == PM_TYPE_STRING ? table_keep_text(table, param->data, param->size)
                                             : keep(table, *param, NULL, false);
    if (param->type == PM_TYPE_STRING && key->is_stack)
        return keep_stack(table, *param, json);
    if (!json && key->scale && is_number(param))
        return end_text(table, put_duration(output_reserve(&table->strings, PUT_NUMBER_MAX),
                                            number * (double)key->scale));
    return keep(table, *param, key->style, json);
}

static uint64_t in_order(const struct pmev_param *number)
{
    return number->atom.ull ^ (number->type == PM_TYPE_64 ? SIGN_BIT : 0);
}

void table_rank_row(const struct table *table, struct table_row *row)
{
    uint64_t rank = table->head[SUMMARY_RANK];

    if (rank < table->ncolumns)
        row->rank = row->figures[rank] ^ (table->columns[rank].is_signed ? SIGN_BIT : 0);
}

static int read_partial(struct table *table, struct table_row *row, size_t nkeys,
                        const struct table_record *record)
{
    const struct pmev_param *partial = &record->params[nkeys + table->ncolumns];

    if (record->count == nkeys + table->ncolumns || partial->type != PM_TYPE_STRING)
        return PM_ERR_CONV;
    row->partial = table_keep_text(table, partial->data, partial->size);
    for (size_t i = 0; i < nkeys; i++) {
        const struct pmev_param *key = &record->params[i];

        if (table->count > 1 && table->keys[i].is_text == is_number(key))
            return PM_ERR_CONV;
        table->keys[i].is_text = !is_number(key);
        table->keys[i].is_signed = key->type == PM_TYPE_64;
        if (!is_number(key) && key->type != PM_TYPE_STRING)
            return PM_ERR_CONV;
        row->raw[i] = is_number(key) ? key->atom.ull : table_keep_text(table, key->data, key->size);
    }
    return 0;
}

int table_read_row(struct table *table, bool is_overflow, bool json,
                   const struct table_record *record)
{
    size_t nkeys = is_overflow ? 0 : table->nkeys - table->host_is_added;
    const struct pmev_param *figures = record->params + nkeys;

    if (record->count < nkeys + table->ncolumns || table->kind == SPEC_LIST)
        return PM_ERR_CONV;
    struct table_row *row = add_row(table);
    if (!row)
        return -ENOMEM;
    row->is_overflow = is_overflow;
    row->text = end_text(table, output_reserve(&table->strings, 1));
    for (size_t i = 0; i < table->nkeys; i++)
        row->keys[i] = i == table->host_key ? table->host : row->text;
    for (size_t i = 0; i < nkeys; i++)
        row->keys[i + table->host_is_added] =
            keep_key(table, i + table->host_is_added, &record->params[i], json);
    for (size_t i = 0; i < table->ncolumns; i++) {
        if (table->columns[i].is_buckets ? figures[i].type != PM_TYPE_STRING
                                         : !is_number(&figures[i]))
            return PM_ERR_CONV;
        table->columns[i].is_signed = figures[i].type == PM_TYPE_64;
        row->figures[i] = figures[i].atom.ull;
        if (table->columns[i].is_buckets)
            row->text = end_text(
                table, escape_line(output_reserve(&table->strings, ESCAPE_ROOM(figures[i].size)),
                                   figures[i].data, figures[i].size));
    }
    row->rank = ~in_order(record->params);
    table_rank_row(table, row);
    return table->is_partial ? read_partial(table, row, nkeys, record) : 0;
}

int table_add_lines(struct table *table, const char *lines, size_t length)
{
    struct table_row *row = add_row(table);

    if (!row)
        return -ENOMEM;
    row->text = table_keep_text(table, lines, length);
    return 0;
}

int table_add_part(struct table *table, const struct table *part, bool is_first)
{
    static const enum summary_head_field totals[] = { SUMMARY_LOST, SUMMARY_EVENTS,
                                                      SUMMARY_OMITTED };
    struct table had = *table;

    if (is_first) {
        *table = *part;
        table->strings = (struct output){ had.strings.text, 0, had.strings.capacity };
        table->rows = had.rows;
        table->capacity = had.capacity;
        table->count = 0;
    } else if (part->nkeys != table->nkeys || part->ncolumns != table->ncolumns ||
               part->is_partial != table->is_partial) {
        return PM_ERR_CONV;
    }
    for (size_t i = 0; i < table->nkeys && part->is_partial && part->count; i++) {
        if (table->count && table->keys[i].is_text != part->keys[i].is_text)
            return PM_ERR_CONV;
        table->keys[i].is_text = part->keys[i].is_text;
        table->keys[i].is_signed |= part->keys[i].is_signed;
    }
    size_t shift = table->strings.length;
    output_commit(&table->strings, put_bytes(output_reserve(&table->strings, part->strings.length),
                                             part->strings.text, part->strings.length));
    for (size_t i = 0; i < sizeof(totals) / sizeof(totals[0]) && !is_first; i++)
        table->head[totals[i]] += part->head[totals[i]];
    for (size_t i = 0; i < table->ncolumns; i++)
        table->columns[i].is_signed |= part->columns[i].is_signed;
    for (size_t i = 0; i < part->count; i++) {
        struct table_row *row = add_row(table);
        if (!row)
            return -ENOMEM;
        *row = part->rows[i];
        row->order = table->count;
        row->text += shift;
        row->partial += shift;
        for (size_t key = 0; key < table->nkeys; key++) {
            row->keys[key] += shift;
            row->raw[key] += table->keys[key].is_text ? shift : 0;
        }
    }
    return 0;
}

static int compare_rows(const void *left, const void *right)
{
    const struct table_row *a = left, *b = right;

    if (a->is_overflow != b->is_overflow)
        return a->is_overflow - b->is_overflow;
    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

void table_sort(struct table *table, uint64_t top)
{
    size_t kept = 0;

    if (table->count > 1)
        qsort(table->rows, table->count, sizeof(*table->rows), compare_rows);
    for (size_t i = 0; i < table->count; i++)
        if (!top || i < top || table->rows[i].is_overflow)
            table->rows[kept++] = table->rows[i];
    table->count = kept;
}

void table_clear(struct table *table)
{
    free(table->strings.text);
    free(table->rows);
}
