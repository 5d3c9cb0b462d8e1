#include "source/objects/scans.h"

#include "source/catalog.h"
#include "source/objects/iterators.h"
#include "source/objects/query.h"
#include "source/objects/walk.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct pass {
    struct object_walk *walk; /* NULL unless it is running */
    bool begun, stalled;      /* at any time */
    int code;                 /* of the last that finished */
    struct why why;
};

/* It lasts until its run has stopped and its passes have ended. */
struct scan {
    struct objects *objects;
    struct plan *plan;
    struct fair_lock lock;
    pthread_cond_t changed;
    unsigned holders;
    struct pipeline *pipeline; /* NULL unless it is connected */
    struct pass dump, count;
    struct census counting, counted; /* the first is the running thread's own */
    bool has_counted;
};

struct objects_run {
    struct source_run run;
    struct scan *scan;
};

struct objects {
    struct source source;
    struct iterators *iterators;
    struct rule end;
    pthread_mutex_t lock;
    pthread_cond_t ended;
    size_t scans;
};

struct lookup {
    struct catalog *catalog;
    probe_found_fn *found;
    void *context;
};

static int init(struct source *source, struct why *why)
{
    struct objects *objects = (struct objects *)source;
    const pmID *common = catalog_namer(source->host->catalog)->common;
    struct pmev_layout *end;

    if (!(objects->iterators = iterators_new()) ||
        pmev_layout_new(RECORD_DUMP_END, common, NULL, 0, &end) < 0)
        return why_no_memory(why);
    objects->end.layout = end;
    return 0;
}

static void clear(struct source *source)
{
    struct objects *objects = (struct objects *)source;

    pthread_mutex_lock(&objects->lock);
    while (objects->scans)
        pthread_cond_wait(&objects->ended, &objects->lock);
    pthread_mutex_unlock(&objects->lock);
    iterators_free(objects->iterators);
    pmev_layout_free((struct pmev_layout *)objects->end.layout);
}

static bool knows(const char *text)
{
    return record_probe_starts(text, strlen(text), SPEC_OBJECTS_PREFIX);
}

static int make_probe(struct catalog *catalog, struct catalog_entry *entry, const void *argument,
                      struct why *why)
{
    const struct collection *collection = entry->probe.collection = argument;
    char name[64];

    snprintf(name, sizeof(name), SPEC_OBJECTS_PREFIX "%s", collection->name);
    return catalog_lay_out_text(catalog, entry, name, collection_format(collection), why);
}

static int resolve_one(void *context, const char *name, const struct collection *collection,
                       struct why *why)
{
    static const struct catalog_kind kind = { .size = sizeof(struct catalog_entry),
                                              .make = make_probe };
    const struct lookup *lookup = context;

    return catalog_find(lookup->catalog, &kind, name, collection, lookup->found, lookup->context,
                        why);
}

static int resolve(struct source *source, const char *text, struct viewpoint from,
                   probe_found_fn *found, void *context, struct why *why)
{
    (void)from;
    return collection_match(text, resolve_one,
                            &(struct lookup){ source->host->catalog, found, context }, why);
}

static int list_one(void *out, const char *name, const struct collection *collection,
                    struct why *why)
{
    (void)why;
    source_describe(out, name, collection_format(collection));
    return 0;
}

static int list(struct source *source, const char *pattern, int viewer, FILE *out, struct why *why)
{
    (void)source, (void)viewer;
    return collection_match(pattern, list_one, out, why);
}

static bool serves(const struct source *source, const struct source_request *request,
                   const struct probe *probe)
{
    (void)source, (void)probe;
    return request->plan->objects != NULL;
}

static struct scan *scan_of(struct source_run *run)
{
    return ((struct objects_run *)run)->scan;
}

static int prepare(struct source_run *run, struct why *why)
{
    struct objects *objects = (struct objects *)run->source;
    int code = query_prepare(run->request.plan, run->request.definition, run->request.viewer, why);
    struct scan *scan = code < 0 ? NULL : calloc(1, sizeof(*scan));

    if (!scan)
        return code < 0 ? code : why_no_memory(why);
    scan->objects = objects;
    scan->plan = plan_hold(run->request.plan);
    scan->holders = 1;
    ((struct objects_run *)run)->scan = scan;
    pthread_mutex_lock(&objects->lock);
    objects->scans++;
    pthread_mutex_unlock(&objects->lock);
    return 0;
}

/* Needs the scan's lock, and gives it up. */
static void release(struct scan *scan)
{
    struct objects *objects = scan->objects;
    bool last = --scan->holders == 0;

    pthread_cond_broadcast(&scan->changed);
    fair_unlock(&scan->lock);
    if (!last)
        return;
    plan_release(scan->plan);
    free(scan);
    pthread_mutex_lock(&objects->lock);
    objects->scans--;
    pthread_cond_signal(&objects->ended);
    pthread_mutex_unlock(&objects->lock);
}

static int connect_to(struct source_run *run, struct pipeline *pipeline)
{
    struct scan *scan = scan_of(run);

    fair_lock(&scan->lock);
    scan->pipeline = pipeline;
    fair_unlock(&scan->lock);
    return 0;
}

static void disconnect_from(struct source_run *run, struct pipeline *pipeline)
{
    struct scan *scan = scan_of(run);

    (void)pipeline;
    fair_lock(&scan->lock);
    scan->pipeline = NULL;
    if (scan->dump.walk)
        scan->dump.walk->cancelled = true;
    if (scan->count.walk)
        scan->count.walk->cancelled = true;
    pthread_cond_broadcast(&scan->changed);
    fair_unlock(&scan->lock);
}

static void stop(struct source_run *run)
{
    if (!scan_of(run))
        return;
    fair_lock(&scan_of(run)->lock);
    release(scan_of(run));
}

/* Needs the scan's lock.  Returns the pipeline locked, or NULL if it has been disconnected. */
static struct pipeline *await_room(struct scan *scan, uint32_t size)
{
    while (scan->pipeline) {
        pipeline_lock(scan->pipeline);
        if (pipeline_has_room(scan->pipeline, size))
            break;
        pipeline_unlock(scan->pipeline);
        scan->dump.stalled = true;
        pthread_cond_broadcast(&scan->changed);
        pthread_cond_wait(&scan->changed, &scan->lock.mutex);
    }
    return scan->pipeline;
}

static int deliver(void *context, const struct pmev_event *event, uint64_t copies)
{
    struct scan *scan = context;
    struct pipeline *pipeline;

    do {
        fair_lock(&scan->lock);
        if ((pipeline = await_room(scan, event->size))) {
            copies -= pipeline_offer_copies(pipeline, event, copies);
            pipeline_unlock(pipeline);
        }
        fair_unlock(&scan->lock);
    } while (pipeline && copies);
    return pipeline ? 0 : -ECANCELED;
}

static int count_object(void *context, const struct pmev_event *event, uint64_t copies)
{
    struct scan *scan = context;

    census_add(&scan->counting, scan->plan->objects->collection, event, copies);
    return 0;
}

/* Gives up the scan's lock. */
static void *finish(struct scan *scan, struct pass *pass, int code)
{
    pass->code = code < 0 && scan->pipeline ? code : 0;
    pass->why = pass->walk->why;
    free(pass->walk);
    pass->walk = NULL;
    release(scan);
    return NULL;
}

#define THREAD_NAME "ktrace-scan"

static void *run_dump(void *context)
{
    struct object_walk *walk = context;
    struct scan *scan = walk->context;

    pthread_setname_np(pthread_self(), THREAD_NAME);
    walk->take = deliver;
    walk_want_delivered(walk);
    int code = walk_run(walk);

    fair_lock(&scan->lock);
    struct pipeline *pipeline = code < 0 ? NULL : await_room(scan, 0);
    if (pipeline) {
        walk_begin(walk, 0);
        walk_set_owner(walk, 0, "", 0, "");
        pipeline_end(pipeline, &scan->objects->end, &walk->event);
        pipeline_unlock(pipeline);
    }
    return finish(scan, &scan->dump, code);
}

static void *run_count(void *context)
{
    struct object_walk *walk = context;
    struct scan *scan = walk->context;

    pthread_setname_np(pthread_self(), THREAD_NAME);
    walk->take = count_object;
    for (size_t i = 0; i < walk->collection->nfields; i++)
        walk->wanted |= walk->collection->fields[i].breakdown ? WALK_BIT(i) : 0;
    memset(&scan->counting, 0, sizeof(scan->counting));
    int code = walk_run(walk);

    fair_lock(&scan->lock);
    scan->counted = scan->counting;
    scan->has_counted = code >= 0;
    return finish(scan, &scan->count, code);
}

/* A quick collection is worth a wait, which lets one fetch have it all. */
static void begin(struct scan *scan, struct pass *pass, void *(*run)(void *), uint64_t deadline)
{
    const struct collection *collection = scan->plan->objects->collection;
    struct object_walk *walk = pass->walk = calloc(1, sizeof(*walk));

    pass->begun = true;
    if (walk) {
        walk->plan = scan->plan;
        walk->collection = collection;
        walk->iterators = scan->objects->iterators;
        walk->context = scan;
        walk->event.nsec = clock_now(CLOCK_REALTIME);
    }
    if (!walk || !thread_start(NULL, run, walk)) {
        free(walk);
        pass->walk = NULL;
        pass->code = why_set(&pass->why, -ENOMEM, "no memory or no thread for a scan");
        return;
    }
    scan->holders++;
    while (!collection->slow && pass->walk && !pass->stalled &&
           thread_wait(&scan->changed, &scan->lock.mutex, deadline))
        continue;
}

/* A dump that has failed says so once it has been taken as far as it got. */
static int poll_dump(struct source_run *run, struct pipeline *pipeline, uint64_t deadline,
                     struct why *why)
{
    struct scan *scan = scan_of(run);

    fair_lock(&scan->lock);
    if (!scan->dump.begun)
        begin(scan, &scan->dump, run_dump, deadline);
    pthread_cond_broadcast(&scan->changed);
    pipeline_lock(pipeline);
    int code = pipeline_counts(pipeline).held ? 0 : scan->dump.code;
    pipeline_unlock(pipeline);
    if (code < 0)
        *why = scan->dump.why;
    fair_unlock(&scan->lock);
    return code;
}

int scans_count(struct source_run *run, uint64_t deadline, struct census *census, struct why *why)
{
    struct scan *scan = scan_of(run);

    fair_lock(&scan->lock);
    if (!scan->count.walk)
        begin(scan, &scan->count, run_count, deadline);
    int code = scan->count.code ?: scan->has_counted;
    *census = scan->counted;
    *why = scan->count.why;
    fair_unlock(&scan->lock);
    return code;
}

const struct source_ops objects_source = {
    .name = "objects",
    .size = sizeof(struct objects),
    .run_size = sizeof(struct objects_run),
    .init = init,
    .clear = clear,
    .knows = knows,
    .resolve = resolve,
    .list = list,
    .serves = serves,
    .prepare = prepare,
    .connect = connect_to,
    .disconnect = disconnect_from,
    .poll = poll_dump,
    .stop = stop,
};
