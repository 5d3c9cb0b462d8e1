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
        comparison->operator_text = comparator->text;
        comparison->operator_at = scan_at(scan);
        scan_take(scan, comparator->text);
        return 0;
    }
    return scan_expected(scan, "one of == != < <= > >= & ~ !~ after the field");
}

static int parse_value(struct scan *scan, struct predicate *comparison)
{
    struct spec_word *value = &comparison->value;

    if (scan_refuse_curly(scan) < 0)
        return -EINVAL;
    comparison->quoted = scan_sees(scan, "\"") || scan_sees(scan, "'");
    if (!comparison->quoted)
        return scan_word(scan, scan_word_length(scan, "()|&\"'=<>"), "a value", value);

    int length = scan_quoted_length(scan, scan->next);
    int status = length < 0 ? length : scan_word(scan, (size_t)length, "a value", value);
    if (status < 0)
        return status;
    value->text[length - 1] = '\0';
    memmove(value->text, value->text + 1, (size_t)length - 1);
    return 0;
}

static int parse_comparison(struct scan *scan, struct predicate *comparison)
{
    if (scan_sees_keyword(scan, "not"))
        return refuse_slip(scan, "not", "!");

    int status = scan_word(scan, scan_name_length(scan), "a field's name", &comparison->field);
    if (status == 0)
        status = parse_operator(scan, comparison);
    return status < 0 ? status : parse_value(scan, comparison);
}

static int parse_parentheses(struct scan *scan, struct predicate *group)
{
    int opened_at = scan_at(scan);

    if (++scan->depth > SPEC_DEPTH_MAX)
        return why_set_at(scan->why, -E2BIG, opened_at, "parentheses are nested more than %d deep",
                          SPEC_DEPTH_MAX);
    scan_advance(scan, 1);
    int status = parse_any(scan, group);
    if (status < 0)
        return status;
    if (scan_clause_ends(scan) || scan_sees(scan, "|"))
        return why_set_at(scan->why, -EINVAL, opened_at, "this ( is never closed; add a )");
    if (!scan_sees(scan, ")"))
        return scan_expected(scan, "&&, || or )");
    scan->depth--;
    scan_advance(scan, 1);
    return 0;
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
