/* events.h - events in order of arrival, in 16 bytes each and their fields as varints.  A task or
 * a string that recurs within a chunk is kept once.  Ids count up, and wrap. */
#ifndef KTRACE_WEB_EVENTS_H
#define KTRACE_WEB_EVENTS_H

#include "base/output.h"
#include "web/kinds.h"

#define EVENTS_PER_CHUNK 4096U
#define EVENTS_RECENT 1024U

struct event {
    uint64_t start;
    uint32_t at; /* in its chunk's bytes */
    uint16_t kind;
    int16_t cpu;
};

struct chunk {
    struct output bytes;
    struct event events[EVENTS_PER_CHUNK];
};

struct events { /* starts as all zeros, but that first may be any multiple of a chunk */
    struct chunk **chunks;
    uint32_t first, count;
    size_t size;       /* in bytes, less those of the last chunk's fields */
    uint32_t nspilled; /* the first chunks are in a file, and not in that size */
    int spill_fd;
    char *spill_map; /* NULL until there is such a file */
    size_t spill_size;
    uint32_t recent[EVENTS_RECENT]; /* by hash: where a string is in the last chunk, plus one */
};

struct event_task {
    int32_t pid, tid;
    const char *comm;
    uint32_t comm_size;
};

/* Gives it the id first + count. */
int events_add(struct events *events, const struct kind *kind, const struct shaped *record);
/* Forgets the oldest chunks, and keeps at least one. */
void events_forget(struct events *events, uint32_t chunks);
/* Moves chunks to a file in $TMPDIR until the rest take no more than size.  Forget none after. */
int events_spill(struct events *events, size_t size);
/* Leaves that file's pages to the kernel's cache, until they are next used. */
void events_page_out(const struct events *events);
void events_clear(struct events *events);
uint32_t events_hash(const void *bytes, size_t size);

static inline bool events_has(const struct events *events, uint32_t id)
{
    return id - events->first < events->count;
}

/* The rest need an id that it has, and lend what they give until the events change. */
static inline const struct chunk *events_chunk(const struct events *events, uint32_t id)
{
    return events->chunks[(id - events->first) / EVENTS_PER_CHUNK];
}

static inline const struct event *events_get(const struct events *events, uint32_t id)
{
    return &events_chunk(events, id)->events[id % EVENTS_PER_CHUNK];
}

uint64_t events_duration(const struct events *events, uint32_t id); /* 0 for an instant */
uint64_t events_end(const struct events *events, uint32_t id);
bool events_is_span(const struct events *events, uint32_t id);
struct event_task events_task(const struct events *events, uint32_t id);
/* A field that is a string. */
const char *events_text(const struct events *events, const struct kind *kind, uint32_t id,
                        size_t field, uint32_t *size);
/* A span's own identifier and its parent's; 0 for none. */
void events_family(const struct events *events, uint32_t id, uint64_t family[2]);
/* The record as it was added. */
void events_read(const struct events *events, const struct kinds *kinds, uint32_t id,
                 struct shaped *record);

#endif
