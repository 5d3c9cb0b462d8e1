/* definitions.h - the named streams: built in, from the configuration file, and stored. */
#ifndef KTRACE_PMDA_DEFINITIONS_DEFINITIONS_H
#define KTRACE_PMDA_DEFINITIONS_DEFINITIONS_H

#include "pmdas/trace/agent.h"
#include "pmdas/trace/definitions/definition_text.h"

#define DEFINITIONS_MAX 256

struct definition {
    char *name, *spec;
    struct definition_traits traits;
    bool configured;
    /* It has the backlog if it is always on.  Otherwise it is a check, whose plan keeps the fields
     * listed, and a built-in definition has none. */
    struct subscription *subscription;
    /* In a flight recorder, under the agent's lock: */
    struct subscription *trigger; /* NULL if no event is one */
    uint64_t asked_at;            /* boot time, of the last snapshot that was to be saved */
    bool wants_saving;
    struct definition *next;
};

int definitions_load(struct agent *agent, struct why *why);
void definitions_clear(struct agent *agent);
struct definition *definitions_find(const struct agent *agent, const char *name);
/* NULL if the definition of that name is of another kind. */
struct definition *definitions_find_kind(const struct agent *agent, const char *name,
                                         enum spec_kind kind);
/* A named_find_fn, whose context is the agent. */
char *definitions_find_spans(void *context, enum spec_kind kind, const char *name);
/* It has none unless it is of spans. */
struct lane_map definitions_lanes(struct agent *agent, const struct definition *definition);

/* Makes, replaces or, with an empty spec, removes one, and saves it.  A built-in one comes back
 * when what overrides it is removed.  On failure nothing changes.
 * Returns 1 if its readers have to be told, or else 0. */
int definitions_set(struct agent *agent, const char *name, const char *spec, uint64_t deadline,
                    struct why *why);
/* A line "NAME = SPEC" for each, for the caller to free. */
char *definitions_list(const struct agent *agent);

#endif
