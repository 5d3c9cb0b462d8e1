/* names.h - how fields and tracepoints are spelt as metrics, and what a field's name implies. */
#ifndef KTRACE_NAMES_H
#define KTRACE_NAMES_H

#include "pmdas/trace/pmids.h"

#include <pcp/event.h>

#define NAMES_FIELD "trace.field."
#define NAMES_PROBE "trace.probe."
#define NAMES_STREAM "trace.stream."

/* What follows the prefix, or NULL if name does not start with it. */
const char *names_after(const char *name, const char *prefix);

/* Returns false if the name does not fit. */
bool names_of_field(const struct pmev_field *field, char name[PMIDS_NAME_SIZE]);
/* Fills in the type and units.  Both depend on the name alone, and so can never change. */
void names_describe_field(const char *name, pmDesc *desc);
/* Gives "system:event" for trace.probe.SYSTEM.EVENT.  Each tracepoint has only one spelling. */
bool names_to_tracepoint(const char *name, char tracepoint[PMIDS_NAME_SIZE]);

#endif
