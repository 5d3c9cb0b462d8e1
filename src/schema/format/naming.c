#include "schema/format/naming.h"

#include "base/array.h"
#include "base/output.h"
#include "schema/format/naming_style.h"
#include "schema/syscalls/probes.h"

#include <ctype.h>
#include <stdlib.h>

#define CONVERSIONS_MAX 128

struct naming {
    const struct format *format; /* or NULL */
    struct conversion conversions[CONVERSIONS_MAX];
    struct naming_known known[NAMING_KNOWN_MAX];
    size_t count, nknown;
    struct naming *end; /* of spans that start with this probe, with its format; or NULL */
    struct format *end_format;
    struct naming_style styles[];
};

static void read_conversions(struct naming *naming, const char *print)
{
    if (*print != '"')
        return;
    const char *end = expression_literal_end(print), *arguments = print, *last = print;
    expression_free(expression_parse(&arguments));
    for (const char *at = print; at < end && naming->count < CONVERSIONS_MAX; at++) {
        const char *start = at;
        if (*at != '%' || *++at == '%')
            continue;
        for (; at < end && strchr("#0123456789+- .*hlLzZtj", *at); at++)
            if (*at == '*')
                expression_free(expression_parse(&arguments));
        char joint = start == last + 1 && strchr(",:|/", *last) ? *last : '\0';
        naming->conversions[naming->count++] =
            (struct conversion){ expression_parse(&arguments), (char)tolower((unsigned char)*at),
                                 joint, joint || start == last };
        last = at + 1;
    }
}

static bool shows(const struct conversion *conversion, const struct pmev_field *field)
{
    const struct expression *argument = conversion->argument;

    if (!argument || strcmp(expression_field(argument), field->source_name) != 0)
        return false;
    return (expression_shape(argument) >= EXPRESSION_CHOICE) == (conversion->letter == 's');
}

/* Adjoining conversions of one field, such as "%s%s" or "%d,%d". */
struct run {
    const struct conversion *first;
    size_t count;
    enum expression_shape shape; /* the most telling among them */
};

static struct run run_at(const struct naming *naming, size_t index, const struct pmev_field *field)
{
    struct run run = { .first = &naming->conversions[index] };

    for (const struct conversion *next = run.first;
         index + run.count < naming->count && shows(next, field) && (!run.count || next->joined);
         next++, run.count++)
        if (expression_shape(next->argument) > run.shape)
            run.shape = expression_shape(next->argument);
    return run;
}

/* As opposed to a remark that is added for some values, such as " [truncated]". */
static bool always_has_a_word(struct run run)
{
    static const uint64_t samples[] = { 0, 1, UINT64_MAX };
    char letter;

    for (size_t i = 0; i < ARRAY_COUNT(samples); i++)
        for (const struct conversion *part = run.first; part < run.first + run.count; part++)
            if (part->letter != 's' ||
                expression_text(part->argument, samples[i], &letter, &letter + 1) == &letter)
                return false;
    return true;
}

static char base_of(char letter, bool is_syscall)
{
    /* The kernel shows every argument of a system call in hexadecimal. */
    if (letter == 'p' || (letter == 'x' && !is_syscall))
        return 'x';
    return letter == 'o' ? 'o' : 0;
}

static struct naming_style choose_style(const struct naming *naming, const struct pmev_field *field,
                                        bool is_syscall)
{
    struct naming_style style = { .mask = UINT64_MAX, .is_signed = field->is_signed };
    struct run best = { 0 };
    size_t runs = 0;

    for (size_t i = 0; i < naming->count;) {
        struct run run = run_at(naming, i, field);
        i += run.count ? run.count : 1;
        if (run.count == 0)
            continue;
        runs++;
        if (run.shape == EXPRESSION_FIELD && !style.base)
            style.base = base_of(run.first->letter, is_syscall);
        if (run.shape > best.shape)
            best = run;
    }
    bool is_device = best.count == 2 && strcmp(field->declared, "dev_t") == 0;
    bool is_word = best.shape == EXPRESSION_CHOICE && runs == 1 && always_has_a_word(best);
    if (best.shape > EXPRESSION_CHOICE || is_word || is_device) {
        style.first = best.first;
        style.count = best.count;
        style.partial = best.shape == EXPRESSION_PART_NAMED && runs > 1;
    }
    if (strchr(field->declared, '*'))
        style.base = 'x';
    if (field->width < sizeof(uint64_t))
        style.mask = (1ULL << 8 * field->width) - 1;
    return style;
}

struct naming *naming_new(const char *probe, const struct format *format)
{
    size_t count = format ? format->count : 0;
    struct naming *naming = calloc(1, sizeof(*naming) + count * sizeof(naming->styles[0]));
    bool is_syscall = strncmp(probe, "syscalls:", strlen("syscalls:")) == 0;

    if (!naming)
        return NULL;
    naming->format = format;
    naming->nknown = naming_list_known(probe, syscall_format_abi(format), naming->known);
    if (format)
        read_conversions(naming, format->print);
    for (size_t i = 0; i < count; i++)
        if (format->fields[i].kind == PMEV_INTEGER)
            naming->styles[i] = choose_style(naming, &format->fields[i], is_syscall);
    return naming;
}

void naming_free(struct naming *naming)
{
    for (size_t i = 0; naming && i < naming->count; i++)
        expression_free(naming->conversions[i].argument);
    if (naming) {
        naming_free(naming->end);
        format_free(naming->end_format);
    }
    free(naming);
}

void naming_add_end(struct naming *naming, const char *probe, const char *format)
{
    struct why ignored;

    if (format)
        format_parse(format, strlen(format), &naming->end_format, &ignored);
    naming->end = naming_new(probe, naming->end_format);
}

/* The kernel's own names win, since they are right for its architecture. */
static const struct naming_style *find_exactly(const struct naming *naming, const char *field)
{
    const struct naming_style *style = NULL;

    for (size_t i = 0; naming->format && i < naming->format->count && !style; i++)
        if (strcmp(naming->format->fields[i].name, field) == 0)
            style = &naming->styles[i];
    for (size_t i = 0; i < naming->nknown && !(style && style->first); i++)
        if (strcmp(naming->known[i].field, field) == 0)
            return &naming->known[i].style;
    return style;
}

const struct naming_style *naming_find(const struct naming *naming, const char *field)
{
    static const char *const prefixes[] = { "end_", "start_" };
    const struct naming_style *style = find_exactly(naming, field);

    if (!style && naming->end && strncmp(field, "start_", strlen("start_")) != 0)
        return naming_find(naming->end, field);
    for (size_t i = 0; i < ARRAY_COUNT(prefixes) && !style; i++)
        if (strncmp(field, prefixes[i], strlen(prefixes[i])) == 0)
            style = find_exactly(naming, field + strlen(prefixes[i]));
    return style && (style->set || style->first || style->base) ? style : NULL;
}

static char *put_in_base(char *to, char base, uint64_t value)
{
    if (base == 'x')
        return put_hex(to, value);
    return base == 'o' ? put_octal(to, value) : put_signed(to, (int64_t)value);
}

size_t naming_write(const struct naming_style *style, uint64_t value, char text[NAMING_TEXT_MAX])
{
    const char *end = text + NAMING_TEXT_MAX - 2 * PUT_NUMBER_MAX;
    char *to = text;

    if (style->set && (!style->is_signed || value_set_is_of_bits(style->set)))
        value &= style->mask;
    if (style->set)
        return (size_t)(value_set_put(text, style->set, style->abi, value) - text);
    for (size_t i = 0; i < style->count && to < end; i++) {
        const struct conversion *part = &style->first[i];
        if (i > 0 && part->joint)
            *to++ = part->joint;
        to = part->letter == 's'
                 ? expression_text(part->argument, value, to, end)
                 : put_in_base(to, part->letter, expression_number(part->argument, value));
    }
    if (to > text && (style->partial || to >= end))
        to = PUT_LITERAL(put_hex(PUT_LITERAL(to, "("), value & style->mask), ")");
    if (to == text && style->base)
        to = put_in_base(to, style->base, value & style->mask);
    return (size_t)(to - text);
}
