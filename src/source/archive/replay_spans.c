#include "source/archive/replay_spans.h"

#include "schema/names.h"
#include "source/archive/replay_probes.h"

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

/* Returns the length of the pairing of the only span in text, or 0. */
static size_t find_sole_span(const char *text, size_t *at)
{
    struct spec *spec;
    struct why ignored;
    size_t length = 0, spans = 0;

    if (!text || spec_parse(text, strlen(text), &spec, &ignored) < 0)
        return 0;
    for (size_t i = 0; i < spec->nclauses; i++) {
        if (named_is_span(&spec->clauses[i])) {
            spans++;
            *at = (size_t)spec->clauses[i].probe.at;
            length = pairing_length(text, &spec->clauses[i]);
        }
    }
    spec_free(spec);
    return spans == 1 ? length : 0;
}

static const char *recorded_spec(const struct pmev_reader *reader)
{
    for (const struct pmev_metric *metric = NULL; (metric = pmev_reader_metrics(reader, metric));)
        if (names_after(metric->name, SHAPES_SPEC) &&
            pmev_reader_everywhere(reader, metric->desc.pmid))
            return metric->help;
    return NULL;
}

char *replay_spans_rewrite(const struct pmev_reader *reader, const char *spec)
{
    const char *recorded = recorded_spec(reader);
    size_t at = 0, recorded_at = 0, length = find_sole_span(spec, &at);

    if (length < strlen(REPLAY_EVERY_SPAN) || find_sole_span(recorded, &recorded_at) != length ||
        memcmp(spec + at, recorded + recorded_at, length) != 0)
        return NULL;
    char *copy = strdup(spec);
    if (copy)
        memcpy(memset(copy + at, ' ', length), REPLAY_EVERY_SPAN, sizeof(REPLAY_EVERY_SPAN) - 1);
    return copy;
}
