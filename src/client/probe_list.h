/* probe_list.h - the agent's probes and their formats, from trace.client.catalog. */
#ifndef KTRACE_CLIENT_PROBE_LIST_H
#define KTRACE_CLIENT_PROBE_LIST_H

#include "schema/format/format.h"
#include "schema/glossary.h"

/* Takes format, which is NULL if the probe cannot be used; refusal then says why.  Both are
 * NULL in a listing of user functions that is too long for fields. */
typedef void probe_list_visit_fn(void *context, const char *probe, struct format *format,
                                 const char *refusal);

/* Both return the number of probes.  A page is changed by reading it. */
int probe_list_walk(const char *glob, probe_list_visit_fn *visit, void *context, struct why *why);
int probe_list_read_page(char *page, probe_list_visit_fn *visit, void *context);
/* The caller owns the result, which is NULL if the agent does not describe the probe. */
char *probe_list_format_text(const char *probe);
/* Asks the current context. */
extern const struct glossary probe_list_glossary;

#endif
