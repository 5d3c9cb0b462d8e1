/* oversize.h - counts the events of our own probes that are too large for the kernel.
 *
 * tracefs drops an event that does not fit in a page, and perf one of over 8 KiB, and neither
 * counts it.  Only strings can make one so large, so a small BPF program on the probe adds up their
 * lengths.
 * Not thread-safe. */
#ifndef KTRACE_SOURCE_TRACEFS_OVERSIZE_H
#define KTRACE_SOURCE_TRACEFS_OVERSIZE_H

#include "source/tracefs/probes.h"

struct oversize;

enum oversize_buffer { OVERSIZE_TRACEFS, OVERSIZE_PERF };

/* Keeps the probe armed, and holds it, until this is freed.  NULL if its events always fit, if its
 * sites have their strings in different places, or if BPF cannot be used. */
struct oversize *oversize_new(struct tracefs_probe *probe, enum oversize_buffer buffer);
void oversize_free(struct oversize *oversize); /* takes tens of milliseconds */
/* How many there have been, in any process, since the last call. */
uint64_t oversize_take(struct oversize *oversize);

#endif
