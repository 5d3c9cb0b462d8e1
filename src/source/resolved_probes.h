/* resolved_probes.h - the probes that each text of a spec stood for, so that it can mean the same
 * again after a program has been replaced or a module reloaded. */
#ifndef KTRACE_SOURCE_RESOLVED_PROBES_H
#define KTRACE_SOURCE_RESOLVED_PROBES_H

#include "schema/probe.h"

struct resolved_probes; /* a list, which is NULL when empty */

/* Holds the probe.  All those of one text must be added together. */
int resolved_probes_add(struct resolved_probes **resolved, const char *text, struct probe *probe);
void resolved_probes_free(struct resolved_probes *resolved);

const struct resolved_probes *resolved_probes_find(const struct resolved_probes *resolved,
                                                   const char *text); /* or NULL */
/* Takes what resolved_probes_find() gave. */
int resolved_probes_recall(const struct resolved_probes *resolved, probe_found_fn *found,
                           void *context, struct why *why);

#endif
