#include "source/archive/replay_spans.h"

#include "schema/probe.h"
#include "spec/filter.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define BLANKS " \t"

static size_t end_of(const struct spec_word *word)
{
    return (size_t)word->at + strlen(word->text);
}

/* Of the text that says what a clause pairs, which is all before its predicate and stages. */
static size_t pairing_length(const char *text, const struct spec_clause *clause)
{
    const struct spec_span *span = clause->span;
    size_t end = end_of(span ? &span->end_keys[span->nkeys - 1] : &clause->probe);

    if (span && span->nparent)
        end = MAX(end, end_of(&span->parent[span->nparent - 1]));
    if (span && span->repeat != SPEC_REPLACE) {
        end += strspn(text + end, BLANKS);
        end += strcspn(text + end, BLANKS "\r\n;|");
    }
    return end - (size_t)clause->probe.at;
}

struct spec *replay_spans_parse(const char *text)
{
    struct spec *spec = NULL;
    struct why ignored;

    /* Spans that a user named were known only to the agent, and stay as they are. */
    if (text && spec_parse(text, strlen(text), &spec, &ignored) >= 0)
        named_expand(spec, NULL, NULL, &ignored);
    return spec;
}

/* Which of the recorded clauses pairs the same as the one in text, or -1. */
static int find_recorded(const struct spec *recorded, const char *recorded_text,
                         const struct spec_clause *clause, const char *text)
{
    size_t length = pairing_length(text, clause);

    for (size_t i = 0; i < recorded->nclauses; i++) {
        const struct spec_clause *other = &recorded->clauses[i];

        if (pairing_length(recorded_text, other) == length &&
            memcmp(text + clause->probe.at, recorded_text + other->probe.at, length) == 0)
            return (int)i;
    }
    return -1;
}

char *replay_spans_rewrite(const char *recorded_text, const char *text)
{
    struct spec *recorded = replay_spans_parse(recorded_text), *spec = replay_spans_parse(text);
    char *copy = NULL;

    for (size_t i = 0; recorded && spec && i < spec->nclauses; i++) {
        const struct spec_clause *clause = &spec->clauses[i];
        bool is_table = clause->named && clause->named->summary.kind;
        int index = named_is_span(clause) && !is_table
                        ? find_recorded(recorded, recorded_text, clause, text)
                        : -1;
        char name[sizeof(REPLAY_SPANS_PREFIX "-2147483648")];
        size_t length = (size_t)snprintf(name, sizeof(name), REPLAY_SPANS_PREFIX "%d", index);
        size_t room = pairing_length(text, clause);

        if (index >= 0 && length <= room && (copy || (copy = strdup(text))))
            memcpy(memset(copy + clause->probe.at, ' ', room), name, length);
    }
    spec_free(recorded);
    spec_free(spec);
    return copy;
}

static bool selects_all_of(const struct spec_clause *chooser, const struct pmev_layout *layout)
{
    size_t count;
    const struct pmev_field *fields = pmev_layout_fields(layout, &count);

    for (size_t i = 1; chooser && i < count; i++) {
        bool chosen = fields[i].hidden || strcmp(fields[i].name, "stack") == 0 ||
                      strcmp(fields[i].source_name, PROBE_HOST) == 0;

        for (size_t j = 0; j < chooser->nselect; j++)
            chosen |= filter_field(layout, chooser->select[j].text) == &fields[i];
        if (!chosen)
            return false;
    }
    return true;
}

/* How well a clause accounts for spans with this layout; more is better.  chooser is an outer
 * clause that selects the fields, or NULL. */
static int claim(const struct spec_clause *clause, const struct spec_clause *chooser,
                 const struct pmev_layout *layout)
{
    enum { NONE, UNKNOWN, STARTS, SELECTS };
    int best = NONE;

    if (!chooser && clause->nselect)
        chooser = clause;
    for (size_t i = 0; clause->named && i < clause->named->nclauses; i++) {
        int inner = claim(&clause->named->clauses[i], chooser, layout);
        best = MAX(best, inner);
    }
    if (clause->named || !named_is_span(clause) || !selects_all_of(chooser, layout))
        return best;
    if (!clause->span || !named_starts_with(clause, pmev_layout_probe(layout)))
        return UNKNOWN; /* as a probe may be written in other ways than it is named */
    return chooser ? SELECTS : STARTS;
}

int replay_spans_match(const struct spec *recorded, const char *name,
                       const struct pmev_layout *layout, struct why *why)
{
    size_t index = strtoul(name + strlen(REPLAY_SPANS_PREFIX), NULL, 10);
    const struct spec_clause *chooser = recorded->bare.nselect ? &recorded->bare : NULL;
    int own = index < recorded->nclauses ? claim(&recorded->clauses[index], chooser, layout) : 0;
    int rival = 0;

    for (size_t i = 0; i < recorded->nclauses; i++) {
        int other = i == index ? 0 : claim(&recorded->clauses[i], chooser, layout);
        rival = MAX(rival, other);
    }
    if (own == 0 || own != rival)
        return own > rival;
    return why_set(why, -EINVAL,
                   "several clauses may have made the recorded spans of %.128s; choose among them "
                   "by that probe and a predicate",
                   pmev_layout_probe(layout));
}
