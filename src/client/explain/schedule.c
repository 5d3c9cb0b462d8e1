#include "client/explain/schedule.h"

#include "base/array.h"
#include "base/hashes.h"
#include "client/report.h"

#include <sys/param.h>

struct text {
    text_id id;
    UT_hash_handle hh;
    char bytes[];
};

static void *checked(void *memory)
{
    if (!memory)
        exit(report(EXIT_FAILURE, "out of memory"));
    return memory;
}

void *schedule_allocate(size_t size)
{
    return checked(calloc(1, size));
}

void *schedule_grow(void *items, size_t count, size_t size)
{
    return checked(grow(items, count, size));
}

static void thread_free(struct thread *thread)
{
    free(thread->waits);
    free(thread->samples);
    free(thread->births);
    free(thread);
}

void schedule_clear(struct schedule *schedule)
{
    HASH_RELEASE(schedule->threads, thread_free);
    HASH_RELEASE(schedule->texts, free);
    free((void *)schedule->by_id);
}

text_id schedule_intern(struct schedule *schedule, const char *bytes, size_t length)
{
    size_t count = HASH_COUNT(schedule->texts);
    struct text *text;

    if (length == 0)
        return 0;
    HASH_FIND(hh, schedule->texts, bytes, length, text);
    if (text)
        return text->id;
    text = schedule_allocate(sizeof(*text) + length + 1);
    memcpy(text->bytes, bytes, length);
    schedule->by_id =
        (struct text **)schedule_grow((void *)schedule->by_id, count, sizeof(struct text *));
    schedule->by_id[count] = text;
    text->id = (text_id)count + 1;
    HASH_ADD(hh, schedule->texts, bytes, length, text);
    return text->id;
}

const char *schedule_text(const struct schedule *schedule, text_id id)
{
    return id ? schedule->by_id[id - 1]->bytes : "";
}

struct thread *schedule_find(const struct schedule *schedule, int32_t tid)
{
    struct thread *thread;

    HASH_FIND_INT(schedule->threads, &tid, thread);
    return thread;
}

struct thread *schedule_thread(struct schedule *schedule, int32_t tid)
{
    struct thread *thread = schedule_find(schedule, tid);

    if (!thread) {
        thread = schedule_allocate(sizeof(*thread));
        thread->tid = tid;
        HASH_ADD_INT(schedule->threads, tid, thread);
    }
    return thread;
}

static void cover(struct schedule *schedule, uint64_t nsec)
{
    schedule->first = schedule->last ? MIN(schedule->first, nsec) : nsec;
    schedule->last = MAX(schedule->last, nsec);
}

/* A birth is told of when the child first runs, so they come nearly in order. */
static void add_birth(struct thread *parent, struct birth birth)
{
    size_t at = parent->nbirths;

    parent->births = schedule_grow(parent->births, parent->nbirths++, sizeof(birth));
    for (; at > 0 && parent->births[at - 1].nsec > birth.nsec; at--)
        parent->births[at] = parent->births[at - 1];
    parent->births[at] = birth;
}

void schedule_add_wait(struct schedule *schedule, struct thread *thread, const struct wait *wait)
{
    struct wait *last = thread->nwaits ? &thread->waits[thread->nwaits - 1] : NULL;
    bool overlaps = last && wait->start < last->end;
    bool replaces = last && (last->is_open ? overlaps : last->end < schedule->since);

    cover(schedule, wait->end);
    if (overlaps && wait->is_open && !last->is_open) /* it was told of as it ended */
        return;
    if (!replaces) {
        thread->waits = schedule_grow(thread->waits, thread->nwaits, sizeof(*wait));
        last = &thread->waits[thread->nwaits++];
        schedule->nwaits++;
    }
    *last = *wait;
    thread->comm = wait->comm;
    struct thread *parent = wait->is_birth ? schedule_find(schedule, wait->waker_tid) : NULL;
    if (parent)
        add_birth(parent, (struct birth){ wait->start, thread->tid });
}

void schedule_add_sample(struct schedule *schedule, struct thread *thread, struct sample sample)
{
    cover(schedule, sample.nsec);
    if (sample.nsec < schedule->since)
        return;
    thread->samples = schedule_grow(thread->samples, thread->nsamples, sizeof(sample));
    thread->samples[thread->nsamples++] = sample;
    schedule->nsamples++;
}

const struct wait *schedule_open_wait(const struct schedule *schedule, const struct thread *thread)
{
    const struct wait *last = thread->nwaits ? &thread->waits[thread->nwaits - 1] : NULL;
    bool is_open = last && last->is_open && last->end >= schedule->last_gap;

    return is_open && !schedule->omits.ends ? last : NULL;
}

/* Only the lack of any later wait says so. */
bool schedule_runs_on(const struct schedule *schedule, const struct thread *thread)
{
    const struct wait *last = thread->nwaits ? &thread->waits[thread->nwaits - 1] : NULL;

    if (schedule->omits.waits || (last && (last->is_open || last->is_death)))
        return false;
    return (last ? last->end : schedule->first) >= schedule->last_gap;
}

const struct wait *schedule_death(const struct thread *thread)
{
    const struct wait *last = thread && thread->nwaits ? &thread->waits[thread->nwaits - 1] : NULL;

    return last && last->is_death ? last : NULL;
}
