#include "pmktrace/print/table_profile.h"

#include "schema/frame.h"
#include "schema/names.h"

/* Returns the number of keys if there is no such key. */
static size_t find_stack(const struct table *table)
{
    size_t key = 0;

    while (key < table->nkeys && strcmp(table_text(table, table->keys[key].name), FRAME_FIELD) != 0)
        key++;
    return key;
}

/* Returns the number of columns if there is none. */
static size_t find_sum(const struct table *table)
{
    size_t column = 0;

    while (column < table->ncolumns &&
           !names_after(table_text(table, table->columns[column].name), "sum"))
        column++;
    return column;
}

static struct call_node *find_node(struct call_tree *tree, const struct table *table,
                                   const struct table_row *row, size_t stack)
{
    struct call_node *node = &tree->root;

    if (row->is_overflow)
        return call_tree_label(tree, node, "(other)", strlen("(other)"));
    for (size_t i = table->host_is_added; i < table->nkeys; i++) {
        const char *key = table_text(table, row->keys[i]);

        if (i != stack)
            node = call_tree_label(tree, node, key, strlen(key));
    }
    const char *frames = table_text(table, row->keys[stack]);
    return call_tree_stack(tree, node, frames, strlen(frames));
}

static int add_table(struct profile *profile, const struct table *table, uint64_t nsec,
                     struct why *why)
{
    size_t stack = find_stack(table), sum = find_sum(table);
    size_t column = sum < table->ncolumns ? sum : 0;
    uint64_t scale = sum < table->ncolumns ? table->columns[sum].scale : 0;
    int code = 0;

    if (stack == table->nkeys || table->kind == SPEC_LIST)
        return 0;
    profile->missed += table->head[SUMMARY_LOST];
    for (size_t i = 0; i < table->count && code == 0; i++) {
        struct call_node *node = find_node(&profile->tree, table, &table->rows[i], stack);
        uint64_t weight = table->rows[i].figures[column];

        if (!node)
            return why_no_memory(why);
        if (table->columns[column].is_signed && (int64_t)weight < 0)
            return why_set(why, -ERANGE, "a sum is below zero, and so cannot be a width");
        if ((code = profile_note_record(profile, nsec, scale != 0, why)) == 0)
            call_tree_weigh(node, weight * (scale ?: 1));
    }
    return code;
}

static void take_table(void *context, const struct table *table)
{
    struct table_profile *tables = context;

    if (tables->code == 0)
        tables->code = add_table(tables->profile, table, tables->printer.tables.nsec, &tables->why);
}

void table_profile_init(struct table_profile *tables, struct profile *profile)
{
    *tables = (struct table_profile){ .profile = profile };
    printer_init(&tables->printer, false, profile->glossary);
    tables->printer.tables.keys_as = TABLE_KEYS_AS_SENT;
    tables->printer.tables.take_table = take_table;
    tables->printer.tables.context = tables;
}

static int outcome(struct table_profile *tables, struct why *why)
{
    tables->printer.output.length = 0;
    if (tables->code < 0)
        *why = tables->why;
    return tables->code;
}

int table_profile_take(struct table_profile *tables, const pmValueSet *records, struct why *why)
{
    int code = tables->profile->has_tables ? printer_print(&tables->printer, records) : 0;

    if (code < 0)
        return why_set(why, code, "cannot read the tables: %s", pmErrStr(code));
    return outcome(tables, why);
}

int table_profile_finish(struct table_profile *tables, struct why *why)
{
    printer_restart(&tables->printer);
    return outcome(tables, why);
}
