#include "source/archive/blocks/scan.h"

#include "base/threads.h"
#include "source/archive/blocks/selection.h"

#include <errno.h>
#include <malloc.h>
#include <sched.h>
#include <sys/param.h>

#define WORKERS_MAX 32
#define JOBS_PER_CORE 2
#define JOBS_MAX (JOBS_PER_CORE * (WORKERS_MAX + 1))

struct block_scan {
    struct pmev_reader *reader;
    struct shapes *shapes;
    struct needs needs;
    struct history_window window;
    bool is_in_order; /* so that no block after one that is past the window can be in it */
    uint64_t latest;
    struct selection *current;

    /* Reading ahead stops at a result that has to be lent, or at the end. */
    struct pmev_result result;
    bool has_result, has_ended;
    struct selection *coming; /* follows that result */
    bool is_attached;         /* to its block */
    int damage;               /* the first that the reader does not know of */
    struct why reason;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t work, done;
    struct job {
        struct selection *selection;
        bool is_done;
    } jobs[JOBS_MAX];
    size_t taken, claimed, added; /* jobs so far */
    bool is_stopping;
    size_t cores, nworkers;
    pthread_t workers[WORKERS_MAX];
};

struct block_scan *block_scan_new(struct pmev_reader *reader, const struct replay_probes *probes,
                                  const struct plan *plan, struct history_window window)
{
    struct block_scan *scan = calloc(1, sizeof(*scan));
    cpu_set_t allowed;

    if (!scan)
        return NULL;
    /* Otherwise each block's columns would be given back to the kernel, and faulted in again. */
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 32 << 20);
    scan->reader = reader;
    scan->shapes = probes->shapes;
    scan->window = window;
    scan->is_in_order = !probes->notes->may_have_spans;
    scan->cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? (size_t)CPU_COUNT(&allowed)
                                                                       : WORKERS_MAX;
    scan->cores = MIN(scan->cores, WORKERS_MAX + 1);
    pthread_mutex_init(&scan->lock, NULL);
    pthread_cond_init(&scan->work, NULL);
    pthread_cond_init(&scan->done, NULL);
    if (needs_init(&scan->needs, plan, probes) >= 0)
        return scan;
    block_scan_free(scan);
    return NULL;
}

void block_scan_free(struct block_scan *scan)
{
    if (!scan)
        return;
    pthread_mutex_lock(&scan->lock);
    scan->is_stopping = true;
    pthread_cond_broadcast(&scan->work);
    pthread_mutex_unlock(&scan->lock);
    for (size_t i = 0; i < scan->nworkers; i++)
        pthread_join(scan->workers[i], NULL);
    for (; scan->taken < scan->added; scan->taken++)
        selection_free(scan->jobs[scan->taken % JOBS_MAX].selection);
    selection_free(scan->current);
    selection_free(scan->coming);
    needs_clear(&scan->needs);
    free(scan);
}

/* Needs the lock, and lets go of it meanwhile. */
static void do_one_job(struct block_scan *scan)
{
    struct job *job = &scan->jobs[scan->claimed++ % JOBS_MAX];

    pthread_mutex_unlock(&scan->lock);
    selection_choose(job->selection);
    pthread_mutex_lock(&scan->lock);
    job->is_done = true;
    pthread_cond_signal(&scan->done);
}

static void *work(void *context)
{
    struct block_scan *scan = context;

    pthread_mutex_lock(&scan->lock);
    while (!scan->is_stopping) {
        if (scan->claimed < scan->added)
            do_one_job(scan);
        else
            pthread_cond_wait(&scan->work, &scan->lock);
    }
    pthread_mutex_unlock(&scan->lock);
    return NULL;
}

/* The caller's thread works too, so a query of one block starts no other. */
static void add_job(struct block_scan *scan)
{
    pthread_mutex_lock(&scan->lock);
    scan->jobs[scan->added++ % JOBS_MAX] = (struct job){ scan->coming, false };
    scan->coming = NULL;
    scan->is_attached = false;
    if (scan->added > 1 && scan->nworkers + 1 < scan->cores)
        scan->nworkers += thread_start(&scan->workers[scan->nworkers], work, scan);
    pthread_cond_signal(&scan->work);
    pthread_mutex_unlock(&scan->lock);
}

static struct selection *take_job(struct block_scan *scan)
{
    const struct job *job = &scan->jobs[scan->taken++ % JOBS_MAX];

    pthread_mutex_lock(&scan->lock);
    while (!job->is_done) {
        if (scan->claimed < scan->added)
            do_one_job(scan);
        else
            pthread_cond_wait(&scan->done, &scan->lock);
    }
    pthread_mutex_unlock(&scan->lock);
    return job->selection;
}

static bool choose_block(void *context, const struct pmev_contents *contents)
{
    struct block_scan *scan = context;

    selection_free(scan->coming); /* the columns of the last one were damaged */
    scan->coming = NULL;
    if (contents->rows == 0 || contents->last < scan->window.start)
        return false;
    if (contents->first > scan->window.finish) {
        scan->has_ended |= scan->is_in_order;
        return false;
    }
    int code = selection_new(&scan->needs, scan->shapes, scan->window, contents, &scan->coming);
    if (code < 0) {
        scan->damage =
            why_set(&scan->reason, code, "cannot read a block of events: %s", pmErrStr(code));
        scan->has_ended = true;
    } else if (!scan->coming) {
        scan->latest = MAX(scan->latest, contents->last);
    }
    return scan->coming;
}

static bool has_records(const struct block_scan *scan)
{
    const struct pmev_result *result = &scan->result;
    struct pmev_cursor cursor;

    for (int i = 0; i < result->count; i++)
        if (result->sets[i]->numval > 1 || pmev_cursor_init(&cursor, result->sets[i], 0) > 0)
            return true;
    return result->count == 0;
}

static void read_ahead(struct block_scan *scan)
{
    while (!scan->has_result && !scan->has_ended &&
           scan->added - scan->taken < JOBS_PER_CORE * scan->cores) {
        struct pmev_block *block;
        struct why why;
        int code = pmev_reader_next_block(scan->reader, choose_block, scan, &scan->result, &block,
                                          why_text(&why));

        if (block) {
            selection_attach(scan->coming, block);
            scan->is_attached = true;
        }
        scan->has_result = code > 0 && has_records(scan);
        scan->has_ended |= code <= 0;
        if (block && !scan->has_result)
            add_job(scan);
    }
}

static void leave_block(struct block_scan *scan)
{
    if (!scan->current)
        return;
    scan->latest = MAX(scan->latest, selection_latest(scan->current));
    if (!scan->damage)
        scan->damage = selection_damage(scan->current, &scan->reason);
    selection_free(scan->current);
    scan->current = NULL;
}

int block_scan_next(struct block_scan *scan, struct pmev_result *result, struct why *why)
{
    leave_block(scan);
    if (scan->is_attached && !scan->has_result)
        add_job(scan);
    read_ahead(scan);
    if (scan->taken < scan->added) {
        scan->current = take_job(scan);
        return SCAN_ROWS;
    }
    if (scan->has_result) {
        scan->has_result = false;
        *result = scan->result;
        return 1;
    }
    *why = scan->reason;
    return scan->damage ?: pmev_reader_damage(scan->reader, why_text(why));
}

uint32_t block_scan_row(struct block_scan *scan, struct shaped *record)
{
    return scan->current ? selection_next(scan->current, record) : 0;
}

uint64_t block_scan_latest(const struct block_scan *scan)
{
    return scan->latest;
}
