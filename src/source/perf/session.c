#include "source/perf/session.h"

#include "base/array.h"
#include "base/procfs.h"
#include "source/capture/record.h"
#include "source/dynamic/dynamic_probe.h"
#include "source/perf/cut_strings.h"
#include "source/perf/placement.h"
#include "source/perf/samples.h"
#include "source/perf/tail_calls.h"
#include "source/tracefs/probes.h"

#include <errno.h>
#include <sys/param.h>

/* For each CPU; on a machine with many, each gets its share of the second. */
#define RING_BYTES (4 << 20)
#define ALL_RINGS_BYTES (64 << 20)

struct perf_probe {
    uint32_t kernel_id; /* that its records start with */
    uint32_t id;
    struct placement placement;
    struct tail_calls tail_calls;
    struct cut_strings strings;
};

struct perf_session {
    struct tap tap; /* first, for decode() */
    struct source_host *host;
    struct capture_needs needs;
    struct samples samples;
    struct perf_scope *scope;
    size_t reserved;
    bool is_tapped;
    size_t nprobes;
    struct perf_probe probes[]; /* by kernel_id, once it has started */
};

static int by_kernel_id(const void *left, const void *right)
{
    const struct perf_probe *a = left, *b = right;

    return (a->kernel_id > b->kernel_id) - (a->kernel_id < b->kernel_id);
}

static uint32_t decode(struct tap *tap, const struct merge_record *record, struct pmev_event *event)
{
    struct perf_session *session = (struct perf_session *)tap;
    const struct sample *sample = record->data;

    if (!record->size)
        return 0;
    struct record_head head = record_head(sample->raw, sample->raw_size);
    struct perf_probe *probe =
        bsearch(&(struct perf_probe){ .kernel_id = head.probe }, session->probes, session->nprobes,
                sizeof(*probe), by_kernel_id);
    if (!probe)
        return 0;
    event->tid = head.tid;
    event->data = sample->raw;
    event->size = sample->raw_size;
    if (probe->strings.count)
        cut_strings_mark(&probe->strings, event);
    if (!probe->tail_calls.fields.site)
        return probe->id;
    enum tail_verdict verdict = tail_calls_judge(&probe->tail_calls, sample->pid, event);
    if (verdict == TAIL_MISSED)
        router_lose_probe(tap->router, probe->id, event->nsec, 1);
    return verdict == TAIL_RETURNED ? probe->id : 0;
}

/* A stream takes at most a quarter of the room that is left, so that later ones have some. */
static int open_rings(struct perf_session *session, struct why *why)
{
    struct ring_account *account = session->host->account;
    size_t cpus = procfs_cpus(), bytes = RING_BYTES;

    while (bytes > PERF_RING_LEAST &&
           bytes * cpus > MIN(ALL_RINGS_BYTES, ring_kernel_room(account) / 4))
        bytes /= 2;
    if (!ring_reserve_kernel(account, bytes * cpus))
        return why_set(why, -ENOMEM,
                       "this takes %zu KiB of buffers, and %zu KiB are left; end another stream, "
                       "or raise memory in the agent's configuration",
                       bytes * cpus / 1024, ring_kernel_room(account) / 1024);
    session->reserved = bytes * cpus;
    int code = samples_open(&session->samples, bytes);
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

static int add_probe(struct perf_session *session, const struct rule *rules, struct why *why)
{
    const struct dynamic_probe *user = tracefs_probe(rules->probe)->user;
    struct perf_probe *probe = &session->probes[session->nprobes++];
    char filter[FILTER_KERNEL_MAX] = "";

    session->host->counts.probes++;
    int code = placement_make(&probe->placement, user, user->kind->returns, why);
    if (code < 0)
        return code;
    probe->id = rules->probe->id;
    probe->kernel_id = (uint32_t)probe->placement.id;
    if (!cut_strings_find(rules->probe->layout, &probe->strings))
        return why_no_memory(why);
    call_frame_find(rules->probe->layout, &probe->tail_calls.fields);
    if (!probe->tail_calls.fields.site) /* whose entries must all get through */
        render_filter(rules, filter);

    struct perf_scope_event event = {
        .attributes = perf_attributes(PERF_TYPE_TRACEPOINT, probe->kernel_id),
        .name = pmev_layout_probe(rules->probe->layout),
        .filter = filter,
        .rings = session->samples.rings,
        .user = user,
    };
    event.attributes.sample_period = 1;
    samples_shape(&session->samples, &event.attributes);
    return perf_scope_add(session->scope, &event, why);
}

static int add_tap(struct perf_session *session, struct why *why)
{
    struct capture *capture = session->host->capture;

    qsort(session->probes, session->nprobes, sizeof(*session->probes), by_kernel_id);
    session->samples.scope = session->scope;
    session->tap.rings = session->samples.taps;
    session->tap.nrings = session->samples.ncpus;
    session->tap.decode = decode;
    if (!(session->tap.router = router_new()))
        return why_no_memory(why);
    capture_lock(capture);
    if ((session->is_tapped = capture_add(capture, &session->tap) >= 0))
        capture_set_active(capture, &session->tap, true);
    capture_unlock(capture);
    return session->is_tapped ? 0 : why_no_memory(why);
}

int perf_session_start(struct source_run *run, const atomic_bool *cancelled,
                       struct perf_session **out, struct why *why)
{
    struct perf_session *session = *out =
        calloc(1, sizeof(*session) + run->nprobes * sizeof(struct perf_probe));

    if (!session || !(session->scope = perf_scope_new(run->request.tree)))
        return why_no_memory(why);
    session->host = run->source->host;
    session->needs.uses = run->request.plan->uses;
    session->needs.processes = process_fields_are_in(run->request.plan);
    int code = capture_need(session->host->capture, &session->needs, why);
    if (code >= 0)
        code = open_rings(session, why);
    for (size_t i = 0; code >= 0 && i < run->nprobes && !*cancelled; i++)
        code = add_probe(session, run->probes[i].rules, why);
    if (code < 0 || *cancelled || (code = perf_scope_start(session->scope, cancelled, why)) < 0 ||
        (code = add_tap(session, why)) < 0)
        return code;
    for (size_t i = 0; i < run->nprobes; i++)
        run->probes[i].tap = &session->tap;
    capture_catch_up(session->host->capture); /* past the calls that it saw only a part of */
    return 0;
}

void perf_session_notes(struct perf_session *session, FILE *out)
{
    perf_scope_report(session->scope, out);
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
        tail_calls_clear(&probe->tail_calls);
        cut_strings_clear(&probe->strings);
    }
    return session->nprobes > 0;
}

void perf_session_free(struct perf_session *session)
{
    if (session->tap.router)
        router_free(session->tap.router);
    free(session);
}
