#include "pmktrace/print/table.h"

#include "schema/value.h"

#define SIGN_BIT (1ULL << 63)

static bool says(const struct pmev_param *param, const char *text)
{
    return param->size == strlen(text) && memcmp(param->data, text, param->size) == 0;
}

static bool next_text(struct pmev_cursor *cursor, struct pmev_param *param)
{
    return pmev_cursor_param(cursor, param) > 0 && param->type == PM_TYPE_STRING;
}

static bool next_number(struct pmev_cursor *cursor, struct pmev_param *param)
{
    return pmev_cursor_param(cursor, param) > 0 &&
           (param->type == PM_TYPE_64 || param->type == PM_TYPE_U64);
}

/* Keeps the parameter as the printer would show it. */
static size_t keep(struct table_snapshot *snapshot, const struct pmev_param *param,
                   const struct naming_style *style, bool json)
{
    size_t start = snapshot->strings.length;
    char *to = output_reserve(&snapshot->strings, value_room(param));

    to = value_put(to, style, param, json);
    *to++ = '\0';
    output_commit(&snapshot->strings, to);
    return start;
}

static int read_keys(struct table_snapshot *snapshot, struct plans *plans,
                     const struct pmev_param *keys, const struct pmev_param *probe)
{
    const struct line_plan *plan = probe->size ? plans_find(plans, probe->data, probe->size) : NULL;

    for (size_t at = 0; at < keys->size; snapshot->nkeys++) {
        const char *comma = memchr(keys->data + at, ',', keys->size - at);
        struct pmev_param name = { .type = PM_TYPE_STRING, .data = keys->data + at };

        if (snapshot->nkeys == SPEC_TABLE_KEYS_MAX)
            return PM_ERR_CONV;
        name.size = (uint32_t)((comma ? comma : keys->data + keys->size) - name.data);
        size_t text = snapshot->keys[snapshot->nkeys] = keep(snapshot, &name, NULL, plans->json);
        if (plan && plan->naming)
            snapshot->styles[snapshot->nkeys] =
                naming_find(plan->naming, table_text(snapshot, text));
        at += name.size + 1;
    }
    return 0;
}

static int read_head(struct table_snapshot *snapshot, struct plans *plans,
                     struct pmev_cursor *cursor)
{
    struct pmev_param head[SUMMARY_HEAD_FIELDS];

    for (size_t i = 0; i < SUMMARY_HEAD_FIELDS; i++)
        if (!(i < SUMMARY_KIND ? next_number : next_text)(cursor, &head[i]))
            return PM_ERR_CONV;
    *snapshot = (struct table_snapshot){
        .strings = { snapshot->strings.text, 0, snapshot->strings.capacity },
        .kind = SPEC_COUNT,
        .in_nsec = says(&head[SUMMARY_UNIT], SUMMARY_NSEC),
        .rows = snapshot->rows,
        .capacity = snapshot->capacity,
        .expected = head[SUMMARY_ROWS].atom.ull,
        .lost = head[SUMMARY_LOST].atom.ull,
    };
    while (!says(&head[SUMMARY_KIND], spec_summary_name(snapshot->kind)))
        if (snapshot->kind++ == SPEC_HIST)
            return PM_ERR_CONV;
    snapshot->value = keep(snapshot, &head[SUMMARY_VALUE], NULL, plans->json);
    return read_keys(snapshot, plans, &head[SUMMARY_KEYS], &head[SUMMARY_PROBE]);
}

static int read_figures(struct table_snapshot *snapshot, struct table_row *row,
                        struct pmev_cursor *cursor)
{
    struct pmev_param param;

    for (size_t i = 0; i < summary_figures(snapshot->kind); i++) {
        if (!(i == SUMMARY_BUCKETS ? next_text : next_number)(cursor, &param))
            return PM_ERR_CONV;
        snapshot->is_signed |= param.type == PM_TYPE_64;
        if (i < SUMMARY_BUCKETS) {
            row->figures[i] = param.atom.ull;
            continue;
        }
        char *to = output_reserve(&snapshot->strings, ESCAPE_ROOM(param.size));
        row->buckets = snapshot->strings.length;
        output_commit(&snapshot->strings,
                      put_bytes(escape_line(to, param.data, param.size), "", 1));
    }
    row->rank = snapshot->kind == SPEC_SUM
                    ? row->figures[SUMMARY_SUM] ^ (snapshot->is_signed ? SIGN_BIT : 0)
                    : row->figures[SUMMARY_COUNT];
    snapshot->events += row->figures[SUMMARY_COUNT];
    return 0;
}

static int read_row(struct table_snapshot *snapshot, bool is_overflow, bool json,
                    struct pmev_cursor *cursor)
{
    struct pmev_param param;

    if (snapshot->count == snapshot->capacity) {
        struct table_row *rows =
            reallocarray(snapshot->rows, 2 * snapshot->count + 1, sizeof(*rows));
        if (!rows)
            return -ENOMEM;
        snapshot->rows = rows;
        snapshot->capacity = 2 * snapshot->count + 1;
    }
    struct table_row *row = &snapshot->rows[snapshot->count++];
    *row = (struct table_row){ .is_overflow = is_overflow };
    for (size_t i = 0; i < snapshot->nkeys && !is_overflow; i++) {
        if (pmev_cursor_param(cursor, &param) <= 0)
            return PM_ERR_CONV;
        row->keys[i] = keep(snapshot, &param, snapshot->styles[i], json);
    }
    return read_figures(snapshot, row, cursor);
}

static int compare_rows(const void *left, const void *right)
{
    const struct table_row *a = left, *b = right;

    if (a->is_overflow != b->is_overflow)
        return a->is_overflow - b->is_overflow;
    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    return (a->keys[0] > b->keys[0]) - (a->keys[0] < b->keys[0]); /* as they came */
}

int table_take(struct table *table, struct plans *plans, const struct pmev_param *probe,
               struct pmev_cursor *cursor)
{
    struct table_snapshot *coming = &table->coming;
    bool is_head = says(probe, SUMMARY_HEAD_PROBE);

    if (!is_head && !table->gathering)
        return 0; /* its head was missed */
    int code = is_head ? read_head(coming, plans, cursor)
                       : read_row(coming, says(probe, SUMMARY_OVERFLOW_PROBE), plans->json, cursor);
    table->gathering = code >= 0 && coming->count < coming->expected;
    if (code < 0 || table->gathering)
        return code;
    if (coming->count > 1)
        qsort(coming->rows, coming->count, sizeof(*coming->rows), compare_rows);
    struct table_snapshot spare = table->whole;
    table->whole = *coming;
    *coming = spare;
    table->has_whole = true;
    return 1;
}

void table_clear(struct table *table)
{
    free(table->coming.strings.text);
    free(table->coming.rows);
    free(table->whole.strings.text);
    free(table->whole.rows);
}
