/* kprobe_counts.h - how often the kernel has run or missed each kprobe event that we have made.
 *
 * It lists them all in one file, so one reading serves every source.  Any thread may call these,
 * and its lock comes after all others. */
#ifndef KTRACE_SOURCE_DYNAMIC_KPROBE_COUNTS_H
#define KTRACE_SOURCE_DYNAMIC_KPROBE_COUNTS_H

#include <stdint.h>

struct kprobe_counts;

struct kprobe_count {
    uint64_t hits, missed; /* one that is missed is not among the hits */
};

/* Each miss is added to *all_missed once, however many sources share its event.  NULL if there is
 * no memory. */
struct kprobe_counts *kprobe_counts_new(_Atomic uint64_t *all_missed);
void kprobe_counts_free(struct kprobe_counts *counts); /* accepts NULL */

/* Reads the kernel's list. */
void kprobe_counts_update(struct kprobe_counts *counts);
/* As of the last reading, since the event was made.  Its name may start with "group/". */
struct kprobe_count kprobe_counts_of(struct kprobe_counts *counts, const char *event);

#endif
