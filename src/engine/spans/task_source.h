/* task_source.h - says who a thread is, for a span about one that runs at neither of its ends. */
#ifndef KTRACE_ENGINE_SPANS_TASK_SOURCE_H
#define KTRACE_ENGINE_SPANS_TASK_SOURCE_H

#include <pcp/event.h>

struct task_source {
    void *context;
    /* Fills in an event's task from its tid, and returns FILTER_USES_* for what is not known.  It
     * may be NULL. */
    unsigned (*describe)(void *context, struct pmev_event *event);
};

#endif
