/* explanation.c - says which sources would serve a plan, and which stages would stay outside. */
#include "service/parts.h"

#include <stdlib.h>
#include <sys/param.h>

static void put_stages(FILE *out, const char *place, const struct plan *plan, size_t first,
                       size_t past, unsigned sifted)
{
    fprintf(out, "%s: %s", place, first == past ? "no stage" : "");
    for (size_t i = first; i < past; i++)
        fprintf(out, "%s%s%s", i > first ? ", " : "", stage_name(plan->stages[i]),
                sifted & STAGE_BIT(plan->stages[i]) ? " (after the kernel has tried it)" : "");
    fputc('\n', out);
}

static void put_reason(FILE *out, const struct service *service, const struct served_plan *served)
{
    struct why why;

    for (struct source *const *each = service->sources; *each; each++) {
        if (!(*each)->ops->explain)
            continue;
        if ((*each)->ops->explain(*each, &served->request, &why) >= 0)
            why_set(&why, 0, "the spec sets another source");
        fprintf(out, "not all in the kernel: %s\n", why.text);
    }
}

char *served_plan_explain(const struct service *service, const struct served_plan *served)
{
    const struct plan *plan = served->request.plan;
    size_t inside = plan->nstages, size;
    unsigned sifted = 0;
    char *text = NULL;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return NULL;
    for (struct source_run *const *run = served->runs; *run; run++) {
        fprintf(out, "source: %s, for %zu probe%s\n", (*run)->source->ops->name, (*run)->nprobes,
                (*run)->nprobes == 1 ? "" : "s");
        sifted |= (*run)->sifts;
        inside = MIN(inside, (*run)->stages);
    }
    put_stages(out, "kernel", plan, 0, inside, 0);
    put_stages(out, "engine", plan, inside, plan->nstages, sifted);
    if (served->runs[0] && !served->runs[0]->is_whole && inside < plan->nstages)
        put_reason(out, service, served);
    if (fclose(out) == 0)
        return text;
    free(text);
    return NULL;
}
