/* mailbox.h - a BPF ring buffer, read a message at a time.  All CPUs and plans share one for what
 * is seldom sent: wake-ups, new cgroups, and the events that the kernel leaves for the engine. */
#ifndef KTRACE_SOURCE_BPF_RUN_MAILBOX_H
#define KTRACE_SOURCE_BPF_RUN_MAILBOX_H

#include "base/why.h"

#include <stdint.h>

struct mailbox { /* starts as all zeros */
    int fd;
    size_t size; /* 0 unless it is open */
    uint64_t *consumer;
    const uint64_t *producer;
    const char *data;
    uint64_t position;
};

/* size is a power of two, of at least a page. */
int mailbox_open(struct mailbox *mailbox, size_t size, struct why *why);
void mailbox_close(struct mailbox *mailbox); /* if it is open */
/* How much of it is still to be read. */
unsigned mailbox_percent_full(const struct mailbox *mailbox);
/* Lends the next message until the next call.  Returns NULL if there is none yet. */
const void *mailbox_next(struct mailbox *mailbox, uint32_t *size);

#endif
