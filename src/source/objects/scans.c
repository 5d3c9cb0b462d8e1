#include "source/objects/scans.h"

#include "base/clock.h"
#include "source/objects/iterators.h"
#include "source/objects/walk.h"

#include <errno.h>
#include <signal.h>
#include <utlist.h>

#define FOREVER UINT64_MAX

struct pass {
    struct object_walk *walk; /* NULL unless it is running */
    bool begun, stalled;      /* at any time */
    int code;                 /* of the last that finished */
    struct why why;
};

struct object_scan {
    struct demand demand;
    struct scans *scans;
    struct feed *feed; /* only while the demand has a user */
    struct pass dump, count;
    struct census counting, counted; /* the first is the running thread's own */
    bool has_counted;
    bool awaited; /* by a fetch */
    struct object_scan *next;
};

struct scans {
    struct capture *capture;
    pthread_cond_t changed;
    struct iterators *iterators;
    struct pmev_layout *end_layout;
    struct rule end;
    struct object_scan *all;
};

int scans_new(struct capture *capture, const pmID common[PMEV_COMMONS], struct scans **out,
              struct why *why)
{
    struct scans *scans = calloc(1, sizeof(*scans));

    if (!scans || !(scans->iterators = iterators_new()) ||
        pmev_layout_new(COLLECTION_END, common, NULL, 0, &scans->end_layout) < 0) {
        scans_free(scans);
        return why_no_memory(why);
    }
    scans->capture = capture;
    scans->end.layout = scans->end_layout;
    pthread_cond_init(&scans->changed, NULL);
    *out = scans;
    return 0;
}

void scans_free(struct scans *scans)
{
    if (!scans)
        return;
    if (scans->capture) {
        capture_lock(scans->capture);
        scans_collect(scans);
        while (scans->all)
            capture_wait(scans->capture, &scans->changed, FOREVER);
        capture_unlock(scans->capture);
    }
    iterators_free(scans->iterators);
    pmev_layout_free(scans->end_layout);
    free(scans);
}

static void scan_free(struct object_scan *scan)
{
    plan_release(scan->demand.plan);
    free(scan);
}

void scans_collect(struct scans *scans)
{
    struct object_scan *scan;
    struct object_scan *next;

    LL_FOREACH_SAFE (scans->all, scan, next) {
        if (scan->demand.users)
            continue;
        if (scan->dump.walk)
            scan->dump.walk->cancelled = true;
        if (scan->count.walk)
            scan->count.walk->cancelled = true;
        if (!scan->dump.walk && !scan->count.walk && !scan->awaited) {
            LL_DELETE(scans->all, scan); // NOLINT(clang-analyzer-*): it cannot follow utlist
            scan_free(scan);
        }
    }
    pthread_cond_broadcast(&scans->changed);
}

static struct object_scan *scan_of(const struct feed *feed)
{
    return feed->demand ? feed->demand->scan : NULL;
}

int scans_admit(struct scans *scans, struct feed *feed, struct plan *plan, struct why *why)
{
    struct object_scan *scan = calloc(1, sizeof(*scan));

    if (!scan)
        return why_no_memory(why);
    scan->demand = (struct demand){ .plan = plan_hold(plan), .scan = scan };
    scan->scans = scans;
    scan->feed = feed;
    if (scan_of(feed)) /* before the switch, which may open a table that this would close */
        pipeline_drop_all(feed->pipeline, RING_OVERWRITTEN);
    if (feed_switch(feed, &scan->demand) < 0) {
        scan_free(scan);
        return why_no_memory(why);
    }
    feed->read_at = clock_now(CLOCK_MONOTONIC);
    LL_PREPEND(scans->all, scan);
    return 0;
}

/* Needs the lock.  Returns NULL if the feed has moved on. */
static struct pipeline *await_room(struct object_scan *scan, uint32_t size)
{
    while (scan->demand.users && !pipeline_has_room(scan->feed->pipeline, size)) {
        scan->dump.stalled = true;
        if (scan->awaited)
            pthread_cond_broadcast(&scan->scans->changed);
        capture_wait(scan->scans->capture, &scan->scans->changed, FOREVER);
    }
    return scan->demand.users ? scan->feed->pipeline : NULL;
}

static int deliver(void *context, const struct pmev_event *event, uint64_t copies)
{
    struct object_scan *scan = context;
    struct pipeline *pipeline = NULL;

    do {
        capture_lock(scan->scans->capture);
        if ((pipeline = await_room(scan, event->size)))
            copies -= pipeline_offer_copies(pipeline, event, copies);
        capture_unlock(scan->scans->capture);
    } while (pipeline && copies);
    return pipeline ? 0 : -ECANCELED;
}

static int tally(void *context, const struct pmev_event *event, uint64_t copies)
{
    struct object_scan *scan = context;

    census_add(&scan->counting, scan->demand.plan->objects->collection, event, copies);
    return 0;
}

/* Gives back the lock. */
static void *finish(struct object_scan *scan, struct pass *pass, int code)
{
    struct scans *scans = scan->scans;

    pass->code = code < 0 ? code : 0;
    pass->why = pass->walk->why;
    free(pass->walk);
    pass->walk = NULL;
    scans_collect(scans);
    capture_unlock(scans->capture);
    return NULL;
}

static void *run_dump(void *context)
{
    struct object_scan *scan = context;
    struct object_walk *walk = scan->dump.walk;

    walk->take = deliver;
    walk_want_delivered(walk);
    int code = walk_run(walk);
    capture_lock(scan->scans->capture);
    struct pipeline *pipeline = code < 0 ? NULL : await_room(scan, 0);
    if (pipeline) {
        walk_begin(walk, 0);
        walk_set_owner(walk, 0, "", 0, "");
        pipeline_end(pipeline, &scan->scans->end, &walk->event);
    }
    return finish(scan, &scan->dump, code);
}

static void *run_count(void *context)
{
    struct object_scan *scan = context;
    struct object_walk *walk = scan->count.walk;

    walk->take = tally;
    for (size_t i = 0; i < walk->collection->nfields; i++)
        walk->wanted |= walk->collection->fields[i].breakdown ? WALK_BIT(i) : 0;
    memset(&scan->counting, 0, sizeof(scan->counting));
    int code = walk_run(walk);
    capture_lock(scan->scans->capture);
    scan->counted = scan->counting;
    scan->has_counted = code >= 0;
    return finish(scan, &scan->count, code);
}

static bool start_thread(void *(*run)(void *), struct object_scan *scan)
{
    sigset_t all, before;
    pthread_t thread;

    sigfillset(&all); /* signals are for the thread that waits on pmcd */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, run, scan) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started && pthread_detach(thread) == 0;
}

static void begin(struct object_scan *scan, struct pass *pass, void *(*run)(void *))
{
    struct object_walk *walk = pass->walk = calloc(1, sizeof(*walk));

    pass->begun = true;
    if (walk) {
        walk->plan = scan->demand.plan;
        walk->collection = walk->plan->objects->collection;
        walk->iterators = scan->scans->iterators;
        walk->context = scan;
        walk->event.nsec = clock_now(CLOCK_REALTIME);
    }
    if (!walk || !start_thread(run, scan)) {
        free(walk);
        pass->walk = NULL;
        pass->code = why_set(&pass->why, -ENOMEM, "no memory or no thread for a scan");
    }
}

/* A quick collection is worth a wait, which lets one fetch have it all.  Returns NULL if the feed
 * has moved on meanwhile. */
static struct object_scan *await_pass(struct feed *feed, const struct pass *pass, uint64_t deadline)
{
    struct object_scan *scan = scan_of(feed);
    struct scans *scans = scan->scans;
    bool slow = scan->demand.plan->objects->collection->slow;

    scan->awaited = true;
    while (!slow && pass->walk && !pass->stalled && clock_now(CLOCK_MONOTONIC) < deadline)
        capture_wait(scans->capture, &scans->changed, deadline);
    scan->awaited = false;
    if (scan->demand.users)
        return scan;
    scans_collect(scans);
    return NULL;
}

static int outcome(const struct pass *pass, struct why *why)
{
    if (pass->code < 0)
        *why = pass->why;
    return pass->code;
}

int scans_advance(struct feed *feed, uint64_t deadline, struct why *why)
{
    struct object_scan *scan = scan_of(feed);

    if (scan && !scan->dump.begun) {
        begin(scan, &scan->dump, run_dump);
        scan = await_pass(feed, &scan->dump, deadline);
    }
    if (!scan)
        return 0;
    pthread_cond_broadcast(&scan->scans->changed);
    return pipeline_counts(feed->pipeline).held ? 0 : outcome(&scan->dump, why);
}

int scans_count(struct feed *feed, uint64_t deadline, const struct census **census, struct why *why)
{
    struct object_scan *scan = scan_of(feed);

    feed->read_at = clock_now(CLOCK_MONOTONIC);
    if (scan && !scan->count.walk) {
        begin(scan, &scan->count, run_count);
        scan = await_pass(feed, &scan->count, deadline);
    }
    *census = scan && scan->has_counted ? &scan->counted : NULL;
    return scan ? outcome(&scan->count, why) : 0;
}
