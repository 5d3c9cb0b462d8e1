#include "spec/spec.h"

#include "spec/formula.h"
#include "spec/named.h"
#include "spec/predicate.h"
#include "spec/settings.h"
#include "spec/span.h"
#include "spec/stages.h"
#include "spec/summary_stage.h"
#include "spec/tools.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static void clear_clause(struct spec_clause *clause)
{
    free(clause->probe.text);
    predicate_free(clause->predicate);
    for (size_t i = 0; i < clause->nselect; i++)
        free(clause->select[i].text);
    free(clause->select);
    for (size_t i = 0; i < clause->nlets; i++) {
        free(clause->lets[i].name.text);
        formula_free(clause->lets[i].formula);
        predicate_free(clause->lets[i].predicate);
    }
    free(clause->lets);
    spec_free_span(clause->span);
    spec_free(clause->named);
}

void spec_free(struct spec *spec)
{
    if (!spec)
        return;
    for (size_t i = 0; i < spec->nclauses; i++)
        clear_clause(&spec->clauses[i]);
    clear_clause(&spec->bare);
    spec_summary_clear(&spec->summary);
    free(spec->clauses);
    free(spec);
}

static bool probe_ends(const struct scan *scan)
{
    return scan_word_ends(scan, "|&=<>,)") || scan_sees(scan, "->") || scan_sees(scan, "!=");
}

/* Quotes and parentheses hide the marks that would end a probe. */
static int probe_length(const struct scan *scan)
{
    struct scan end = *scan;
    int open = 0, opened_at = 0;

    for (int step; open > 0 || !probe_ends(&end); end.next += step) {
        char c = *end.next;

        if (!c || c == ';')
            return why_set_at(scan->why, -EINVAL, opened_at, "this ( is never closed; add a )");
        if (c == '(' && open++ == 0)
            opened_at = scan_at(&end);
        open -= c == ')';
        step = c == '"' || c == '\'' ? scan_quoted_length(&end, end.next) : 1;
        if (step < 0 || scan_refuse_curly(&end) < 0)
            return -EINVAL;
    }
    return (int)(end.next - scan->next);
}

/* A line may break between a probe's parentheses; its resolver sees only spaces. */
static void join_lines(char *probe)
{
    while ((probe = strpbrk(probe, "\r\n")))
        *probe = ' ';
}

static int scan_probe(struct scan *scan, const char *expected, struct spec_word *probe)
{
    int length = probe_length(scan);
    int status = length < 0 ? length : scan_word(scan, (size_t)length, expected, probe);

    if (status == 0)
        join_lines(probe->text);
    return status;
}

static int parse_span(struct scan *scan, struct spec_clause *clause)
{
    if (!(clause->span = calloc(1, sizeof(*clause->span))))
        return why_no_memory(scan->why);
    clause->span->start_if = clause->predicate;
    clause->predicate = NULL;
    int status = scan_probe(scan, "the probe that ends the span", &clause->span->end);
    return status < 0 ? status : spec_parse_pairing(scan, clause->span);
}

/* Makes all that the clause has so far into the start of a longer span. */
static int extend_span(struct scan *scan, struct spec_clause *clause)
{
    struct spec *start = calloc(1, sizeof(*start));
    struct spec_clause *inner = malloc(sizeof(*inner));
    struct spec_word probe = { strdup(clause->probe.text), clause->probe.at };

    if (!start || !inner || !probe.text) {
        free(start);
        free(inner);
        free(probe.text);
        return why_no_memory(scan->why);
    }
    *inner = *clause;
    start->clauses = inner;
    start->nclauses = 1;
    *clause = (struct spec_clause){ .probe = probe };
    int status = parse_span(scan, clause);
    if (clause->span)
        clause->span->sides[0] = start;
    else
        spec_free(start);
    return status;
}

static int parse_after_probe(struct scan *scan, struct spec_clause *clause)
{
    int status = 0;

    for (int probes = 1; status == 0; probes++) {
        while (status == 0 && scan_take_keyword(scan, "if"))
            status = predicate_parse(scan, &clause->predicate);
        if (status < 0 || !scan_take(scan, "->"))
            break;
        if (probes == SPEC_CHAIN_MAX)
            return why_set_at(scan->why, -E2BIG, scan_at(scan), "-> can join at most %d probes",
                              SPEC_CHAIN_MAX);
        status = clause->span ? extend_span(scan, clause) : parse_span(scan, clause);
    }
    return status < 0 ? status : spec_parse_stages(scan, clause);
}

/* The tool's table, period and open spans are the spec's, unless its own stages replace them. */
static int parse_after_tool(struct scan *scan, struct spec_clause *clause)
{
    const struct spec *tool = scan->tool = clause->named;
    struct spec *spec = scan->spec;

    clause->named->is_tool = true;
    if (tool->period && !spec->names_period) {
        spec->period = tool->period;
        spec->period_at = clause->probe.at;
    }
    if (tool->open && !spec->open) {
        spec->open = tool->open;
        spec->open_at = clause->probe.at;
    }
    int status = spec_parse_stages(scan, clause);
    if (status == 0 && tool->summary.kind && !scan->table)
        status = spec_inherit_table(scan, clause->probe.at);
    scan->tool = NULL;
    return status;
}

static bool tests_duration(const struct predicate *predicate)
{
    return predicate_tests(predicate, "duration") || predicate_tests(predicate, "duration_ns");
}

/* A tool's bare predicate is the least duration of its spans, which the spec's own test replaces.
 */
static int finish_tools(struct spec *spec, struct why *why)
{
    const struct spec_clause *opener = NULL, *other = NULL;

    for (size_t i = 0; i < spec->nclauses; i++) {
        struct spec_clause *clause = &spec->clauses[i];
        struct spec *tool = clause->named;

        if (tool && (tests_duration(clause->predicate) || tests_duration(spec->bare.predicate))) {
            predicate_free(tool->bare.predicate);
            tool->bare.predicate = NULL;
        }
        if (!tool || !tool->open)
            other = clause;
        else if (spec->open_at == clause->probe.at)
            opener = clause;
    }
    if (opener && other)
        return why_set_at(
            why, -EINVAL, other->probe.at,
            "%s is of open spans, and this would become so too; give it a spec of its own",
            opener->probe.text);
    return 0;
}

static int parse_probe(struct scan *scan, struct spec *spec)
{
    struct scan start = *scan;
    struct spec_clause *clause = reallocarray(spec->clauses, spec->nclauses + 1, sizeof(*clause));

    if (!clause)
        return why_no_memory(scan->why);
    spec->clauses = clause;
    clause += spec->nclauses++;
    *clause = (struct spec_clause){ 0 };

    int status = scan_probe(scan, "a probe, a predicate or \"set\"", &clause->probe);
    if (status < 0 || (status = tools_parse(&clause->probe, &clause->named, scan->why)) < 0)
        return status;
    if (clause->named)
        return parse_after_tool(scan, clause);
    if (strchr(clause->probe.text, ':') || scan_clause_ends(scan) || scan_sees(scan, "->") ||
        scan_sees(scan, "|") || scan_sees_keyword(scan, "if"))
        return parse_after_probe(scan, clause);
    /* With no colon, the word may never have been meant as a probe. */
    if (scan_sees_keyword(&start, "not"))
        return predicate_parse(&start, &clause->predicate);
    if (spec_sees_stage(&start))
        return spec_refuse_leftover(&start);
    return scan_expected(scan, "\"if\", | or ; after a probe, or an operator after a field");
}

static int parse_clause(struct scan *scan, struct spec *spec)
{
    if (scan_take_keyword(scan, "set"))
        return spec_parse_settings(scan, spec->settings);
    if (scan_sees(scan, "(") || scan_sees(scan, "!") || scan_sees(scan, "$") ||
        scan_sees_comparison(scan)) {
        int status = predicate_parse(scan, &spec->bare.predicate);

        if (status < 0)
            return status;
    } else if (!scan_sees(scan, "|") && !scan_sees_keyword(scan, "if")) {
        return parse_probe(scan, spec);
    }
    return spec_parse_stages(scan, &spec->bare);
}

static int parse_clauses(struct scan *scan, struct spec *spec)
{
    for (;;) {
        while (scan_take(scan, ";"))
            continue;
        scan_skip_lines(scan);
        if (!*scan->next)
            return 0;

        int status = parse_clause(scan, spec);
        if (status < 0)
            return status;
    }
}

static bool probe_starts(const struct spec_clause *clause, const char *prefix)
{
    return strncasecmp(clause->probe.text, prefix, strlen(prefix)) == 0;
}

static void classify(struct spec *spec)
{
    for (size_t i = 0; i < spec->nclauses; i++) {
        const struct spec_clause *clause = &spec->clauses[i];
        spec->has_objects |= probe_starts(clause, SPEC_OBJECTS_PREFIX);
        spec->has_spans |= named_is_span(clause);
        spec->has_trigger |= clause->trigger;
    }
    if (spec->summary.kind || spec->is_functions)
        spec->kind = SPEC_TABLE;
    else if (spec->has_objects)
        spec->kind = SPEC_OBJECTS;
    else if (named_all_spans(spec))
        spec->kind = SPEC_SPANS;
}

int spec_parse(const char *text, size_t length, struct spec **out, struct why *why)
{
    return spec_parse_narrowing(text, length, NULL, out, why);
}

int spec_parse_narrowing(const char *text, size_t length, const struct spec *base,
                         struct spec **out, struct why *why)
{
    if (length > SPEC_TEXT_MAX)
        return why_set(why, -E2BIG, "the spec is %zu bytes long, and the most is %d", length,
                       SPEC_TEXT_MAX);
    const char *nul = length ? memchr(text, '\0', length) : NULL;
    if (nul)
        return why_set_at(why, -EINVAL, (int)(nul - text),
                          "the spec holds a NUL byte; save it as UTF-8, not UTF-16");

    char *copy = strndup(length ? text : "", length);
    struct spec *spec = calloc(1, sizeof(*spec));
    struct scan scan = { .text = copy, .next = copy, .why = why, .spec = spec, .base = base };

    if (!copy || !spec) {
        free(copy);
        free(spec);
        return why_no_memory(why);
    }
    int status = parse_clauses(&scan, spec);
    free(copy);
    if (status >= 0)
        status = finish_tools(spec, why);
    if (status >= 0)
        status = spec_finish_summaries(spec, why);
    if (status >= 0)
        status = spec_check_flight(spec, why);
    if (status < 0) {
        spec_free(spec);
        return status;
    }
    spec->has_end_stack = length && memmem(text, length, "end_stack", strlen("end_stack"));
    classify(spec);
    *out = spec;
    return status;
}
