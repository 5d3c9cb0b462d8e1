#include "source/tracefs/pool.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "source/tracefs/enabled_probes.h"
#include "source/tracefs/probes.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

/* For each CPU; on a machine with many, each gets its share of the second but at least the last. */
enum { BUFFER_KIB = 8192, ALL_CPUS_KIB = 65536, LEAST_KIB = 1024 };
/* Less is given when memory is short, down to this.  A new instance has the kernel's default. */
enum { SCARCE_KIB = 64, LIFECYCLE_KIB = 1408 };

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
    size_t kib;      /* of each CPU's buffer; SIZE_MAX until it has been set */
    size_t reserved; /* bytes, in the account */
    int tree;
    unsigned stacks;    /* that its instance records */
    uint64_t tree_born; /* which tells its root from a later process with that id */
    bool undrained;     /* a flight recorder's */
    struct member *next;
};

struct pool {
    struct source_host *host;
    struct capture *capture;
    const struct lifecycle *lifecycle;
    struct member *members; /* the lifecycle's is first */
    unsigned long made;
    bool unsettled, spare_failed;
    uint64_t probes; /* that are on */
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

static size_t online_cpus(void)
{
    return (size_t)sysconf(_SC_NPROCESSORS_ONLN);
}

size_t pool_recorder_kib(const struct plan *plan)
{
    return plan->settings[SPEC_BUFFER] / 1024 / online_cpus();
}

static size_t stream_kib(const struct pool *pool, const struct member *member, size_t usual)
{
    size_t share = source_buffer_share(pool->host->account, member->reserved);

    return MAX(MIN(usual, share / 1024 / online_cpus()), SCARCE_KIB);
}

static int resize(struct pool *pool, struct member *member, size_t kib, size_t copies,
                  struct why *why)
{
    struct ring_account *account = pool->host->account;
    size_t bytes = copies * kib * 1024 * online_cpus();

    if (bytes > member->reserved && !ring_reserve_kernel(account, bytes - member->reserved))
        return why_set(why, -ENOMEM,
                       "this takes %zu KiB of buffers, and %zu KiB are left; end another stream, "
                       "set a smaller buffer, or raise memory in the agent's configuration",
                       bytes / 1024, (ring_kernel_room(account) + member->reserved) / 1024);
    int code = kib == member->kib ? 0 : instance_resize(member->tap.instance, kib, why);
    ring_release_kernel(account, MAX(bytes, member->reserved) - bytes);
    member->reserved = bytes;
    member->kib = code < 0 ? SIZE_MAX : kib;
    return code;
}

/* What is read from a flight recorder is kept for its next reader, so it counts twice. */
static int size_for(struct pool *pool, struct member *member, const struct source_request *request,
                    struct why *why)
{
    size_t usual = MIN(MAX(ALL_CPUS_KIB / online_cpus(), LEAST_KIB), BUFFER_KIB);

    if (request->recording)
        return resize(pool, member, pool_recorder_kib(request->plan), 2, why);
    return resize(pool, member, stream_kib(pool, member, usual), 1, why);
}

static void remove_member(struct pool *pool, struct member *member)
{
    stop_draining(pool, member);
    LL_DELETE(pool->members, member);
    ring_release_kernel(pool->host->account, member->reserved);
    member_free(member);
    pool->host->counts.instances--;
}

static int add_member(struct pool *pool, enum role role, struct member **out, struct why *why)
{
    struct member *member = calloc(1, sizeof(*member));
    char suffix[24];

    if (!member || !(member->tap.router = router_new())) {
        free(member);
        why_no_memory(why);
        return -ENOMEM;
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
        return code;
    }
    LL_APPEND(pool->members, member);
    pool->host->counts.instances++;
    *out = member;
    return 0;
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

static int scope(struct pool *pool, struct member *member, const struct tracefs_run *run,
                 struct why *why)
{
    static const char *const options[] = {
        [SPEC_KERNEL_STACK] = "options/stacktrace", [SPEC_USER_STACK] = "options/userstacktrace"
    };

    member->stacks = source_run_stacks(&run->run);
    for (int stack = SPEC_KERNEL_STACK; stack <= SPEC_USER_STACK; stack++)
        if ((member->stacks & 1U << stack) &&
            instance_write(member->tap.instance, options[stack], "1") < 0)
            return why_set(why, -ENOTSUP, "this kernel cannot record that kind of stack");
    capture_lock(pool->capture);
    member->tap.stacks = run->run.request.plan->stacks;
    capture_unlock(pool->capture);
    member->tree = run->run.request.tree;
    member->tree_born = procfs_start_time(run->run.request.tree);
    return run->run.request.tree
               ? instance_follow_tree(member->tap.instance, run->run.request.tree, why)
               : 0;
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

/* Finds an instance for the probes that a run is first to want. */
static int claim(struct pool *pool, enum role role, const struct tracefs_run *run,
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
    if (in_role >= most_in_role[role] && (*out = find_emptiest(pool, role, run->run.request.plan)))
        return 0;
    make_room(pool);
    int code = (member = find_member(pool, is_free)) ? 0 : add_member(pool, SHARED, &member, why);
    if (code < 0)
        return code;
    instance_repair(member->tap.instance);
    code = size_for(pool, member, &run->run.request, why);
    /* What earlier runs have left may be all that stands in the way. */
    for (struct member *spent; code == -ENOMEM && (spent = find_member(pool, is_spent));) {
        remove_member(pool, spent);
        code = size_for(pool, member, &run->run.request, why);
    }
    if (code < 0)
        return code;
    member->role = role;
    if (run->run.request.recording)
        stop_draining(pool, member);
    *out = member;
    return role == PRIVATE ? scope(pool, member, run, why) : 0;
}

static bool records_just_that(const struct member *member, const struct source_run *run)
{
    const struct source_request *request = &run->request;

    if (member->role != PRIVATE || member->undrained || request->recording ||
        member->tree != request->tree || member->tap.stacks != request->plan->stacks ||
        member->stacks != source_run_stacks(run))
        return false;
    for (size_t i = 0; i < run->nprobes; i++)
        if (!enabled_probes_wants(&member->enabled, run->probes[i].rules->probe))
            return false;
    return run->nprobes == member->enabled.wanted &&
           member->tree_born == procfs_start_time(request->tree);
}

static int place(struct pool *pool, const struct tracefs_run *run, const struct probe *probe,
                 struct member *claimed[ROLES], struct tap **tap, struct why *why)
{
    enum role role = tracefs_probe(probe)->dynamic ? DYNAMIC : SHARED;
    struct member *member;

    if (run->run.request.tree || run->run.request.plan->stacks || run->run.request.recording)
        role = PRIVATE;
    LL_FOREACH (pool->members, member)
        if (role != PRIVATE && member->role != PRIVATE &&
            enabled_probes_wants(&member->enabled, probe))
            break;
    if (!member && !claimed[role]) {
        int code = claim(pool, role, run, &claimed[role], why);
        if (code < 0)
            return code;
    }
    *tap = member ? &member->tap : &claimed[role]->tap;
    return 0;
}

static int want_run(struct pool *pool, const struct tracefs_run *run, struct why *why)
{
    struct source_probe *probes = run->run.probes;
    struct member *claimed[ROLES] = { 0 };

    /* Readers of one definition share an instance, because instances are limited. */
    for (struct member *each = pool->members; each && !probes->tap; each = each->next)
        if (records_just_that(each, &run->run))
            claimed[PRIVATE] = each;
    for (struct source_probe *each = probes; each < probes + run->run.nprobes; each++) {
        int code = each->tap ? 0 : place(pool, run, each->rules->probe, claimed, &each->tap, why);
        if (code < 0)
            return code;
        if (tracefs_probe(each->rules->probe)->unread)
            each->tap->has_unread_values = true;
        if (enabled_probes_want(&((struct member *)each->tap)->enabled, each->rules) < 0)
            return why_no_memory(why);
    }
    return 0;
}

static int want_all(struct pool *pool, const struct tracefs_run *runs, struct why *why)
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
    for (const struct tracefs_run *run = runs; run && code >= 0; run = run->next)
        code = want_run(pool, run, why);
    return code;
}

int pool_reconcile(struct pool *pool, const struct tracefs_run *runs, struct why *why)
{
    int code = want_all(pool, runs, why);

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
    uint64_t probes = 0;

    for (const struct member *member = pool->members; member; member = member->next)
        probes += member->enabled.on;
    pool->host->counts.probes += probes - pool->probes;
    pool->probes = probes;
}

int pool_serve(struct pool *pool, const struct tracefs_run *run, uint64_t deadline, struct why *why)
{
    const struct source_probe *each = run->run.probes, *end = each + run->run.nprobes;
    int code = 0;

    for (; each < end && code >= 0; each++) {
        struct member *member = (struct member *)each->tap;
        if (code > 0 && clock_now(CLOCK_MONOTONIC) >= deadline)
            break;
        code =
            enabled_probes_serve(&member->enabled, each->rules->probe, member->tap.instance, why);
    }
    count_probes(pool);
    return code < 0 ? code : each < end;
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
        capture_catch_up(pool->capture);
        capture_lock(pool->capture);
        router_lose(member->tap.router, capture_horizon(pool->capture), 1);
        capture_unlock(pool->capture);
        report(context, &member->tap);
        enabled_probes_serve_all(&member->enabled, member->tap.instance);
        if (member->role == LIFECYCLE)
            capture_seed(pool->capture);
    }
    count_probes(pool);
}

/* Returns the place in the run of the tap that it has the probe from, or NULL. */
static struct tap **tap_of(const struct tracefs_run *run, const struct tap *tap, uint32_t probe)
{
    for (size_t i = 0; i < run->run.nprobes; i++) {
        struct source_probe *each = &run->run.probes[i];
        if (each->tap == tap && (probe == 0 || each->rules->probe->id == probe))
            return &each->tap;
    }
    return NULL;
}

/* Returns one who wants the probe, if another shares the instance and does not. */
static const struct tracefs_run *find_flooder(const struct tracefs_run *runs, const struct tap *tap,
                                              uint32_t probe)
{
    const struct tracefs_run *flooder = NULL;
    bool has_bystander = false;

    for (const struct tracefs_run *run = runs; run; run = run->next) {
        if (tap_of(run, tap, probe))
            flooder = run;
        else
            has_bystander |= tap_of(run, tap, 0) != NULL;
    }
    return has_bystander ? flooder : NULL;
}

/* The probe is not yet on in the new instance, so no event comes twice. */
static void hand_over(struct pool *pool, const struct tracefs_run *runs, struct tap *from,
                      struct tap *to, uint32_t probe)
{
    capture_catch_up(pool->capture);
    capture_lock(pool->capture);
    if (router_move(from->router, to->router, probe) == 0) {
        router_lose_probe(to->router, probe, capture_horizon(pool->capture), 1);
        for (const struct tracefs_run *run = runs; run; run = run->next) {
            struct tap **tap = tap_of(run, from, probe);
            if (tap)
                *tap = to;
        }
    }
    capture_unlock(pool->capture);
}

void pool_isolate_flood(struct pool *pool, const struct tracefs_run *runs)
{
    const struct tracefs_run *flooder = NULL;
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
        if ((flooder = find_flooder(runs, &member->tap, probe)) &&
            claim(pool, member->role, flooder, &own, &ignored) >= 0 && own && !own->enabled.wanted)
            hand_over(pool, runs, &member->tap, &own->tap, probe);
    }
    if (flooder && pool_reconcile(pool, runs, &ignored) >= 0 && own)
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
        resize(pool, spare, 0, 1, &ignored);
        spare->kib = 0;
        return true;
    }
    if (spare || pool->spare_failed)
        return false;
    pool->spare_failed = add_member(pool, SHARED, &spare, &ignored) < 0;
    return true;
}

int pool_new(struct source_host *host, const struct lifecycle *lifecycle, struct pool **out,
             struct why *why)
{
    struct pool *pool = calloc(1, sizeof(*pool));

    if (!pool)
        return why_no_memory(why);
    pool->host = host;
    pool->capture = host->capture;
    pool->lifecycle = lifecycle;
    struct member *member = NULL;
    int code = add_member(pool, LIFECYCLE, &member, why);
    if (member) {
        member->kib = LIFECYCLE_KIB; /* which spares a resize, and its grace period */
        code = resize(pool, member, stream_kib(pool, member, LIFECYCLE_KIB), 1, why);
    }
    if (code >= 0)
        code = pool_reconcile(pool, NULL, why);
    const struct probe *probe;
    for (size_t i = 0; code >= 0 && (probe = lifecycle_probe(lifecycle, i)); i++)
        code =
            enabled_probes_serve(&pool->members->enabled, probe, pool->members->tap.instance, why);
    if (code < 0) {
        pool_free(pool);
        return code;
    }
    capture_seed(pool->capture);
    *out = pool;
    return 0;
}

void pool_free(struct pool *pool)
{
    while (pool && pool->members)
        remove_member(pool, pool->members);
    free(pool);
}

void pool_lose(const struct pool *pool, const struct probe *probe, uint64_t count)
{
    capture_lock(pool->capture);
    for (const struct member *member = pool->members; member; member = member->next)
        if (enabled_probes_wants(&member->enabled, probe))
            router_lose_probe(member->tap.router, probe->id, capture_horizon(pool->capture), count);
    capture_unlock(pool->capture);
}
