/* omissions.h - what the records of a spec may leave out of a thread's story.  That no wait was
 * recorded means that the thread ran only if nothing is left out. */
#ifndef KTRACE_SOURCE_OFFCPU_OMISSIONS_H
#define KTRACE_SOURCE_OFFCPU_OMISSIONS_H

#include "spec/spec.h"

struct omissions {
    bool waits;      /* some of those that ended */
    bool ends;       /* of waits that wait:long told of */
    bool long_waits; /* it has no wait:long */
    bool switches;   /* it has sched_switch, but not every one */
};

/* A spec that is not known is NULL.  It may lack any wait, but other tools record every switch. */
struct omissions omissions_of(const char *spec);
/* Whether the clause tests what only a finished wait has, and so treats wait:long differently. */
bool omissions_test_end(const struct spec_clause *clause);

#endif
