/* pmids.h - the PMIDs of names that are made on demand.  Archives freeze them, so a PMID stands
 * for one name for ever, and the table is kept in a file.  A name's hash chooses its PMID, so
 * that different machines nearly always agree too.  Thread-safe. */
#ifndef KTRACE_PMDA_STATE_PMIDS_H
#define KTRACE_PMDA_STATE_PMIDS_H

#include "base/why.h"
#include "pmdas/trace/state/worker.h"
#include "schema/names.h"

#include <pcp/pmapi.h>
#include <stdbool.h>

#define PMIDS_MAX 100000

struct pmids;

/* On success the caller owns *out. */
int pmids_open(const char *path, unsigned domain, struct pmids **out, struct why *why);
/* Accepts NULL.  Saves what is new, so the worker must have finished. */
void pmids_close(struct pmids *pmids);
/* Has the worker add the new names to the file, and sync it once for them all. */
void pmids_save(struct pmids *pmids, struct worker *disk);

/* Finds the name's PMID, or gives it one.  None is given while the file cannot be written. */
int pmids_assign(struct pmids *pmids, const char *name, pmID *pmid, struct why *why);
pmID pmids_find(struct pmids *pmids, const char *name); /* PM_ID_NULL if it has none */
/* Lends the name for the life of the table; NULL if there is none. */
const char *pmids_name(struct pmids *pmids, pmID pmid);

/* A name is in use while the changes to its users add up to more than 0. */
void pmids_use(struct pmids *pmids, pmID pmid, int change);
void pmids_walk_used(struct pmids *pmids, void (*visit)(void *context, const char *name),
                     void *context);
/* Whether any name has been used for the first time since the last call. */
bool pmids_take_news(struct pmids *pmids);

#endif
