#include "export/profile/waits.h"

#include "base/hashes.h"

#include <sys/param.h>

enum { HOST_MAX = 256 };

/* A thread, and the latest of its waits. */
struct waiter {
    uint64_t start, end;
    struct call_node *node; /* NULL once that has been weighed */
    unsigned gaps;          /* how many there had been when it was told of */
    UT_hash_handle hh;
    char key[]; /* its id, and then any host */
};

static void weigh(const struct waits *waits, struct call_node *node, uint64_t start, uint64_t end)
{
    start = MAX(start, waits->from);
    end = MIN(end, waits->to);
    if (end > start)
        call_tree_weigh(node, end - start);
}

static struct waiter *find_waiter(struct waits *waits, const struct wait_report *wait)
{
    char key[sizeof(wait->tid) + HOST_MAX], *end = mempcpy(key, &wait->tid, sizeof(wait->tid));
    struct waiter *waiter;

    if (wait->host)
        end = mempcpy(end, wait->host->data, MIN(wait->host->size, HOST_MAX));
    size_t size = (size_t)(end - key);
    HASH_FIND(hh, waits->waiters, key, size, waiter);
    if (waiter || !(waiter = calloc(1, sizeof(*waiter) + size)))
        return waiter;
    memcpy(waiter->key, key, size);
    HASH_ADD(hh, waits->waiters, key, size, waiter);
    return waiter;
}

bool waits_take(struct waits *waits, struct wait_report wait, struct call_node *node)
{
    struct waiter *last = find_waiter(waits, &wait);

    if (!last)
        return false;
    if (!wait.is_open)
        weigh(waits, node, wait.start, wait.end);
    /* Two reports of one wait can differ a little in their times, so this goes by the middle. */
    uint64_t middle = last->start + (last->end - last->start) / 2;
    bool is_later = wait.start >= middle;
    if (wait.end < middle || (!is_later && !last->node))
        return true;
    if (is_later && last->node) /* its end was never told of */
        weigh(waits, last->node, last->start, last->end);
    last->start = wait.start;
    last->end = wait.end;
    last->node = wait.is_open ? node : NULL;
    last->gaps = waits->gaps;
    return true;
}

void waits_break(struct waits *waits)
{
    waits->gaps++;
}

void waits_finish(struct waits *waits, uint64_t until)
{
    for (const struct waiter *each = waits->waiters; each; each = each->hh.next) {
        bool goes_on = !waits->lacks_ends && each->gaps == waits->gaps;

        if (each->node)
            weigh(waits, each->node, each->start, goes_on ? MAX(until, each->end) : each->end);
    }
    waits_clear(waits);
}

void waits_clear(struct waits *waits)
{
    HASH_RELEASE(waits->waiters, free);
}
