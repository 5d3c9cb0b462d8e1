#include "source/tracefs/pool.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "source/catalog.h"
#include "source/tracefs/enabled_probes.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

/* For each CPU; on a machine with many, each gets its share of the second but at least the last. */
enum { BUFFER_KIB = 8192, ALL_CPUS_KIB = 65536, LEAST_KIB = 1024 };

#define UNUSED_PID "4194303" /* the last there can be */

enum { FLOOD_EVENTS = 100000, MOST_LEFT_OVER = 8 };

enum role {
    LIFECYCLE,
    SHARED,  /* free for any role again once nothing in it is wanted */
    DYNAMIC, /* shared, and kept apart because removing its probes will empty it */
    PRIVATE,
    ROLES
};

static const size_t most_in_role[ROLES] = { [SHARED] = 8, [DYNAMIC] = 8, [PRIVATE] = 64 };

struct member {
    struct tap tap;
    enum role role;
    struct enabled_probes enabled;
    size_t kib; /* of each CPU's buffer; SIZE_MAX until it has been set */
    int tree;
    uint64_t tree_born; /* which tells its root from a later process with that id */
    bool undrained;     /* a flight recorder's */
    struct member *next;
};

struct pool {
    struct capture *capture;
    const struct lifecycle *lifecycle;
    struct member *members; /* the lifecycle's is first */
    unsigned long made;
    bool unsettled, spare_failed;
    _Atomic uint32_t instances, probes;
};

static void member_free(struct member *member)
{
    instance_free(member->tap.instance);
    router_free(member->tap.router);
    enabled_probes_clear(&member->enabled);
    free(member);
}

static void stop_draining(struct pool *pool, struct member *member)
{
    capture_lock(pool->capture);
    if (!member->undrained)
        capture_remove(pool->capture, &member->tap);
    member->undrained = true;
    capture_unlock(pool->capture);
}

static size_t share_of(size_t kib)
{
    return kib / (size_t)sysconf(_SC_NPROCESSORS_ONLN);
}

size_t pool_buffer_kib(const struct demand *demand)
{
    size_t share = share_of(ALL_CPUS_KIB);

    if (demand->recording)
        return share_of(demand->plan->settings[SPEC_BUFFER] / 1024);
    return share < LEAST_KIB ? LEAST_KIB : share < BUFFER_KIB ? share : BUFFER_KIB;
}

static int resize(struct member *member, size_t kib, struct why *why)
{
    int code = kib == member->kib ? 0 : instance_resize(member->tap.instance, kib, why);

    member->kib = code < 0 ? 0 : kib;
    return code;
}

static void remove_member(struct pool *pool, struct member *member)
{
    stop_draining(pool, member);
    LL_DELETE(pool->members, member);
    member_free(member);
    pool->instances--;
}

/* Returns NULL on failure. */
static struct member *add_member(struct pool *pool, enum role role, struct why *why)
{
    struct member *member = calloc(1, sizeof(*member));
    char suffix[24];

    if (!member || !(member->tap.router = router_new())) {
        free(member);
        why_no_memory(why);
        return NULL;
    }
    member->role = role;
    member->kib = SIZE_MAX;
    member->tap.lifecycle = role == LIFECYCLE ? pool->lifecycle : NULL;
    snprintf(suffix, sizeof(suffix), "%lu", pool->made++);
    int code = instance_new(suffix, &member->tap.instance, why);
    if (code >= 0) {
        capture_lock(pool->capture);
        if ((code = capture_add(pool->capture, &member->tap)) < 0)
            why_no_memory(why);
        capture_unlock(pool->capture);
    }
    if (code < 0) {
        member_free(member);
        return NULL;
    }
    LL_APPEND(pool->members, member);
    pool->instances++;
    return member;
}

/* Nobody wants it, but its probes are still being turned off. */
static bool is_winding_down(const struct member *member)
{
    return member->enabled.wanted == 0 && member->enabled.on;
}

static bool is_free(const struct member *member)
{
    return member->role == SHARED && member->enabled.wanted == 0 && member->enabled.on == 0;
}

static bool is_spent(const struct member *member)
{
    return member->role > SHARED && member->enabled.wanted == 0 && member->enabled.on == 0;
}

static struct member *find_member(const struct pool *pool, bool (*fits)(const struct member *))
{
    struct member *member = pool->members;

    while (member && !fits(member))
        member = member->next;
    return member;
}

static int scope(struct pool *pool, struct member *member, const struct demand *demand,
                 struct why *why)
{
    static const char *const options[] = {
        [SPEC_KERNEL_STACK] = "options/stacktrace", [SPEC_USER_STACK] = "options/userstacktrace"
    };

    for (int stack = SPEC_KERNEL_STACK; stack <= SPEC_USER_STACK; stack++)
        if ((demand->plan->stacks & 1U << stack) &&
            instance_write(member->tap.instance, options[stack], "1") < 0)
            return why_set(why, -ENOTSUP, "this kernel cannot record that kind of stack");
    capture_lock(pool->capture);
    member->tap.stacks = demand->plan->stacks;
    capture_unlock(pool->capture);
    member->tree = demand->tree;
    member->tree_born = procfs_start_time(demand->tree);
    return demand->tree ? instance_follow_tree(member->tap.instance, demand->tree, why) : 0;
}

/* However fast clients come and go, what they leave must not pile up. */
static void make_room(struct pool *pool)
{
    struct member *member;
    size_t left_over = 0;

    LL_FOREACH (pool->members, member)
        left_over += is_winding_down(member) || is_spent(member);
    if (left_over < MOST_LEFT_OVER)
        return;
    if (!find_member(pool, is_spent) && (member = find_member(pool, is_winding_down)))
        enabled_probes_settle(&member->enabled, member->tap.instance, UINT64_MAX);
    if ((member = find_member(pool, is_spent)))
        remove_member(pool, member);
}

static struct member *find_emptiest(const struct pool *pool, enum role role,
                                    const struct plan *plan)
{
    struct member *emptiest = NULL;

    for (struct member *member = pool->members; member; member = member->next)
        if (member->role == role && member->enabled.wanted &&
            (!emptiest || member->enabled.wanted < emptiest->enabled.wanted) &&
            !enabled_probes_clash(&member->enabled, plan))
            emptiest = member;
    return emptiest;
}

/* Finds an instance for the probes that a demand is first to want. */
static int claim(struct pool *pool, enum role role, const struct demand *demand,
                 struct member **out, struct why *why)
{
    struct member *member;
    size_t in_role = 0;

    LL_FOREACH (pool->members, member)
        in_role += member->role == role && member->enabled.wanted;
    if (in_role >= most_in_role[role] && role == PRIVATE)
        return why_set(why, -E2BIG,
                       "%zu subscriptions have a tree or stacks, or are flight recorders, already",
                       in_role);
    if (in_role >= most_in_role[role] && (*out = find_emptiest(pool, role, demand->plan)))
        return 0;
    make_room(pool);
    if (!(member = find_member(pool, is_free)) && !(member = add_member(pool, SHARED, why)))
        return -ENOSPC;
    instance_repair(member->tap.instance);
    member->role = role;
    if (demand->recording)
        stop_draining(pool, member);
    int code = resize(member, pool_buffer_kib(demand), why);
    *out = member;
    return code >= 0 && role == PRIVATE ? scope(pool, member, demand, why) : code;
}

static bool records_just_that(const struct member *member, const struct demand *demand)
{
    const struct plan *plan = demand->plan;
    size_t probes = 0;

    if (member->role != PRIVATE || member->undrained || demand->recording ||
        member->tree != demand->tree || member->tap.stacks != plan->stacks)
        return false;
    for (const struct rule *rule = plan->rules; rule; rule = plan_next_probe(plan, rule), probes++)
        if (!enabled_probes_wants(&member->enabled, rule->probe))
            return false;
    return probes == member->enabled.wanted && member->tree_born == procfs_start_time(demand->tree);
}

static int place(struct pool *pool, const struct demand *demand, const struct probe *probe,
                 struct member *claimed[ROLES], struct tap **tap, struct why *why)
{
    enum role role = catalog_is_dynamic(probe) ? DYNAMIC : SHARED;
    struct member *member;

    if (demand->tree || demand->plan->stacks || demand->recording)
        role = PRIVATE;
    LL_FOREACH (pool->members, member)
        if (role != PRIVATE && member->role != PRIVATE &&
            enabled_probes_wants(&member->enabled, probe))
            break;
    if (!member && !claimed[role]) {
        int code = claim(pool, role, demand, &claimed[role], why);
        if (code < 0)
            return code;
    }
    *tap = member ? &member->tap : &claimed[role]->tap;
    return 0;
}

static int want_demand(struct pool *pool, const struct demand *demand, struct why *why)
{
    const struct plan *plan = demand->plan;
    struct member *claimed[ROLES] = { 0 };

    /* Or the readers of one definition could take every instance that there may be. */
    for (struct member *each = pool->members; each && !demand->taps[0]; each = each->next)
        if (records_just_that(each, demand))
            claimed[PRIVATE] = each;
    for (const struct rule *rule = plan->rules; rule; rule = plan_next_probe(plan, rule)) {
        struct tap **tap = &demand->taps[rule - plan->rules];
        int code = *tap ? 0 : place(pool, demand, rule->probe, claimed, tap, why);

        if (code < 0)
            return code;
        if (enabled_probes_want(&((struct member *)*tap)->enabled, rule) < 0)
            return why_no_memory(why);
    }
    return 0;
}

static int want_all(struct pool *pool, const struct demand *demands, struct why *why)
{
    struct member *member;
    struct probe *probe;
    int code = 0;

    LL_FOREACH (pool->members, member)
        enabled_probes_want_none(&member->enabled);
    for (size_t i = 0; (probe = lifecycle_probe(pool->lifecycle, i)); i++)
        if (enabled_probes_want(&pool->members->enabled,
                                &(struct rule){ .probe = probe, .last = true }) < 0)
            return why_no_memory(why);
    for (const struct demand *demand = demands; demand && code >= 0; demand = demand->next)
        code = want_demand(pool, demand, why);
    return code;
}

int pool_reconcile(struct pool *pool, const struct demand *demands, struct why *why)
{
    int code = want_all(pool, demands, why);

    capture_lock(pool->capture);
    for (struct member *member = pool->members; member && code >= 0; member = member->next)
        capture_set_active(pool->capture, &member->tap,
                           member->role != LIFECYCLE && !member->undrained &&
                               member->enabled.wanted);
    capture_unlock(pool->capture);
    pool->unsettled = code >= 0;
    pool->spare_failed = false;
    return code;
}

static void count_probes(struct pool *pool)
{
    uint32_t probes = 0;

    for (const struct member *member = pool->members; member; member = member->next)
        probes += (uint32_t)member->enabled.on;
    pool->probes = probes;
}

int pool_serve(struct pool *pool, const struct demand *demand, uint64_t deadline, struct why *why)
{
    const struct plan *plan = demand->plan;
    const struct rule *rule = plan->rules;
    int code = 0;

    for (; rule && code >= 0; rule = plan_next_probe(plan, rule)) {
        struct member *member = (struct member *)demand->taps[rule - plan->rules];

        if (code > 0 && clock_now(CLOCK_MONOTONIC) >= deadline)
            break;
        code = enabled_probes_serve(&member->enabled, rule->probe, member->tap.instance, why);
    }
    count_probes(pool);
    return code < 0 ? code : rule != NULL;
}

bool pool_is_settled(const struct pool *pool)
{
    return !pool->unsettled;
}

void pool_settle(struct pool *pool, uint64_t deadline)
{
    struct member *member = pool->members;

    while (member && enabled_probes_settle(&member->enabled, member->tap.instance, deadline))
        member = member->next;
    pool->unsettled = member != NULL;
    count_probes(pool);
}

static void seed_tasks(struct pool *pool)
{
    capture_lock(pool->capture);
    capture_seed(pool->capture);
    capture_unlock(pool->capture);
}

static bool audit_member(struct member *member)
{
    struct instance *instance = member->tap.instance;
    struct why ignored;
    bool damaged = enabled_probes_audit(&member->enabled, instance);

    damaged |= instance_repair(instance);
    /* An empty list would record everyone, so a tree that has ended gets an id that none has. */
    if (damaged && member->tree && instance_follow_tree(instance, member->tree, &ignored) < 0)
        instance_write(instance, "set_event_pid", UNUSED_PID);
    return damaged;
}

void pool_repair(struct pool *pool, void (*report)(void *context, const struct tap *tap),
                 void *context)
{
    for (struct member *member = pool->members; member; member = member->next) {
        if (!member->enabled.wanted || !audit_member(member))
            continue;
        capture_lock(pool->capture);
        capture_catch_up(pool->capture);
        router_lose(member->tap.router, capture_horizon(pool->capture), 1);
        capture_unlock(pool->capture);
        report(context, &member->tap);
        enabled_probes_serve_all(&member->enabled, member->tap.instance);
        if (member->role == LIFECYCLE)
            seed_tasks(pool);
    }
    count_probes(pool);
}

/* Returns the place in the demand of the tap that it has the probe from, or NULL. */
static struct tap **tap_of(const struct demand *demand, const struct tap *tap, uint32_t probe)
{
    const struct plan *plan = demand->plan;

    for (const struct rule *rule = plan->rules; rule; rule = plan_next_probe(plan, rule))
        if (demand->taps[rule - plan->rules] == tap && (probe == 0 || rule->probe->id == probe))
            return &demand->taps[rule - plan->rules];
    return NULL;
}

/* Returns one who wants the probe, if another shares the instance and does not. */
static const struct demand *find_flooder(const struct demand *demands, const struct tap *tap,
                                         uint32_t probe)
{
    const struct demand *flooder = NULL;
    bool has_bystander = false;

    for (const struct demand *demand = demands; demand; demand = demand->next) {
        if (tap_of(demand, tap, probe))
            flooder = demand;
        else
            has_bystander |= tap_of(demand, tap, 0) != NULL;
    }
    return has_bystander ? flooder : NULL;
}

/* The probe is not yet on in the new instance, so no event comes twice. */
static void hand_over(struct pool *pool, const struct demand *demands, struct tap *from,
                      struct tap *to, uint32_t probe)
{
    capture_lock(pool->capture);
    capture_catch_up(pool->capture);
    if (router_move(from->router, to->router, probe) == 0) {
        router_lose_probe(to->router, probe, capture_horizon(pool->capture), 1);
        for (const struct demand *demand = demands; demand; demand = demand->next) {
            struct tap **tap = tap_of(demand, from, probe);
            if (tap)
                *tap = to;
        }
    }
    capture_unlock(pool->capture);
}

void pool_isolate_flood(struct pool *pool, const struct demand *demands)
{
    const struct demand *flooder = NULL;
    struct member *own = NULL;
    struct why ignored;

    for (struct member *member = pool->members; member; member = member->next) {
        capture_lock(pool->capture);
        uint32_t probe = member->tap.busiest;
        bool floods = member->tap.lead >= FLOOD_EVENTS;
        member->tap.lead = 0;
        capture_unlock(pool->capture);
        if (flooder || !floods || (member->role != SHARED && member->role != DYNAMIC))
            continue;
        if ((flooder = find_flooder(demands, &member->tap, probe)) &&
            claim(pool, member->role, flooder, &own, &ignored) >= 0 && !own->enabled.wanted)
            hand_over(pool, demands, &member->tap, &own->tap, probe);
    }
    if (flooder && pool_reconcile(pool, demands, &ignored) >= 0 && own)
        enabled_probes_serve_all(&own->enabled, own->tap.instance);
}

/* One free instance is kept, with no buffers, since making one takes a grace period. */
bool pool_tidy(struct pool *pool)
{
    struct member *spare = find_member(pool, is_free);
    struct member *member;
    struct why ignored;

    LL_FOREACH (pool->members, member) {
        if (is_spent(member) || (is_free(member) && member != spare)) {
            remove_member(pool, member);
            return true;
        }
        if (member->role == SHARED &&
            enabled_probes_drop_one(&member->enabled, member->tap.instance))
            return true;
    }
    if (spare && spare->kib) {
        resize(spare, 0, &ignored);
        return true;
    }
    if (spare || pool->spare_failed)
        return false;
    pool->spare_failed = !add_member(pool, SHARED, &ignored);
    return true;
}

int pool_new(struct capture *capture, const struct lifecycle *lifecycle, struct pool **out,
             struct why *why)
{
    struct pool *pool = calloc(1, sizeof(*pool));

    if (!pool)
        return why_no_memory(why);
    pool->capture = capture;
    pool->lifecycle = lifecycle;
    int code = add_member(pool, LIFECYCLE, why) ? pool_reconcile(pool, NULL, why) : -ENOSPC;
    const struct probe *probe;
    for (size_t i = 0; code >= 0 && (probe = lifecycle_probe(lifecycle, i)); i++)
        code =
            enabled_probes_serve(&pool->members->enabled, probe, pool->members->tap.instance, why);
    if (code < 0) {
        pool_free(pool);
        return code;
    }
    seed_tasks(pool);
    *out = pool;
    return 0;
}

void pool_free(struct pool *pool)
{
    while (pool && pool->members)
        remove_member(pool, pool->members);
    free(pool);
}

void pool_lose(const struct pool *pool, const struct probe *probe, uint64_t nsec, uint64_t count)
{
    for (const struct member *member = pool->members; member; member = member->next)
        router_lose_probe(member->tap.router, probe->id, nsec, count);
}

struct pool_counts pool_counts(const struct pool *pool)
{
    return (struct pool_counts){ pool->instances, pool->probes };
}
