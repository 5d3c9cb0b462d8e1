/* function_probes.h - the dynamic probes behind a plan's probes.
 *
 * Those of bare function: clauses have no event in tracefs, since their hits never leave the
 * kernel, and a set of hundreds would be slow to make and dear to keep. */
#ifndef KTRACE_SOURCE_BPF_FUNCTIONS_FUNCTION_PROBES_H
#define KTRACE_SOURCE_BPF_FUNCTIONS_FUNCTION_PROBES_H

#include "source/dynamic/dynamic_probe.h"
#include "source/source.h"

/* This is the source's resolve_counted. */
int function_probes_resolve(struct source *source, const char *text, struct viewpoint from,
                            const struct resolved_probes *earlier, probe_found_fn *found,
                            void *context, struct why *why);
/* Lends that of any probe from the catalog, or NULL if it is of another kind. */
const struct dynamic_probe *function_probe(const struct probe *probe);

#endif
