/* ring.h - one subscriber's undelivered events, oldest first, with its gaps in place.
 * Every event pushed is still held, was popped once, or is counted in a gap.  Memory is taken as
 * the ring fills and given back as it empties.  Where threads share a ring, or its account, each
 * call on it needs the ring's lock. */
#ifndef KTRACE_RING_H
#define KTRACE_RING_H

#include "base/threads.h"
#include <pcp/event.h>

enum ring_loss {
    RING_OVERWRITTEN, /* drop-old */
    RING_FULL,        /* drop-new */
    RING_LIMITED,     /* over a rate limit */
    RING_OVERRUN,     /* lost before it reached us */
    RING_IDLE,        /* the subscriber stopped fetching */
    RING_MALFORMED,   /* could not be packed */
    RING_SHED,        /* its reader cost more time than there was */
    RING_LOSSES
};

/* What a full ring does. */
enum ring_overflow {
    RING_DROP_OLD,
    RING_DROP_NEW,
    RING_TURN_OVER /* drops the old, which is no loss: it is there to keep only the recent */
};

/* What could not be made into a span, or shown as one. */
struct span_faults {
    _Atomic uint64_t incomplete; /* starts whose end never came */
    _Atomic uint64_t unpaired;   /* ends with no start */
    _Atomic uint64_t crowded;    /* spans for which a chart had no lane */
};

/* The memory that a set of rings shares, and their losses.  Set the budget and zero the rest.
 * Once it is spent, the ring that holds the most gives way to the others. */
struct ring_account {
    size_t budget;                /* bytes; a ring may pass it by a little, so none starves */
    _Atomic size_t memory;        /* in rings */
    _Atomic size_t table_memory;  /* in tables and open spans */
    _Atomic size_t kernel_memory; /* in the kernel's buffers and maps */
    _Atomic uint64_t lost[RING_LOSSES];
    struct span_faults spans;
    pthread_mutex_t lock; /* of the list */
    struct ring *rings;
};

/* How much more the kernel may be given.  A quarter of the budget is always kept from it. */
size_t ring_kernel_room(const struct ring_account *account);
/* Returns false, and reserves nothing, if there is not that much room. */
bool ring_reserve_kernel(struct ring_account *account, size_t bytes);
void ring_release_kernel(struct ring_account *account, size_t bytes);

/* A smaller budget, for some of those rings. */
struct ring_share {
    size_t budget;
    _Atomic size_t memory;
};

struct ring_item {
    const void *tag; /* as pushed; NULL for a gap */
    struct pmev_event event;
    int32_t missed; /* the size of a gap, which starts at event.nsec */
};

struct ring;

/* The ring borrows the account.  Returns NULL if there is no memory. */
struct ring *ring_new(struct ring_account *account);
void ring_free(struct ring *ring); /* accepts NULL */
struct fair_lock *ring_lock(struct ring *ring);
/* Holds the ring to a share too, which it borrows.  Call it once at most. */
void ring_charge(struct ring *ring, struct ring_share *share);
/* Applies to later pushes; nothing is dropped now. */
void ring_set_limit(struct ring *ring, size_t bytes, enum ring_overflow overflow);

/* Spares it from giving way to other rings, since its source can wait instead. */
void ring_set_lossless(struct ring *ring, bool lossless);
/* Charges or refunds the memory of its reader's table or open spans.  The ring may be NULL.
 * Returns false, and charges nothing, if the budget has no room. */
bool ring_reserve(struct ring *ring, size_t bytes);
void ring_release(struct ring *ring, size_t bytes);
/* Whether an event of that size can be pushed with no loss, or the ring is as empty as it gets. */
bool ring_has_room(const struct ring *ring, size_t size);
/* Copies the event, but for its uid and cgroup. */
void ring_push(struct ring *ring, const void *tag, const struct pmev_event *event);
/* Marks a gap after all that has been pushed. */
void ring_lose(struct ring *ring, enum ring_loss cause, uint64_t nsec, uint64_t count);
/* While *counter is given, ring_lose() adds to it in place of marking a gap.  NULL ends that. */
void ring_divert_losses(struct ring *ring, uint64_t *counter);
/* Pushes what another ring holds, without the gap in front of it.  It leaves out the first skip
 * events, and all before a time.  Returns the time of the first that it pushed, or 0. */
uint64_t ring_copy(struct ring *ring, const struct ring *from, uint64_t skip, uint64_t since);

/* Lends the oldest item until the ring next changes. */
bool ring_peek(const struct ring *ring, struct ring_item *item);
void ring_pop(struct ring *ring);
/* Turns the oldest event into a gap.  Returns false if there is none. */
bool ring_drop(struct ring *ring, enum ring_loss cause);

/* Events ever stored, and those of them that have been popped or dropped. */
uint64_t ring_stored(const struct ring *ring);
uint64_t ring_removed(const struct ring *ring);
/* Events held, plus those in gaps that have not been popped. */
uint64_t ring_pending(const struct ring *ring);

#endif
