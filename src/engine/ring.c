#include "engine/ring.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

enum { CHUNK_BYTES = 64 * 1024, CHUNKS_GRANTED = 2, RECLAIM_PERIOD = 256 };

struct entry {
    uint64_t nsec;
    const void *tag;
    union {
        struct {
            int32_t pid, tid;
        };
        uint64_t missed;
    };
    int32_t cpu;
    uint32_t size;
    char comm[PMEV_COMM_SIZE];
    char data[];
};

struct chunk {
    struct chunk *next;
    size_t used;
    _Alignas(struct entry) char bytes[CHUNK_BYTES];
};

struct gap {
    uint64_t nsec, count;
};

/* In order: the gap in front, the entries, the gap behind. */
struct ring {
    struct ring_account *account;
    struct ring_share *share; /* or NULL */
    struct gap front, behind;
    struct chunk *first, *last;
    size_t start; /* of the oldest entry, in the first chunk */
    _Atomic size_t chunks;
    size_t bytes, limit;
    enum ring_overflow overflow;
    atomic_bool lossless;
    unsigned reclaim_in; /* tries to skip, after one that found nothing */
    uint64_t stored, removed, in_gaps;
    uint64_t *diverted;
    struct fair_lock lock;
    struct ring *prev, *next;
};

static size_t entry_bytes(size_t size)
{
    return sizeof(struct entry) + ((size + 7) & ~(size_t)7);
}

static void gap_add(struct gap *gap, uint64_t nsec, uint64_t count)
{
    if (gap->count == 0)
        gap->nsec = nsec;
    gap->count += count;
}

struct ring *ring_new(struct ring_account *account)
{
    struct ring *ring = calloc(1, sizeof(*ring));
    if (!ring)
        return NULL;
    ring->account = account;
    pthread_mutex_lock(&account->lock);
    DL_APPEND(account->rings, ring);
    pthread_mutex_unlock(&account->lock);
    return ring;
}

struct fair_lock *ring_lock(struct ring *ring)
{
    return &ring->lock;
}

static void free_first_chunk(struct ring *ring)
{
    struct chunk *chunk = ring->first;

    ring->first = chunk->next;
    if (!ring->first)
        ring->last = NULL;
    ring->start = 0;
    ring->chunks--;
    ring->account->memory -= sizeof(*chunk);
    if (ring->share)
        ring->share->memory -= sizeof(*chunk);
    free(chunk);
}

void ring_free(struct ring *ring)
{
    if (!ring)
        return;
    pthread_mutex_lock(&ring->account->lock);
    DL_DELETE(ring->account->rings, ring);
    pthread_mutex_unlock(&ring->account->lock);
    while (ring->first)
        free_first_chunk(ring);
    free(ring);
}

void ring_set_limit(struct ring *ring, size_t bytes, enum ring_overflow overflow)
{
    ring->limit = bytes;
    ring->overflow = overflow;
}

static struct entry *oldest(const struct ring *ring)
{
    return ring->first ? (struct entry *)(ring->first->bytes + ring->start) : NULL;
}

static void remove_oldest(struct ring *ring, const struct entry *entry)
{
    size_t bytes = entry_bytes(entry->size);

    ring->bytes -= bytes;
    ring->start += bytes;
    if (ring->start == ring->first->used)
        free_first_chunk(ring);
}

/* Moves gaps out of the entries once they lead, so that the oldest entry is always an event. */
static void remove_oldest_event(struct ring *ring, const struct entry *entry)
{
    ring->removed++;
    remove_oldest(ring, entry);
    while ((entry = oldest(ring)) && !entry->tag) {
        gap_add(&ring->front, entry->nsec, entry->missed);
        remove_oldest(ring, entry);
    }
}

bool ring_drop(struct ring *ring, enum ring_loss cause)
{
    const struct entry *entry = oldest(ring);

    if (!entry)
        return false;
    gap_add(&ring->front, entry->nsec, 1);
    ring->in_gaps++;
    if (cause != RING_OVERWRITTEN || ring->overflow != RING_TURN_OVER)
        ring->account->lost[cause]++;
    remove_oldest_event(ring, entry);
    return true;
}

void ring_lose(struct ring *ring, enum ring_loss cause, uint64_t nsec, uint64_t count)
{
    ring->account->lost[cause] += count;
    if (ring->diverted) {
        *ring->diverted += count;
        return;
    }
    gap_add(&ring->behind, nsec, count);
    ring->in_gaps += count;
}

void ring_divert_losses(struct ring *ring, uint64_t *counter)
{
    ring->diverted = counter;
}

void ring_set_lossless(struct ring *ring, bool lossless)
{
    ring->lossless = lossless;
}

void ring_charge(struct ring *ring, struct ring_share *share)
{
    pthread_mutex_lock(&ring->account->lock);
    ring->share = share;
    pthread_mutex_unlock(&ring->account->lock);
    share->memory += ring->chunks * sizeof(struct chunk);
}

static bool account_affords(const struct ring_account *account, size_t bytes)
{
    return account->memory + account->table_memory + account->kernel_memory + bytes <=
           account->budget;
}

static bool share_affords(const struct ring_share *share, size_t bytes)
{
    return !share || share->memory + bytes <= share->budget;
}

static bool affords(const struct ring *ring, size_t bytes)
{
    return account_affords(ring->account, bytes) && share_affords(ring->share, bytes);
}

/* Takes a chunk from the ring that holds the most, if that is over least.  A share, unless it is
 * NULL, narrows the choice.  A ring that is locked is in use, so it is passed over. */
static bool reclaim(struct ring_account *account, const struct ring_share *share, size_t least)
{
    struct ring *largest = NULL;

    pthread_mutex_lock(&account->lock);
    for (struct ring *ring = account->rings; ring; ring = ring->next) {
        if (ring->chunks > least && !ring->lossless && (!share || ring->share == share) &&
            fair_trylock(&ring->lock)) {
            if (largest)
                fair_unlock(&largest->lock);
            largest = ring;
            least = ring->chunks;
        }
    }
    if (largest) {
        while (largest->chunks == least && ring_drop(largest, RING_OVERWRITTEN))
            continue;
        fair_unlock(&largest->lock);
    }
    pthread_mutex_unlock(&account->lock);
    return largest != NULL;
}

/* Returns whether the ring can now afford that much more. */
static bool reclaim_for(struct ring *ring, size_t bytes, size_t least)
{
    if (affords(ring, bytes))
        return true;
    if (ring->reclaim_in > 0) {
        ring->reclaim_in--;
        return false;
    }
    while (!affords(ring, bytes)) {
        if (!reclaim(ring->account, share_affords(ring->share, bytes) ? NULL : ring->share,
                     least)) {
            ring->reclaim_in = RECLAIM_PERIOD;
            return false;
        }
    }
    return true;
}

bool ring_reserve(struct ring *ring, size_t bytes)
{
    if (!ring)
        return true;
    if (!reclaim_for(ring, bytes, MAX(ring->chunks, CHUNKS_GRANTED)))
        return false;
    ring->account->table_memory += bytes;
    if (ring->share)
        ring->share->memory += bytes;
    return true;
}

void ring_release(struct ring *ring, size_t bytes)
{
    if (!ring)
        return;
    ring->account->table_memory -= bytes;
    if (ring->share)
        ring->share->memory -= bytes;
}

size_t ring_kernel_room(const struct ring_account *account)
{
    size_t taken = MAX(account->budget / 4, account->table_memory) + account->kernel_memory;

    return account->budget - MIN(taken, account->budget);
}

bool ring_reserve_kernel(struct ring_account *account, size_t bytes)
{
    pthread_mutex_lock(&account->lock);
    bool fits = bytes <= ring_kernel_room(account);
    if (fits)
        account->kernel_memory += bytes;
    pthread_mutex_unlock(&account->lock);
    while (fits && !account_affords(account, 0) && reclaim(account, NULL, CHUNKS_GRANTED))
        continue;
    return fits;
}

void ring_release_kernel(struct ring_account *account, size_t bytes)
{
    account->kernel_memory -= bytes;
}

static bool may_grow(const struct ring *ring)
{
    return ring->chunks < CHUNKS_GRANTED || affords(ring, sizeof(struct chunk));
}

bool ring_has_room(const struct ring *ring, size_t size)
{
    size_t bytes = entry_bytes(size) + entry_bytes(0); /* and the gap that may be open */

    return !ring->last || (ring->bytes + bytes <= ring->limit &&
                           (ring->last->used + bytes <= CHUNK_BYTES || may_grow(ring)));
}

static bool add_chunk(struct ring *ring)
{
    struct ring_account *account = ring->account;

    if (!may_grow(ring) && !reclaim_for(ring, sizeof(struct chunk), ring->chunks + 1))
        return false;
    struct chunk *chunk = malloc(sizeof(*chunk));
    if (!chunk)
        return false;
    chunk->next = NULL;
    chunk->used = 0;
    *(ring->last ? &ring->last->next : &ring->first) = chunk;
    ring->last = chunk;
    ring->chunks++;
    account->memory += sizeof(*chunk);
    if (ring->share)
        ring->share->memory += sizeof(*chunk);
    return true;
}

static bool has_room(struct ring *ring, size_t bytes)
{
    return ring->bytes + bytes <= ring->limit &&
           ((ring->last && ring->last->used + bytes <= CHUNK_BYTES) || add_chunk(ring));
}

static struct entry *append(struct ring *ring, size_t bytes)
{
    struct entry *entry = (struct entry *)(ring->last->bytes + ring->last->used);

    ring->last->used += bytes;
    ring->bytes += bytes;
    return entry;
}

/* The slow way in: makes room for an entry, and puts the open gap before it. */
static bool make_room(struct ring *ring, size_t bytes)
{
    size_t gap_bytes = ring->behind.count ? entry_bytes(0) : 0;

    if (bytes > ring->limit || bytes + gap_bytes > CHUNK_BYTES)
        return false;
    for (;;) {
        if (!ring->first && gap_bytes) {
            gap_add(&ring->front, ring->behind.nsec, ring->behind.count);
            ring->behind.count = gap_bytes = 0;
        }
        if (has_room(ring, bytes + gap_bytes))
            break;
        if (ring->overflow == RING_DROP_NEW || !ring_drop(ring, RING_OVERWRITTEN))
            return false;
    }
    if (gap_bytes) {
        *append(ring, gap_bytes) =
            (struct entry){ .nsec = ring->behind.nsec, .missed = ring->behind.count };
        ring->behind.count = 0;
    }
    return true;
}

void ring_push(struct ring *ring, const void *tag, const struct pmev_event *event)
{
    size_t bytes = entry_bytes(event->size);
    bool fits = ring->last && !ring->behind.count && ring->bytes + bytes <= ring->limit &&
                ring->last->used + bytes <= CHUNK_BYTES;

    if (!fits && !make_room(ring, bytes)) {
        ring_lose(ring, RING_FULL, event->nsec, 1);
        return;
    }
    struct entry *entry = append(ring, bytes);
    entry->nsec = event->nsec;
    entry->tag = tag;
    entry->pid = event->pid;
    entry->tid = event->tid;
    entry->cpu = event->cpu;
    entry->size = event->size;
    memcpy(entry->comm, event->comm, sizeof(entry->comm));
    memcpy(entry->data, event->data, event->size);
    ring->stored++;
}

static void read_event(const struct entry *entry, struct pmev_event *event)
{
    event->nsec = entry->nsec;
    event->cpu = entry->cpu;
    event->pid = entry->pid;
    event->tid = entry->tid;
    event->size = entry->size;
    memcpy(event->comm, entry->comm, sizeof(event->comm));
    event->data = entry->data;
    event->uid = 0;
    event->cgroup = NULL;
}

static void copy_gap(struct ring *ring, uint64_t nsec, uint64_t count)
{
    gap_add(&ring->behind, nsec, count);
    ring->in_gaps += count;
}

uint64_t ring_copy(struct ring *ring, const struct ring *from, uint64_t skip, uint64_t since)
{
    size_t at = from->start;
    uint64_t first = 0;

    for (const struct chunk *chunk = from->first; chunk; chunk = chunk->next, at = 0) {
        while (at < chunk->used) {
            const struct entry *entry = (const struct entry *)(chunk->bytes + at);
            struct pmev_event event;

            at += entry_bytes(entry->size);
            if (skip || (!first && entry->nsec < since)) {
                skip -= skip && entry->tag;
            } else if (entry->tag) {
                read_event(entry, &event);
                ring_push(ring, entry->tag, &event);
                first = first ?: entry->nsec;
            } else {
                copy_gap(ring, entry->nsec, entry->missed);
            }
        }
    }
    copy_gap(ring, from->behind.nsec, from->behind.count);
    return first;
}

/* A record's count has 31 bits, so a larger gap comes in parts. */
static int32_t gap_part(const struct gap *gap)
{
    return gap->count > INT32_MAX ? INT32_MAX : (int32_t)gap->count;
}

bool ring_peek(const struct ring *ring, struct ring_item *item)
{
    const struct entry *entry = oldest(ring);

    if (entry && !ring->front.count) {
        item->tag = entry->tag;
        read_event(entry, &item->event);
        return true;
    }
    const struct gap *gap = ring->front.count ? &ring->front : &ring->behind;
    item->tag = NULL;
    item->event.nsec = gap->nsec;
    item->missed = gap_part(gap);
    return gap->count > 0;
}

void ring_pop(struct ring *ring)
{
    const struct entry *entry = oldest(ring);

    if (entry && !ring->front.count) {
        remove_oldest_event(ring, entry);
        return;
    }
    struct gap *gap = ring->front.count ? &ring->front : &ring->behind;
    uint64_t part = (uint64_t)gap_part(gap);
    gap->count -= part;
    ring->in_gaps -= part;
}

uint64_t ring_stored(const struct ring *ring)
{
    return ring->stored;
}

uint64_t ring_removed(const struct ring *ring)
{
    return ring->removed;
}

uint64_t ring_pending(const struct ring *ring)
{
    return ring->stored - ring->removed + ring->in_gaps;
}
