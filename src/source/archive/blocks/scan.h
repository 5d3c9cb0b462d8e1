/* scan.h - reads an archive for one plan.  It passes over the blocks that the plan cannot want,
 * has every core choose the rows of the rest, and gives those in their order. */
#ifndef KTRACE_SOURCE_ARCHIVE_BLOCKS_SCAN_H
#define KTRACE_SOURCE_ARCHIVE_BLOCKS_SCAN_H

#include "source/archive/history.h"
#include "source/archive/replay_probes.h"

#define SCAN_ROWS 2

struct block_scan;

/* Borrows the reader, the probes and the plan, which needs_can_skip().  The reader is at the start
 * of the window.  Returns NULL if there is no memory. */
struct block_scan *block_scan_new(struct pmev_reader *reader, const struct replay_probes *probes,
                                  const struct plan *plan, struct history_window window);
void block_scan_free(struct block_scan *scan); /* accepts NULL */

/* As pmev_reader_next(), but it leaves out results that have no event or mark, and for a block it
 * returns SCAN_ROWS. */
int block_scan_next(struct block_scan *scan, struct pmev_result *result, struct why *why);
/* After that: returns how many rows the next record stands for, or 0 once there are no more. */
uint32_t block_scan_row(struct block_scan *scan, struct shaped *record);
/* The greatest time of the rows that have been read ahead or passed over. */
uint64_t block_scan_latest(const struct block_scan *scan);

#endif
