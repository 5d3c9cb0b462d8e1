#include "engine/batcher.h"

#include "engine/spans/span_record.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    RECORD_ROOM = 1024 * 1024, /* for one record that is larger than a whole batch */
    EMPTY_ROOM = 64,
    /* A batch with its stacks restored has to fit in an array too. */
    SHORTENED_MAX = 8 << 20,
    SPARED_MAX = 7 << 20,
};

struct batcher batcher_of(struct ring *ring)
{
    return (struct batcher){ ring, .records = 1, .bytes = EMPTY_ROOM };
}

/* Takes the oldest item, whose packing gave code, unless there was no room.  Returns the number
 * of records packed. */
static inline int settle_item(struct batcher *batcher, const struct ring_item *item, int code)
{
    const struct rule *rule = item->tag;

    if (batcher->stacks)
        batcher->spared += pmev_stacks_settle(batcher->stacks, code >= 0);
    if (code == PM_ERR_TOOBIG)
        return code;
    if (code < 0) {
        ring_drop(batcher->ring, RING_MALFORMED);
        return 0;
    }
    if (rule)
        batcher->delivered++;
    else
        batcher->missed += (uint64_t)item->missed;
    ring_pop(batcher->ring);
    return rule && rule->of_spans ? 2 : 1;
}

static inline int pack_item(struct batcher *batcher, const struct ring_item *item,
                            struct pmev_packer *packer)
{
    const struct rule *rule = item->tag;
    int code;

    if (!rule)
        code = pmev_packer_missed(packer, item->event.nsec, item->missed);
    else if (rule->of_spans)
        code = span_record_pack(rule->of_spans, rule->layout, &item->event, packer);
    else
        code = pmev_layout_pack(rule->layout, &item->event, PM_EVENT_FLAG_POINT, packer);
    return settle_item(batcher, item, code);
}

/* Stops at a span, which has no dense form.  Returns NULL if it packed nothing. */
static pmValueBlock *pack_dense(struct batcher *batcher, void *buffer, size_t bytes)
{
    struct pmev_dense dense;
    struct ring_item item;
    uint64_t records = 0;

    pmev_dense_init(&dense, buffer, bytes);
    pmev_dense_stacks_once(&dense, batcher->stacks);
    while (records < batcher->records && ring_peek(batcher->ring, &item)) {
        const struct rule *rule = item.tag;
        int code = !rule            ? pmev_dense_missed(&dense, item.event.nsec, item.missed)
                   : rule->of_spans ? PM_ERR_TOOBIG
                                    : pmev_dense_event(&dense, rule->layout, &item.event);
        if ((code = settle_item(batcher, &item, code)) < 0)
            break;
        records += (uint64_t)code;
    }
    return records ? pmev_dense_finish(&dense) : NULL;
}

/* A span's two records stay together, so a batch has room for one whatever its size. */
static bool has_place(const struct ring_item *item, uint64_t records, uint64_t most)
{
    const struct rule *rule = item->tag;

    return records + 1 < most || records == 0 || (records < most && !(rule && rule->of_spans));
}

/* Returns the number of records packed. */
static uint64_t pack(struct batcher *batcher, struct pmev_packer *packer, uint64_t most)
{
    struct ring_item item;
    uint64_t records = 0;

    pmev_packer_stacks_once(packer, batcher->stacks);
    while (batcher->spared < SPARED_MAX && ring_peek(batcher->ring, &item) &&
           has_place(&item, records, most)) {
        int packed = pack_item(batcher, &item, packer);
        if (packed < 0)
            break;
        records += (uint64_t)packed;
    }
    return records;
}

pmValueBlock *batcher_take(struct batcher *batcher)
{
    struct pmev_packer packer;
    bool waiting = ring_pending(batcher->ring) > 0 && batcher->bytes > 0;
    size_t bytes = waiting ? batcher->bytes : EMPTY_ROOM;
    size_t room = waiting && bytes < RECORD_ROOM ? RECORD_ROOM : bytes;
    void *buffer = malloc(room);

    if (!buffer)
        return NULL;
    batcher->spared = 0;
    if (waiting && batcher->dense && pack_dense(batcher, buffer, bytes))
        return buffer;
    pmev_packer_init(&packer, buffer, batcher->stacks ? MIN(bytes, SHORTENED_MAX) : bytes);
    if (waiting && pack(batcher, &packer, batcher->records) == 0) {
        pmev_packer_init(&packer, buffer, room);
        while (pack(batcher, &packer, 1) == 0 && ring_drop(batcher->ring, RING_MALFORMED))
            continue;
    }
    return pmev_packer_finish(&packer);
}

/* An array's room is its length, rounded up to a power of two. */
static size_t room_for(size_t length)
{
    size_t room = EMPTY_ROOM;

    while (room < length)
        room *= 2;
    return room;
}

static bool append_records(pmValueBlock **to, const pmValueBlock *from)
{
    size_t head = offsetof(pmEventArray, ea_record);
    size_t used = (*to)->vlen, length = used + from->vlen - head;
    char *array = length > room_for(used) ? realloc(*to, room_for(length)) : (char *)*to;

    if (!array)
        return false;
    memcpy(array + used, (const char *)from + head, from->vlen - head);
    ((pmEventArray *)array)->ea_nrecords += ((const pmEventArray *)from)->ea_nrecords;
    *to = (pmValueBlock *)array;
    (*to)->vlen = (unsigned)length;
    return true;
}

/* The bound on records is for each lane, and that on bytes for them all. */
static void pack_lanes(struct batcher *batcher, pmValueBlock **arrays, size_t lanes,
                       size_t gap_lane)
{
    void *scratch = malloc(RECORD_ROOM);
    struct pmev_packer packer;
    struct ring_item item;

    for (size_t bytes = 0; scratch && bytes < batcher->bytes && ring_peek(batcher->ring, &item);) {
        const struct rule *rule = item.tag;
        size_t lane =
            MIN(rule && rule->of_spans ? span_head(&item.event).lane : gap_lane, lanes - 1);
        uint64_t records = (uint64_t)((pmEventArray *)arrays[lane])->ea_nrecords;

        if (!has_place(&item, records, batcher->records))
            break;
        pmev_packer_init(&packer, scratch, RECORD_ROOM);
        if (pack_item(batcher, &item, &packer) < 0)
            ring_drop(batcher->ring, RING_MALFORMED);
        const pmValueBlock *packed = pmev_packer_finish(&packer);
        if (!append_records(&arrays[lane], packed)) {
            ring_lose(batcher->ring, RING_FULL, item.event.nsec, 1);
            break;
        }
        bytes += packed->vlen;
    }
    free(scratch);
}

int batcher_take_lanes(struct batcher *batcher, pmValueBlock **arrays, size_t lanes,
                       size_t gap_lane)
{
    struct pmev_packer packer;

    for (size_t lane = 0; lane < lanes; lane++) {
        if (!(arrays[lane] = malloc(EMPTY_ROOM))) {
            while (lane > 0)
                free(arrays[--lane]);
            return -ENOMEM;
        }
        pmev_packer_init(&packer, arrays[lane], EMPTY_ROOM);
        pmev_packer_finish(&packer);
    }
    pack_lanes(batcher, arrays, lanes, gap_lane);
    return 0;
}
