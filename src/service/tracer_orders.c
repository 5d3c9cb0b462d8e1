/* tracer_orders.c - takes orders, and carries them out. */
#include "service/tracer_parts.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "source/objects/container.h"
#include "source/objects/query.h"
#include "source/objects/scans.h"
#include "source/tracefs/flight.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum { UNFINISHED = 1 };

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
    demand->resolved = order->resolved;
    order->resolved = NULL;
    order->demand = demand;
    LL_APPEND(tracer->demands, demand);
    return upkeep_reconcile(tracer, &order->why);
}

/* Widens the kernel's side, then admits; narrowing is left to a later turn. */
static int start(struct tracer *tracer, struct order *order)
{
    struct demand *demand = order->demand;

    tracer_unlock(tracer);
    int code = pool_serve(tracer->pool, demand, upkeep_end_of_turn(), &order->why);
    tracer_lock(tracer);
    if (code != 0 || (demand->recording && (code = flight_start(demand, &order->why)) < 0))
        return code;
    /* What happened before the order belongs to the old plan. */
    capture_catch_up(tracer->capture);
    if (order->abandoned)
        return 0;
    return tracer_switch(tracer, order->feed, demand, order->overdue) < 0
               ? why_no_memory(&order->why)
               : 0;
}

static struct resolved_probes **resolved_for(struct order *order)
{
    if (order->kind == ORDER_SNAPSHOT)
        return &order->demand->resolved;
    return order->kind == ORDER_START && order->request.definition ? &order->resolved : NULL;
}

/* Returns the root of the plan's tree, or 0 if it has none. */
static int compile(struct tracer *tracer, struct order *order)
{
    struct probe_source source =
        catalog_source(tracer->catalog, order->viewer, resolved_for(order));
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
    resolved_probes_free(order->resolved);
    free(order->listing);
    free(order);
}

static int snapshot(struct tracer *tracer, struct order *order)
{
    if (tracer->misses_at != NEVER)
        upkeep_count_misses(tracer);
    upkeep_repair(tracer);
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

void orders_take_turn(struct tracer *tracer)
{
    struct order *order = tracer->orders;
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
        upkeep_note_untidy(tracer);
    } else if (order) {
        order->abandoned = true;
    }
}

void orders_clear(struct tracer *tracer)
{
    for (struct order *order; (order = tracer->orders);) {
        tracer->orders = order->next;
        drop_demand(order);
        order_free(order);
    }
}
