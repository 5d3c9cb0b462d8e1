#include "source/perf/session.h"

#include "base/array.h"
#include "base/procfs.h"
#include "engine/spans/span.h"
#include "source/capture/record.h"
#include "source/dynamic/dynamic_probe.h"
#include "source/perf/counters.h"
#include "source/perf/members.h"
#include "source/perf/placement.h"
#include "source/perf/samples.h"
#include "source/perf/tail_calls.h"
#include "source/tasks/namespaces.h"
#include "source/tracefs/oversize.h"

#include <errno.h>
#include <sys/param.h>

/* For each CPU; on a machine with many, each gets its share of the last. */
#define RING_BYTES (4 << 20)
#define COPIES_RING_BYTES (16 << 20)
#define ALL_RINGS_BYTES (256 << 20)
/* The kernel copies only what the stack holds, but takes this much of the ring. */
#define EVENT_COPY_BYTES (16 << 10)
#define SAMPLE_COPY_BYTES (63 << 10) /* all that a record can hold */
#define SAMPLE_BYTES 1024            /* with no copy */
#define KEPT_LATE_MAX 16 /* probes, as the kernel visits the mappings of them all for each */

struct perf_probe {
    uint32_t kernel_id; /* that its records start with */
    uint32_t id;
    struct placement placement, jumps;
    struct tail_calls tail_calls;
    const struct unread_values *unread; /* or NULL */
    const char *kprobe;                 /* its event, if the kernel can skip it */
    uint64_t misses;
    struct oversize *oversize; /* or NULL */
};

struct perf_session {
    struct tap tap; /* first, for the decoders */
    struct source_host *host;
    struct capture_needs needs;
    struct samples samples;
    struct perf_scope *scope;
    struct members *members; /* if it is a counter's, in a tree */
    struct counter_event counted;
    char *marked; /* room for unread_values_mark() */
    size_t reserved;
    bool is_tapped, can_miss;
    bool keeps_late; /* its placements get their keepers only as it closes */
    size_t nprobes;
    struct perf_probe probes[]; /* by kernel_id, once it has started */
};

static int by_kernel_id(const void *left, const void *right)
{
    const struct perf_probe *a = left, *b = right;

    return (a->kernel_id > b->kernel_id) - (a->kernel_id < b->kernel_id);
}

static uint32_t decode_counter(struct tap *tap, const struct merge_record *record,
                               struct pmev_event *event)
{
    struct perf_session *session = (struct perf_session *)tap;
    const struct sample *sample = record->data;
    struct members *members = session->members;

    if (members && record->missed)
        members_doubt(members);
    if (members && record->size && sample->parent_pid)
        members_born(members, sample->parent_pid, sample->pid);
    if (!record->size || sample->tid <= 0 || /* a birth, or an idle CPU */
        (members && !members_have(members, sample->pid, record->nsec)))
        return 0;
    session->counted.in_kernel = sample->in_kernel;
    event->tid = pid_to_host(sample->tid);
    event->data = &session->counted;
    event->size = sizeof(session->counted);
    tap->sample = sample->stack;
    tap->sample.is_sample = true;
    return session->probes->id;
}

static uint32_t decode_tracepoint(struct tap *tap, const struct merge_record *record,
                                  struct pmev_event *event)
{
    struct perf_session *session = (struct perf_session *)tap;
    const struct sample *sample = record->data;

    if (!record->size)
        return 0;
    struct record_head head = record_head(sample->raw, sample->raw_size);
    struct perf_probe *probe =
        bsearch(&(struct perf_probe){ .kernel_id = head.probe }, session->probes, session->nprobes,
                sizeof(*probe), by_kernel_id);
    for (size_t i = 0; !probe && i < session->nprobes; i++)
        if (session->probes[i].jumps.id == head.probe)
            probe = &session->probes[i];
    if (!probe)
        return 0;
    event->tid = head.tid;
    event->data = sample->raw;
    event->size = sample->raw_size;
    if (probe->unread)
        unread_values_mark(probe->unread, event, session->marked);
    tap->sample = sample->stack;
    if (!probe->tail_calls.fields.site)
        return probe->id;
    enum tail_verdict verdict = tail_calls_judge(&probe->tail_calls, sample->pid, event);
    if (verdict == TAIL_MISSED)
        return TAP_MISSED;
    return verdict == TAIL_RETURNED ? probe->id : 0;
}

static uint32_t copy_bytes(const struct plan *plan, uint32_t usual)
{
    return plan->given[SPEC_STACK_COPY] ? plan->settings[SPEC_STACK_COPY] / 8 * 8 : usual;
}

/* A counter's holds half a second of samples. */
static size_t ring_bytes(const struct plan *plan, unsigned stacks,
                         const struct counter_probe *counter)
{
    bool copies = stacks & 1U << SPEC_USER_STACK;
    size_t sample = SAMPLE_BYTES + (copies ? copy_bytes(plan, SAMPLE_COPY_BYTES) : 0);
    size_t most = copies ? COPIES_RING_BYTES : RING_BYTES, bytes = 4 * (size_t)PERF_RING_LEAST;

    while (bytes < most && (!counter || bytes < counter->rate * sample / 2))
        bytes *= 2;
    return bytes;
}

/* A stream takes at most a quarter of the room that is left, so that later ones have some. */
static int open_rings(struct perf_session *session, size_t bytes, bool of_machine, struct why *why)
{
    struct ring_account *account = session->host->account;
    size_t cpus = procfs_cpus();
    int code = source_reserve_buffers(account, cpus, PERF_RING_LEAST, ALL_RINGS_BYTES, &bytes, why);

    if (code < 0)
        return code;
    session->reserved = bytes * cpus;
    code = samples_open(&session->samples, bytes, of_machine);
    return code < 0 ? perf_explain(code, "a buffer", why) : 0;
}

static void render_filter(const struct rule *rules, char text[FILTER_KERNEL_MAX])
{
    size_t count = 1;

    while (!rules[count - 1].last)
        count++;
    const struct filter **filters = calloc(count, sizeof(const struct filter *));
    for (size_t i = 0; filters && i < count; i++)
        filters[i] = rules[i].filter;
    if (filters)
        filter_render(filters, count, text);
    free(filters);
}

/* Copying a stack is dear, so it is spared the ends of spans. */
static bool wants_stack(const struct plan *plan, const struct rule *rules)
{
    if (!plan_stacks_of(plan, rules))
        return false;
    for (const struct rule *rule = rules;; rule++) {
        if (!rule->half || rule->half->role == HALF_START || plan->has_end_stacks)
            return true;
        if (rule->last)
            return false;
    }
}

static int place_end(const struct perf_session *session, struct placement *placement,
                     const struct dynamic_probe *user, enum dynamic_end end, struct why *why)
{
    struct dynamic_sites sites = dynamic_probe_sites(user, end);

    return session->keeps_late ? placement_begin(placement, user, sites, why)
                               : placement_make(placement, user, sites, why);
}

static int place(const struct perf_session *session, struct perf_probe *probe,
                 const struct dynamic_probe *user, struct why *why)
{
    int code = place_end(session, &probe->placement, user,
                         user->kind->returns ? DYNAMIC_RETURN : DYNAMIC_ENTRY, why);

    probe->kernel_id = (uint32_t)probe->placement.id;
    if (code < 0 || !user->jumps)
        return code;
    return place_end(session, &probe->jumps, user, DYNAMIC_JUMP, why);
}

static void for_each_placement(struct perf_session *session, void (*step)(struct placement *))
{
    for (size_t i = 0; i < session->nprobes; i++) {
        step(&session->probes[i].placement);
        step(&session->probes[i].jumps);
    }
}

static int add_tracepoint(struct perf_session *session, const struct plan *plan,
                          const struct rule *rules, struct why *why)
{
    struct tracefs_probe *known = tracefs_probe(rules->probe);
    struct perf_probe *probe = &session->probes[session->nprobes++];
    char filter[FILTER_KERNEL_MAX] = "";

    session->host->counts.probes++;
    probe->unread = known->unread;
    if (probe->unread && !session->marked && !(session->marked = malloc(UNREAD_VALUES_ROOM)))
        return why_no_memory(why);
    probe->id = probe->kernel_id = rules->probe->id;
    int code = known->user ? place(session, probe, known->user, why) : 0;
    if (code < 0)
        return code;
    probe->kprobe = known->can_miss ? known->event : NULL;
    session->can_miss |= known->can_miss;
    probe->oversize = oversize_new(known, OVERSIZE_PERF);
    user_frame_find(rules->probe->layout, &probe->tail_calls.fields);
    if (!probe->tail_calls.fields.site) /* whose entries must all get through */
        render_filter(rules, filter);

    struct perf_scope_event event = {
        .attributes = perf_attributes(PERF_TYPE_TRACEPOINT, probe->kernel_id),
        .name = pmev_layout_probe(rules->probe->layout),
        .filter = filter,
        .rings = session->samples.rings,
        .user = known->user,
    };
    event.attributes.sample_period = 1;
    samples_shape(&session->samples,
                  wants_stack(plan, rules) ? copy_bytes(plan, EVENT_COPY_BYTES) : 0,
                  &event.attributes);
    if ((code = perf_scope_add(session->scope, &event, why)) < 0 || !probe->jumps.id)
        return code;
    event.attributes.config = probe->jumps.id;
    return perf_scope_add(session->scope, &event, why);
}

static int add_counter(struct perf_session *session, const struct probe *counter,
                       const struct source_request *request, struct why *why)
{
    int tree = request->tree;
    struct perf_scope_event event = { .attributes = counter_probe(counter)->attributes,
                                      .name = pmev_layout_probe(counter->layout),
                                      .rings = session->samples.rings };

    session->host->counts.probes++;
    session->probes[session->nprobes++].id = counter->id;
    if (tree && !(session->members = members_new(tree)))
        return why_no_memory(why);
    session->counted.period = event.attributes.sample_period;
    event.attributes.task = tree != 0;
    samples_shape(&session->samples, copy_bytes(request->plan, SAMPLE_COPY_BYTES),
                  &event.attributes);
    return perf_scope_add(session->scope, &event, why);
}

/* Returns how many hits the kernel has skipped or dropped since the last call, as last read. */
static uint64_t take_misses(struct perf_session *session)
{
    uint64_t count = 0;

    for (struct perf_probe *probe = session->probes; probe < session->probes + session->nprobes;
         probe++) {
        if (!probe->kprobe)
            continue;
        uint64_t misses = kprobe_counts_of(session->host->kprobes, probe->kprobe).missed;
        if (misses > probe->misses) {
            count += misses - probe->misses;
            probe->misses = misses;
        }
        uint64_t oversized = probe->oversize ? oversize_take(probe->oversize) : 0;
        session->host->counts.probe_misses += oversized;
        count += oversized;
    }
    return count;
}

bool perf_session_can_miss(const struct perf_session *session)
{
    return session->can_miss;
}

void perf_session_pass_on_misses(struct perf_session *session)
{
    uint64_t count = take_misses(session);

    if (count) {
        capture_lock(session->host->capture);
        capture_lose(session->host->capture, &session->tap, count);
        capture_unlock(session->host->capture);
    }
}

void perf_session_lack_cpu(struct perf_session *session)
{
    session->samples.missed++;
}

static int add_tap(struct perf_session *session, struct why *why)
{
    struct capture *capture = session->host->capture;

    qsort(session->probes, session->nprobes, sizeof(*session->probes), by_kernel_id);
    session->samples.scope = session->scope;
    session->tap.rings = session->samples.taps;
    session->tap.nrings = session->samples.ncpus;
    session->tap.stacks = session->needs.stacks;
    if (session->can_miss)
        kprobe_counts_update(session->host->kprobes);
    take_misses(session); /* those that earlier readers had */
    if (session->members)
        members_seed(session->members);
    if (!(session->tap.router = router_new()))
        return why_no_memory(why);
    capture_lock(capture);
    /* A counter's rings wake the capture in good time, and naming is cheaper in batches. */
    session->is_tapped = capture_add(capture, &session->tap) >= 0;
    if (session->is_tapped && session->samples.of_tracepoints)
        capture_set_active(capture, &session->tap, true);
    capture_unlock(capture);
    return session->is_tapped ? 0 : why_no_memory(why);
}

static bool is_served(const struct source_probe *probe, const struct probe *counter)
{
    return counter ? probe->rules->probe == counter : !counter_probe(probe->rules->probe);
}

static int add_probes(struct perf_session *session, const struct source_run *run,
                      const struct probe *counter, const atomic_bool *cancelled, struct why *why)
{
    int code = 0;

    session->tap.decode = counter ? decode_counter : decode_tracepoint;
    if (counter)
        return add_counter(session, counter, &run->request, why);
    for (size_t i = 0; code >= 0 && i < run->nprobes && !*cancelled; i++)
        if (is_served(&run->probes[i], NULL))
            code = add_tracepoint(session, run->request.plan, run->probes[i].rules, why);
    return code;
}

int perf_session_start(struct source_run *run, const struct probe *counter,
                       const atomic_bool *cancelled, struct perf_session **out, struct why *why)
{
    const struct source_request *request = &run->request;
    struct perf_session *session = *out =
        calloc(1, sizeof(*session) + run->nprobes * sizeof(struct perf_probe));

    if (!session ||
        !(session->scope = perf_scope_new(counter ? 0 : request->tree, run->source->host->account)))
        return why_no_memory(why);
    session->host = run->source->host;
    for (size_t i = 0; i < run->nprobes; i++)
        if (is_served(&run->probes[i], counter))
            session->samples.stacks |= plan_stacks_of(request->plan, run->probes[i].rules);
    session->samples.of_tracepoints = !counter;
    session->keeps_late = !request->tree && run->nprobes <= KEPT_LATE_MAX;
    session->needs = (struct capture_needs){ .uses = request->plan->uses,
                                             .stacks = request->plan->stacks,
                                             .tree = request->tree,
                                             .processes = process_fields_are_in(request->plan) };
    size_t bytes =
        ring_bytes(request->plan, session->samples.stacks, counter ? counter_probe(counter) : NULL);
    int code = capture_need(session->host->capture, &session->needs, why);
    if (code < 0 || (code = open_rings(session, bytes, counter || !request->tree, why)) < 0 ||
        (code = add_probes(session, run, counter, cancelled, why)) < 0 || *cancelled ||
        (code = perf_scope_start(session->scope, cancelled, why)) < 0 ||
        (code = add_tap(session, why)) < 0)
        return code;
    for_each_placement(session, placement_unmap);
    for (size_t i = 0; i < run->nprobes; i++)
        if (is_served(&run->probes[i], counter))
            run->probes[i].tap = &session->tap;
    capture_catch_up(session->host->capture); /* past the calls that it saw only a part of */
    return 0;
}

void perf_session_notes(struct perf_session *session, uint64_t deadline, FILE *out)
{
    perf_scope_report(session->scope, deadline, out);
}

void perf_session_stop(struct perf_session *session)
{
    if (!session->host)
        return;
    if (session->is_tapped) {
        capture_lock(session->host->capture);
        capture_remove(session->host->capture, &session->tap);
        capture_unlock(session->host->capture);
    }
    capture_drop_needs(session->host->capture, &session->needs);
    session->host->counts.probes -= session->nprobes;
}

bool perf_session_close_some(struct perf_session *session, uint64_t deadline)
{
    if (!session->scope)
        return false;
    for_each_placement(session, placement_unmap);
    for_each_placement(session, placement_keep);
    if (perf_scope_close_some(session->scope, deadline))
        return true;
    perf_scope_free(session->scope);
    session->scope = NULL;
    samples_close(&session->samples);
    ring_release_kernel(session->host->account, session->reserved);
    return false;
}

bool perf_session_remove_one(struct perf_session *session)
{
    if (session->nprobes) {
        struct perf_probe *probe = &session->probes[--session->nprobes];
        placement_remove(&probe->placement);
        placement_remove(&probe->jumps);
        tail_calls_clear(&probe->tail_calls);
        if (probe->oversize)
            oversize_free(probe->oversize);
    }
    return session->nprobes > 0;
}

void perf_session_free(struct perf_session *session)
{
    if (session->tap.router)
        router_free(session->tap.router);
    free(session->members);
    free(session->marked);
    free(session);
}
