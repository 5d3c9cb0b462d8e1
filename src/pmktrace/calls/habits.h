/* habits.h - the calls whose later arguments, or results, mean what an earlier argument says. */
#ifndef KTRACE_PMKTRACE_CALLS_HABITS_H
#define KTRACE_PMKTRACE_CALLS_HABITS_H

#include "pmktrace/calls/notation.h"

struct habit {
    uint8_t nargs;                   /* those after these are not used */
    uint8_t unused;                  /* one before them that is not used either, or 0 */
    const char *names[SYSCALL_ARGS]; /* a set of values in place of the usual one; "" for decimal */
    const char *result_names;
};

struct habit habit_of(const struct call_record *record);

#endif
