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

    const struct predicate *predicate = spec->bare.predicate;
    assert(filter_check(predicate, &layout, 1, &why) == 0);
    assert(filter_new(&predicate, 1, layout, &rendered, &why) == 0);
    assert(!rendered || filter_accepts(rendered, event) ||
           (filter && !filter_accepts(filter, event)));
    filter_free(rendered);
    spec_free(spec);
}

static void run_clause(const struct spec_clause *clause, const struct spec *spec,
                       const struct pmev_layout *layout)
{
    struct sample sample = { .u8 = 1, .s32 = -1, .dfd = 3, .tag = "abcd", .file_text = "/a/b" };
    struct pmev_event event = sample_event(&sample);
    const struct predicate *both[] = { clause->predicate, spec->bare.predicate };
    struct filter *filter;
    struct why why;

    filter_check(clause->predicate, &layout, 1, &why);
    for (size_t i = 0; i < clause->nselect; i++)
        filter_check_field(&clause->select[i], &layout, 1, &why);
    assert(filter_new(both, 2, layout, &filter, &why) == 0);
    assert(!filter || !filter_accepts(filter, &event) || !filter_rejects_all(filter));
    check_rendering(filter, layout, &event);
    filter_free(filter);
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
    run_clause(spec->nclauses ? &spec->clauses[0] : &spec->bare, spec, layout);
    pmev_layout_free(layout);
    spec_free(spec);
    return 0;
}
