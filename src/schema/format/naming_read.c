/* naming_read.c - finds the value that a style writes as some text.
 *
 * A print fmt is a program and has no inverse.  So likely values are written, and compared. */
#include "schema/format/naming_style.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define VALUE_BITS_MAX 64
#define SMALL_VALUES 256

struct visitor {
    const struct naming_style *style;
    value_name_fn *visit;
    void *context;
};

struct search {
    const char *word;
    size_t length;
    uint64_t value;
    bool found;
};

static uint64_t as_read(const struct naming_style *style, uint64_t value)
{
    bool negative = style->is_signed && value & style->mask & ~(style->mask >> 1);

    return negative ? value | ~style->mask : value & style->mask;
}

static void try_value(void *context, uint64_t value)
{
    const struct visitor *visitor = context;
    char text[NAMING_TEXT_MAX + 1], zero[NAMING_TEXT_MAX];
    size_t skip = naming_write(visitor->style, 0, zero);

    value = as_read(visitor->style, value);
    text[naming_write(visitor->style, value, text)] = '\0';
    /* A lone flag may come after the name of none, as in O_RDONLY|O_CREAT. */
    const char *word = strncmp(text, zero, skip) == 0 && text[skip] == '|' ? text + skip + 1 : text;
    if (*word && !isdigit((unsigned char)*word) && !strchr(word, '|'))
        visitor->visit(visitor->context, word, value);
}

void naming_visit(const struct naming_style *style, value_name_fn *visit, void *context)
{
    struct visitor visitor = { style, visit, context };

    if (style->set)
        value_set_visit(style->set, style->abi, visit, context);
    if (!style->first)
        return;
    for (uint64_t value = 0; value < SMALL_VALUES; value++)
        try_value(&visitor, value);
    for (size_t i = 0; i < style->count; i++)
        expression_visit_constants(style->first[i].argument, try_value, &visitor);
    /* Two bits can make one word, as in "S+". */
    for (size_t high = 0; high < VALUE_BITS_MAX && style->mask >> high; high++)
        for (size_t low = style->count > 1 ? 0 : high; low <= high; low++)
            try_value(&visitor, 1ULL << high | 1ULL << low);
}

static void compare(void *context, const char *name, uint64_t value)
{
    struct search *search = context;

    if (!search->found && strncmp(name, search->word, search->length) == 0 &&
        name[search->length] == '\0') {
        search->value = value;
        search->found = true;
    }
}

static bool read_number(const char *text, const char *end, uint64_t *value)
{
    char *stop;

    errno = 0;
    *value = strtoull(text, &stop, 0);
    return isdigit((unsigned char)*text) && stop == end && errno == 0;
}

static bool read_word(const struct naming_style *style, const char *word, size_t length,
                      uint64_t *value)
{
    struct search search = { .word = word, .length = length };

    naming_visit(style, compare, &search);
    *value = search.value;
    return search.found || read_number(word, word + length, value);
}

/* A name that tells only part of the value has all of it after: "X(0x12)". */
static bool read_suffix(const char *text, uint64_t *value)
{
    const char *open = strrchr(text, '('), *close = open ? strchr(open, ')') : NULL;

    return close && !close[1] && read_number(open + 1, close, value);
}

/* Numbers that are each some of the value's bits, as a device's are: "8,1". */
static bool read_parts(const struct naming_style *style, const char *text, uint64_t *value)
{
    *value = 0;
    for (const struct conversion *part = style->first; part < style->first + style->count; part++) {
        char *end;

        if (part->letter == 's')
            return false;
        uint64_t wanted = strtoull(text, &end, 0);
        for (uint64_t bit = 1; bit & style->mask; bit <<= 1) {
            uint64_t gives = expression_number(part->argument, bit);
            if (gives && (gives & wanted) == gives)
                *value |= bit;
        }
        text = end + (*end != '\0');
    }
    return true;
}

static bool is_written(const struct naming_style *style, uint64_t value, const char *text)
{
    char written[NAMING_TEXT_MAX];
    size_t length = naming_write(style, as_read(style, value), written);

    return length == strlen(text) && memcmp(written, text, length) == 0;
}

bool naming_read(const struct naming_style *style, const char *text, uint64_t *value)
{
    uint64_t whole = 0, part;

    if (style->first && (read_suffix(text, &part) || read_parts(style, text, &part)) &&
        is_written(style, part, text)) {
        *value = as_read(style, part);
        return true;
    }
    for (;; text++) {
        size_t length = strcspn(text, "|");

        if (!read_word(style, text, length, &part))
            return false;
        whole |= part;
        if (!*(text += length))
            break;
    }
    *value = as_read(style, whole);
    return true;
}
