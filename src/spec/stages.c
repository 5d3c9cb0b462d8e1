#include "spec/stages.h"

#include "base/nearest.h"
#include "spec/formula.h"
#include "spec/predicate.h"
#include "spec/summary_stage.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STAGE_NAMES                                                                                \
    "if, let, select, limit, stack, open, trigger, count, sum, hist, stats, top or every"

static int refuse_repeat(const struct scan *scan, int at, const char *stage)
{
    return why_set_at(scan->why, -EINVAL, at, "%s is given twice; keep one", stage);
}

static int parse_if(struct scan *scan, int at, struct spec_clause *clause)
{
    scan_skip_lines(scan);
    if (scan->table)
        return spec_parse_rows(scan, at);
    return predicate_parse(scan, clause->nlets ? &clause->lets[clause->nlets - 1].predicate
                                               : &clause->predicate);
}

/* Leaves any mistake to be found when the predicate is read in earnest. */
static bool sees_inherited_column(const struct scan *scan)
{
    struct scan ahead = *scan;
    struct predicate *predicate = NULL;
    unsigned terms = scan->spec->terms;

    scan_skip_lines(&ahead);
    bool sees = spec_can_inherit(scan) && predicate_parse(&ahead, &predicate) == 0 &&
                spec_tests_inherited_column(scan, predicate);
    predicate_free(predicate);
    scan->spec->terms = terms;
    return sees;
}

static int parse_if_stage(struct scan *scan, int at, struct spec_clause *clause)
{
    int status = sees_inherited_column(scan) ? spec_inherit_table(scan, at) : 0;

    return status < 0 ? status : parse_if(scan, at, clause);
}

static int add_let(struct scan *scan, struct spec_clause *clause)
{
    static const char expected[] = "a new field's name, as in \"let kib = bytes / 1024\"";

    if (clause->nlets == SPEC_LETS_MAX)
        return why_set_at(scan->why, -E2BIG, scan_at(scan), "a clause can let at most %d fields",
                          SPEC_LETS_MAX);
    struct spec_let *let = reallocarray(clause->lets, clause->nlets + 1, sizeof(*let));
    if (!let)
        return why_no_memory(scan->why);
    clause->lets = let;
    let += clause->nlets++;
    *let = (struct spec_let){ 0 };
    size_t length = isdigit((unsigned char)*scan->next) ? 0 : scan_name_length(scan);
    int status = scan_word(scan, length, expected, &let->name);
    if (status < 0)
        return status;
    if (scan_sees(scan, "==") || !scan_take(scan, "="))
        return scan_expected(scan, "= after the new field's name");
    return formula_parse(scan, &let->formula);
}

static int parse_let(struct scan *scan, int at, struct spec_clause *clause)
{
    int status;

    (void)at;
    do
        status = add_let(scan, clause);
    while (status == 0 && scan_take(scan, ","));
    if (status == 0 && !scan_word_ends(scan, "|") && !scan_sees_keyword(scan, "if"))
        return scan_expected(scan, "one of + - * / % & << >>, a comma, or | before a stage");
    return status;
}

static int add_selected(struct scan *scan, struct spec_clause *clause)
{
    struct spec_word *names = reallocarray(clause->select, clause->nselect + 1, sizeof(*names));

    if (!names)
        return why_no_memory(scan->why);
    clause->select = names;

    struct spec_word *name = &names[clause->nselect];
    int status = scan_count_term(scan);
    size_t length = scan_sees(scan, SPEC_SELECT_ALL) ? 1 : scan_name_length(scan);
    if (status < 0 || (status = scan_word(scan, length, "a field's name", name)) < 0)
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

static int parse_open(struct scan *scan, int at, struct spec_clause *clause)
{
    bool too = scan_sees_keyword(scan, "too");

    (void)clause;
    scan_advance(scan, too ? strlen("too") : 0);
    scan->spec->open = too ? SPEC_OPEN_TOO : SPEC_OPEN_ONLY;
    scan->spec->open_at = at;
    return 0;
}

static const struct stage {
    const char *name;
    int (*parse)(struct scan *scan, int at, struct spec_clause *clause);
} stages[] = {
    { "if", parse_if_stage },        { "let", parse_let },
    { "open", parse_open },          { "select", parse_select },
    { "limit", parse_limit },        { "stack", parse_stack },
    { "trigger", parse_trigger },    { "count", spec_parse_summary },
    { "sum", spec_parse_summary },   { "hist", spec_parse_summary },
    { "stats", spec_parse_summary }, { "top", spec_parse_top },
    { "every", spec_parse_every },
};

const char *spec_stage_word(size_t index)
{
    return index < ARRAY_COUNT(stages) ? stages[index].name : NULL;
}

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

    if (scan_at(scan) > 1 && scan->next[-2] != ' ' && scan->next[-1] == '|' &&
        isupper((unsigned char)*scan->next))
        return why_set_at(scan->why, -EINVAL, scan_at(scan),
                          "| starts a stage; put several flags in parentheses: (O_WRONLY|O_CREAT)");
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
    if (scan->table && stage->parse != parse_if_stage && stage->parse != spec_parse_top &&
        stage->parse != spec_parse_every && stage->parse != spec_parse_summary)
        return why_set_at(scan->why, -EINVAL, at,
                          "only if, top and every can follow a table; put %s before it",
                          stage->name);
    scan_advance(scan, strlen(stage->name));
    int status = stage->parse(scan, at, clause);
    return status < 0 ? status : 0;
}

int spec_refuse_leftover(const struct scan *scan)
{
    if (scan_sees(scan, "->"))
        return why_set_at(
            scan->why, -EINVAL, scan_at(scan),
            "-> goes after a probe or a span, before any stage: START -> END by KEYS");
    if (scan_sees_comparison(scan) || scan_sees(scan, "(") || scan_sees(scan, "!"))
        return scan_expected(scan, "\"if\", && or || before a comparison");
    if (stage_ahead(scan))
        return scan_expected(scan, "| before a stage");
    return scan_expected(scan, "\"if\", | or ; (text with spaces or marks in it needs quotes)");
}

int spec_parse_stages(struct scan *scan, struct spec_clause *clause)
{
    int status = 0;

    scan->table = NULL;
    while (status == 0) {
        int at = scan_at(scan);

        if (scan_take_keyword(scan, "if"))
            status = parse_if(scan, at, clause);
        else if (!scan_sees(scan, "||") && scan_take(scan, "|"))
            status = parse_stage(scan, clause);
        else
            return scan_clause_ends(scan) ? 0 : spec_refuse_leftover(scan);
    }
    return status;
}
