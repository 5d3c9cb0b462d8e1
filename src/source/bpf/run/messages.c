/* messages.c - reads the mailbox, as one more buffer of the capture, and turns the kernel's images
 * back into events and spans. */
#include "engine/spans/join.h"
#include "source/bpf/run/run.h"
#include "spec/pattern.h"

#include <errno.h>
#include <sys/param.h>

enum { MAILBOX_BYTES = 4 * 1024 * 1024, LEAST_MAILBOX_BYTES = 64 * 1024 };

void messages_judge_cgroup(void *context, uint64_t id, const char *path)
{
    const struct bpf_run *run = context;
    const struct compiled *compiled = run->compiled;
    uint64_t verdict = id << CGROUP_TESTS_MAX;

    if (compiled->ncgroup_tests == 0)
        return;
    uint64_t *place = &run_control(run)->verdicts[id % CGROUP_VERDICTS];
    if (__atomic_load_n(place, __ATOMIC_RELAXED) >> CGROUP_TESTS_MAX == id)
        return;
    for (size_t i = 0; i < compiled->ncgroup_tests; i++)
        verdict |= (uint64_t)pattern_matches(compiled->cgroup_tests[i], path, strlen(path)) << i;
    __atomic_store_n(place, verdict, __ATOMIC_RELAXED);
}

void messages_describe(const struct bpf_run *run, const struct image *image,
                       char cgroup[PROCFS_CGROUP_SIZE], struct pmev_event *event)
{
    event->cpu = image->cpu;
    event->pid = image->pid;
    event->tid = image->tid;
    event->uid = image->uid;
    memcpy(event->comm, image->comm, sizeof(event->comm));
    event->comm[sizeof(event->comm) - 1] = '\0';
    event->data = image->event;
    event->cgroup = "";
    if (run->compiled->uses_cgroup && image->cgroup &&
        cgroup_names_find(&run_source(run)->cgroups, image->cgroup, image->tid, cgroup)) {
        event->cgroup = cgroup;
        messages_judge_cgroup((void *)run, image->cgroup, cgroup);
    }
}

static void describe(const struct bpf_run *run, const struct image *image, uint64_t offset,
                     char *cgroup, struct pmev_event *event)
{
    messages_describe(run, image, cgroup, event);
    event->nsec = image->nsec + offset;
    event->size = IMAGE_EVENT_BYTES;
}

bool messages_rebuild(const struct bpf_run *run, const struct outcome *outcome,
                      struct message *message, uint64_t offset, struct rebuilt *out)
{
    const struct join *join = outcome->join;
    struct pmev_event start;

    out->rule = join ? &join->rule : outcome->rule;
    describe(run, &message->now, offset, out->cgroups[0], &out->end);
    out->event = out->end;
    if (!join)
        return true;
    for (size_t i = 0; i < join->nmoves; i++) { /* an image has only the fixed fields */
        struct image *image = join->moves[i].of_end ? &message->now : &message->held.image;

        if (join->moves[i].place != PMEV_TAIL)
            memset(image->event + join->moves[i].offset, 0, sizeof(uint32_t));
    }
    describe(run, &message->held.image, offset, out->cgroups[1], &start);
    out->head =
        (struct span_head){ .duration = out->end.nsec - start.nsec, .until = out->end.nsec };
    out->event = start;
    out->event.data = out->bytes;
    out->event.size = join_bytes(join, &start, &out->end, &out->head);
    return out->event.size > 0;
}

static void deliver(struct bpf_run *run, struct message *message, uint64_t offset)
{
    struct producer *producer = capture_producer(run->run.source->host->capture);
    const struct site *site = &run->compiled->sites[message->site];
    const struct outcome *outcome =
        &site->outcomes[site->probes[message->number].first_outcome + message->outcome];
    const struct filter *late = outcome->join ? outcome->rule->half->late : NULL;
    struct rebuilt rebuilt;
    bool is_whole = messages_rebuild(run, outcome, message, offset, &rebuilt);
    uint64_t period = run->compiled->plan->period;

    if (period && rebuilt.end.nsec / period > run->harvested_to / period)
        harvest_before_event(run,
                             rebuilt.end.nsec); /* which would end the period without its rows */
    producer->unsure = 0;
    for (size_t i = 0; i < run->npipelines; i++) {
        struct pipeline *pipeline = run->pipelines[i];

        if (!is_whole) {
            producer_claim(producer, pipeline_client(pipeline));
            pipeline_lose(pipeline, RING_MALFORMED, rebuilt.end.nsec, 1);
        } else if (!outcome->join) {
            pipeline_offer_from(producer, pipeline, rebuilt.rule, &rebuilt.event);
        } else if (!late || filter_accepts(late, &rebuilt.end)) {
            producer_claim(producer, pipeline_client(pipeline));
            pipeline_offer_span(pipeline, rebuilt.rule, &rebuilt.event);
        }
    }
}

static uint32_t decode(struct tap *tap, const struct merge_record *record, struct pmev_event *event)
{
    const struct bpf_source *source = (void *)((char *)tap - offsetof(struct bpf_source, tap));
    struct message message = { 0 };

    memcpy(&message, record->data, MIN(record->size, sizeof(message)));
    for (struct bpf_run *run = source->runs; run; run = run->next)
        if (run->compiled->id == message.run && run->npipelines)
            deliver(run, &message, event->nsec - record->nsec);
    return 0;
}

/* CPUs take their turns here in nearly the order of their times, which is near enough. */
static bool next(void *context, struct merge_record *record)
{
    struct bpf_source *source = context;
    const struct message *message;
    uint32_t size;

    while ((message = mailbox_next(&source->mailbox, &size)) && message->run < MESSAGE_FIRST_RUN)
        if (message->run == MESSAGE_CGROUP)
            cgroup_names_learn(&source->cgroups, message);
    if (!message)
        return false;
    record->nsec = source->last_message_at = MAX(source->last_message_at, message->now.nsec);
    record->data = message;
    record->size = size;
    return true;
}

static unsigned percent_full(void *source)
{
    return mailbox_percent_full(&((struct bpf_source *)source)->mailbox);
}

int messages_open(struct bpf_source *source, struct why *why)
{
    struct source_host *host = source->source.host;
    size_t size = MAILBOX_BYTES, reserved = 0;

    if (source->mailbox.size)
        return 0;
    while (size > LEAST_MAILBOX_BYTES && size > ring_kernel_room(host->account) / 16)
        size /= 2;
    int code = run_reserve(source, size, &reserved, why);
    if (code >= 0 && (code = mailbox_open(&source->mailbox, size, why)) >= 0) {
        source->ring =
            (struct tap_ring){ { source, next, percent_full }, .fd = source->mailbox.fd };
        source->tap = (struct tap){
            .rings = &source->ring, .nrings = 1, .decode = decode, .router = router_new()
        };
        capture_lock(host->capture);
        if (!source->tap.router || capture_add(host->capture, &source->tap) < 0)
            code = why_no_memory(why);
        capture_unlock(host->capture);
        if (code < 0)
            router_free(source->tap.router);
    }
    if (code < 0) {
        mailbox_close(&source->mailbox);
        ring_release_kernel(host->account, reserved);
    }
    return code;
}

void messages_close(struct bpf_source *source)
{
    struct source_host *host = source->source.host;

    if (!source->mailbox.size)
        return;
    capture_lock(host->capture);
    capture_remove(host->capture, &source->tap);
    capture_unlock(host->capture);
    router_free(source->tap.router);
    ring_release_kernel(host->account, source->mailbox.size);
    mailbox_close(&source->mailbox);
}
