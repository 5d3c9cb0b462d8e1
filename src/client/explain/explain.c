/* explain.c - chooses whose time to split, and what to set it against. */
#include "client/explain/explain.h"

#include "base/array.h"

#include <errno.h>
#include <sys/param.h>
#include <utlist.h>

enum { ANCESTORS_MAX = 128, LEAST_TO_COMPARE = 20, SLOW_PERCENT = 5 };
#define OUTLIVES_NSEC 10000000

void explanation_clear(struct explanation *explanation)
{
    split_clear(&explanation->split);
}

static bool starts_with_any(const char *call, const char *const *starts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strncmp(call, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static bool is_idle_call(const char *call)
{
    static const char *const starts[] = { "epoll_",  "poll",   "ppoll",        "select",
                                          "pselect", "accept", "futex",        "pause",
                                          "rt_sig",  "wait",   "io_getevents", "io_pgetevents" };

    return starts_with_any(call, starts, ARRAY_COUNT(starts));
}

/* Whether a wait that has not ended keeps the thread from work that it has in hand. */
static bool is_stuck(const struct wait *wait, const char *call)
{
    static const char *const starts[] = { "write", "pwrite", "send", "connect" };

    return wait->is_lock || wait->is_uninterruptible ||
           starts_with_any(call, starts, ARRAY_COUNT(starts));
}

bool explain_is_idle(const struct schedule *schedule, const struct finding *finding)
{
    return finding->key.state == SPLIT_BLOCKED && !finding->key.is_lock &&
           is_idle_call(schedule_text(schedule, finding->key.call));
}

static bool descends(const struct schedule *schedule, const struct thread *thread, int32_t pid)
{
    for (int i = 0; thread && i < ANCESTORS_MAX; i++) {
        if (thread->tid == pid || thread->pid == pid || thread->ppid == pid)
            return true;
        thread = thread->ppid ? schedule_find(schedule, thread->ppid) : NULL;
    }
    return false;
}

/* The process from which all the others descend, as in the archive of a command, or 0. */
static int32_t sole_root(const struct schedule *schedule)
{
    int32_t root = 0;

    for (const struct thread *each = schedule->threads; each; each = each->hh.next) {
        if (each->nwaits == 0 || each->waits->is_birth)
            continue;
        if (root || each->tid != each->pid)
            return 0;
        root = each->tid;
    }
    return root;
}

/* A process that has ended is explained along the way that led to its end. */
static bool split_command(const struct explain_request *request, int32_t pid,
                          struct explanation *out)
{
    const struct schedule *schedule = request->schedule;
    const struct thread *main = schedule_find(schedule, pid), *last = main;

    if (!schedule_death(main) || schedule_death(main)->end < request->from)
        return false;
    for (const struct thread *each = schedule->threads; each; each = each->hh.next)
        if (each->pid == pid && schedule_death(each) &&
            schedule_death(each)->end > schedule_death(last)->end + OUTLIVES_NSEC)
            last = each;
    const struct wait *first = main->waits;
    /* A command is held, stopped, until tracing is on. */
    bool was_held = strcmp(schedule_text(schedule, first->call), "kill") == 0;
    uint64_t from = MAX(request->from, was_held ? first->ready : first->ran_since);

    out->subject = EXPLAIN_COMMAND;
    out->main = main;
    out->count = 1;
    split_add(&out->split, last, from, schedule_death(last)->end, true, true);
    return true;
}

static uint64_t overlap(const struct interval *window, uint64_t start, uint64_t end)
{
    start = MAX(start, window->start);
    end = MIN(end, window->end);
    return end - MIN(start, end);
}

/* No wait tells of this time, which is all that a thread has that never leaves its CPU. */
static uint64_t ran_after_last_wait(const struct schedule *schedule, const struct thread *thread,
                                    const struct interval *window)
{
    const struct wait *last = thread->nwaits ? &thread->waits[thread->nwaits - 1] : NULL;
    uint64_t until = thread->nsamples ? thread->samples[thread->nsamples - 1].nsec : 0;

    if (!last || last->is_open || last->is_death)
        return 0;
    if (last->end >= schedule->last_gap)
        until = MAX(until, schedule->sure_until);
    return overlap(window, last->end, until);
}

/* Whether it did anything but sleep, or wake now and then to find nothing to do. */
static bool is_active(const struct schedule *schedule, const struct thread *thread,
                      const struct interval *window)
{
    uint64_t busy = ran_after_last_wait(schedule, thread, window);

    for (const struct wait *wait = thread->waits; wait < thread->waits + thread->nwaits; wait++) {
        const char *call = schedule_text(schedule, wait->call);
        bool sleeps = wait->is_open || (!wait->waker_tid && strstr(call, "sleep"));

        busy +=
            overlap(window, wait->ran_since, wait->start) + overlap(window, wait->ready, wait->end);
        if (wait->is_open && wait->start < window->end && is_stuck(wait, call))
            return true;
        if (!sleeps && !schedule->lacks_calls && (wait->is_lock || !is_idle_call(call)) && *call)
            busy += overlap(window, wait->start, wait->ready);
    }
    return busy >= (window->end - window->start) / 100 ||
           (thread->nsamples > 1 && thread->nwaits == 0);
}

static void add_threads(const struct explain_request *request, bool idle_too,
                        struct explanation *out)
{
    const struct schedule *schedule = request->schedule;
    uint64_t from = request->from ?: schedule->first;
    uint64_t to = request->to
                      ?: schedule->sure_until > from ? schedule->sure_until
                                                     : schedule->last;

    out->others = 0;
    for (const struct thread *each = schedule->threads; each; each = each->hh.next) {
        uint64_t born = each->nwaits && each->waits->is_birth ? each->waits->start : 0;
        uint64_t died = schedule_death(each) ? schedule_death(each)->end : UINT64_MAX;

        if (born > to || died < from || (request->pid && !descends(schedule, each, request->pid)))
            continue;
        if (!idle_too &&
            !is_active(schedule, each, &(struct interval){ .start = from, .end = to })) {
            out->others++;
            continue;
        }
        out->count++;
        split_add(&out->split, each, MAX(from, born), MIN(died, to), false, false);
    }
}

static int split_threads(const struct explain_request *request, struct explanation *out,
                         struct why *why)
{
    out->subject = EXPLAIN_THREADS;
    out->main = schedule_find(request->schedule, request->pid);
    add_threads(request, false, out);
    if (out->count == 0)
        add_threads(request, true, out);
    for (const struct finding *each = out->split.root.child; each; each = each->sibling)
        out->idle += explain_is_idle(request->schedule, each) ? each->nsec : 0;
    return out->count ? 0 : why_set(why, -ESRCH, "nothing was seen of process %d", request->pid);
}

static int compare_numbers(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

/* The slowest twentieth, and of those only the ones that took twice the median.  0 if none did. */
static uint64_t find_slow(const struct intervals *spans)
{
    if (spans->count < LEAST_TO_COMPARE)
        return 0;
    uint64_t *durations = schedule_allocate(spans->count * sizeof(*durations));
    for (size_t i = 0; i < spans->count; i++)
        durations[i] = spans->items[i].end - spans->items[i].start;
    qsort(durations, spans->count, sizeof(*durations), compare_numbers);
    uint64_t slow = MAX(durations[spans->count - spans->count * SLOW_PERCENT / 100],
                        2 * durations[spans->count / 2]);
    bool any = durations[spans->count - 1] >= slow;
    free(durations);
    return any ? slow : 0;
}

static uint64_t scaled(uint64_t nsec, const struct explanation *out)
{
    return (uint64_t)((double)nsec * (double)out->count / (double)out->others);
}

static int split_spans(const struct explain_request *request, struct explanation *out,
                       struct why *why)
{
    const struct intervals *spans = request->spans;
    uint64_t slow = request->slow_nsec ?: find_slow(spans);
    struct split typical = { request->schedule, request->by_thread, .findings = NULL };

    out->subject = EXPLAIN_SPANS;
    for (const struct interval *span = spans->items; span < spans->items + spans->count; span++) {
        const struct thread unseen = { .tid = span->tid };
        const struct thread *thread = schedule_find(request->schedule, span->tid) ?: &unseen;
        bool is_slow = span->end - span->start >= slow;

        if (request->pid && thread != &unseen && !descends(request->schedule, thread, request->pid))
            continue;
        *(is_slow ? &out->count : &out->others) += 1;
        split_add(is_slow ? &out->split : &typical, thread, span->start, span->end, true, true);
    }
    for (struct finding *each = out->split.root.child; each && out->others; each = each->sibling) {
        const struct finding *twin = split_find(&typical, each);
        each->typical = twin ? scaled(twin->nsec, out) : 0;
    }
    out->typical = out->others ? scaled(typical.root.nsec, out) : 0;
    split_clear(&typical);
    if (out->count)
        return 0;
    return out->others ? why_set(why, -ENOENT, "none of the %zu spans was that slow", out->others)
                       : why_set(why, -ENOENT, "no span ended, so there is nothing to explain");
}

/* The thread that holds the lock which this one still waits for, if it waits for one too.  A lock
 * on a file is a whole process's. */
static const struct thread *blocker_of(const struct schedule *schedule, const struct thread *thread)
{
    const struct wait *wait = schedule_open_wait(schedule, thread);

    if (!wait || !wait->is_lock || !wait->waker_tid)
        return NULL;
    bool of_process = strcmp(schedule_text(schedule, wait->call), "futex") != 0;
    for (const struct thread *each = schedule->threads; each; each = each->hh.next) {
        const struct wait *its = schedule_open_wait(schedule, each);
        if ((of_process ? each->pid : each->tid) == wait->waker_tid && its && its->is_lock)
            return each;
    }
    return NULL;
}

static void find_deadlock(const struct explain_request *request, struct explanation *out)
{
    const struct schedule *schedule = request->schedule;

    for (const struct thread *first = schedule->threads; first; first = first->hh.next) {
        const struct thread *each = first;
        size_t count = 0;

        if (request->pid && !descends(schedule, first, request->pid))
            continue;
        do
            out->deadlock[count++] = each;
        while ((each = blocker_of(schedule, each)) && each != first && count < EXPLAIN_CYCLE_MAX);
        if (each == first) {
            out->ndeadlocked = count;
            return;
        }
    }
}

int explain(const struct explain_request *request, struct explanation *out, struct why *why)
{
    const struct schedule *schedule = request->schedule;
    int code = 0;

    *out = (struct explanation){ .split = { schedule, request->by_thread, .findings = NULL } };
    if (schedule->nwaits == 0 && schedule->omits.switches)
        return why_set(why, -ENOENT,
                       "a predicate left out some of the scheduler's switches, so they do not say "
                       "when a thread ran; record " GATHER_SPEC);
    if (schedule->nwaits + schedule->nsamples == 0)
        return why_set(why, -ENOENT,
                       "there are no waits or switches of threads to go by; record " GATHER_SPEC);
    if (request->spans)
        code = split_spans(request, out, why);
    else if (!split_command(request, request->pid ?: sole_root(schedule), out))
        code = split_threads(request, out, why);
    split_sort(&out->split);
    find_deadlock(request, out);
    return code;
}
