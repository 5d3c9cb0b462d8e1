#include "source/perf/anchors.h"

#include "base/array.h"
#include "base/procfs.h"
#include "base/threads.h"

#include <errno.h>
#include <unistd.h>
#include <uthash.h>
#include <utlist.h>

struct anchor {
    int pid;
    int tid;          /* the thread that holds it, or the first if none could */
    int family;       /* only the tasks of one family can swap their events */
    uint64_t held_at; /* or NEVER */
    bool has_file;    /* it maps a file that is probed */
    bool is_bereaved; /* a task of its family ended before it was held */
    bool is_reported;
    struct anchor *prev, *next; /* while changes from before held_at may still come */
    UT_hash_handle hh;
    size_t nfds;
    int fds[];
};

int anchors_add_event(struct anchors *anchors, uint64_t id)
{
    uint64_t *ids = grow(anchors->ids, anchors->nids, sizeof(*ids));

    if (!ids)
        return -ENOMEM;
    anchors->ids = ids;
    ids[anchors->nids++] = id;
    return 0;
}

static void let_go(struct anchor *anchor)
{
    while (anchor->nfds)
        close(anchor->fds[--anchor->nfds]);
    anchor->held_at = NEVER;
}

static bool hold_thread(const struct anchors *anchors, struct anchor *anchor, int tid)
{
    while (anchor->nfds < anchors->nids) {
        struct perf_event_attr attributes =
            perf_attributes(PERF_TYPE_TRACEPOINT, anchors->ids[anchor->nfds]);
        attributes.disabled = 1;
        int fd = perf_open(&attributes, tid, PERF_EVERY);
        if (fd < 0) {
            let_go(anchor);
            return false;
        }
        anchor->fds[anchor->nfds++] = fd;
    }
    anchor->tid = tid;
    anchor->held_at = perf_now();
    return true;
}

struct holding {
    const struct anchors *anchors;
    struct anchor *anchor;
};

static void hold_if_loose(void *context, int tid)
{
    const struct holding *holding = context;

    if (holding->anchor->held_at == NEVER)
        hold_thread(holding->anchors, holding->anchor, tid);
}

static bool hold(const struct anchors *anchors, struct anchor *anchor)
{
    if (!hold_thread(anchors, anchor, anchor->pid))
        procfs_walk_threads(anchor->pid, hold_if_loose, &(struct holding){ anchors, anchor });
    return anchor->held_at != NEVER;
}

static void settle(struct anchors *anchors, struct anchor *anchor)
{
    if (anchor->prev)
        DL_DELETE(anchors->recent, anchor);
    anchor->prev = NULL;
    anchor->is_bereaved = false;
}

static void forget(struct anchors *anchors, struct anchor *anchor)
{
    settle(anchors, anchor);
    let_go(anchor);
    HASH_DEL(anchors->by_pid, anchor);
    free(anchor);
}

void anchors_clear(struct anchors *anchors)
{
    while (anchors->by_pid)
        forget(anchors, anchors->by_pid); // NOLINT(clang-analyzer-*): it cannot follow uthash
    free(anchors->ids);
    *anchors = (struct anchors){ 0 };
}

static struct anchor *find(const struct anchors *anchors, int pid)
{
    struct anchor *anchor;

    HASH_FIND_INT(anchors->by_pid, &pid, anchor);
    return anchor;
}

static void add(struct anchors *anchors, int pid, int family, bool has_file)
{
    struct anchor *anchor = calloc(1, sizeof(*anchor) + anchors->nids * sizeof(int));

    if (!anchor)
        return;
    anchor->pid = anchor->tid = pid;
    anchor->family = family;
    anchor->has_file = has_file;
    anchor->held_at = NEVER;
    HASH_ADD_INT(anchors->by_pid, pid, anchor);
    DL_APPEND(anchors->recent, anchor); // NOLINT(clang-analyzer-*): it cannot follow utlist
    hold(anchors, anchor);
}

void anchors_adopt(struct anchors *anchors, int pid, bool has_file)
{
    if (!find(anchors, pid))
        add(anchors, pid, pid, has_file);
}

/* The child of a thread that has an event of its own is no copy of it, and starts a family. */
static void apply_fork(struct anchors *anchors, const struct change *birth)
{
    const struct anchor *parent = find(anchors, birth->parent_pid);
    bool is_copy = parent && (parent->tid != birth->parent_tid || parent->held_at > birth->nsec);

    if (!find(anchors, birth->pid))
        add(anchors, birth->pid, is_copy ? parent->family : birth->pid,
            !parent || parent->has_file);
}

static void apply_exit(struct anchors *anchors, struct anchor *ended, const struct change *end)
{
    struct anchor *other;

    DL_FOREACH (anchors->recent, other) {
        if (other->family == ended->family && (other != ended || end->tid != ended->tid))
            other->is_bereaved = true;
    }
    if (end->tid != ended->tid)
        return;
    let_go(ended);
    if (!hold(anchors, ended))
        forget(anchors, ended);
}

int anchors_apply(struct anchors *anchors, const struct change *change, bool is_file)
{
    struct anchor *anchor = find(anchors, change->pid), *other, *next;
    int harmed = 0;

    DL_FOREACH_SAFE (anchors->recent, other, next) {
        if (other->held_at <= change->nsec)
            settle(anchors, other);
    }
    if (change->kind == CHANGE_FORK)
        apply_fork(anchors, change);
    else if (anchor && change->kind == CHANGE_EXIT)
        apply_exit(anchors, anchor, change);
    else if (anchor && change->kind != CHANGE_LOSS)
        anchor->has_file = change->kind == CHANGE_MAP && (anchor->has_file || is_file);
    DL_FOREACH (anchors->recent, other) {
        if (other->is_bereaved && other->has_file && !other->is_reported) {
            other->is_reported = true;
            harmed = other->pid;
        }
    }
    return harmed;
}
