/* catalog.h - the kernel's probes as the engine wants them, with a layout for each that is in
 * use.  One thread uses it; probes may be released by any. */
#ifndef KTRACE_SOURCE_CATALOG_H
#define KTRACE_SOURCE_CATALOG_H

#include "schema/probe.h"
#include "source/resolved_probes.h"
#include "symbols/addresses.h"

#include <stdio.h>

/* Gives out the PMIDs of fields.  Each acquire that succeeds is matched by a release. */
struct catalog_namer {
    void *context;
    const pmID *common;
    int (*acquire)(void *context, struct pmev_field *field, struct why *why);
    void (*release)(void *context, const struct pmev_field *field);
    named_find_fn *find_spans; /* may be NULL */
};

struct catalog;

/* Borrows addresses.  On success the caller owns *out. */
int catalog_new(const struct catalog_namer *namer, struct addresses *addresses,
                struct catalog **out, struct why *why);
void catalog_free(struct catalog *catalog); /* accepts NULL; no probe may still be held */

/* Until this is next called, files are looked up as the process viewer sees them, and unless memo
 * is NULL a text is looked for there first, or else added. */
struct probe_source catalog_source(struct catalog *catalog, int viewer,
                                   struct resolved_probes **resolved);
/* Writes "probe: NAME" and a description for each match. */
int catalog_list(const char *pattern, int viewer, FILE *out, struct why *why);
/* Frees the probes that nobody holds, and takes those that we made out of the kernel.  Returns
 * false if it stopped at the monotonic deadline. */
bool catalog_collect(struct catalog *catalog, uint64_t deadline);
/* Calls report for each probe whose hits the kernel has missed since the last call. */
void catalog_misses(struct catalog *catalog,
                    void (*report)(void *context, const struct probe *probe, uint64_t count),
                    void *context);

/* These take a probe from a catalog. */
const char *catalog_event(const struct probe *probe); /* "system/event" */
/* Whether it will be removed, which empties every buffer that it has been in. */
bool catalog_is_dynamic(const struct probe *probe);
bool catalog_can_miss(const struct probe *probe);
/* Its module was unloaded, or another tool removed it.  Its name will resolve to a new one. */
void catalog_note_gone(struct probe *probe);
bool catalog_is_gone(const struct probe *probe);

#endif
