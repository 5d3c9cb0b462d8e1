#include "engine/stats/ranking.h"

#include "base/array.h"

#include <string.h>

struct ranked {
    uint64_t value, order;
    const void *tag;
    struct pmev_event event;
    char data[];
};

static int compare(const void *left, const void *right)
{
    const struct ranked *a = *(struct ranked *const *)left, *b = *(struct ranked *const *)right;

    if (a->value != b->value)
        return a->value < b->value ? -1 : 1;
    return (a->order < b->order) - (a->order > b->order);
}

static void swap(struct ranked **heap, size_t a, size_t b)
{
    struct ranked *spare = heap[a];

    heap[a] = heap[b];
    heap[b] = spare;
}

/* The least is at the root. */
static void settle(struct ranking *ranking, size_t at)
{
    struct ranked **heap = ranking->heap;

    for (; at > 0 && compare((void *)&heap[at], (void *)&heap[(at - 1) / 2]) < 0; at = (at - 1) / 2)
        swap(heap, at, (at - 1) / 2);
    for (size_t child; (child = 2 * at + 1) < ranking->count; at = child) {
        if (child + 1 < ranking->count &&
            compare((void *)&heap[child + 1], (void *)&heap[child]) < 0)
            child++;
        if (compare((void *)&heap[at], (void *)&heap[child]) < 0)
            break;
        swap(heap, at, child);
    }
}

static void release(struct ranking *ranking, struct ranked *ranked)
{
    ring_release(ranking->payer, sizeof(*ranked) + ranked->event.size);
    free(ranked);
}

bool ranking_offer(struct ranking *ranking, uint64_t value, const void *tag,
                   const struct pmev_event *event)
{
    bool is_full = ranking->count == ranking->most;
    size_t bytes = sizeof(struct ranked) + event->size;

    ranking->offered++;
    if (is_full && value <= ranking->heap[0]->value)
        return true;
    void *heap =
        is_full ? ranking->heap : grow((void *)ranking->heap, ranking->count, sizeof(void *));
    if (!heap)
        return false;
    ranking->heap = (struct ranked **)heap;
    struct ranked *ranked = malloc(bytes);
    if (!ranked || !ring_reserve(ranking->payer, bytes)) {
        free(ranked);
        return false;
    }
    *ranked = (struct ranked){ value, ranking->offered, tag, *event };
    ranked->event.data = memcpy(ranked->data, event->data, event->size);
    size_t at = is_full ? 0 : ranking->count++;
    if (is_full)
        release(ranking, ranking->heap[0]);
    ranking->heap[at] = ranked;
    settle(ranking, at);
    return true;
}

void ranking_push(struct ranking *ranking, struct ring *ring)
{
    if (ranking->count > 1) /* in rising order it is still a heap */
        qsort((void *)ranking->heap, ranking->count, sizeof(void *), compare);
    for (size_t i = ranking->count; i-- > 0;)
        ring_push(ring, ranking->heap[i]->tag, &ranking->heap[i]->event);
}

void ranking_clear(struct ranking *ranking)
{
    for (size_t i = 0; i < ranking->count; i++)
        release(ranking, ranking->heap[i]);
    free((void *)ranking->heap);
    *ranking = (struct ranking){ .most = ranking->most, .payer = ranking->payer };
}
