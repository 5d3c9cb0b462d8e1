/* repeats.h - a logger that restarts is given a backlog, which its predecessor may have
 * logged.  This cuts that from streams that are in order of time. */
#ifndef KTRACE_LIBPCP_EVENT_ARCHIVE_REPEATS_H
#define KTRACE_LIBPCP_EVENT_ARCHIVE_REPEATS_H

#include "libpcp_event/archive/archive.h"

struct repeats { /* starts as all zeros */
    struct stream *streams;
    uint64_t restarts; /* add one wherever the logger may have restarted */
    uint64_t count;    /* of the records cut */
};

/* Cuts, in place, from each array of a set that was logged at nsec. */
int repeats_cut(struct repeats *repeats, pmValueSet *set, uint64_t nsec);
void repeats_clear(struct repeats *repeats);

#endif
