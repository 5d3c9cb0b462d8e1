/* journal.h - what each context reads, kept in STATE/contexts for the agent's successor.  pmcd
 * keeps its contexts when an agent restarts, and stock clients carry on without noticing.
 * After journal_prepare() no call here waits: the disk's worker does the writing. */
#ifndef KTRACE_PMDA_STATE_JOURNAL_H
#define KTRACE_PMDA_STATE_JOURNAL_H

#include "pmdas/trace/client.h"

enum journal_finding {
    JOURNAL_NEW,     /* no earlier agent served this client that metric */
    JOURNAL_RESUMED, /* one did */
    JOURNAL_UNSURE,  /* a spec was stored in this context, perhaps by this client */
};

/* Reads what was written under this pmcd, and removes the rest. */
int journal_prepare(struct agent *agent, struct why *why);
void journal_clear(struct agent *agent); /* frees what was read, and leaves the files */
/* spec is NULL if none has been stored. */
void journal_note(struct agent *agent, const struct client *client, pmID pmid, const char *spec);
/* For when neither the old spec nor the new one would be right. */
void journal_doubt(struct agent *agent, const struct client *client, pmID pmid);
/* Removes what earlier agents wrote of a context that has ended. */
void journal_forget(struct agent *agent, const struct client *client);
void journal_erase(struct agent *agent, const struct client *client, pmID pmid);
/* If it is resumed, gives its spec, or NULL, for the caller to free. */
enum journal_finding journal_find(struct agent *agent, const struct client *client, pmID pmid,
                                  char **spec);

#endif
