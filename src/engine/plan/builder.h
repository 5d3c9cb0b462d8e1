/* builder.h - a plan that is being made; shared by plan.c and the files that help it. */
#ifndef KTRACE_ENGINE_PLAN_BUILDER_H
#define KTRACE_ENGINE_PLAN_BUILDER_H

#include "engine/plan/scope.h"
#include "engine/spans/span.h"

/* All the clauses that have a say in a rule, innermost first. */
struct layers {
    const struct spec_clause *clauses[2 * NAMED_DEPTH_MAX + 3];
    size_t count;
};

/* The first spec names the probes, and a second may narrow it. */
struct builder {
    const struct probe_source *source;
    const struct plan_request *request;
    struct spec *specs[2];
    size_t nspecs;
    struct plan *plan;
    struct scope scope; /* if the plan has a cgroup */
    uint32_t clause;
    const struct pmev_layout **layouts; /* of each kind of event that the plan will give */
    size_t nlayouts;
    bool selects; /* some clause chooses its fields */
};

/* Adds a rule with no filter for each probe that matches. */
int builder_resolve(struct builder *builder, const struct spec_word *probe, struct why *why);
void builder_drop_rule(struct rule *rule);
/* Applies the layers to a rule whose events the plan gives out, and adds its layout. */
int builder_bind(struct builder *builder, struct rule *rule, const struct layers *layers,
                 struct why *why);

/* Where a clause's halves meet. */
struct space {
    uint32_t number;
    bool nests;
};

/* Adds the halves of a clause that is a span.  spaces has one for each earlier clause of the
 * spec, and is given this one's. */
int builder_add_spans(struct builder *builder, const struct spec *spec, size_t index,
                      struct space *spaces, const struct layers *layers, struct why *why);
/* Once all the clauses have been added and the settings are known. */
int builder_finish_spans(struct builder *builder, struct why *why);
void builder_free_half(struct half *half);          /* accepts NULL */
void builder_free_pairing(struct pairing *pairing); /* accepts NULL */

/* Once all the clauses have been added: binds the count, sum or hist stage, if there is one. */
int builder_add_summary(struct builder *builder, struct why *why);
/* Once the plan is otherwise complete. */
void builder_list_stages(struct builder *builder);

#endif
