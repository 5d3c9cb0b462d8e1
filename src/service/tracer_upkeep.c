/* tracer_upkeep.c - keeps the kernel in step with the demands. */
#include "service/tracer_parts.h"

#include "base/clock.h"
#include "source/tracefs/flight.h"

#include <malloc.h>
#include <stdlib.h>

#define MISSES_PERIOD_NSEC (100 * CLOCK_MSEC)
#define AUDIT_PERIOD_NSEC CLOCK_SEC
/* Orders and clearing up take turns of about this long, so a huge one holds up no other. */
#define TURN_NSEC (20 * CLOCK_MSEC)

void upkeep_note_untidy(struct tracer *tracer)
{
    tracer->untidy = true;
    pthread_cond_signal(&tracer->work);
}

static void demand_free(struct demand *demand)
{
    flight_free(demand->flight);
    resolved_probes_free(demand->resolved);
    plan_release(demand->plan);
    free(demand->taps);
    free(demand);
}

bool upkeep_drop_unused(struct tracer *tracer)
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

int upkeep_reconcile(struct tracer *tracer, struct why *why)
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

uint64_t upkeep_end_of_turn(void)
{
    return clock_now(CLOCK_MONOTONIC) + TURN_NSEC;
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

void upkeep_count_misses(struct tracer *tracer)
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

void upkeep_repair(struct tracer *tracer)
{
    tracer_unlock(tracer);
    pool_repair(tracer->pool, report_outage, tracer);
    tracer_lock(tracer);
}

void upkeep_audit(struct tracer *tracer)
{
    upkeep_repair(tracer);
    tracer_unlock(tracer);
    pool_isolate_flood(tracer->pool, tracer->demands);
    tracer_lock(tracer);
    tracer->audit_at = clock_now(CLOCK_MONOTONIC) + AUDIT_PERIOD_NSEC;
}

void upkeep_settle(struct tracer *tracer)
{
    tracer_unlock(tracer);
    pool_settle(tracer->pool, upkeep_end_of_turn());
    tracer->settle_at = pool_is_settled(tracer->pool) ? 0 : upkeep_end_of_turn();
    tracer_lock(tracer);
}

void upkeep_tidy(struct tracer *tracer)
{
    tracer_unlock(tracer);
    if (!pool_tidy(tracer->pool) && catalog_collect(tracer->catalog, upkeep_end_of_turn())) {
        malloc_trim(0);
        tracer->tidy_at = NEVER;
    }
    tracer_lock(tracer);
}
