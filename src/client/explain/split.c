#include "client/explain/split.h"

#include "base/array.h"
#include "base/hashes.h"

#include <sys/param.h>
#include <utlist.h>

/* Two events' wall times can differ by this much from their distance on the kernel's clock. */
#define SLACK_NSEC 20000
#define DYING_NSEC 5000000
#define REAPING_NSEC 500000
enum { HOPS_MAX = 256 }; /* through parents and children, which add no depth */
enum { LOOK_AHEAD = 64 };

/* One thread's share of a time, on the way along a chain. */
struct walk {
    struct split *split;
    const struct thread *thread;
    const struct walk *waiter;
    struct finding *parent;
    uint64_t at, to;
    unsigned depth, hops;
    bool runs_at_end, follows_children;
};

static void walk_through(struct walk *walk);

void split_clear(struct split *split)
{
    HASH_RELEASE(split->findings, free);
}

static struct finding *find(const struct split *split, const struct finding_key *key)
{
    struct finding *finding;

    // NOLINTNEXTLINE(clang-analyzer-*): it cannot follow uthash
    HASH_FIND(hh, split->findings, key, sizeof(*key), finding);
    return finding;
}

static struct finding *add(struct split *split, const struct finding_key *key, int32_t tid,
                           uint64_t amount, text_id stack)
{
    struct finding *parent = key->parent, *finding = parent->recent;

    if ((!finding || memcmp(&finding->key, key, sizeof(*key)) != 0) &&
        !(finding = find(split, key))) {
        finding = schedule_allocate(sizeof(*finding));
        finding->key = *key;
        finding->tid = tid;
        LL_PREPEND2(parent->child, finding, sibling);
        HASH_ADD(hh, split->findings, key, sizeof(*key), finding);
    }
    parent->recent = finding;
    finding->nsec += amount;
    finding->is_mixed |= tid != finding->tid;
    if (amount > finding->longest) {
        finding->longest = amount;
        finding->tid = tid;
        finding->stack = stack ?: finding->stack;
    }
    return finding;
}

/* Moves on to a time, and returns the finding that it has added to, or NULL if it was there. */
static struct finding *spend(struct walk *walk, uint64_t until, enum split_state state,
                             const struct wait *wait)
{
    const struct wait *blocked = state == SPLIT_BLOCKED ? wait : &(struct wait){ 0 };
    const struct finding_key key = {
        .parent = walk->parent,
        .own_tid = walk->split->by_thread && walk->depth == 0 ? walk->thread->tid : 0,
        .state = state,
        .name = wait ? wait->comm : walk->thread->comm,
        .call = blocked->call,
        .object = state == SPLIT_THROTTLED ? wait->quota : blocked->object,
        .is_lock = blocked->is_lock,
    };
    uint64_t from = walk->at;

    if (MIN(until, walk->to) <= from)
        return NULL;
    walk->at = MIN(until, walk->to);
    return add(walk->split, &key, walk->thread->tid, walk->at - from, blocked->stack);
}

static struct finding *add_cause(struct walk *walk, struct finding *finding, text_id name,
                                 int32_t tid, uint64_t amount)
{
    const struct finding_key key = { .parent = finding, .state = finding->key.state, .name = name };

    return add(walk->split, &key, tid, amount, 0);
}

static bool sample_is_before(const void *context, size_t index)
{
    const struct walk *walk = context;

    return walk->thread->samples[index].nsec < walk->at;
}

static void run_until(struct walk *walk, uint64_t until, const struct wait *next)
{
    const struct thread *thread = walk->thread;
    size_t i = bisect(0, thread->nsamples, sample_is_before, walk);
    struct finding *finding = spend(walk, until, SPLIT_RUNNING, next);

    for (; finding && i < thread->nsamples && thread->samples[i].nsec < walk->at; i++)
        add_cause(walk, finding, thread->samples[i].function, 0, 1);
}

/* Has another thread account for the time from walk->at, in this one's place. */
static bool hand_over(struct walk *walk, int32_t tid, uint64_t until)
{
    struct walk other = *walk;

    other.thread = schedule_find(walk->split->schedule, tid);
    if (!other.thread || other.thread == walk->thread || other.hops++ == HOPS_MAX)
        return false;
    other.runs_at_end = true;
    other.to = MIN(until, walk->to);
    walk_through(&other);
    walk->at = MAX(walk->at, other.to);
    return true;
}

/* Whether the waker did so by ending, or by leaving a vfork. */
static bool waits_for_child(const struct schedule *schedule, const struct wait *wait)
{
    static const char *const always[] = {
        "wait4", "waitid", "waitpid", "vfork", "clone", "clone3"
    };
    static const char *const perhaps[] = { "futex", "pselect6", "ppoll", "rt_sigsuspend", "pause" };
    const struct thread *waker = wait->is_open ? NULL : schedule_find(schedule, wait->waker_tid);
    const char *call = schedule_text(schedule, wait->call);

    if (!waker || wait->is_lock)
        return false;
    for (size_t i = 0; i < ARRAY_COUNT(always); i++)
        if (strcmp(call, always[i]) == 0)
            return true;
    const struct wait *last = waker->nwaits ? &waker->waits[waker->nwaits - 1] : NULL;
    /* It may be preempted on its way out, but it does not run for long. */
    if (!last || !last->is_death || last->start - MAX(last->ran_since, wait->ready) > DYING_NSEC ||
        (waker->nwaits > 2 && last[-2].end > wait->ready))
        return false;
    for (size_t i = 0; i < ARRAY_COUNT(perhaps); i++)
        if (strcmp(call, perhaps[i]) == 0)
            return true;
    return false;
}

static uint64_t birth_of(const struct schedule *schedule, int32_t tid)
{
    const struct thread *thread = schedule_find(schedule, tid);

    return thread && thread->nwaits && thread->waits->is_birth ? thread->waits->start : 0;
}

struct moment {
    const struct thread *parent;
    uint64_t nsec;
};

static bool birth_is_before(const void *context, size_t index)
{
    const struct moment *moment = context;

    return moment->parent->births[index].nsec <= moment->nsec;
}

/* Of children that end before their parent runs again, only the first wakes it.  The youngest is
 * then the one to follow, as it is a shell's foreground job. */
static int32_t awaited_child(const struct walk *walk, const struct wait *wait)
{
    const struct thread *parent = walk->thread;
    size_t born =
        bisect(0, parent->nbirths, birth_is_before, &(struct moment){ parent, wait->start });
    int32_t youngest = born ? parent->births[born - 1].tid : 0;
    const struct wait *death = schedule_death(schedule_find(walk->split->schedule, youngest));

    return death && death->start >= wait->ready && death->start <= wait->end + REAPING_NSEC
               ? youngest
               : wait->waker_tid;
}

/* A parent is woken by each child that ends, but what held it up is the last of them, and before
 * that one was born, whichever it waited for then. */
static int32_t critical_child(const struct walk *walk, const struct wait *wait)
{
    const struct schedule *schedule = walk->split->schedule;
    const struct wait *end = walk->thread->waits + walk->thread->nwaits, *last = wait;
    uint64_t before = UINT64_MAX;

    while (last + 1 < end && last - wait < LOOK_AHEAD && last[1].start < walk->to &&
           (last[1].ready == last[1].start || waits_for_child(schedule, last + 1)))
        last++;
    for (; last > wait; last--) {
        if (last->ready > before || !waits_for_child(schedule, last))
            continue;
        if ((before = birth_of(schedule, awaited_child(walk, last))) <= wait->start)
            break;
    }
    return awaited_child(walk, last);
}

static bool is_in_chain(const struct walk *walk, const struct thread *thread)
{
    while (walk && walk->thread != thread)
        walk = walk->waiter;
    return walk != NULL;
}

static void block_until(struct walk *walk, uint64_t until, const struct wait *wait)
{
    const struct schedule *schedule = walk->split->schedule;
    const struct thread *waker = wait->waker_tid ? schedule_find(schedule, wait->waker_tid) : NULL;
    uint64_t from = walk->at;

    if (until > from && walk->follows_children && waits_for_child(schedule, wait) &&
        hand_over(walk, critical_child(walk, wait), until))
        return;
    struct finding *finding = spend(walk, until, SPLIT_BLOCKED, wait);
    if (!finding)
        return;
    text_id name = wait->is_open && waker ? waker->comm : wait->waker;
    struct finding *cause = add_cause(walk, finding, name, wait->waker_tid, walk->at - from);
    if (waker && walk->depth < SPLIT_DEPTH && !is_in_chain(walk, waker))
        walk_through(&(struct walk){ walk->split, waker, walk, cause, from, walk->at,
                                     walk->depth + 1, walk->hops, !wait->is_open, true });
}

static void go_through(struct walk *walk, const struct wait *wait)
{
    /* Until a thread was born, the way to it led through its parent. */
    if (wait->is_birth && walk->at < wait->start)
        hand_over(walk, wait->waker_tid, wait->start);
    if (wait->ran_since > walk->at + SLACK_NSEC)
        spend(walk, wait->ran_since, SPLIT_UNKNOWN, wait);
    run_until(walk, wait->start, wait);

    bool goes_on = wait == schedule_open_wait(walk->split->schedule, walk->thread);
    bool stays_blocked = goes_on && wait->ready == wait->end && (wait->call || !wait->waker);
    block_until(walk, stays_blocked ? walk->to : wait->ready, wait);
    spend(walk, wait->released, SPLIT_THROTTLED, wait);
    uint64_t from = walk->at;
    struct finding *runnable = spend(walk, goes_on ? walk->to : wait->end, SPLIT_RUNNABLE, wait);
    if (runnable)
        add_cause(walk, runnable, wait->holder, wait->holder_tid, walk->at - from);
}

static bool wait_is_before(const void *context, size_t index)
{
    const struct walk *walk = context;

    return walk->thread->waits[index].end <= walk->at && index + 1 < walk->thread->nwaits;
}

static void walk_through(struct walk *walk)
{
    const struct schedule *schedule = walk->split->schedule;
    const struct thread *thread = walk->thread;

    for (size_t i = bisect(0, thread->nwaits, wait_is_before, walk);
         i < thread->nwaits && walk->at < walk->to; i++)
        go_through(walk, &thread->waits[i]);
    if (schedule_runs_on(schedule, thread))
        run_until(walk, walk->runs_at_end ? walk->to : schedule->sure_until, NULL);
    spend(walk, walk->to, SPLIT_UNKNOWN, NULL);
}

void split_add(struct split *split, const struct thread *thread, uint64_t from, uint64_t to,
               bool runs_at_end, bool follows_children)
{
    split->root.nsec += to - MIN(from, to);
    walk_through(&(struct walk){ split, thread, NULL, &split->root, from, to, 0, 0, runs_at_end,
                                 follows_children });
}

struct finding *split_find(const struct split *split, const struct finding *like)
{
    struct finding_key key = like->key;

    key.parent = (struct finding *)&split->root;
    return find(split, &key);
}

static int compare(const struct finding *a, const struct finding *b)
{
    int64_t left = (int64_t)(a->nsec - a->typical), right = (int64_t)(b->nsec - b->typical);

    return (left < right) - (left > right);
}

void split_sort(struct split *split)
{
    LL_SORT2(split->root.child, compare, sibling);
    for (struct finding *each = split->findings; each; each = each->hh.next)
        LL_SORT2(each->child, compare, sibling);
}
