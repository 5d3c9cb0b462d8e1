/* builder.h - a plan that is being made; shared by plan.c and the files that help it. */
#ifndef KTRACE_ENGINE_PLAN_BUILDER_H
#define KTRACE_ENGINE_PLAN_BUILDER_H

#include "engine/plan/scope.h"
#include "engine/spans/span.h"

/* The clauses that have a say in a rule: one, and those around it. */
struct layer {
    const struct spec_clause *clause;
    const struct layer *outer; /* NULL for the outermost */
    unsigned depth;            /* how many are around it */
};

static inline struct layer layer_within(const struct spec_clause *clause, const struct layer *outer)
{
    return (struct layer){ clause, outer, outer ? outer->depth + 1 : 0 };
}

/* The first spec names the probes, and a second may narrow it. */
struct builder {
    const struct probe_source *source;
    const struct plan_request *request;
    struct spec *specs[2];
    size_t nspecs;
    struct plan *plan;
    struct scope scope; /* if the plan has a cgroup */
    uint32_t clause;
    uint16_t tool, tools; /* the one that is being added, as in struct rule; how many so far */
    /* One for each kind of event that the plan will give, in the order of the clauses. */
    struct vocabulary *vocabularies;
    size_t nvocabularies;
    size_t *clause_starts; /* in those: one for each clause of the first spec, and their end */
    struct probe_lexicon *lexicons;
    unsigned sides;       /* how many spans the clause at hand is a start or an end of */
    uint64_t terms, work; /* as the specs count them, and those times the probes so far */
    uint64_t pairs;       /* of probes that have been tried as a start and an end */
    size_t matchable;     /* rules and joins so far that some event could match */
    bool selects;         /* some clause chooses its fields */
};

/* Adds a rule with no filter for each probe that matches. */
int builder_resolve(struct builder *builder, const struct spec_word *probe, struct why *why);
/* Adds the rules of all its clauses.  outer may be NULL. */
int builder_add_spec(struct builder *builder, const struct spec *spec, const struct layer *outer,
                     struct why *why);
void builder_drop_rule(struct rule *rule);

/* The names of a probe's fields, or of a join's if that is not NULL.  They last until
 * builder_free_lexicons(), and the fields that they make last as long as the plan. */
int builder_vocabulary(struct builder *builder, const struct probe *probe, struct join *join,
                       struct vocabulary *out, struct why *why);
/* Puts a field in front of a vocabulary that builder_vocabulary() gave.  False if there is no
 * memory. */
bool builder_add_let(struct vocabulary *vocabulary, struct let let);
void builder_free_lexicons(struct builder *builder);

/* Counts the binding of one more probe, and refuses a spec that takes too much of that. */
int builder_charge(struct builder *builder, struct why *why);
/* Applies the layers to a rule whose events the plan gives out, and adds its vocabulary.  join is
 * the rule's own, or NULL. */
int builder_bind(struct builder *builder, struct rule *rule, struct join *join,
                 const struct layer *layer, struct why *why);
/* Checks a layer's clause against the vocabularies from first on.  Named spans, which are not the
 * user's own text, may select fields that this source lacks. */
int builder_check(const struct builder *builder, const struct layer *layer, size_t first,
                  bool is_own, struct why *why);

/* Where a clause's halves meet. */
struct space {
    uint32_t number;
    bool nests;
};

/* Adds the halves of a clause that is a span.  spaces has one for each earlier clause of the
 * spec, and is given this one's. */
int builder_add_spans(struct builder *builder, const struct spec *spec, size_t index,
                      struct space *spaces, const struct layer *layer, struct why *why);
/* Once all the clauses have been added and the settings are known. */
int builder_finish_spans(struct builder *builder, struct why *why);
/* Whether a join, which may be NULL, can make a span that is sent or counted. */
bool builder_wants(const struct plan *plan, const struct join *join);
/* Once the rules are in their order. */
int builder_link_twins(struct builder *builder, struct why *why);
/* Marks the halves of system calls whose spans nobody wants. */
void builder_prune_calls(struct plan *plan);
void builder_free_half(struct half *half);          /* accepts NULL */
void builder_free_pairing(struct pairing *pairing); /* accepts NULL */

/* Rewrites the first spec, which is_functions, as the clauses and tables that it stands for. */
int builder_spell_out_functions(struct builder *builder, struct why *why);
/* Once all the clauses have been added and the settings are known. */
void builder_finish_functions(struct plan *plan);

/* The first of the tables that apply.  Its kind is SPEC_NO_SUMMARY if there are none. */
const struct spec_summary *builder_tables(const struct builder *builder);
/* Which of them takes a clause of the first spec, from 0. */
size_t builder_table_of(const struct builder *builder, size_t clause);
/* Once all the clauses have been added and the settings are known. */
int builder_add_summaries(struct builder *builder, struct why *why);
/* Once the plan is otherwise complete. */
void builder_list_stages(struct builder *builder);

#endif
