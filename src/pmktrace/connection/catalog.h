/* catalog.h - the agent's probes and their formats, from trace.client.catalog. */
#ifndef KTRACE_CLIENT_CATALOG_H
#define KTRACE_CLIENT_CATALOG_H

#include "formats/glossary.h"
#include "kernel/format.h"

/* Takes format, which is NULL if the probe cannot be used; refusal then says why. */
typedef void catalog_visit_fn(void *context, const char *probe, struct format *format,
                              const char *refusal);

/* Both return the number of probes.  A page is changed by reading it. */
int catalog_walk(const char *glob, catalog_visit_fn *visit, void *context, struct why *why);
int catalog_read_page(char *page, catalog_visit_fn *visit, void *context);
/* The caller owns the result, which is NULL if the agent does not describe the probe. */
char *catalog_format_text(const char *probe);
/* Asks the current context. */
extern const struct glossary catalog_glossary;

#endif
