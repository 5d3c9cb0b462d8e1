/* pages.h - the newest pages of a flight recorder, for each CPU.  Reading the kernel's buffers
 * empties them, so what has been read is kept here for the next reader.  Not thread-safe. */
#ifndef KTRACE_SOURCE_TRACEFS_PAGES_H
#define KTRACE_SOURCE_TRACEFS_PAGES_H

#include "source/capture/stack_records.h"

struct pages;

/* Keeps about bytes for each of the CPUs.  Returns NULL if there is no memory. */
struct pages *pages_new(const struct merge_source *source, const int *cpus, size_t count,
                        size_t bytes);
void pages_free(struct pages *pages); /* accepts NULL */

/* Reads all that the source has that was written up to a time on its clock. */
int pages_pull(struct pages *pages, uint64_t until);
/* Gives up the oldest pages of each CPU that has more than its share. */
void pages_trim(struct pages *pages);

/* record->missed counts what its CPU lost just before it.  stack is the record's, as far as
 * stack_records_take() sets it; it is NULL for a stack whose event was lost. */
typedef bool pages_visit_fn(void *context, const struct merge_record *record,
                            struct stack_sample *stack);
/* Visits the records between two times in order, for as long as visit returns true.  stacks is NULL
 * if there are none. */
int pages_replay(struct pages *pages, uint64_t after, uint64_t until, struct stack_records *stacks,
                 pages_visit_fn *visit, void *context);

#endif
