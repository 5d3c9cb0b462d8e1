#include "export/profile/open_waits.h"

#include "base/hashes.h"

struct open_wait {
    int32_t tid;
    uint64_t start;
    struct call_node *node;
    UT_hash_handle hh;
};

bool open_waits_add(struct open_wait **waits, int32_t tid, uint64_t start, struct call_node *node)
{
    struct open_wait *wait = malloc(sizeof(*wait));

    if (!wait)
        return false;
    open_waits_end(waits, tid);
    *wait = (struct open_wait){ .tid = tid, .start = start, .node = node };
    HASH_ADD_INT(*waits, tid, wait);
    return true;
}

void open_waits_end(struct open_wait **waits, int32_t tid)
{
    struct open_wait *wait;

    HASH_FIND_INT(*waits, &tid, wait);
    if (wait)
        HASH_DEL(*waits, wait);
    free(wait);
}

void open_waits_weigh(struct open_wait **waits, uint64_t until)
{
    for (const struct open_wait *wait = *waits; wait; wait = wait->hh.next)
        if (until > wait->start)
            call_tree_weigh(wait->node, until - wait->start);
    HASH_RELEASE(*waits, free);
}
