/* scheduler.h - the scheduler's busiest tracepoints, whose images are made straight from their
 * arguments.  That spares the record which perf would make first, and gives the tasks themselves.
 */
#ifndef KTRACE_SOURCE_BPF_COMPILE_SCHEDULER_H
#define KTRACE_SOURCE_BPF_COMPILE_SCHEDULER_H

#include "schema/probe.h"
#include "source/bpf/code/kernel.h"

struct scheduler_event {
    const char *probe;
    enum kernel_tracepoint tracepoint;
    unsigned first_task, tasks; /* among its arguments */
};

/* NULL for any other probe, for NULL, and for one with a field that is not known here. */
const struct scheduler_event *scheduler_find(const struct kernel *kernel,
                                             const struct probe *probe);
/* The slot on the stack of the task whose id the field is, or else 0. */
int32_t scheduler_task_slot(const struct kernel *kernel, const struct probe *probe,
                            const struct pmev_field *field);
/* Fills in the slots of the tasks, and the fields that are in those words of the image. */
void scheduler_write_image(struct code *code, const struct kernel *kernel,
                           const struct probe *probe, uint32_t needs);

#endif
