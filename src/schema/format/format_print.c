/* format_print.c - pairs the conversions of a "print fmt" with the fields that they show.
 *
 * libtraceevent gives up on the whole of a print fmt at the first C expression that it does not
 * know, as it does for hundreds of probes.  Only commas and brackets matter here. */
#include "schema/format/format_print.h"

#include "base/array.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define ANY_SIZE 0

struct span {
    const char *start, *end;
};

/* The first row that matches wins.  A row of kind PMEV_INTEGER leaves the kind as it is. */
static const struct conversion {
    const char *prefix;
    enum pmev_kind kind;
    uint32_t size;
    enum format_hint hint;
} conversions[] = {
    { "pI4h", PMEV_INTEGER, ANY_SIZE, FORMAT_PLAIN }, /* these are in another byte order */
    { "pI4l", PMEV_INTEGER, ANY_SIZE, FORMAT_PLAIN },
    { "pMR", PMEV_INTEGER, ANY_SIZE, FORMAT_PLAIN },
    { "pI4", PMEV_IPV4, 4, FORMAT_PLAIN },
    { "pi4", PMEV_IPV4, 4, FORMAT_PLAIN },
    { "pI6", PMEV_IPV6, 16, FORMAT_PLAIN },
    { "pi6", PMEV_IPV6, 16, FORMAT_PLAIN },
    { "pIS", PMEV_SOCKADDR, ANY_SIZE, FORMAT_PLAIN },
    { "pM", PMEV_MAC, 6, FORMAT_PLAIN },
    { "pm", PMEV_MAC, 6, FORMAT_PLAIN },
    { "pb", PMEV_BITMAP, ANY_SIZE, FORMAT_PLAIN },
    { "ph", PMEV_BYTES, ANY_SIZE, FORMAT_PLAIN },
    { "pU", PMEV_BYTES, ANY_SIZE, FORMAT_PLAIN },
    { "ps", PMEV_INTEGER, ANY_SIZE, FORMAT_SYMBOL_ADDRESS },
    { "pS", PMEV_INTEGER, ANY_SIZE, FORMAT_SYMBOL_ADDRESS },
    { "pf", PMEV_INTEGER, ANY_SIZE, FORMAT_SYMBOL_ADDRESS },
    { "pF", PMEV_INTEGER, ANY_SIZE, FORMAT_SYMBOL_ADDRESS },
    { "pB", PMEV_INTEGER, ANY_SIZE, FORMAT_SYMBOL_ADDRESS },
    { "s", PMEV_STRING, ANY_SIZE, FORMAT_STRING_ADDRESS },
};

/* The kernel's helpers, by what they make of their first argument. */
static const struct {
    const char *call;
    enum pmev_kind kind;
} helpers[] = {
    { "__get_bitmask(", PMEV_BITMAP },        { "__get_rel_bitmask(", PMEV_BITMAP },
    { "__get_cpumask(", PMEV_BITMAP },        { "__get_rel_cpumask(", PMEV_BITMAP },
    { "__print_hex(", PMEV_BYTES },           { "__print_hex_str(", PMEV_BYTES },
    { "__print_dynamic_array(", PMEV_ARRAY }, { "__print_array(", PMEV_ARRAY },
};

static bool is_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* Returns the closing quote, or the end of the text. */
static const char *literal_end(const char *quote)
{
    const char *at = quote + 1;

    while (*at && *at != *quote)
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return at;
}

static struct span argument_at(const char *start)
{
    const char *at = start;

    for (size_t depth = 0; *at && (depth > 0 || (*at != ',' && *at != ')'));) {
        if (*at == '"' || *at == '\'')
            at = literal_end(at);
        else if (*at == '(' || *at == '{')
            depth++;
        else if (depth > 0 && (*at == ')' || *at == '}'))
            depth--;
        at += *at != '\0';
    }
    return (struct span){ start, at };
}

static struct span argument_after(struct span argument)
{
    return argument_at(argument.end + (*argument.end == ','));
}

/* Whether the text before a field's name only fetches it: casts, &, REC-> and __get_*(). */
static bool only_fetches(struct span lead)
{
    for (const char *at = lead.start; at < lead.end;) {
        const char *word = at;

        while (at < lead.end && is_word(*at))
            at++;
        if (at > word && *at == '(' && !text_starts_with(word, "__get_"))
            return false;
        if (text_starts_with(word, "REC->"))
            return at + strlen("->") == lead.end;
        if (at == word && !strchr(" ()*&", *at++))
            return false;
    }
    return true;
}

/* The field that an argument hands over as it is, or NULL. */
static struct pmev_field *subject(const struct format *format, struct span argument)
{
    const char *end = argument.end;

    while (end > argument.start && (end[-1] == ')' || end[-1] == ' '))
        end--;
    const char *name = end;
    while (name > argument.start && is_word(name[-1]))
        name--;
    if (!only_fetches((struct span){ argument.start, name }))
        return NULL;
    for (size_t i = 0, length = (size_t)(end - name); i < format->count; i++) {
        const char *candidate = format->fields[i].source_name;
        if (strncmp(candidate, name, length) == 0 && candidate[length] == '\0')
            return &format->fields[i];
    }
    return NULL;
}

static void set_kind(struct pmev_field *field, enum pmev_kind kind)
{
    bool of_bytes = field->width == 1;

    if (kind == PMEV_INTEGER || field->kind == PMEV_INTEGER || (kind == PMEV_STRING && !of_bytes))
        return;
    field->kind = kind == PMEV_ARRAY && of_bytes ? PMEV_BYTES : kind;
}

static void apply(struct format *format, const struct conversion *row, struct span argument)
{
    struct pmev_field *field = subject(format, argument);

    if (!field ||
        (row->size != ANY_SIZE && field->place == PMEV_INLINE && field->size != row->size))
        return;
    if (field->kind != PMEV_INTEGER)
        set_kind(field, row->kind);
    else if (row->kind == PMEV_IPV4 && memchr(argument.start, '&', argument.end - argument.start))
        field->kind = PMEV_IPV4; /* the address of a __be32 */
    else if (field->width >= sizeof(uint32_t) && row->hint != FORMAT_PLAIN)
        format->hints[field - format->fields] = row->hint;
}

static void scan_conversions(struct format *format)
{
    struct span text = argument_at(format->print);
    struct span argument = text;

    for (const char *at = text.start; at < text.end; at++) {
        if (*at != '%' || *++at == '%')
            continue;
        for (; at < text.end && strchr("#0123456789+- .*hlLzZtj", *at); at++)
            if (*at == '*')
                argument = argument_after(argument);
        argument = argument_after(argument);
        for (size_t i = 0; i < ARRAY_COUNT(conversions); i++) {
            if (text_starts_with(at, conversions[i].prefix)) {
                apply(format, &conversions[i], argument);
                break;
            }
        }
        if (at == text.end)
            break;
    }
}

static void scan_helper(struct format *format, const char *call, enum pmev_kind kind)
{
    for (const char *at = format->print; (at = strstr(at, call));) {
        struct span argument = argument_at(at + strlen(call));
        struct pmev_field *field = subject(format, argument);

        if (field)
            set_kind(field, kind);
        at = argument.end;
    }
}

void format_print_refine(struct format *format)
{
    scan_conversions(format);
    /* Second, as their results are shown with %s. */
    for (size_t i = 0; i < ARRAY_COUNT(helpers); i++)
        scan_helper(format, helpers[i].call, helpers[i].kind);
}
