/* record.h - how every tracefs record starts, on every kernel. */
#ifndef KTRACE_SOURCE_CAPTURE_RECORD_H
#define KTRACE_SOURCE_CAPTURE_RECORD_H

#include <stdint.h>
#include <string.h>

#define RECORD_INTERRUPT_FLAGS 0x58 /* in a hard interrupt, a soft one or an NMI */

struct record_head {
    uint16_t probe;
    uint8_t flags, preempt_count;
    int32_t tid;
};

/* No probe has the id 0, which a record that is too short is given. */
static inline struct record_head record_head(const void *data, uint32_t size)
{
    struct record_head head = { 0 };

    if (size >= sizeof(head))
        memcpy(&head, data, sizeof(head));
    return head;
}

#endif
