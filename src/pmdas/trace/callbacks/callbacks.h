/* callbacks.h - the requests that pmcd passes on, each for one client. */
#ifndef KTRACE_PMDA_CALLBACKS_CALLBACKS_H
#define KTRACE_PMDA_CALLBACKS_CALLBACKS_H

#include "libpcp_event/versions.h"
#include "pmdas/trace/metrics.h"

#include <pcp/pmda.h>

/* The agent need not have started yet, but must have before the first request. */
void callbacks_install(pmdaInterface *dispatch, struct agent *agent);

int fetch_values(const struct request *request, const pmProfile *profile, int count,
                 const pmID *pmids, pmLowResResult **out);
void fetch_free(pmLowResResult *result);

int store_values(const struct request *request, const pmLowResResult *result);

/* As pmdaInstance(3). */
int instances_list(const struct request *request, pmInDom indom, int instance, const char *name,
                   pmInResult **out);

/* As pmdaLabel(3) for PM_LABEL_INSTANCES. */
int labels_list(const struct request *request, pmInDom indom, pmLabelSet **out);

/* As pmdaChildren(3): with all, the whole names of the leaves below name. */
int children_list(const struct request *request, const char *name, bool all, char ***names,
                  int **statuses);
/* Makes count names, each ended by a NUL, into a list in one block.  NULL if there is no memory. */
char **children_pack(const char *names, size_t count);

#endif
