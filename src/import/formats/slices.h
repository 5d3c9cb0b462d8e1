/* slices.h - pairs the beginnings and ends that Trace Event JSON and atrace's markers have. */
#ifndef KTRACE_IMPORT_FORMATS_SLICES_H
#define KTRACE_IMPORT_FORMATS_SLICES_H

#include "import/rows.h"

struct slices { /* set file, and leave the rest zero */
    struct import_file *file;
    struct slice_track *tracks;
    size_t open;
};

/* Slices of one track nest.  Both calls end the current row, whose values the slice gets. */
void slices_begin(struct slices *slices, struct text track, struct text probe,
                  const struct pmev_event *event);
/* Returns false, and leaves the row, if the track has nothing open. */
bool slices_end(struct slices *slices, struct text track, uint64_t nsec);
/* A slice that never ended becomes an event with the field unended. */
void slices_finish(struct slices *slices);

#endif
