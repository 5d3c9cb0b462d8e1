/* stack_records.h - the records of stacks that tracefs writes after an event, the kernel's first.
 */
#ifndef KTRACE_SOURCE_CAPTURE_STACK_RECORDS_H
#define KTRACE_SOURCE_CAPTURE_STACK_RECORDS_H

#include "source/capture/merge.h"
#include "source/capture/stacks.h"

enum { STACK_RECORD_KINDS = 2, STACK_RECORDS_EVENT_MAX = 32768 };

struct stack_records {
    struct stack_record_form {
        int probe; /* -1 if the kernel has no such record */
        uint32_t frames_at;
    } forms[STACK_RECORD_KINDS];
    uint64_t frames[STACK_RECORD_KINDS][STACK_FRAMES_MAX];
    char event[STACK_RECORDS_EVENT_MAX + sizeof(struct stack_ids)]; /* with room to add those */
};

/* Reads their formats from tracefs. */
void stack_records_learn(struct stack_records *records);
/* Takes the stacks of the event that merge has just given from the same buffer.  That ends the life
 * of *data, so it is pointed at a copy.  It and the sample last until the next call.  Returns false
 * if the event is itself a stack, whose own event was lost or interrupted. */
bool stack_records_take(struct stack_records *records, struct merge *merge, const void **data,
                        uint32_t *size, struct stack_sample *sample);

#endif
