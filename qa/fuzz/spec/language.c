/* Takes any text through the parser, the checker, the evaluator and the renderer. */
#include "unit/spec/sample.h"

#include <assert.h>
#include <errno.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* What is rendered is also our language, so it must parse, and accept what its source does. */
static void check_rendering(const struct filter *filter, const struct pmev_layout *layout,
                            const struct pmev_event *event)
{
    char text[FILTER_KERNEL_MAX];
    struct filter *rendered;
    struct spec *spec;
    struct why why;

    filter_render(&filter, 1, text);
    int status = spec_parse(text, strlen(text), &spec, &why);
    if (status == -E2BIG) /* each level of the source can become two */
        return;
    assert(status == 0 && spec->nclauses == 0);

    struct filter_part part = { spec->bare.predicate, { layout } };
    assert(filter_check(part.predicate, &part.vocabulary, 1, &why) == 0 ||
           strstr(why.text, "never"));
    assert(filter_bind(&part, 1, &rendered, &why) == 0);
    assert(!rendered || filter_accepts(rendered, event) ||
           (filter && !filter_accepts(filter, event)));
    filter_free(rendered);
    spec_free(spec);
}

static void read_field(const struct pmev_field *field, const struct pmev_event *event)
{
    char scratch[PMEV_TEXT_MAX];
    const char *text;
    uint64_t number;

    if (field->kind == PMEV_INTEGER)
        pmev_field_integer(field, event, &number);
    else
        assert(pmev_field_text(field, event, scratch, &text) >= 0);
}

static void run_clause(const struct spec_clause *clause, const struct pmev_layout *layout)
{
    struct sample sample = { .u8 = 1, .s32 = -1, .dfd = 3, .tag = "abcd", .file_text = "/a/b" };
    struct pmev_event event = sample_event(&sample);
    struct filter_part parts[SPEC_LETS_MAX + 1] = { { clause->predicate, { layout } } };
    struct let lets[SPEC_LETS_MAX];
    struct computed *pool = NULL;
    struct filter *filter;
    struct why why;

    for (size_t i = 0; i < clause->nlets; i++) {
        parts[i + 1] = (struct filter_part){ clause->lets[i].predicate, parts[i].vocabulary };
        lets[i] = (struct let){ .earlier = parts[i].vocabulary.lets };
        int checked = vocabulary_check_let(&clause->lets[i], &parts[i].vocabulary, 1, &why);
        int bound =
            vocabulary_compute(&parts[i].vocabulary, &clause->lets[i], &pool, &lets[i].field, &why);
        assert((checked == 0) == (bound == 0)); /* of two faults, each may name another */
        if (bound == 0) {
            read_field(lets[i].field, &event);
            parts[i + 1].vocabulary.lets = &lets[i];
        }
    }
    for (size_t i = 0; i <= clause->nlets; i++)
        filter_check(parts[i].predicate, &parts[i].vocabulary, 1, &why);
    assert(filter_bind(parts, clause->nlets + 1, &filter, &why) == 0);
    assert(!filter || !filter_accepts(filter, &event) || !filter_rejects_all(filter));
    check_rendering(filter, layout, &event);
    filter_free(filter);
    computed_free_pool(pool);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct spec *spec;
    struct why why;

    if (spec_parse((const char *)data, size, &spec, &why) < 0) {
        assert(*why.text && why.at >= WHY_NOWHERE && why.at <= (int)size);
        return 0;
    }

    struct pmev_layout *layout = sample_layout();
    run_clause(spec->nclauses ? &spec->clauses[0] : &spec->bare, layout);
    pmev_layout_free(layout);
    spec_free(spec);
    return 0;
}
