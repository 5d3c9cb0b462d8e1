#include "pmdas/trace/families/row_names.h"

#include "schema/names.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <uthash.h>

#define EMPTY "(none)"

enum { SUFFIX_ROOM = 16, LABEL_NAME_MAX = 200, LABEL_VALUE_SIZE = 1024 };

struct named_row {
    int number;
    UT_hash_handle by_number, by_text;
    char text[ROW_NAME_SIZE];
};

/* Appends a key, with %XX for what is reserved or is not printable ASCII, as far as it fits.
 * A ( cannot start it, since that marks the names that we make up. */
static void append_part(char *text, size_t size, const struct summary_key *key,
                        const struct summary_part *part, const char *reserved)
{
    size_t used = strlen(text);

    if (!part->text)
        snprintf(text + used, size - used, key->is_signed ? "%" PRId64 : "%" PRIu64, part->number);
    else if (!*part->text)
        snprintf(text + used, size - used, EMPTY);
    for (const char *at = part->text; at && *at && used + sizeof("%00") <= size; at++) {
        bool plain = *at >= ' ' && *at <= '~' && !strchr("%\"\\", *at) && !strchr(reserved, *at) &&
                     (*at != '(' || at > part->text);
        used += (size_t)snprintf(text + used, size - used, plain ? "%c" : "%%%02X", (uint8_t)*at);
    }
}

static void name_row(const struct row_names *names, const struct summary_shape *shape,
                     const struct summary_row *row, struct named_row *named)
{
    const size_t size = ROW_NAME_SIZE - SUFFIX_ROOM;
    const uint32_t numbers = (1U << ROW_NUMBER_BITS) - 1;
    const struct named_row *other;

    for (size_t i = 0; i < shape->nkeys; i++) {
        pmstrncat(named->text, size, i ? "," : "");
        append_part(named->text, size, &shape->keys[i], &row->parts[i], " ,#'");
    }
    uint32_t hash = names_hash(named->text);
    size_t length = strlen(named->text);
    HASH_FIND(by_text, names->by_text, named->text, length, other);
    if (other) { /* they were cut short, or two numbers have one name */
        snprintf(named->text + length, SUFFIX_ROOM, "#%zu", names->count);
        hash = names_hash(named->text);
    }
    do {
        named->number = (int)(1 + hash++ % numbers);
        HASH_FIND(by_number, names->by_number, &named->number, sizeof(int), other);
    } while (other);
}

int row_names_update(struct row_names *names, const struct summary *summary)
{
    size_t count = summary_totals(summary).rows;

    if (count == names->count)
        return 0;
    struct named_row **rows = reallocarray(names->rows, count, sizeof(struct named_row *));
    if (!rows)
        return -ENOMEM;
    for (names->rows = rows; names->count < count; names->count++) {
        struct named_row *named = rows[names->count] = calloc(1, sizeof(*named));

        if (!named)
            return -ENOMEM;
        name_row(names, summary_shape(summary), summary_row(summary, names->count), named);
        HASH_ADD(by_number, names->by_number, number, sizeof(int), named);
        HASH_ADD_KEYPTR(by_text, names->by_text, named->text, strlen(named->text), named);
    }
    return 0;
}

struct row_name row_names_at(const struct row_names *names, size_t index)
{
    return (struct row_name){ names->rows[index]->number, names->rows[index]->text };
}

void row_names_clear(struct row_names *names)
{
    HASH_CLEAR(by_number, names->by_number);
    HASH_CLEAR(by_text, names->by_text);
    for (size_t i = 0; i < names->count; i++)
        free(names->rows[i]);
    free(names->rows);
    *names = (struct row_names){ 0 };
}

/* Every value is a string with no escapes, which is all that Prometheus takes. */
void row_labels(const struct summary_shape *shape, const struct summary_row *row,
                char text[ROW_LABELS_SIZE])
{
    *text = '\0';
    for (size_t i = 0; i < shape->nkeys; i++) {
        const char *name = shape->keys[i].name;
        bool usable = isalpha((unsigned char)*name) && strcmp(name, "le") != 0;
        char value[LABEL_VALUE_SIZE] = "";

        if (row->parts)
            append_part(value, sizeof(value), &shape->keys[i], &row->parts[i], "");
        text += sprintf(text, "\"%s%.*s\":\"%s\",", usable ? "" : "key_", LABEL_NAME_MAX, name,
                        row->parts ? value : ROW_NAMES_OVERFLOW);
    }
}
