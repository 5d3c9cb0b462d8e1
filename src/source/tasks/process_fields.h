/* process_fields.h - the fields that we add to sched_process_exec and sched_process_exit: the
 * parent, the command line, the descriptors, and how and whether the process ended.
 *
 * Their location words go after the kernel's fixed fields, which stay where they were.  So each
 * event of those probes must be completed before anything reads it by its layout. */
#ifndef KTRACE_SOURCE_TASKS_PROCESS_FIELDS_H
#define KTRACE_SOURCE_TASKS_PROCESS_FIELDS_H

#include "engine/plan/plan.h"
#include "schema/format/format.h"
#include "schema/syscalls/event.h"
#include "source/tasks/process_notes.h"

#define PROCESS_KERNEL_EVENT_MAX 16384

/* Takes over the text of a probe's format file, and returns it with any fields that we add. */
char *process_fields_describe(const char *probe, char *text);
/* Call with the format that was parsed from that. */
void process_fields_refine(const char *probe, struct format *format);
bool process_fields_are_in(const struct plan *plan);
/* The name of one of those fields that a predicate tests, or NULL. */
const char *process_fields_tested(const struct plan *plan);

struct process_fields { /* starts as all zeros */
    struct process_probe {
        uint32_t id;
        const struct pmev_layout *layout; /* NULL if it has not been given the fields */
    } exec, exit;
    char bytes[PROCESS_KERNEL_EVENT_MAX + SYSCALL_STRINGS_MAX + PROCESS_FDS_BYTES_MAX + 128];
};

/* Borrows the probe, if it is one of the two. */
void process_fields_learn(struct process_fields *fields, const struct probe *probe);
/* Lends the event new bytes, until the next call.  Without notes, the numbers are -1 and the
 * command line is empty.  nsec is on the boot clock.  Returns false if its note was lost. */
bool process_fields_complete(struct process_fields *fields, struct process_notes *notes,
                             uint32_t probe, uint64_t nsec, struct pmev_event *event);

static inline bool process_fields_concern(const struct process_fields *fields, uint32_t probe)
{
    return probe == fields->exec.id || probe == fields->exit.id;
}

#endif
