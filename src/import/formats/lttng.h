/* lttng.h - LTTng's kernel events, under the names that the kernel's own tracepoints have. */
#ifndef KTRACE_IMPORT_FORMATS_LTTNG_H
#define KTRACE_IMPORT_FORMATS_LTTNG_H

#include "import/rows.h"

#define LTTNG_PROBE_SIZE 256

/* What an event says about tasks. */
struct lttng_task {
    int32_t tid, pid;
    int32_t previous; /* the tid that a switch leaves */
    char comm[PMEV_COMM_SIZE];
};

enum lttng_kind {
    LTTNG_OTHER,
    LTTNG_BLOCK,
    LTTNG_DUMPED_TASK,
    LTTNG_SCHED,
    LTTNG_SWITCH,
    LTTNG_FORK
};

enum lttng_kind lttng_name_probe(const char *event, char probe[LTTNG_PROBE_SIZE]);
/* These two add a field to the current row, and fill in the task that the event is about. */
void lttng_add_integer(struct rows *rows, enum lttng_kind kind, struct text name, int64_t value,
                       struct lttng_task *task);
void lttng_add_text(struct rows *rows, enum lttng_kind kind, struct text name, struct text value,
                    struct lttng_task *task);
/* After the event: tells the importer what it said. */
void lttng_follow(struct import_file *file, enum lttng_kind kind, const struct pmev_event *event,
                  const struct lttng_task *task);

#endif
