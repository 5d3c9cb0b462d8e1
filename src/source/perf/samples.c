#include "source/perf/samples.h"

#include "base/procfs.h"
#include "source/capture/record.h"

#include <errno.h>
#include <stdlib.h>

#define SAMPLE_TYPE (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_RAW)
#define SUSPEND_SLACK_NSEC 1000
#define SOURCES 256
#define SOURCE_LIFE_NSEC CLOCK_SEC

struct sample_record {
    struct perf_event_header header;
    int32_t pid, tid;
    uint64_t nsec, id;
};

struct loss_record {
    struct perf_event_header header;
    uint64_t id, count;
};

struct sample_reader {
    struct samples *samples;
    struct perf_ring *ring;
    int cpu;
    struct sample sample;
    uint64_t nsec;         /* of the last sample */
    uint64_t suspended;    /* the boot clock less the monotonic one */
    uint64_t told, missed; /* how many the ring has told of, and how many have been passed on */
    /* The event from which a thread's samples of a probe last came. */
    struct {
        uint64_t thread_and_probe, id, nsec;
    } sources[SOURCES];
};

static bool has_copies(const struct samples *samples)
{
    return STACK_REGISTERS && (samples->stacks & 1U << SPEC_USER_STACK);
}

void samples_shape(const struct samples *samples, uint32_t copy, struct perf_event_attr *attributes)
{
    attributes->sample_type = SAMPLE_TYPE;
    /* This makes one sample of each hit, even of a tracepoint that counts nanoseconds. */
    if (samples->of_tracepoints)
        attributes->sample_type |= PERF_SAMPLE_PERIOD;
    if (samples->stacks) {
        attributes->sample_type |= PERF_SAMPLE_CALLCHAIN;
        attributes->exclude_callchain_kernel =
            !copy || !(samples->stacks & 1U << SPEC_KERNEL_STACK);
        attributes->exclude_callchain_user = !copy || !(samples->stacks & 1U << SPEC_USER_STACK);
    }
    if (has_copies(samples)) {
        attributes->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attributes->sample_regs_user = STACK_REGISTERS;
        attributes->sample_stack_user = copy;
    }
}

/* Each part of the chain follows a mark.  These return what follows that which they have read. */
static const uint64_t *parse_chain(const uint64_t *at, struct stack_sample *stack)
{
    const uint64_t *end = at + 1 + *at;
    size_t *count = NULL;

    for (at++; at < end; at++) {
        if (*at == PERF_CONTEXT_KERNEL) {
            stack->kernel = at + 1;
            count = &stack->nkernel;
        } else if (*at == PERF_CONTEXT_USER) {
            stack->user = at + 1;
            count = &stack->nuser;
        } else if (*at >= PERF_CONTEXT_MAX) {
            count = NULL;
        } else if (count && *count < STACK_FRAMES_MAX) {
            ++*count;
        }
    }
    return end;
}

static void parse_copy(const uint64_t *at, struct stack_sample *stack)
{
    uint64_t abi = *at++;

    if (abi != PERF_SAMPLE_REGS_ABI_64 || !at[STACK_REGISTER_COUNT])
        return;
    stack->registers = at;
    at += STACK_REGISTER_COUNT;
    stack->copy = at + 1;
    stack->copy_size = at[1 + *at / sizeof(*at)]; /* the part of its room that could be filled */
}

static void parse(const struct samples *samples, const struct sample_record *record,
                  struct sample *sample)
{
    const uint64_t *at = (const uint64_t *)(record + 1);

    *sample = (struct sample){
        .pid = record->pid,
        .tid = record->tid,
        .in_kernel =
            (record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL,
    };
    at += samples->of_tracepoints; /* the period */
    if (samples->stacks)
        at = parse_chain(at, &sample->stack);
    memcpy(&sample->raw_size, at, sizeof(sample->raw_size));
    sample->raw = (const char *)at + sizeof(sample->raw_size);
    if (has_copies(samples))
        parse_copy(at + (sizeof(sample->raw_size) + sample->raw_size) / sizeof(*at),
                   &sample->stack);
}

static bool is_double(struct sample_reader *reader, const struct sample_record *record)
{
    uint16_t probe = record_head(reader->sample.raw, reader->sample.raw_size).probe;
    uint64_t key = (uint64_t)record->tid << 16 | probe;
    __typeof__(*reader->sources) *source = &reader->sources[(record->tid + probe) % SOURCES];

    if (source->thread_and_probe == key && source->id != record->id &&
        record->nsec - source->nsec < SOURCE_LIFE_NSEC)
        return true;
    source->thread_and_probe = key;
    source->id = record->id;
    source->nsec = record->nsec;
    return false;
}

/* total is all that the CPU has lost, as far as is known. */
static uint64_t news_of(struct sample_reader *reader, uint64_t total)
{
    uint64_t news = total > reader->missed ? total - reader->missed : 0;

    reader->missed += news;
    return news;
}

/* A kernel that cannot say how many is taken to have lost one. */
static uint64_t count_untold(struct sample_reader *reader)
{
    struct samples *samples = reader->samples;
    uint64_t lapses = perf_scope_lapses(samples->scope), count = lapses - samples->lapses;

    samples->lapses = lapses;
    if (samples->missed)
        count += atomic_exchange(&samples->missed, 0);
    if (reader->ring->was_full) {
        int64_t lost = perf_scope_lost(samples->scope, reader->cpu);
        reader->ring->was_full = lost == -EAGAIN;
        if (lost != -EAGAIN)
            count += news_of(reader, lost < 0 ? reader->told + 1 : (uint64_t)lost);
    }
    return count;
}

/* Only a change is taken up, so that the samples stay in order. */
static void follow_suspends(struct sample_reader *reader)
{
    uint64_t boot = clock_now(CLOCK_BOOTTIME), monotonic = perf_now();

    if (boot > monotonic + reader->suspended + SUSPEND_SLACK_NSEC)
        reader->suspended = boot - monotonic;
}

/* Returns whether the record is one to pass on. */
static bool take(struct sample_reader *reader, const struct perf_event_header *record,
                 uint64_t *missed)
{
    const struct sample_record *sample = (const void *)record;
    const struct perf_task_record *birth = (const void *)record;

    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        parse(reader->samples, sample, &reader->sample);
        reader->nsec = sample->nsec + reader->suspended;
        return !perf_scope_has_doubles(reader->samples->scope) || !is_double(reader, sample);
    case PERF_RECORD_FORK:
        reader->sample = (struct sample){ .pid = birth->pid, .parent_pid = birth->parent_pid };
        reader->nsec = birth->nsec + reader->suspended;
        return birth->parent_pid && birth->parent_pid != birth->pid;
    case PERF_RECORD_LOST:
        reader->told += ((const struct loss_record *)record)->count;
        *missed += news_of(reader, reader->told);
        return false;
    default: /* the kernel stops a counter that fires too often, and cannot say for how many */
        *missed += record->type == PERF_RECORD_THROTTLE;
        return false;
    }
}

static bool next(void *context, struct merge_record *out)
{
    struct sample_reader *reader = context;
    const struct perf_event_header *record;
    uint64_t missed = 0;

    if (reader->ring->next == reader->ring->head)
        follow_suspends(reader);
    while ((record = perf_ring_next(reader->ring)) && !take(reader, record, &missed))
        continue;
    if (!record)
        missed += count_untold(reader);
    out->owes_count = !record && reader->ring->was_full;
    if (!record && !missed)
        return false;
    out->nsec = record ? reader->nsec : clock_now(CLOCK_BOOTTIME) - MERGE_SLACK_NSEC;
    out->data = &reader->sample;
    out->size = record ? sizeof(reader->sample) : 0;
    out->missed = missed;
    return true;
}

static unsigned percent_full(void *reader)
{
    return perf_ring_percent_full(((struct sample_reader *)reader)->ring);
}

int samples_open(struct samples *samples, size_t bytes_each, bool of_machine)
{
    size_t ncpus = procfs_cpus();
    int code = 0;

    samples->rings = calloc(ncpus, sizeof(*samples->rings));
    samples->taps = calloc(ncpus, sizeof(*samples->taps));
    samples->readers = calloc(ncpus, sizeof(*samples->readers));
    if (!samples->rings || !samples->taps || !samples->readers)
        return -ENOMEM;
    for (int cpu = 0; code >= 0 && samples->ncpus < ncpus; cpu++, samples->ncpus++) {
        struct sample_reader *reader = &samples->readers[cpu];
        reader->samples = samples;
        reader->ring = &samples->rings[cpu];
        reader->cpu = cpu;
        code = perf_ring_open(reader->ring, cpu, bytes_each, of_machine ? PERF_RING_OF_MACHINE : 0);
        samples->taps[cpu] =
            (struct tap_ring){ { reader, next, percent_full }, cpu, reader->ring->fd };
    }
    return code;
}

void samples_close(struct samples *samples)
{
    while (samples->ncpus)
        perf_ring_close(&samples->rings[--samples->ncpus]);
    free(samples->rings);
    free(samples->taps);
    free(samples->readers);
    *samples = (struct samples){ 0 };
}
