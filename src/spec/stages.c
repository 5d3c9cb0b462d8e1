#include "spec/stages.h"

#include "base/nearest.h"
#include "spec/number.h"
#include "spec/predicate.h"
#include "spec/summary_stage.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STAGE_NAMES "if, select, limit, stack, trigger, count, sum or hist"

static int refuse_repeat(const struct scan *scan, int at, const char *stage)
{
    return why_set_at(scan->why, -EINVAL, at, "%s is given twice; keep one", stage);
}

static int parse_if(struct scan *scan, int at, struct spec_clause *clause)
{
    (void)at;
    scan_skip_lines(scan);
    return predicate_parse(scan, &clause->predicate);
}

static int add_selected(struct scan *scan, struct spec_clause *clause)
{
    struct spec_word *names = reallocarray(clause->select, clause->nselect + 1, sizeof(*names));

    if (!names)
        return why_no_memory(scan->why);
    clause->select = names;

    struct spec_word *name = &names[clause->nselect];
    int status = scan_word(scan, scan_name_length(scan), "a field's name", name);
    if (status < 0)
        return status;
    while (strcmp(names->text, name->text) != 0)
        names++;
    if (names == name)
        clause->nselect++;
    else
        free(name->text);
    return 0;
}

static int parse_select(struct scan *scan, int at, struct spec_clause *clause)
{
    int status;

    if (clause->nselect)
        return refuse_repeat(scan, at, "select");
    do
        status = add_selected(scan, clause);
    while (status == 0 && scan_take(scan, ","));
    if (status == 0 && scan_name_length(scan) && !scan_sees_keyword(scan, "if"))
        return scan_expected(scan, "a comma between fields, or | before a stage");
    return status;
}

/* Reads a positive amount.  A unit by itself stands for one of it. */
static int parse_rate_part(struct scan *scan, enum number_unit unit, uint64_t *value)
{
    static const char expected[] = "a rate of at least 1, such as 1000/s, 5/ms or 60/min";
    size_t length = scan_word_length(scan, "/|");
    bool lone_unit = unit == NUMBER_NSEC && strspn(scan->next, "0123456789") == 0;
    struct number number;
    char word[32];

    if (length > sizeof(word) - 2)
        return scan_expected(scan, expected);
    snprintf(word, sizeof(word), "%s%.*s", lone_unit ? "1" : "", (int)length, scan->next);
    if (number_parse_amount(word, unit, &number) || number.magnitude == 0)
        return scan_expected(scan, expected);
    *value = number.magnitude;
    scan_advance(scan, length);
    return 0;
}

static int parse_limit(struct scan *scan, int at, struct spec_clause *clause)
{
    if (clause->limit)
        return refuse_repeat(scan, at, "limit");
    if (parse_rate_part(scan, NUMBER_PLAIN, &clause->limit) < 0)
        return -EINVAL;
    if (!scan_sees(scan, "/"))
        return scan_expected(scan, "/s, /ms or /min, as a limit is a rate");
    scan_advance(scan, 1);
    return parse_rate_part(scan, NUMBER_NSEC, &clause->limit_nsec);
}

static int parse_stack(struct scan *scan, int at, struct spec_clause *clause)
{
    bool user = scan_sees_keyword(scan, "user");

    if (clause->stack != SPEC_NO_STACK)
        return refuse_repeat(scan, at, "stack");
    clause->stack = user ? SPEC_USER_STACK : SPEC_KERNEL_STACK;
    clause->stack_at = at;
    if (scan_sees_keyword(scan, "both"))
        clause->stack = SPEC_BOTH_STACKS;
    if (clause->stack != SPEC_KERNEL_STACK || scan_sees_keyword(scan, "kernel"))
        scan_advance(scan, scan_name_length(scan));
    else if (scan_name_length(scan) && !scan_sees_keyword(scan, "if"))
        return scan_expected(scan, "kernel, user or both");
    return 0;
}

static int parse_trigger(struct scan *scan, int at, struct spec_clause *clause)
{
    if (clause->trigger)
        return refuse_repeat(scan, at, "trigger");
    clause->trigger = true;
    return 0;
}

static const struct stage {
    const char *name;
    int (*parse)(struct scan *scan, int at, struct spec_clause *clause);
} stages[] = {
    { "if", parse_if },
    { "select", parse_select },
    { "limit", parse_limit },
    { "stack", parse_stack },
    { "trigger", parse_trigger },
    { "count", spec_parse_summary },
    { "sum", spec_parse_summary },
    { "hist", spec_parse_summary },
};

static const struct stage *stage_ahead(const struct scan *scan)
{
    size_t length = scan_name_length(scan);

    for (size_t i = 0; i < ARRAY_COUNT(stages); i++)
        if (strlen(stages[i].name) == length && !strncasecmp(scan->next, stages[i].name, length))
            return &stages[i];
    return NULL;
}

bool spec_sees_stage(const struct scan *scan)
{
    return stage_ahead(scan) != NULL;
}

static int refuse_stage(struct scan *scan)
{
    struct spec_word name;
    struct nearest nearest;

    if (scan_sees_comparison(scan))
        return why_set_at(scan->why, -EINVAL, scan_at(scan),
                          "a comparison is not a stage; write || for \"or\", or \"| if\"");
    int status = scan_word(scan, scan_name_length(scan), STAGE_NAMES, &name);
    if (status < 0)
        return status;
    nearest_init(&nearest, name.text);
    for (size_t i = 0; i < ARRAY_COUNT(stages); i++)
        nearest_offer(&nearest, stages[i].name);
    why_set_at(scan->why, 0, name.at, "unknown stage \"%.64s\"%s", name.text,
               nearest.count ? "" : "; expected " STAGE_NAMES);
    nearest_suggest(&nearest, scan->why);
    free(name.text);
    return -EINVAL;
}

static int parse_stage(struct scan *scan, struct spec_clause *clause)
{
    const struct stage *stage = stage_ahead(scan);
    int at = scan_at(scan);

    if (!stage)
        return refuse_stage(scan);
    scan_advance(scan, strlen(stage->name));
    return stage->parse(scan, at, clause);
}

int spec_refuse_leftover(const struct scan *scan)
{
    if (scan_sees(scan, "->"))
        return why_set_at(
            scan->why, -EINVAL, scan_at(scan),
            "-> goes once in a clause, after a probe and its \"if\": START -> END by KEYS");
    if (scan_sees_comparison(scan) || scan_sees(scan, "(") || scan_sees(scan, "!"))
        return scan_expected(scan, "\"if\", && or || before a comparison");
    if (stage_ahead(scan))
        return scan_expected(scan, "| before a stage");
    return scan_expected(scan, "\"if\", | or ; (text with spaces or marks in it needs quotes)");
}

int spec_parse_stages(struct scan *scan, struct spec_clause *clause)
{
    int status = 0;

    while (status == 0) {
        if (scan_take_keyword(scan, "if"))
            status = predicate_parse(scan, &clause->predicate);
        else if (!scan_sees(scan, "||") && scan_take(scan, "|"))
            status = parse_stage(scan, clause);
        else
            return scan_clause_ends(scan) ? 0 : spec_refuse_leftover(scan);
    }
    return status;
}
