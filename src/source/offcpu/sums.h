/* sums.h - waits that the kernel adds up, as one more ring for the capture.
 *
 * Each record stands for the waits that one sum has gained, and has their times added together.  It
 * is dated in their period, and no later than the first of them, so that a horizon covers it. */
#ifndef KTRACE_SOURCE_OFFCPU_SUMS_H
#define KTRACE_SOURCE_OFFCPU_SUMS_H

#include "source/capture/merge.h"
#include "source/offcpu/record.h"
#include "source/source.h"

/* Has the kernel add waits up if the run's tables would be the same for it, and returns whether. */
bool offcpu_sums_choose(const struct source_run *run, struct offcpu_settings *settings);

struct offcpu_sums_reader;

/* Borrows the kernel's sums for each CPU, and the word that tells it the wall clock less the boot
 * clock.  NULL if there is no memory.  The caller frees it with free(). */
struct offcpu_sums_reader *offcpu_sums_reader_new(struct offcpu_sums *cpus, size_t count,
                                                  uint64_t period, volatile __u64 *wall_offset);
/* As a struct merge_ring's, and it sets the record's CPU too. */
bool offcpu_sums_next(void *reader, struct merge_record *record);

#endif
