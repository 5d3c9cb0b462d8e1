/* catalog.h - the agent's probes and their formats, from trace.client.catalog. */
#ifndef KTRACE_CLIENT_CATALOG_H
#define KTRACE_CLIENT_CATALOG_H

#include "pmktrace/plans.h"

/* Takes format, which is NULL if the probe cannot be used; refusal then says why. */
typedef void catalog_visit_fn(void *context, const char *probe, struct format *format,
                              const char *refusal);

/* Both return the number of probes.  A page is changed by reading it. */
int catalog_walk(const char *glob, catalog_visit_fn *visit, void *context, struct why *why);
int catalog_read_page(char *page, catalog_visit_fn *visit, void *context);
/* The caller owns the result, which is NULL if the agent does not describe the probe. */
char *catalog_format_text(const char *probe);
/* Names and formats from the agent, for a printer. */
struct plans_source catalog_plans_source(void);

#endif
