/* unroll.h - copies an archive, with each event record as a result of its own. */
#ifndef KTRACE_EXPORT_UNROLL_H
#define KTRACE_EXPORT_UNROLL_H

#include "source/archive/history.h"

#include <signal.h>

struct unroll_counts {
    uint64_t events, missed, samples;
};

/* Damage to the input is returned after all that is whole has been written.  If *stop is set,
 * it ends and leaves no archive. */
int unroll(struct pmev_reader *reader, struct history_window window, const char *archive,
           const volatile sig_atomic_t *stop, struct unroll_counts *counts, struct why *why);

#endif
