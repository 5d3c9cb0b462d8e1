#include "spec/predicate.h"

#include "base/array.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* Longer marks come before their prefixes. */
static const struct comparator {
    const char *text;
    enum predicate_kind kind;
    bool negated;
    const char *meant; /* for a slip, what to write instead */
} comparators[] = {
    { "===", .meant = "==" },
    { "!==", .meant = "!=" },
    { "=~", .meant = "~" },
    { "~=", .meant = "~" },
    { "=<", .meant = "<=" },
    { "=>", .meant = ">=" },
    { "<>", .meant = "!=" },
    { "==", .kind = PREDICATE_EQUAL },
    { "!=", .kind = PREDICATE_EQUAL, .negated = true },
    { "<=", .kind = PREDICATE_GREATER, .negated = true },
    { ">=", .kind = PREDICATE_LESS, .negated = true },
    { "!~", .kind = PREDICATE_GLOB, .negated = true },
    { "<", .kind = PREDICATE_LESS },
    { ">", .kind = PREDICATE_GREATER },
    { "~", .kind = PREDICATE_GLOB },
    { "&", .kind = PREDICATE_BITS },
    { "=", .meant = "==" },
};

static int parse_any(struct scan *scan, struct predicate *group);

void predicate_free(struct predicate *predicate)
{
    struct predicate *member, *later;

    if (!predicate)
        return;
    DL_FOREACH_SAFE (predicate->members, member, later)
        predicate_free(member);
    free(predicate->field.text);
    free(predicate->value.text);
    free(predicate);
}

/* Each node joins the tree before it is filled in, so that the root frees all on failure. */
static struct predicate *add_member(struct predicate *group)
{
    struct predicate *member = calloc(1, sizeof(*member));

    if (member)
        DL_APPEND(group->members, member);
    return member;
}

static int refuse_slip(const struct scan *scan, const char *written, const char *meant)
{
    return why_set_at(scan->why, -EINVAL, scan_at(scan), "write %s in place of \"%s\"", meant,
                      written);
}

static int parse_operator(struct scan *scan, struct predicate *comparison)
{
    for (size_t i = 0; i < ARRAY_COUNT(comparators) && !scan_sees(scan, "&&"); i++) {
        const struct comparator *comparator = &comparators[i];

        if (!scan_sees(scan, comparator->text))
            continue;
        if (comparator->meant)
            return refuse_slip(scan, comparator->text, comparator->meant);
        comparison->kind = comparator->kind;
        comparison->negated ^= comparator->negated;
        comparison->operator_negates = comparator->negated;
        comparison->operator_text = comparator->text;
        comparison->operator_at = scan_at(scan);
        scan_take(scan, comparator->text);
        return 0;
    }
    return scan_expected(scan, "one of == != < <= > >= & ~ !~ in after the field");
}

/* Flags are written as they are printed, but in parentheses, as | would start a stage. */
static int parse_flags(struct scan *scan, struct spec_word *value)
{
    size_t length = strcspn(scan->next, ");\r\n");

    if (scan->next[length] != ')')
        return why_set_at(scan->why, -EINVAL, scan_at(scan), "this ( is never closed; add a )");
    int status = scan_word(scan, length + 1, "a value", value);
    if (status < 0)
        return status;
    char *to = value->text;
    for (const char *at = to + 1; *at != ')'; at++)
        if (*at != ' ')
            *to++ = *at;
    *to = '\0';
    return 0;
}

static int parse_value(struct scan *scan, struct predicate *comparison, bool in_list)
{
    struct spec_word *value = &comparison->value;
    int status = scan_count_term(scan);

    if (status < 0 || (status = scan_refuse_curly(scan)) < 0)
        return status;
    if ((comparison->quoted = scan_sees_quote(scan)))
        return scan_quoted(scan, value);
    if (scan_sees(scan, "("))
        return parse_flags(scan, value);
    if ((comparison->names_field = scan_sees(scan, "$"))) {
        scan->next++;
        return scan_word(scan, scan_name_length(scan), "a field's name after $", value);
    }
    return scan_word(scan, scan_word_length(scan, in_list ? "()|&\"'=<>," : "()|&\"'=<>"),
                     "a value", value);
}

/* The list has the field's name, and becomes the group of comparisons. */
static int parse_list(struct scan *scan, struct predicate *list, int operator_at)
{
    int opened_at = scan_at(scan);
    int status = scan_sees(scan, "(") ? scan_open(scan)
                                      : scan_expected(scan, "values in parentheses after \"in\"");

    list->kind = PREDICATE_ANY;
    for (bool more = status == 0; more; more = status == 0 && scan_take(scan, ",")) {
        struct predicate *member = add_member(list);

        if (!member || !(member->field.text = strdup(list->field.text)))
            return why_no_memory(scan->why);
        member->kind = PREDICATE_EQUAL;
        member->field.at = list->field.at;
        member->operator_text = "==";
        member->operator_at = operator_at;
        status = parse_value(scan, member, true);
    }
    return status < 0 ? status : scan_close(scan, opened_at, "a comma or )");
}

static int parse_comparison(struct scan *scan, struct predicate *comparison)
{
    if (scan_sees_keyword(scan, "not"))
        return refuse_slip(scan, "not", "!");
    scan->next += scan_sees(scan, "$");

    int status = scan_word(scan, scan_name_length(scan), "a field's name", &comparison->field);
    int at = scan_at(scan);
    if (status < 0)
        return status;
    if (scan_name_length(scan) == strlen("not") && strncasecmp(scan->next, "not", 3) == 0)
        return refuse_slip(scan, "not", "!(FIELD in (...))");
    if (scan_take_keyword(scan, "in"))
        return parse_list(scan, comparison, at);
    status = parse_operator(scan, comparison);
    return status < 0 ? status : parse_value(scan, comparison, false);
}

static int parse_parentheses(struct scan *scan, struct predicate *group)
{
    int opened_at = scan_at(scan);
    int status = scan_open(scan);

    if (status < 0 || (status = parse_any(scan, group)) < 0)
        return status;
    return scan_close(scan, opened_at, "&&, || or )");
}

static int parse_term(struct scan *scan, struct predicate *term)
{
    while (scan_take(scan, "!"))
        term->negated = !term->negated;

    int status =
        scan_sees(scan, "(") ? parse_parentheses(scan, term) : parse_comparison(scan, term);
    if (status < 0)
        return status;
    if (scan_sees_keyword(scan, "and"))
        return refuse_slip(scan, "and", "&&");
    if (scan_sees_keyword(scan, "or"))
        return refuse_slip(scan, "or", "||");
    if (scan_sees(scan, "&") && !scan_sees(scan, "&&"))
        return refuse_slip(scan, "&", "&&");
    return 0;
}

static int parse_chain(struct scan *scan, struct predicate *group, const char *mark,
                       int (*parse_member)(struct scan *, struct predicate *))
{
    int status;

    do {
        struct predicate *member = add_member(group);

        status = member ? parse_member(scan, member) : why_no_memory(scan->why);
    } while (status == 0 && scan_take(scan, mark));
    return status;
}

static int parse_all(struct scan *scan, struct predicate *group)
{
    group->kind = PREDICATE_ALL;
    return parse_chain(scan, group, "&&", parse_term);
}

static int parse_any(struct scan *scan, struct predicate *group)
{
    group->kind = PREDICATE_ANY;
    return parse_chain(scan, group, "||", parse_all);
}

int predicate_parse(struct scan *scan, struct predicate **conjunction)
{
    if (!*conjunction && !(*conjunction = calloc(1, sizeof(**conjunction))))
        return why_no_memory(scan->why);
    (*conjunction)->kind = PREDICATE_ALL;

    struct predicate *member = add_member(*conjunction);
    int status = member ? parse_any(scan, member) : why_no_memory(scan->why);
    if (status == 0 && scan_sees(scan, ")"))
        return why_set_at(scan->why, -EINVAL, scan_at(scan), "this ) closes nothing; remove it");
    return status;
}

bool predicate_tests(const struct predicate *predicate, const char *field)
{
    bool tests = predicate && predicate->field.text && strcmp(predicate->field.text, field) == 0;

    for (const struct predicate *member = predicate ? predicate->members : NULL; member && !tests;
         member = member->next)
        tests = predicate_tests(member, field);
    return tests;
}
