/* render.c - writes filters in the kernel's language.
 *
 * Each put function writes one term that is true whenever its node is, and returns true; or it
 * returns false, which stands for "always true", and its list takes back what it wrote.  No
 * negation lies above a test, so weakening a term can only weaken the whole. */
#include "base/text.h"
#include "spec/program.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define KERNEL_STRING_MAX 255
#define TERMS_MAX (FILTER_KERNEL_MAX / (sizeof("a > 0 || ") - 1) + 1)

struct writer {
    char *text;
    size_t length, room;
    const struct pmev_layout *layout;
};

/* Terms in parentheses, joined by one operator. */
struct list {
    enum node_kind kind;
    bool always_true;
    size_t opened, count;
    uint16_t ends[TERMS_MAX];
};

#define JOINT_LENGTH (sizeof(" && ") - 1)

static bool put_node(struct writer *writer, const struct node *node);

__attribute__((format(printf, 2, 3))) static bool put(struct writer *writer, const char *fmt, ...)
{
    size_t left = writer->room - writer->length;
    va_list args;

    va_start(args, fmt);
    int length = vsnprintf(writer->text + writer->length, left + 1, fmt, args);
    va_end(args);
    if (length < 0 || (size_t)length > left)
        return false;
    writer->length += (size_t)length;
    return true;
}

/* Whether a field that the kernel would find first has this name. */
static bool is_shadowed(const struct writer *writer, const struct pmev_field *field,
                        const char *name)
{
    size_t count;
    const struct pmev_field *own = pmev_layout_fields(writer->layout, &count);

    for (size_t i = 0; i < count; i++)
        if (&own[i] != field && strcmp(own[i].source_name ?: own[i].name, name) == 0)
            return true;
    return false;
}

static const char *task_name(const struct writer *writer, const struct pmev_field *field)
{
    static const struct {
        size_t offset;
        const char *name;
    } generic[] = {
        { offsetof(struct pmev_event, cpu), "CPU" },
        { offsetof(struct pmev_event, cpu), "cpu" },
        { offsetof(struct pmev_event, comm), "COMM" },
        { offsetof(struct pmev_event, comm), "comm" },
    };

    if (field->offset == offsetof(struct pmev_event, tid))
        return "common_pid";
    for (size_t i = 0; i < ARRAY_COUNT(generic); i++)
        if (field->offset == generic[i].offset && !is_shadowed(writer, field, generic[i].name))
            return generic[i].name;
    return NULL;
}

/* The kernel goes by the spelling of a field's type to choose between numbers and strings. */
static bool kernel_reads_alike(const struct pmev_field *field)
{
    const char *type = field->declared ?: "";
    bool of_chars = strstr(type, "char") != NULL;

    if (field->kind == PMEV_INTEGER)
        return field->place == PMEV_INLINE && field->size <= 8 && powerof2(field->size) &&
               field->width <= field->size && !(of_chars && strpbrk(type, "*["));
    if (field->kind != PMEV_STRING || !of_chars)
        return false;
    if (field->place == PMEV_INLINE)
        return field->size > 0 && strchr(type, '[');
    return field->place == PMEV_DATA_LOC || field->place == PMEV_REL_LOC;
}

/* What the kernel's filter calls the field, or NULL if it cannot test the same value. */
static const char *kernel_name(const struct writer *writer, const struct pmev_field *field)
{
    const char *name = field->source_name;

    if (field->place == PMEV_HEADER)
        return task_name(writer, field);
    if (!name || !*name || name[strspn(name, SPEC_NAME_CHARACTERS)])
        return NULL;
    return kernel_reads_alike(field) && !is_shadowed(writer, field, name) ? name : NULL;
}

/* Some bits of a field, as the constant that the kernel expects for them. */
struct constant {
    char text[24];
};

static struct constant constant(const struct pmev_field *field, uint64_t bits)
{
    uint64_t mask = filter_mask(field->size);
    bool negative = field->source_signed && bits > mask / 2;
    struct constant constant;

    snprintf(constant.text, sizeof(constant.text), "%s%" PRIu64, negative ? "-" : "",
             negative ? -bits & mask : bits);
    return constant;
}

static bool put_comparison(struct writer *writer, const char *name, const char *op,
                           const struct pmev_field *field, uint64_t bits)
{
    return put(writer, "%s %s %s", name, op, constant(field, bits).text);
}

/* The range runs in the kernel's order of values, which need not be ours, and may wrap round. */
static bool put_range(struct writer *writer, const char *name, const struct node *test)
{
    const struct pmev_field *field = test->field;
    uint64_t mask = test->mask, low = test->low, high = (low + test->span) & mask;
    uint64_t least = field->source_signed && field->width == field->size ? mask / 2 + 1 : 0;
    uint64_t after = (high + 1) & mask;

    if (test->span == 0)
        return put_comparison(writer, name, "==", field, low);
    if (test->span == mask - 1)
        return put_comparison(writer, name, "!=", field, after);
    if (low == least)
        return put_comparison(writer, name, "<=", field, high);
    if (after == least)
        return put_comparison(writer, name, ">=", field, low);
    return put(writer, "(%s >= %s %s %s <= %s)", name, constant(field, low).text,
               (low ^ least) < (high ^ least) ? "&&" : "||", name, constant(field, high).text);
}

/* The kernel compares every stored byte, and those above the width may hold anything: an int
 * argument arrives in a whole register.  So an event with any of them set has to pass. */
static bool put_narrow_range(struct writer *writer, const char *name, const struct node *test)
{
    uint64_t above = filter_mask(test->field->size) & ~test->mask;

    return put(writer, "(") && put_range(writer, name, test) &&
           put(writer, " || %s & %s)", name, constant(test->field, above).text);
}

static bool put_bits(struct writer *writer, const char *name, const struct node *test)
{
    if (filter_is_task_field(test->field, offsetof(struct pmev_event, cpu)))
        return false; /* the kernel takes & on the CPU, but it never holds */
    return put(writer, test->negated ? "!(%s & %s)" : "%s & %s", name,
               constant(test->field, test->bits).text);
}

static bool is_quotable(char c)
{
    return c != '"' && !iscntrl((unsigned char)c);
}

static bool is_plain_in_glob(char c)
{
    return is_quotable(c) && !strchr("*?[\\", c);
}

/* The kernel reads a glob that starts with a digit as plain text, and a '!' as negation. */
static bool can_lead_glob(const struct pattern_run *run)
{
    return run->leads && *run->text != '!' && !isdigit((unsigned char)*run->text);
}

/* A string that a dynamic probe could not read becomes "NULL" or its address, which the kernel's
 * filter never sees. */
static bool may_be_unread(const struct writer *writer, const struct node *test)
{
    struct pattern_run run = pattern_longest_run(&test->pattern, is_plain_in_glob);

    if (test->field->place != PMEV_DATA_LOC || (!is_shadowed(writer, test->field, "__probe_ip") &&
                                                !is_shadowed(writer, test->field, "__probe_func")))
        return false;
    size_t digits = 0;
    while (digits < run.length && strchr("0123456789abcdefx", run.text[digits]))
        digits++;
    return (digits == run.length && (!run.leads || *run.text == '0')) ||
           memmem("NULL", strlen("NULL"), run.text, run.length);
}

/* Only whole strings, prefixes and substrings are sent: the kernel's suffix match misses in
 * arrays, and its general glob runs off the end of a full one.  Its substring match reads past
 * a NUL, and it compares stray bytes for an empty dynamic string, so either can match too much,
 * and neither is safe to negate. */
static bool put_text(struct writer *writer, const char *name, const struct node *test)
{
    const struct pattern *pattern = &test->pattern;
    bool is_array = test->field->place == PMEV_INLINE || test->field->place == PMEV_HEADER;
    bool can_negate = is_array && pattern->length <= test->field->size;
    struct pattern_run run = pattern_longest_run(pattern, is_quotable);

    if (pattern->shape == PATTERN_WHOLE && run.length == pattern->length &&
        run.length <= KERNEL_STRING_MAX) {
        if (test->negated ? !can_negate : !is_array && run.length == 0)
            return false;
        return put(writer, "%s %s \"%.*s\"", name, test->negated ? "!=" : "==", (int)run.length,
                   run.text);
    }

    run = pattern_longest_run(pattern, is_plain_in_glob);
    int length = (int)MIN(run.length, KERNEL_STRING_MAX - 2);
    if (length == 0)
        return false;
    if (!test->negated)
        return put(writer, "%s ~ \"%s%.*s*\"", name, can_lead_glob(&run) ? "" : "*", length,
                   run.text);
    return can_negate && pattern->shape == PATTERN_PREFIX && (size_t)length == pattern->length &&
           can_lead_glob(&run) && put(writer, "!(%s ~ \"%.*s*\")", name, length, run.text);
}

/* A number that a dynamic probe seeks behind a bad pointer becomes 0, where the kernel's filter
 * sees what an earlier event left. */
static bool may_be_stale(const struct writer *writer, const struct node *test)
{
    size_t count;
    const struct pmev_field *own = pmev_layout_fields(writer->layout, &count);

    for (size_t i = 0; i < count && test->field->place != PMEV_HEADER; i++)
        if (text_starts_with(own[i].source_name ?: own[i].name, "__probe_via"))
            return true;
    return false;
}

static bool put_test(struct writer *writer, const struct node *test)
{
    const char *name = kernel_name(writer, test->field);

    if (!name)
        return false;
    if (test->kind == NODE_TEXT)
        return !may_be_unread(writer, test) && put_text(writer, name, test);
    if (may_be_stale(writer, test))
        return false;
    if (test->kind == NODE_BITS)
        return put_bits(writer, name, test);
    if (test->field->width < test->field->size)
        return put_narrow_range(writer, name, test);
    return put_range(writer, name, test);
}

/* Keeps room for the closing parenthesis. */
static bool open_list(struct writer *writer, struct list *list, enum node_kind kind)
{
    list->kind = kind;
    list->always_true = false;
    list->opened = writer->length;
    list->count = 0;
    if (writer->room - writer->length < 2)
        return false;
    writer->room--;
    return put(writer, "(");
}

static bool repeats_a_term(const struct writer *writer, const struct list *list, size_t start)
{
    size_t length = writer->length - start, earlier = list->opened + 1;

    for (size_t i = 0; i < list->count; earlier = list->ends[i++] + JOINT_LENGTH)
        if (list->ends[i] - earlier == length &&
            memcmp(writer->text + earlier, writer->text + start, length) == 0)
            return true;
    return false;
}

static void add_terms(struct writer *writer, struct list *list, const struct node *node)
{
    size_t before = writer->length;

    if (list->always_true)
        return;
    if (node->kind == list->kind) {
        for (const struct node *member = node->members; member; member = member->next)
            add_terms(writer, list, member);
        return;
    }

    bool joined = list->count == 0 || put(writer, list->kind == NODE_ALL ? " && " : " || ");
    size_t start = writer->length;
    bool written = joined && put_node(writer, node);
    if (written && !repeats_a_term(writer, list, start))
        list->ends[list->count++] = (uint16_t)writer->length;
    else
        writer->length = before;
    list->always_true = !written && list->kind == NODE_ANY;
}

static void remove_parenthesis(struct writer *writer, size_t at)
{
    memmove(writer->text + at, writer->text + at + 1, --writer->length - at);
}

static bool close_list(struct writer *writer, const struct list *list)
{
    writer->room++;
    if (list->always_true || list->count == 0)
        return false;
    if (list->count > 1)
        return put(writer, ")");
    remove_parenthesis(writer, list->opened);
    return true;
}

static bool put_group(struct writer *writer, const struct node *group)
{
    struct list list;

    if (!open_list(writer, &list, group->kind))
        return false;
    add_terms(writer, &list, group);
    return close_list(writer, &list);
}

static bool put_node(struct writer *writer, const struct node *node)
{
    if (node->kind == NODE_ALL || node->kind == NODE_ANY)
        return put_group(writer, node);
    return put_test(writer, node);
}

void filter_render(const struct filter *const *filters, size_t count, char text[FILTER_KERNEL_MAX])
{
    struct writer writer = { .text = text, .room = FILTER_KERNEL_MAX - 1 };
    struct list any;

    open_list(&writer, &any, NODE_ANY);
    for (size_t i = 0; i < count; i++) {
        if (!filters[i]) {
            any.always_true = true;
        } else if (!filter_rejects_all(filters[i])) {
            writer.layout = filters[i]->layout;
            add_terms(&writer, &any, filters[i]->root);
        }
    }
    if (!close_list(&writer, &any)) {
        /* With no alternative at all, nothing is wanted, and no task has such an id. */
        snprintf(text, FILTER_KERNEL_MAX, "%s", any.always_true ? "" : "common_pid < 0");
        return;
    }
    if (text[0] == '(') {
        writer.length--;
        remove_parenthesis(&writer, 0);
    }
    text[writer.length] = '\0';
}
