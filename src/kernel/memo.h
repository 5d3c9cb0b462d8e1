/* memo.h - the probes that each text of a spec stood for, so that it can mean the same again after
 * a program has been replaced or a module reloaded. */
#ifndef KTRACE_MEMO_H
#define KTRACE_MEMO_H

#include "engine/probe.h"

struct memo; /* a list, which is NULL when empty */

/* Holds the probe.  All those of one text must be added together. */
int memo_add(struct memo **memo, const char *text, struct probe *probe);
void memo_free(struct memo *memo);

const struct memo *memo_find(const struct memo *memo, const char *text); /* or NULL */
/* Takes what memo_find() gave. */
int memo_recall(const struct memo *memo, probe_found_fn *found, void *context, struct why *why);

#endif
