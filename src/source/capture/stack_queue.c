#include "source/capture/stack_queue.h"

#include "symbols/stacks/table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define SHARE 4 /* of the memory limit */
#define EVENT_MAX (UINT16_MAX - sizeof(struct stack_ids))

struct item {
    struct item *next;
    const struct router *router; /* NULL once it has been forgotten */
    enum { ITEM_EVENT, ITEM_LOSS, ITEM_BLINDNESS } kind;
    bool is_named;
    uint32_t probe;
    unsigned unsure, more; /* the producer's, when it came */
    size_t bytes;
    uint64_t came, count;
    struct stack_ids ids;
    struct pmev_event event; /* of the others, only the time */
    char data[];             /* the event's, room for its ids, and its cgroup */
};

struct stack_queue {
    struct stacks *stacks;
    struct producer *producer;
    struct ring_account *account;
    struct item *first, **end;
    size_t bytes;
    _Alignas(uint64_t) char joined[UINT16_MAX];
};

struct stack_queue *stack_queue_new(struct stacks *stacks, struct producer *producer,
                                    struct ring_account *account)
{
    struct stack_queue *queue = calloc(1, sizeof(*queue));

    if (queue) {
        queue->stacks = stacks;
        queue->producer = producer;
        queue->account = account;
        queue->end = &queue->first;
    }
    return queue;
}

static void remove_first(struct stack_queue *queue)
{
    struct item *item = queue->first;

    if (!(queue->first = item->next))
        queue->end = &queue->first;
    queue->bytes -= item->bytes;
    queue->account->table_memory -= item->bytes;
    free(item);
}

void stack_queue_free(struct stack_queue *queue)
{
    while (queue && queue->first)
        remove_first(queue);
    free(queue);
}

/* data holds the event's bytes, and has room for the ids. */
static void pass_on(struct stack_queue *queue, struct item *item, char *data)
{
    unsigned unsure = queue->producer->unsure, more = queue->producer->more;

    if (item->kind == ITEM_LOSS) {
        router_lose(item->router, item->event.nsec, item->count);
    } else if (item->kind == ITEM_BLINDNESS) {
        router_blind(item->router, item->event.nsec);
    } else {
        if (!item->is_named)
            item->ids.user = STACK_UNNAMED;
        memcpy(data + item->event.size, &item->ids, sizeof(item->ids));
        item->event.data = data;
        item->event.size += sizeof(item->ids);
        queue->producer->unsure = item->unsure;
        queue->producer->more = item->more;
        router_deliver(item->router, item->probe, &item->event);
        queue->producer->unsure = unsure;
        queue->producer->more = more;
    }
}

static bool is_ready(struct stack_queue *queue, struct item *item)
{
    return item->is_named || (item->is_named = stacks_redeem(queue->stacks, &item->ids));
}

static void release_first(struct stack_queue *queue)
{
    is_ready(queue, queue->first);
    if (queue->first->router)
        pass_on(queue, queue->first, queue->first->data);
    remove_first(queue);
}

static bool enqueue(struct stack_queue *queue, const struct item *model)
{
    const struct pmev_event *event = &model->event;
    size_t cgroup_at = event->size + sizeof(model->ids);
    size_t bytes = sizeof(*model) + cgroup_at + (event->cgroup ? strlen(event->cgroup) + 1 : 0);
    struct item *item = malloc(bytes);

    if (!item)
        return false;
    *item = *model;
    item->bytes = bytes;
    item->came = clock_now(CLOCK_MONOTONIC_COARSE);
    if (event->size)
        memcpy(item->data, event->data, event->size);
    if (event->cgroup)
        item->event.cgroup =
            memcpy(item->data + cgroup_at, event->cgroup, strlen(event->cgroup) + 1);
    *queue->end = item;
    queue->end = &item->next;
    queue->bytes += bytes;
    queue->account->table_memory += bytes;
    while (queue->first && queue->bytes > queue->account->budget / SHARE)
        release_first(queue);
    return true;
}

static void offer(struct stack_queue *queue, unsigned kinds, struct item *item)
{
    if ((kinds & 1U << SPEC_USER_STACK) && (queue->first || !item->is_named)) {
        if (enqueue(queue, item))
            return;
        while (queue->first)
            release_first(queue);
    }
    if (item->event.size)
        memcpy(queue->joined, item->event.data, item->event.size);
    pass_on(queue, item, queue->joined);
}

void stack_queue_deliver(struct stack_queue *queue, const struct router *router, unsigned kinds,
                         uint32_t probe, const struct pmev_event *event,
                         const struct stack_sample *sample)
{
    struct item item = { .router = router,
                         .probe = probe,
                         .unsure = queue->producer->unsure,
                         .more = queue->producer->more,
                         .event = *event };

    item.event.size = MIN(event->size, EVENT_MAX);
    item.is_named = stacks_identify(queue->stacks, sample, &item.ids);
    offer(queue, kinds, &item);
}

void stack_queue_lose(struct stack_queue *queue, const struct router *router, unsigned kinds,
                      uint64_t nsec, uint64_t count)
{
    offer(queue, kinds,
          &(struct item){ .router = router,
                          .kind = ITEM_LOSS,
                          .is_named = true,
                          .count = count,
                          .event.nsec = nsec });
}

void stack_queue_blind(struct stack_queue *queue, const struct router *router, unsigned kinds,
                       uint64_t nsec)
{
    offer(queue, kinds,
          &(struct item){
              .router = router, .kind = ITEM_BLINDNESS, .is_named = true, .event.nsec = nsec });
}

bool stack_queue_flush(struct stack_queue *queue, size_t most)
{
    uint64_t now = queue->first ? clock_now(CLOCK_MONOTONIC_COARSE) : 0;

    for (; queue->first && most > 0; most--) {
        if (!is_ready(queue, queue->first) && now - queue->first->came < STACK_QUEUE_PATIENCE_NSEC)
            return false;
        release_first(queue);
    }
    return queue->first != NULL;
}

void stack_queue_forget(struct stack_queue *queue, const struct router *router)
{
    for (struct item *item = queue->first; item; item = item->next)
        if (item->router == router)
            item->router = NULL;
}

/* The time of a blindness is when it ends, which says nothing of what follows it. */
uint64_t stack_queue_horizon(const struct stack_queue *queue)
{
    const struct item *item = queue->first;

    while (item && item->kind == ITEM_BLINDNESS)
        item = item->next;
    return item ? item->event.nsec - 1 : UINT64_MAX;
}
