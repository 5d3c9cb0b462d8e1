#include "source/bpf/function/profiler.h"

#include "base/array.h"
#include "base/clock.h"
#include "source/bpf/function/meter.h"
#include "source/bpf/function/selection.h"
#include "source/dynamic/dynamic_probe.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <utlist.h>

#define IDLE_NSEC (600 * CLOCK_SEC)
#define RETRY_NSEC CLOCK_SEC
#define MISSES_PERIOD_NSEC (250 * CLOCK_MSEC)
#define NEVER UINT64_MAX
#define ABSENT (-1)

struct row {
    char *name;
    int place; /* in the last selection, or ABSENT: a program can be rebuilt without it */
    struct function_figures figures;
};

struct function_set {
    struct profiler *profiler;
    char *text;
    struct spec *spec;
    int viewer;
    unsigned users, readers;
    uint64_t polled_at;

    bool untried; /* the thread has yet to look at it, or to look again */
    int code;
    struct why why;
    uint64_t failed_at;
    struct row *rows;
    size_t nrows;
    struct meter *meter;
    uint64_t stamp, misses_at;
    struct function_set *next;
};

/* A meter that has stopped, and is taken down a function at a time between other jobs. */
struct retired {
    struct meter *meter;
    struct retired *next;
};

struct profiler {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t work, done;
    bool stopping;
    struct function_set *sets;
    _Atomic uint64_t attached;

    /* The thread's own. */
    struct retired *retired;
    unsigned serial;
};

static uint64_t now(void)
{
    return clock_now(CLOCK_MONOTONIC);
}

static void wait_until(struct profiler *profiler, pthread_cond_t *condition, uint64_t deadline)
{
    struct timespec time = clock_timespec(deadline);

    pthread_cond_clockwait(condition, &profiler->lock, CLOCK_MONOTONIC, &time);
}

/* The time until which it should be counted. */
static uint64_t wanted_until(const struct function_set *set)
{
    const struct spec_setting *settings = set->spec->settings;

    if (set->users && settings[SPEC_ALWAYS].given && settings[SPEC_ALWAYS].value)
        return NEVER;
    if (!set->readers)
        return 0;
    return set->polled_at + (settings[SPEC_IDLE].given ? settings[SPEC_IDLE].value : IDLE_NSEC);
}

static bool is_wanted(const struct function_set *set)
{
    return now() < wanted_until(set);
}

static bool needs_work(const struct function_set *set)
{
    return set->untried || (set->code == 0 && !set->meter && is_wanted(set));
}

static void set_free(struct function_set *set)
{
    for (size_t i = 0; i < set->nrows; i++)
        free(set->rows[i].name);
    free(set->rows);
    spec_free(set->spec);
    free(set->text);
    free(set);
}

static bool detach_one(struct profiler *profiler, struct meter *meter)
{
    bool detached = meter_detach_one(meter);

    profiler->attached -= detached;
    return detached;
}

static void retire(struct profiler *profiler, struct meter *meter)
{
    struct retired *retired = malloc(sizeof(*retired));

    meter_switch(meter, false);
    if (retired) {
        retired->meter = meter;
        LL_APPEND(profiler->retired, retired);
        return;
    }
    while (detach_one(profiler, meter))
        continue;
    meter_free(meter);
}

static void dismantle_a_little(struct profiler *profiler)
{
    struct retired *first = profiler->retired;

    pthread_mutex_unlock(&profiler->lock);
    if (!detach_one(profiler, first->meter)) {
        profiler->retired = first->next;
        meter_free(first->meter);
        free(first);
        malloc_trim(0);
    }
    pthread_mutex_lock(&profiler->lock);
}

static struct row *row_named(struct function_set *set, const char *name)
{
    for (size_t i = 0; i < set->nrows; i++)
        if (strcmp(set->rows[i].name, name) == 0)
            return &set->rows[i];
    struct row *rows = grow(set->rows, set->nrows, sizeof(*rows));
    if (!rows)
        return NULL;
    set->rows = rows;
    rows[set->nrows].name = strdup(name);
    return rows[set->nrows].name ? &rows[set->nrows++] : NULL;
}

static int place_rows(struct function_set *set, const struct selection *selection, struct why *why)
{
    for (size_t i = 0; i < set->nrows; i++)
        set->rows[i].place = ABSENT;
    for (size_t i = 0; i < selection->count; i++) {
        struct row *row = row_named(set, selection->probes[i]->function);
        if (!row)
            return why_no_memory(why);
        row->place = (int)i;
    }
    return 0;
}

/* Gives up, with no error, as soon as the set is not wanted. */
static int attach(struct function_set *set, const struct selection *selection, struct why *why)
{
    struct profiler *profiler = set->profiler;
    struct meter *meter = NULL;
    size_t done = 0;

    pthread_mutex_unlock(&profiler->lock);
    int code = meter_new(selection->count, profiler->serial++, selection->tree, &meter, why);
    pthread_mutex_lock(&profiler->lock);
    for (; code >= 0 && done < selection->count && is_wanted(set); done++) {
        pthread_mutex_unlock(&profiler->lock);
        code = meter_attach(meter, selection->probes[done], why);
        profiler->attached += code >= 0;
        pthread_mutex_lock(&profiler->lock);
    }
    if (code >= 0 && done == selection->count) {
        meter_switch(meter, true);
        set->meter = meter;
        set->stamp = 0;
        set->misses_at = meter_can_miss(meter) ? 0 : NEVER;
    } else if (meter) {
        retire(profiler, meter);
    }
    return code;
}

/* The functions are found afresh each time, as modules come and programs are rebuilt. */
static void bring_up(struct function_set *set)
{
    struct profiler *profiler = set->profiler;
    struct selection selection;
    struct why why = { .at = WHY_NOWHERE };

    pthread_mutex_unlock(&profiler->lock);
    int code = selection_resolve(set->spec, set->viewer, &selection, &why);
    pthread_mutex_lock(&profiler->lock);
    if (code >= 0)
        code = place_rows(set, &selection, &why);
    if (code >= 0 && is_wanted(set))
        code = attach(set, &selection, &why);
    selection_clear(&selection);
    set->untried = false;
    set->code = code;
    set->why = why;
    set->failed_at = now();
    pthread_cond_broadcast(&profiler->done);
}

static void count_misses(struct function_set *set)
{
    pthread_mutex_unlock(&set->profiler->lock);
    meter_count_misses(set->meter);
    pthread_mutex_lock(&set->profiler->lock);
    set->misses_at = now() + MISSES_PERIOD_NSEC;
}

/* Does the set's next job.  Returns 0 if it had one, and otherwise when it will. */
static uint64_t tend(struct function_set *set)
{
    if (set->meter && !is_wanted(set)) {
        retire(set->profiler, set->meter);
        set->meter = NULL;
    } else if (!set->users) {
        LL_DELETE(set->profiler->sets, set);
        set_free(set);
    } else if (needs_work(set)) {
        bring_up(set);
    } else if (!set->meter) {
        return NEVER;
    } else if (set->misses_at <= now()) {
        count_misses(set);
    } else {
        return set->misses_at < wanted_until(set) ? set->misses_at : wanted_until(set);
    }
    return 0;
}

static void *run(void *context)
{
    struct profiler *profiler = context;

    pthread_mutex_lock(&profiler->lock);
    while (!profiler->stopping || profiler->sets || profiler->retired) {
        uint64_t next = NEVER;

        for (struct function_set *set = profiler->sets; set; set = set->next) {
            uint64_t due = tend(set);
            if ((next = due < next ? due : next) == 0)
                break;
        }
        if (next && profiler->retired)
            dismantle_a_little(profiler);
        else if (next)
            wait_until(profiler, &profiler->work, next);
    }
    pthread_mutex_unlock(&profiler->lock);
    return NULL;
}

int profiler_new(struct profiler **out, struct why *why)
{
    struct profiler *profiler = calloc(1, sizeof(*profiler));

    if (!profiler)
        return why_no_memory(why);
    pthread_mutex_init(&profiler->lock, NULL);
    pthread_cond_init(&profiler->work, NULL);
    pthread_cond_init(&profiler->done, NULL);
    if (pthread_create(&profiler->thread, NULL, run, profiler) != 0) {
        free(profiler);
        return why_set(why, -EAGAIN, "cannot start a thread");
    }
    *out = profiler;
    return 0;
}

void profiler_free(struct profiler *profiler)
{
    if (!profiler)
        return;
    pthread_mutex_lock(&profiler->lock);
    profiler->stopping = true;
    pthread_cond_signal(&profiler->work);
    pthread_mutex_unlock(&profiler->lock);
    pthread_join(profiler->thread, NULL);
    free(profiler);
}

/* Takes over fresh.  Returns the set that it, or an equal one, is in the list. */
static struct function_set *enlist(struct profiler *profiler, struct function_set *fresh)
{
    struct function_set *set;

    LL_FOREACH (profiler->sets, set) {
        if (set->users && set->viewer == fresh->viewer && strcmp(set->text, fresh->text) == 0) {
            set_free(fresh);
            return set;
        }
    }
    LL_APPEND(profiler->sets, fresh);
    return fresh;
}

int profiler_open(struct profiler *profiler, const char *spec, int viewer, enum profiler_use use,
                  struct function_set **out, struct why *why)
{
    struct function_set *set = malloc(sizeof(*set));

    if (!set)
        return why_no_memory(why);
    *set = (struct function_set){ profiler, strdup(spec), .viewer = viewer, .untried = true };
    if (!set->text) {
        set_free(set);
        return why_no_memory(why);
    }
    int code = spec_parse(spec, strlen(spec), &set->spec, why);
    if (code < 0 || (code = selection_check(set->spec, use != PROFILER_READ, why)) < 0) {
        set_free(set);
        return code;
    }
    pthread_mutex_lock(&profiler->lock);
    *out = set = enlist(profiler, set);
    set->users++;
    if (use == PROFILER_DEFINE) {
        set->untried |= !set->meter;
    } else {
        set->readers++;
        set->polled_at = now();
    }
    pthread_cond_signal(&profiler->work);
    pthread_mutex_unlock(&profiler->lock);
    return 0;
}

void profiler_close(struct function_set *set, enum profiler_use use)
{
    if (!set)
        return;
    struct profiler *profiler = set->profiler;
    pthread_mutex_lock(&profiler->lock);
    set->users--;
    set->readers -= use != PROFILER_DEFINE;
    pthread_cond_signal(&profiler->work);
    pthread_mutex_unlock(&profiler->lock);
}

void profiler_poll(struct function_set *set)
{
    pthread_mutex_lock(&set->profiler->lock);
    set->polled_at = now();
    set->untried |= set->code < 0 && set->polled_at - set->failed_at > RETRY_NSEC;
    if (needs_work(set))
        pthread_cond_signal(&set->profiler->work);
    pthread_mutex_unlock(&set->profiler->lock);
}

int profiler_await(struct function_set *set, uint64_t deadline, struct why *why)
{
    struct profiler *profiler = set->profiler;

    pthread_mutex_lock(&profiler->lock);
    while (needs_work(set) && now() < deadline)
        wait_until(profiler, &profiler->done, deadline);
    int code = set->code < 0 ? set->code : !needs_work(set);
    if (code < 0)
        *why = set->why;
    pthread_mutex_unlock(&profiler->lock);
    return code;
}

int profiler_list(struct function_set *set, profiler_visit_fn *visit, void *context)
{
    int code = 0;

    pthread_mutex_lock(&set->profiler->lock);
    for (size_t i = 0; code >= 0 && i < set->nrows; i++)
        if (set->rows[i].place != ABSENT)
            code = visit(context, (int)i, set->rows[i].name, NULL);
    pthread_mutex_unlock(&set->profiler->lock);
    return code;
}

static int refresh(struct meter *meter, struct row *row)
{
    struct function_figures *figures = &row->figures;
    struct timing timing;
    int code = meter_read(meter, (size_t)row->place, &timing, &figures->missed);

    figures->calls = timing.calls;
    figures->nsec = timing.nsec;
    figures->timed = 0;
    for (int i = 0; i < TIMING_BUCKETS; i++)
        figures->timed += figures->buckets[i] = timing.buckets[i];
    /* The CPUs are read one after another, so a return can be seen without its call. */
    figures->untimed = figures->calls > figures->timed ? figures->calls - figures->timed : 0;
    return code;
}

int profiler_read(struct function_set *set, uint64_t stamp, profiler_visit_fn *visit, void *context)
{
    int code = 0;

    pthread_mutex_lock(&set->profiler->lock);
    for (size_t i = 0; code >= 0 && set->meter && i < set->nrows; i++) {
        struct row *row = &set->rows[i];
        if (row->place != ABSENT && (stamp == set->stamp || (code = refresh(set->meter, row)) >= 0))
            code = visit(context, (int)i, row->name, &row->figures);
    }
    set->stamp = set->meter && code >= 0 ? stamp : 0;
    pthread_mutex_unlock(&set->profiler->lock);
    return code;
}

uint64_t profiler_attached(struct profiler *profiler)
{
    return profiler->attached;
}
