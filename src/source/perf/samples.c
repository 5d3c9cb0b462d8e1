#include "source/perf/samples.h"

#include "base/procfs.h"
#include "source/capture/record.h"

#include <errno.h>
#include <stdlib.h>

#define SAMPLE_TYPE                                                                                \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW)
#define SUSPEND_SLACK_NSEC 1000
#define SOURCES 256
#define SOURCE_LIFE_NSEC CLOCK_SEC

struct sample_record {
    struct perf_event_header header;
    int32_t pid, tid;
    uint64_t nsec, id, period;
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

void samples_shape(const struct samples *samples, struct perf_event_attr *attributes)
{
    (void)samples;
    attributes->sample_type = SAMPLE_TYPE;
}

static void parse(const struct sample_record *record, struct sample *sample)
{
    const char *at = (const char *)(record + 1);

    sample->pid = record->pid;
    sample->tid = record->tid;
    sample->period = record->period;
    sample->in_kernel =
        (record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    memcpy(&sample->raw_size, at, sizeof(sample->raw_size));
    sample->raw = at + sizeof(sample->raw_size);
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
    uint64_t boot = clock_now(CLOCK_BOOTTIME), monotonic = clock_now(CLOCK_MONOTONIC);

    if (boot > monotonic + reader->suspended + SUSPEND_SLACK_NSEC)
        reader->suspended = boot - monotonic;
}

static bool next(void *context, struct merge_record *out)
{
    struct sample_reader *reader = context;
    const struct perf_event_header *record;
    uint64_t missed = 0;

    if (reader->ring->next == reader->ring->head)
        follow_suspends(reader);
    while ((record = perf_ring_next(reader->ring))) {
        if (record->type == PERF_RECORD_LOST) {
            reader->told += ((const struct loss_record *)record)->count;
            missed += news_of(reader, reader->told);
        } else if (record->type == PERF_RECORD_SAMPLE) {
            const struct sample_record *sample = (const void *)record;
            parse(sample, &reader->sample);
            reader->nsec = sample->nsec + reader->suspended;
            if (!perf_scope_has_doubles(reader->samples->scope) || !is_double(reader, sample))
                break;
        }
    }
    if (!record && !(missed += count_untold(reader)))
        return false;
    out->nsec = record ? reader->nsec : clock_now(CLOCK_BOOTTIME) - MERGE_SLACK_NSEC;
    out->data = &reader->sample;
    out->size = record ? sizeof(reader->sample) : 0;
    out->missed = missed;
    return true;
}

int samples_open(struct samples *samples, size_t bytes_each)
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
        code = perf_ring_open(reader->ring, cpu, bytes_each, false);
        samples->taps[cpu] = (struct tap_ring){ { reader, next }, cpu, reader->ring->fd };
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
