#include "source/bpf/run/call_group.h"

#include <errno.h>
#include <sys/param.h>
#include <utlist.h>

enum {
    RING_BYTES = 8 << 20,
    ALL_RINGS_BYTES = 64 << 20,
    USUAL_LEAST_BYTES = 1 << 20,
    LEAST_BYTES = 128 << 10,
    SEGMENT_BYTES = 1 << 20,
};

/* Streams with stacks cannot share rings, so each leaves more room for the next. */
static struct ring_shape stream_shape(const struct ring_account *account, bool has_stacks,
                                      unsigned cpus)
{
    size_t share = source_buffer_share(account, 0) / (has_stacks ? 4 : 1);
    size_t most = MIN(MAX(ALL_RINGS_BYTES / cpus, USUAL_LEAST_BYTES), share / cpus);
    size_t size = RING_BYTES;

    while (size > most && size > LEAST_BYTES)
        size /= 2;
    return (struct ring_shape){ .size = size, .segment = MIN(size, SEGMENT_BYTES) };
}

/* The writer may be anywhere in the next RECORD_MAX bytes, so a snapshot cannot use those. */
static struct ring_shape recorder_shape(const struct plan *plan, unsigned cpus)
{
    size_t size = plan->settings[SPEC_BUFFER] / cpus + RECORD_MAX, segment = SEGMENT_BYTES;

    while (segment > size / 2 && segment > LEAST_BYTES / 2)
        segment /= 2;
    return (struct ring_shape){ MAX(size / segment, 1) * segment, segment, .overwrites = true };
}

static int open_rings(struct call_group *group, const struct source_request *request,
                      struct why *why)
{
    unsigned cpus = MIN(procfs_cpus(), group->source->kernel.cpus);
    struct ring_shape shape = request->recording ? recorder_shape(request->plan, cpus)
                                                 : stream_shape(group->source->source.host->account,
                                                                request->plan->stacks, cpus);
    int code = 0;

    if (!group->reserved)
        code =
            run_reserve(group->source, call_hooks_ring_bytes(shape, cpus), &group->reserved, why);
    if (code >= 0 && !group->hooks.rings.bytes)
        code = call_hooks_open_rings(&group->hooks, shape, cpus, why);
    return code < 0 || group->tap.router || shape.overwrites ? code : call_rings_tap(group, why);
}

static void group_free(struct call_group *group)
{
    struct bpf_source *source = group->source;

    LL_DELETE(source->groups, group);
    call_rings_untap(group);
    call_hooks_clear(&group->hooks);
    ring_release_kernel(source->source.host->account, group->reserved);
    for (size_t i = 0; i < FLIGHT_MARKS; i++)
        free(group->marks[i].numbers);
    free(group);
}

static void set_member(struct call_group *group, unsigned slot, struct bpf_run *run)
{
    struct capture *capture = group->source->source.host->capture;
    bool streams = false;

    memset(group->hooks.pieces.of[slot], 0, sizeof(group->hooks.pieces.of[slot]));
    for (size_t i = 0; run && i < run->compiled->nsites; i++)
        if (run->compiled->sites[i].kind < SITE_TRACEPOINT)
            group->hooks.pieces.of[slot][run->compiled->sites[i].kind] = run_piece(run, i);
    capture_lock(capture);
    group->runs[slot] = run;
    for (unsigned i = 0; i < CALL_SLOTS; i++)
        streams |= group->runs[i] && group->runs[i]->compiled->mode == COMPILE_STREAM;
    if (group->tap.router)
        capture_set_active(capture, &group->tap, streams);
    capture_unlock(capture);
}

/* Slots are taken in turn, so that a record that was for an earlier run has long since gone. */
static int join(struct call_group *group, struct bpf_run *run, struct why *why)
{
    unsigned tries = 0;

    while (tries < CALL_SLOTS && group->runs[(group->last_slot + 1 + tries) % CALL_SLOTS])
        tries++;
    if (tries == CALL_SLOTS)
        return -ENOSPC;
    int code =
        run->compiled->mode == COMPILE_STREAM ? open_rings(group, &run->run.request, why) : 0;
    if (code < 0)
        return code;
    run->slot = group->last_slot = (group->last_slot + 1 + tries) % CALL_SLOTS;
    run->group = group;
    set_member(group, run->slot, run);
    return call_hooks_rebuild(&group->hooks, why);
}

static bool can_share(const struct call_group *group, const struct bpf_run *run)
{
    const struct call_context *context = &group->hooks.context;

    return !run->run.request.recording && !run->compiled->plan->stacks &&
           !context->shape.overwrites && !group->stacks;
}

int call_group_join(struct bpf_run *run, struct why *why)
{
    struct bpf_source *source = run_source(run);
    const struct plan *plan = run->compiled->plan;
    bool has_calls = false;

    for (size_t i = 0; i < run->compiled->nsites; i++)
        has_calls |= run->compiled->sites[i].kind < SITE_TRACEPOINT;
    if (!has_calls)
        return 0;
    /* It may fail only because the shared programs have grown too long. */
    for (struct call_group *group = source->groups; group; group = group->next) {
        if (can_share(group, run) && join(group, run, why) == 0)
            return 0;
        call_group_leave(run);
    }
    struct call_group *group = calloc(1, sizeof(*group));
    if (!group)
        return why_no_memory(why);
    group->source = source;
    LL_APPEND(source->groups, group);
    int code = call_hooks_init(&group->hooks, &source->kernel, source->mailbox.fd, why);
    group->stacks = plan->stacks;
    group->hooks.context.stacks = source_run_stacks(&run->run);
    group->hooks.context.stack_copy =
        plan->given[SPEC_STACK_COPY] ? plan->settings[SPEC_STACK_COPY] : RECORD_MAX;
    if (code >= 0)
        code = join(group, run, why);
    for (size_t i = 0; code >= 0 && group->tap.stacks && i < run->run.nprobes; i++)
        run->run.probes[i].tap = &group->tap;
    if (!run->group)
        group_free(group);
    return code;
}

void call_group_leave(struct bpf_run *run)
{
    struct call_group *group = run->group;
    bool is_empty = true;

    if (!group)
        return;
    set_member(group, run->slot, NULL);
    run->group = NULL;
    for (unsigned i = 0; i < CALL_SLOTS; i++)
        is_empty &= !group->runs[i];
    if (is_empty)
        group_free(group);
    else
        call_hooks_rebuild(&group->hooks, &(struct why){ 0 });
}
