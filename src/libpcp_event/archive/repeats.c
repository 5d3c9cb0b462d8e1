/* repeats.c - remembers how far each stream has come. */
#include "libpcp_event/archive/repeats.h"

#include "libpcp_event/cursor.h"
#include "libpcp_event/hash.h"

#include <stdlib.h>

struct stream {
    uint64_t key;       /* PMID and instance */
    uint64_t restarts;  /* those that it has caught up with */
    uint64_t nsec;      /* of its last event, cut to microseconds */
    struct buffer last; /* that event, which tells it from others of the same time */
    UT_hash_handle hh;
};

struct span {
    const char *start;
    size_t size;
    uint64_t nsec;
    bool gap, starts;
};

HOT bool next_span(struct pmev_cursor *cursor, struct span *span)
{
    const char *start = cursor->next;
    struct pmev_record record = { 0 };
    struct cursor_value value;

    if (cursor->records_left == 0 || cursor_next_record(cursor, &record) < 0)
        return false;
    while (cursor->params_left > 0)
        cursor_next_value(cursor, &value);
    *span =
        (struct span){ start, (size_t)(cursor->next - start),
                       (uint64_t)record.sec * NSEC_PER_SEC + record.nsec,
                       record.flags & PM_EVENT_FLAG_MISSED, record.flags & PM_EVENT_FLAG_START };
    return true;
}

/* The array's head moves up to the first record that is kept. */
static void cut_front(struct repeats *repeats, struct stream *stream, pmValueSet *set, int index)
{
    pmValue *values = set->vlist;
    struct pmev_cursor cursor;
    struct span span;

    cursor_start(&cursor, set, index);
    struct pmev_cursor kept = cursor;
    uint32_t records = cursor.records_left;
    while (stream->restarts != repeats->restarts && next_span(&cursor, &span)) {
        bool is_last =
            span.size == stream->last.size && memcmp(span.start, stream->last.data, span.size) == 0;

        if (span.starts) /* spans come in the order of their ends, so the END decides */
            continue;
        if (is_last || span.nsec < stream->nsec)
            kept = cursor;
        if (is_last || span.nsec > stream->nsec)
            stream->restarts = repeats->restarts;
    }
    if (kept.records_left == records)
        return;
    char *array = (char *)kept.next - WIRE_ARRAY_HEAD;
    wire_store(array, wire_tag(kept.type, (size_t)(kept.end - array) - WIRE_TAG_SIZE));
    wire_store(array + WIRE_TAG_SIZE, kept.records_left);
    values[index].value.pval = (pmValueBlock *)array;
    repeats->count += records - kept.records_left;
}

static void note_last(struct stream *stream, const pmValueSet *set, int index)
{
    struct pmev_cursor cursor;
    struct span span, last = { 0 };

    cursor_start(&cursor, set, index);
    while (next_span(&cursor, &span))
        if (!span.gap)
            last = span;
    if (!last.start)
        return;
    stream->nsec = last.nsec;
    stream->last.size = 0;
    buffer_bytes(&stream->last, last.start, last.size);
}

int repeats_cut(struct repeats *repeats, pmValueSet *set, uint64_t nsec)
{
    const pmValue *values = set->vlist;

    for (int i = 0; i < set->numval; i++) {
        uint64_t key = (uint64_t)set->pmid << 32 | (uint32_t)values[i].inst;
        struct stream *stream;

        HASH_FIND(hh, repeats->streams, &key, sizeof(key), stream);
        if (!stream) {
            if (!(stream = calloc(1, sizeof(*stream))))
                return -ENOMEM;
            *stream = (struct stream){ .key = key, .restarts = repeats->restarts };
            HASH_ADD(hh, repeats->streams, key, sizeof(key), stream);
            if (!HASH_WAS_ADDED(hh, stream)) {
                free(stream);
                return -ENOMEM;
            }
        }
        if (nsec < stream->nsec) /* the clock was set back, so an earlier time proves nothing */
            stream->restarts = repeats->restarts;
        cut_front(repeats, stream, set, i);
        note_last(stream, set, i);
        if (stream->last.failed)
            return -ENOMEM;
    }
    return 0;
}

void repeats_clear(struct repeats *repeats)
{
    struct stream *stream = repeats->streams;

    HASH_CLEAR(hh, repeats->streams);
    for (struct stream *next; stream; stream = next) {
        next = stream->hh.next;
        free(stream->last.data);
        free(stream);
    }
    *repeats = (struct repeats){ 0 };
}
