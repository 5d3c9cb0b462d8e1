/* oversize.h - counts the events of our own probes that are too large for tracefs.
 *
 * The kernel drops an event that does not fit in a page of its buffer, and counts it nowhere.  Only
 * strings can make one so large, so a small BPF program on the probe adds up their lengths.
 * Not thread-safe. */
#ifndef KTRACE_SOURCE_TRACEFS_OVERSIZE_H
#define KTRACE_SOURCE_TRACEFS_OVERSIZE_H

#include "source/tracefs/probes.h"

struct oversize;

/* Keeps the probe armed, and holds it, until this is freed.  NULL if the probe has no strings, if
 * its sites have them in different places, or if BPF cannot be used. */
struct oversize *oversize_new(struct tracefs_probe *probe);
void oversize_free(struct oversize *oversize); /* takes tens of milliseconds */
/* How many there have been, in any process, since the last call. */
uint64_t oversize_take(struct oversize *oversize);

#endif
