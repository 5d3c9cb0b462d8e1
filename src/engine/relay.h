/* relay.h - a process that a reader's output passes through: the next in its pipeline, or its
 * terminal.  The calls with which it carries that output would make more output. */
#ifndef KTRACE_ENGINE_RELAY_H
#define KTRACE_ENGINE_RELAY_H

#include <pcp/event.h>

#define RELAYS_MAX 32
#define RELAY_BIT(fd) (UINT64_C(1) << ((fd) < 63 ? (fd) : 63))

struct relay {
    int32_t pid;
    bool is_terminal;
    uint64_t descriptors; /* the RELAY_BIT() of each that carries the output */
    int32_t in_call;      /* the thread whose entry to a call was seen last */
    bool call_carries;
};

/* Whether a system call of that process carries the output, as far as the event shows. */
bool relay_carries(struct relay *relay, const struct pmev_layout *layout,
                   const struct pmev_event *event);

#endif
