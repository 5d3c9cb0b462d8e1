#include "kernel/tracer.h"

#include "kernel/clock.h"
#include "kernel/flight/flight.h"
#include "kernel/mount.h"
#include "kernel/objects/container.h"
#include "kernel/objects/query.h"
#include "kernel/objects/scans.h"
#include "kernel/procfs.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

/* A client that leaves is often followed at once by another, which tidying would hold up. */
#define TIDY_DELAY_NSEC (250 * CLOCK_MSEC)
#define MISSES_PERIOD_NSEC (100 * CLOCK_MSEC)
#define AUDIT_PERIOD_NSEC CLOCK_SEC
/* Orders and clearing up take turns of about this long, so a huge one holds up no other. */
#define TURN_NSEC (20 * CLOCK_MSEC)
#define NEVER UINT64_MAX

enum { UNFINISHED = 1 };

struct tracer {
    struct capture *capture;
    pthread_t thread;
    pthread_cond_t work, done;
    bool started;
    bool pids_are_ours;
    int pmcd;

    /* Under the lock. */
    bool stopping;
    bool untidy; /* something has been let go of */
    struct ring_account account;
    struct feed *feeds;
    struct order *orders;
    struct scans *scans;
    uint64_t wakes_at;
    uint64_t misses_counted_to; /* a wall time, or NEVER if no probe can miss */
    uint64_t probe_misses;

    /* The thread's own. */
    struct addresses *addresses;
    struct catalog *catalog;
    struct lifecycle *lifecycle;
    struct pool *pool;
    struct demand *demands;
    uint64_t settle_at, tidy_at, misses_at, audit_at;
};

void tracer_lock(struct tracer *tracer)
{
    capture_lock(tracer->capture);
}

void tracer_unlock(struct tracer *tracer)
{
    capture_unlock(tracer->capture);
}

void tracer_wait(struct tracer *tracer, pthread_cond_t *condition, uint64_t deadline)
{
    capture_wait(tracer->capture, condition, deadline);
}

static void note_untidy(struct tracer *tracer)
{
    tracer->untidy = true;
    pthread_cond_signal(&tracer->work);
}

static void demand_free(struct demand *demand)
{
    flight_free(demand->flight);
    memo_free(demand->memo);
    plan_release(demand->plan);
    free(demand->taps);
    free(demand);
}

/* Returns whether any went. */
static bool drop_unused_demands(struct tracer *tracer)
{
    bool dropped = false;

    for (struct demand **link = &tracer->demands, *demand; (demand = *link);) {
        if (demand->users) {
            link = &demand->next;
            continue;
        }
        *link = demand->next;
        demand_free(demand);
        dropped = true;
    }
    return dropped;
}

/* Works out what the demands need, letting go of the lock meanwhile. */
static int reconcile(struct tracer *tracer, struct why *why)
{
    unsigned uses = 0;
    unsigned stacks = 0;
    bool can_miss = false;
    bool recording = false;

    for (const struct demand *demand = tracer->demands; demand; demand = demand->next) {
        uses |= demand->plan->uses;
        stacks |= demand->plan->stacks;
        recording |= demand->recording;
        for (size_t i = 0; i < demand->plan->nrules; i++)
            can_miss |= catalog_can_miss(demand->plan->rules[i].probe);
    }
    if (!can_miss)
        tracer->misses_at = tracer->misses_counted_to = NEVER;
    else if (tracer->misses_at == NEVER)
        tracer->misses_at = tracer->misses_counted_to = 0;
    tracer_unlock(tracer);
    int code = pool_reconcile(tracer->pool, tracer->demands, why);
    tracer_lock(tracer);
    if (code < 0 || (code = capture_track(tracer->capture, uses, why)) < 0 ||
        (code = capture_name_frames(tracer->capture, stacks, why)) < 0)
        return code;
    return capture_remember(tracer->capture, recording, why);
}

static uint64_t end_of_turn(void)
{
    return clock_now(CLOCK_MONOTONIC) + TURN_NSEC;
}

static int add_demand(struct tracer *tracer, struct order *order, int tree)
{
    struct demand *demand = calloc(1, sizeof(*demand));

    if (!demand || !(demand->taps = calloc(order->plan->nrules + 1, sizeof(struct tap *)))) {
        free(demand);
        return why_no_memory(&order->why);
    }
    demand->plan = plan_hold(order->plan);
    demand->tree = tree;
    demand->recording = order->plan->settings[SPEC_FLIGHT] && !order->request.triggers;
    demand->users = 1;
    demand->memo = order->memo;
    order->memo = NULL;
    order->demand = demand;
    LL_APPEND(tracer->demands, demand);
    return reconcile(tracer, &order->why);
}

/* Widens the kernel's side, then admits; narrowing is left to a later turn. */
static int start(struct tracer *tracer, struct order *order)
{
    struct demand *demand = order->demand;

    tracer_unlock(tracer);
    int code = pool_serve(tracer->pool, demand, end_of_turn(), &order->why);
    tracer_lock(tracer);
    if (code != 0 || (demand->recording && (code = flight_start(demand, &order->why)) < 0))
        return code;
    /* What happened before the order belongs to the old plan. */
    capture_catch_up(tracer->capture);
    if (order->abandoned)
        return 0;
    order->feed->read_at = clock_now(CLOCK_MONOTONIC);
    if (feed_switch(order->feed, demand) < 0)
        return why_no_memory(&order->why);
    if (order->overdue)
        subscription_lose(order->feed->subscription, RING_OVERRUN, capture_horizon(tracer->capture),
                          1);
    return 0;
}

static struct memo **memo_for(struct order *order)
{
    if (order->kind == ORDER_SNAPSHOT)
        return &order->demand->memo;
    return order->kind == ORDER_START && order->request.definition ? &order->memo : NULL;
}

/* Returns the root of the plan's tree, or 0 if it has none. */
static int compile(struct tracer *tracer, struct order *order)
{
    struct probe_source source = catalog_source(tracer->catalog, order->viewer, memo_for(order));
    struct plan_request request = order->request;
    char cgroup[PROCFS_CGROUP_SIZE];
    int code = order->container ? container_find(order->container, cgroup, &order->why) : 0;

    request.cgroup = order->container ? cgroup : NULL;
    if (code < 0 || (code = plan_new(&request, &source, &order->plan, &order->why)) < 0)
        return code;
    struct plan *plan = order->plan;
    if (order->probe_bound && plan->nrules >= order->probe_bound)
        return why_set(&order->why, -EDQUOT,
                       "this takes %zu probes, and %zu are left; end another stream, or raise "
                       "user_probes or all_probes in the agent's configuration",
                       plan->nrules, order->probe_bound - 1);
    if (plan->objects && (code = query_prepare(plan, &request, order->viewer, &order->why)) < 0)
        return code;
    if (!tracer->pids_are_ours && (plan->uses || plan->given[SPEC_TREE]))
        return why_set(&order->why, -ENOTSUP,
                       "the agent is inside a PID namespace, so it cannot follow a tree or filter "
                       "on the running task; run it in the host's (--pid=host)");
    if (!plan->given[SPEC_TREE] || order->kind == ORDER_SNAPSHOT) /* whose tree may have died */
        return 0;
    int pid = (int)plan->settings[SPEC_TREE];
    int tree = procfs_translate_pid(order->viewer, pid);
    return tree < 0 ? why_set(&order->why, tree, "there is no process %d", pid) : tree;
}

static int list(struct order *order)
{
    size_t size;
    FILE *out = open_memstream(&order->listing, &size);

    if (!out)
        return why_no_memory(&order->why);
    int code = catalog_list(order->request.text, order->viewer, out, &order->why);
    return fclose(out) == 0 ? code : why_no_memory(&order->why);
}

static void order_free(struct order *order)
{
    free((char *)order->request.text);
    free((char *)order->request.base);
    free((char *)order->container);
    plan_release(order->plan);
    memo_free(order->memo);
    free(order->listing);
    free(order);
}

static void report_misses(void *context, const struct probe *probe, uint64_t count)
{
    struct tracer *tracer = context;

    tracer_lock(tracer);
    pool_lose(tracer->pool, probe, capture_horizon(tracer->capture), count);
    for (const struct demand *demand = tracer->demands; demand; demand = demand->next)
        flight_note_misses(demand, probe, count);
    tracer->probe_misses += count;
    tracer_unlock(tracer);
}

static void count_misses(struct tracer *tracer)
{
    uint64_t wall = clock_now(CLOCK_REALTIME);

    tracer_unlock(tracer);
    catalog_misses(tracer->catalog, report_misses, tracer);
    tracer_lock(tracer);
    tracer->misses_counted_to = wall;
    tracer->misses_at = clock_now(CLOCK_MONOTONIC) + MISSES_PERIOD_NSEC;
}

static void report_outage(void *context, const struct tap *tap)
{
    struct tracer *tracer = context;

    tracer_lock(tracer);
    for (struct demand *demand = tracer->demands; demand; demand = demand->next) {
        flight_note_outage(demand, tap);
        for (size_t i = 0; i < demand->plan->nrules; i++)
            demand->broken |= catalog_is_gone(demand->plan->rules[i].probe);
    }
    tracer_unlock(tracer);
}

static void repair(struct tracer *tracer)
{
    tracer_unlock(tracer);
    pool_repair(tracer->pool, report_outage, tracer);
    tracer_lock(tracer);
}

static int snapshot(struct tracer *tracer, struct order *order)
{
    if (tracer->misses_at != NEVER)
        count_misses(tracer);
    repair(tracer);
    return order->abandoned ? 0 : flight_read(tracer->capture, order);
}

/* An order's first turn. */
static int begin(struct tracer *tracer, struct order *order)
{
    tracer_unlock(tracer);
    int code = order->kind == ORDER_LIST ? list(order) : compile(tracer, order);
    tracer_lock(tracer);
    if (code < 0 || order->abandoned || order->kind == ORDER_LIST || order->kind == ORDER_CHECK)
        return code < 0 ? code : 0;
    if (order->kind == ORDER_SNAPSHOT)
        return snapshot(tracer, order);
    if (order->plan->objects)
        return scans_admit(tracer->scans, order->feed, order->plan, &order->why);
    code = add_demand(tracer, order, code);
    return code < 0 ? code : start(tracer, order);
}

static void drop_demand(struct order *order)
{
    if (order->demand)
        order->demand->users--;
    order->demand = NULL;
}

static void carry_out(struct tracer *tracer, struct order *order)
{
    int code = 0;

    if (!order->abandoned)
        code = order->plan ? start(tracer, order) : begin(tracer, order);
    LL_DELETE(tracer->orders, order);
    if (code == UNFINISHED) {
        LL_APPEND(tracer->orders, order);
        return;
    }
    drop_demand(order);
    order->code = code;
    order->done = true;
    if (order->abandoned)
        order_free(order);
    tracer->untidy = true;
    pthread_cond_broadcast(&tracer->done);
}

static void audit(struct tracer *tracer)
{
    repair(tracer);
    tracer_unlock(tracer);
    pool_isolate_flood(tracer->pool, tracer->demands);
    tracer_lock(tracer);
    tracer->audit_at = clock_now(CLOCK_MONOTONIC) + AUDIT_PERIOD_NSEC;
}

static void settle(struct tracer *tracer)
{
    tracer_unlock(tracer);
    pool_settle(tracer->pool, end_of_turn());
    tracer->settle_at = pool_is_settled(tracer->pool) ? 0 : end_of_turn();
    tracer_lock(tracer);
}

static void tidy(struct tracer *tracer)
{
    tracer_unlock(tracer);
    if (!pool_tidy(tracer->pool) && catalog_collect(tracer->catalog, end_of_turn())) {
        malloc_trim(0);
        tracer->tidy_at = NEVER;
    }
    tracer_lock(tracer);
}

/* Returns when the next feed is due. */
static uint64_t sleep_unread_feeds(struct tracer *tracer, uint64_t now)
{
    uint64_t next = NEVER;
    struct feed *feed;

    DL_FOREACH (tracer->feeds, feed) {
        if (feed_deadline(feed) <= now) {
            feed_sleep(feed, capture_horizon(tracer->capture));
            tracer->untidy = true;
        } else if (feed_deadline(feed) < next) {
            next = feed_deadline(feed);
        }
    }
    return next;
}

static void take_turn(struct tracer *tracer)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    uint64_t next_sleeper = sleep_unread_feeds(tracer, now);
    struct why ignored;

    if (tracer->untidy) {
        tracer->untidy = false;
        tracer->tidy_at = MIN(tracer->tidy_at, now + TIDY_DELAY_NSEC);
        scans_collect(tracer->scans);
        if (drop_unused_demands(tracer))
            reconcile(tracer, &ignored);
    } else if (tracer->misses_at <= now) {
        count_misses(tracer);
    } else if (tracer->audit_at <= now) {
        audit(tracer);
    } else if (!pool_is_settled(tracer->pool) && (!tracer->orders || tracer->settle_at <= now)) {
        settle(tracer);
    } else if (tracer->orders) {
        carry_out(tracer, tracer->orders);
    } else if (tracer->tidy_at <= now) {
        tidy(tracer);
    } else {
        tracer->wakes_at =
            MIN(MIN(next_sleeper, tracer->audit_at), MIN(tracer->tidy_at, tracer->misses_at));
        capture_wait(tracer->capture, &tracer->work, tracer->wakes_at);
    }
}

static void *run(void *context)
{
    struct tracer *tracer = context;

    tracer_lock(tracer);
    while (!tracer->stopping)
        take_turn(tracer);
    tracer_unlock(tracer);
    return NULL;
}

static int assemble(struct tracer *tracer, const struct catalog_namer *namer, struct why *why)
{
    if (!(tracer->addresses = addresses_new()))
        return why_no_memory(why);
    int code = catalog_new(namer, tracer->addresses, &tracer->catalog, why);
    if (code < 0)
        return code;
    struct probe_source source = catalog_source(tracer->catalog, 0, NULL);
    if ((code = lifecycle_new(&source, &tracer->lifecycle, why)) < 0 ||
        (code = capture_new(&tracer->capture, why)) < 0 ||
        (code = scans_new(tracer->capture, namer->common, &tracer->scans, why)) < 0 ||
        (code = pool_new(tracer->capture, tracer->lifecycle, &tracer->pool, why)) < 0)
        return code;
    tracer->started = pthread_create(&tracer->thread, NULL, run, tracer) == 0;
    return tracer->started ? 0 : why_set(why, -EAGAIN, "cannot start a thread");
}

int tracer_new(const struct catalog_namer *namer, size_t memory, struct tracer **out,
               struct why *why)
{
    struct tracer *tracer = calloc(1, sizeof(*tracer));

    if (!tracer)
        return why_no_memory(why);
    pthread_cond_init(&tracer->work, NULL);
    pthread_cond_init(&tracer->done, NULL);
    tracer->pids_are_ours = mount_in_root_pid_namespace();
    tracer->pmcd = procfs_find_ancestor("pmcd");
    tracer->account.budget = memory;
    tracer->tidy_at = tracer->misses_at = tracer->misses_counted_to = NEVER;
    mount_sweep();
    int code = assemble(tracer, namer, why);
    if (code < 0) {
        tracer_free(tracer);
        return code;
    }
    *out = tracer;
    return 0;
}

void tracer_free(struct tracer *tracer)
{
    if (!tracer)
        return;
    if (tracer->started) {
        tracer_lock(tracer);
        tracer->stopping = true;
        pthread_cond_signal(&tracer->work);
        tracer_unlock(tracer);
        pthread_join(tracer->thread, NULL);
    }
    for (struct order *order; (order = tracer->orders);) {
        tracer->orders = order->next;
        drop_demand(order);
        order_free(order);
    }
    scans_free(tracer->scans);
    drop_unused_demands(tracer);
    pool_free(tracer->pool);
    capture_free(tracer->capture);
    lifecycle_free(tracer->lifecycle);
    catalog_free(tracer->catalog);
    addresses_free(tracer->addresses);
    free(tracer);
}

struct feed *tracer_open(struct tracer *tracer, int reader)
{
    struct subscription_carriers carriers = { 0 };
    struct feed *feed = calloc(1, sizeof(*feed));

    if (tracer->pids_are_ours)
        carriers = (struct subscription_carriers){ getpid(), tracer->pmcd, reader };
    if (!feed || !(feed->subscription = subscription_new(&tracer->account, &carriers))) {
        free(feed);
        return NULL;
    }
    DL_APPEND(tracer->feeds, feed);
    return feed;
}

void tracer_close(struct tracer *tracer, struct feed *feed)
{
    if (!feed)
        return;
    feed_switch(feed, NULL);
    subscription_free(feed->subscription);
    DL_DELETE(tracer->feeds, feed);
    free(feed);
    note_untidy(tracer);
}

void tracer_stop(struct tracer *tracer, struct feed *feed)
{
    if (!feed->demand)
        return;
    feed_switch(feed, NULL);
    subscription_lose(feed->subscription, RING_OVERRUN, capture_horizon(tracer->capture), 1);
    note_untidy(tracer);
}

int tracer_follow(struct tracer *tracer, struct feed *feed, const struct feed *leader)
{
    bool replaces = feed->demand != NULL;
    int code = feed_switch(feed, leader->demand);

    feed->read_at = clock_now(CLOCK_MONOTONIC);
    if (replaces || feed_deadline(feed) < tracer->wakes_at)
        note_untidy(tracer);
    return code;
}

static struct subscription *begin_take(struct tracer *tracer, struct feed *feed)
{
    subscription_advance(feed->subscription, tracer_horizon(tracer));
    subscription_pace(feed->subscription, capture_horizon(tracer->capture));
    feed->read_at = clock_now(CLOCK_MONOTONIC);
    return feed->subscription;
}

pmValueBlock *tracer_take(struct tracer *tracer, struct feed *feed)
{
    return subscription_take(begin_take(tracer, feed));
}

int tracer_take_lanes(struct tracer *tracer, struct feed *feed, pmValueBlock **arrays, size_t lanes)
{
    return subscription_take_lanes(begin_take(tracer, feed), arrays, lanes);
}

uint64_t tracer_horizon(struct tracer *tracer)
{
    capture_drain(tracer->capture);
    return MIN(capture_horizon(tracer->capture), tracer->misses_counted_to);
}

struct order *tracer_order(struct tracer *tracer, const struct order *wanted)
{
    struct order *order = calloc(1, sizeof(*order));
    const char *base = wanted->request.base;

    if (!order)
        return NULL;
    order->kind = wanted->kind;
    order->request = wanted->request;
    order->viewer = wanted->viewer;
    order->feed = wanted->feed;
    order->probe_bound = wanted->probe_bound;
    order->request.text = strdup(wanted->request.text);
    order->request.base = base ? strdup(base) : NULL;
    order->container = wanted->container ? strdup(wanted->container) : NULL;
    if (!order->request.text || (base && !order->request.base) ||
        (wanted->container && !order->container)) {
        order_free(order);
        return NULL;
    }
    if ((order->demand = wanted->demand))
        order->demand->users++;
    LL_APPEND(tracer->orders, order);
    pthread_cond_signal(&tracer->work);
    return order;
}

bool tracer_await(struct tracer *tracer, const struct order *order, uint64_t deadline)
{
    while (!order->done && clock_now(CLOCK_MONOTONIC) < deadline)
        capture_wait(tracer->capture, &tracer->done, deadline);
    return order->done;
}

void tracer_release(struct tracer *tracer, struct order *order)
{
    if (order && order->done) {
        order_free(order);
        note_untidy(tracer);
    } else if (order) {
        order->abandoned = true;
    }
}

struct tracer_counts tracer_counts(const struct tracer *tracer)
{
    return (struct tracer_counts){ capture_counts(tracer->capture), pool_counts(tracer->pool),
                                   tracer->account, tracer->probe_misses };
}
