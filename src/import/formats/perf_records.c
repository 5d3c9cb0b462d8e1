#include "import/formats/perf_records.h"

#include <ctype.h>
#include <inttypes.h>
#include <linux/perf_event.h>

#include "base/hashes.h"

#define SAMPLE_ID_ALL_BIT 18
#define FORMAT_LOST (1U << 4)
#define IDS_MAX (1 << 20)
#define BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define AFTER_TIME (PERF_SAMPLE_ID | AFTER_ID | PERF_SAMPLE_IDENTIFIER)

struct perf_counter {
    uint32_t type;
    uint64_t config, period, sample_type, read_format;
    bool sample_id_all;
    char name[128];
    struct import_probe *probe;
    struct perf_counter *next;
};

struct perf_id {
    uint64_t id, value; /* the second as it was last read */
    struct perf_counter *counter;
    UT_hash_handle hh;
};

struct sample {
    uint64_t ip, period, addr;
};

static const struct pmev_field sample_fields[] = {
    IMPORT_INTEGER(struct sample, ip, false),
    IMPORT_INTEGER(struct sample, period, false),
    IMPORT_INTEGER(struct sample, addr, false),
};

static const struct pmev_field raw_field = { "raw", .place = PMEV_TAIL, .kind = PMEV_BYTES };

/* For a file that has lost its own names. */
static const char *const usual_names[][6] = {
    [PERF_TYPE_HARDWARE] = { "cycles", "instructions", "cache-references", "cache-misses",
                             "branches", "branch-misses" },
    [PERF_TYPE_SOFTWARE] = { "cpu-clock", "task-clock", "page-faults", "context-switches",
                             "cpu-migrations", "minor-faults" },
};

static struct perf_counter *find(const struct perf_records *records, uint64_t id)
{
    struct perf_id *entry;

    if (!records->counters || !records->counters->next)
        return records->counters;
    HASH_FIND(hh, records->ids, &id, sizeof(id), entry);
    return entry ? entry->counter : NULL;
}

static void read_attr(struct perf_counter *counter, struct bytes *attr)
{
    bool is_big_endian = attr->swapped != HOST_IS_BIG_ENDIAN;

    counter->type = bytes_u32(attr);
    bytes_u32(attr);
    counter->config = bytes_u64(attr);
    counter->period = bytes_u64(attr);
    counter->sample_type = bytes_u64(attr);
    counter->read_format = bytes_u64(attr);
    counter->sample_id_all =
        bytes_u64(attr) >> (is_big_endian ? 63 - SAMPLE_ID_ALL_BIT : SAMPLE_ID_ALL_BIT) & 1;
    if (counter->type < ARRAY_COUNT(usual_names) && counter->config < ARRAY_COUNT(usual_names[0]))
        snprintf(counter->name, sizeof(counter->name), "%s",
                 usual_names[counter->type][counter->config]);
    else
        snprintf(counter->name, sizeof(counter->name), "type%u_%" PRIu64, counter->type,
                 counter->config);
}

const char *perf_records_declare(struct perf_records *records, struct bytes attr, struct bytes ids)
{
    struct perf_counter *counter = calloc(1, sizeof(*counter));

    if (!counter)
        return "out of memory";
    counter->next = records->counters;
    records->counters = counter;
    read_attr(counter, &attr);
    if (attr.failed || ids.failed)
        return "the description of an event is cut short";
    while (ids.left >= sizeof(uint64_t)) {
        struct perf_id *entry = HASH_COUNT(records->ids) < IDS_MAX ? malloc(sizeof(*entry)) : NULL;
        if (!entry)
            return "there are too many counters";
        entry->id = bytes_u64(&ids);
        entry->value = 0;
        entry->counter = counter;
        HASH_ADD(hh, records->ids, id, sizeof(entry->id), entry);
    }
    return NULL;
}

void perf_records_name(struct perf_records *records, uint64_t id, struct bytes name)
{
    struct perf_counter *counter = find(records, id);

    if (counter && name.left > 0 && *name.at)
        snprintf(counter->name, sizeof(counter->name), "%.*s",
                 (int)strnlen(name.at, name.left < NAME_MAX ? name.left : NAME_MAX), name.at);
}

static size_t size_of(uint64_t members)
{
    return sizeof(uint64_t) * (size_t)__builtin_popcountll(members);
}

static uint64_t take_if(struct bytes *body, uint64_t present)
{
    return present ? bytes_u64(body) : 0;
}

/* perf sees to it that the id is in the same place for all counters. */
static struct perf_counter *counter_of_sample(const struct perf_records *records, struct bytes body)
{
    uint64_t members = records->counters->sample_type;

    bytes_take(&body, members & PERF_SAMPLE_IDENTIFIER ? 0 : size_of(members & BEFORE_ID));
    return find(records, bytes_u64(&body));
}

/* Other records end in some members of a sample.  Those that perf made up have the time 0. */
static uint64_t time_of(const struct perf_records *records, struct bytes body)
{
    const struct perf_counter *counter = records->counters;

    if (counter->sample_type & PERF_SAMPLE_IDENTIFIER) {
        struct bytes last = bytes_after(body, body.left - sizeof(uint64_t));
        const struct perf_counter *own = find(records, bytes_u64(&last));
        counter = own ? own : counter;
    }
    if (!counter->sample_id_all || !(counter->sample_type & PERF_SAMPLE_TIME))
        return import_newest(records->file);
    bytes_take(&body, body.left - size_of(counter->sample_type & (PERF_SAMPLE_TIME | AFTER_TIME)));
    return bytes_u64(&body);
}

/* Returns the values that were read with the sample: for each counter its value, id and losses. */
static struct bytes take_values(const struct perf_counter *counter, struct bytes *body)
{
    uint64_t format = counter->read_format, each = size_of(format & (PERF_FORMAT_ID | FORMAT_LOST));
    size_t times =
        size_of(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));

    if (!(counter->sample_type & PERF_SAMPLE_READ))
        return bytes_part(body, 0);
    if (!(format & PERF_FORMAT_GROUP)) {
        bytes_take(body, sizeof(uint64_t) + times + each);
        return bytes_part(body, 0);
    }
    uint64_t count = bytes_u64(body);
    bytes_take(body, times);
    struct bytes values = bytes_part(body, (uint32_t)count * (sizeof(count) + each));
    return format & PERF_FORMAT_ID ? values : bytes_part(body, 0);
}

static struct import_probe *probe_for(struct perf_records *records, struct perf_counter *counter,
                                      const struct pmev_field *fields, size_t count)
{
    char name[sizeof("perf:") + sizeof(counter->name)];

    if (counter->probe)
        return counter->probe;
    snprintf(name, sizeof(name), "perf:%s", counter->name);
    for (char *at = name + strlen("perf:"); *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '_';
    counter->probe = import_probe(records->file, name);
    import_describe(records->file, counter->probe, fields, count);
    return counter->probe;
}

static void take_sample(const struct perf_counter *counter, struct bytes *body,
                        struct pmev_event *event, struct sample *sample)
{
    uint64_t members = counter->sample_type;

    take_if(body, members & PERF_SAMPLE_IDENTIFIER);
    sample->ip = take_if(body, members & PERF_SAMPLE_IP);
    if (members & PERF_SAMPLE_TID) {
        event->pid = (int32_t)bytes_u32(body);
        event->tid = (int32_t)bytes_u32(body);
    }
    event->nsec = take_if(body, members & PERF_SAMPLE_TIME);
    sample->addr = take_if(body, members & PERF_SAMPLE_ADDR);
    bytes_take(body, size_of(members & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
    if (members & PERF_SAMPLE_CPU) {
        event->cpu = (int32_t)bytes_u32(body);
        bytes_u32(body);
    }
    sample->period = members & PERF_SAMPLE_PERIOD ? bytes_u64(body) : counter->period;
}

static bool has_raw(const struct perf_counter *counter)
{
    return counter->type == PERF_TYPE_TRACEPOINT && counter->sample_type & PERF_SAMPLE_RAW;
}

static void add_counted(struct perf_records *records, struct perf_counter *counter,
                        const struct pmev_event *event)
{
    size_t count = ARRAY_COUNT(sample_fields) - !(counter->sample_type & PERF_SAMPLE_ADDR);

    import_event(records->file, probe_for(records, counter, sample_fields, count), event);
}

/* With -e '{a,b}:S' only the leader samples, and reads the rest.  As in perf script, each counter
 * that has moved has a sample, whose period is how far. */
static void add_group(struct perf_records *records, const struct perf_counter *leader,
                      struct bytes values, struct sample *sample, const struct pmev_event *event)
{
    while (values.left > 0) {
        uint64_t value = bytes_u64(&values), id = bytes_u64(&values);
        struct perf_id *entry;

        take_if(&values, leader->read_format & FORMAT_LOST);
        HASH_FIND(hh, records->ids, &id, sizeof(id), entry);
        if (!entry || value == entry->value || (entry->counter == leader && has_raw(leader)))
            continue;
        sample->period = value - entry->value;
        entry->value = value;
        add_counted(records, entry->counter, event);
    }
}

static const char *add_sample(struct perf_records *records, struct bytes body)
{
    struct perf_counter *counter = counter_of_sample(records, body);
    struct sample sample;
    struct pmev_event event = { 0, -1, -1, -1, sizeof(sample), .data = &sample };

    if (!counter)
        return "a sample is of an event that was not described";
    take_sample(counter, &body, &event, &sample);
    struct bytes values = take_values(counter, &body);
    bytes_take(&body,
               take_if(&body, counter->sample_type & PERF_SAMPLE_CALLCHAIN) * sizeof(uint64_t));
    struct bytes raw =
        bytes_part(&body, counter->sample_type & PERF_SAMPLE_RAW ? bytes_u32(&body) : 0);
    if (body.failed)
        return "a sample is too short for what it holds";
    if (values.left > 0)
        add_group(records, counter, values, &sample, &event);
    else if (!has_raw(counter))
        add_counted(records, counter, &event);
    if (!has_raw(counter))
        return NULL;
    event.data = raw.at;
    event.size = (uint32_t)raw.left;
    if (!records->tracing || !tracing_data_add(records->tracing, &event)) {
        records->undecoded++;
        import_event(records->file, probe_for(records, counter, &raw_field, 1), &event);
    }
    return NULL;
}

/* Newer versions of perf end a file with totals, without a time, that repeat earlier losses. */
static void add_loss(struct perf_records *records, uint32_t type, uint64_t nsec, struct bytes body)
{
    take_if(&body, type == PERF_RECORD_LOST);
    uint64_t count = bytes_u64(&body);

    if (type == PERF_RECORD_LOST_SAMPLES && nsec == 0) {
        records->lost_in_all += count;
    } else if (count > 0) {
        records->lost += count;
        import_gap(records->file, nsec, count);
    }
}

const char *perf_records_add(struct perf_records *records, uint32_t type, struct bytes body)
{
    if (!records->counters)
        return type == PERF_RECORD_SAMPLE ? "a sample comes before any event is described" : NULL;
    if (type == PERF_RECORD_SAMPLE)
        return add_sample(records, body);

    uint64_t nsec = time_of(records, body);
    if (type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES) {
        add_loss(records, type, nsec, body);
    } else if (type == PERF_RECORD_COMM) {
        bytes_u32(&body);
        int tid = (int)bytes_u32(&body);
        import_rename(records->file, nsec, tid, body.at, body.left);
    } else if (type == PERF_RECORD_FORK) {
        int pid = (int)bytes_u32(&body);
        bytes_u32(&body);
        int tid = (int)bytes_u32(&body);
        import_fork(records->file, nsec, (int)bytes_u32(&body), tid, pid != tid);
    }
    return NULL;
}

void perf_records_finish(struct perf_records *records)
{
    if (records->lost_in_all > records->lost)
        import_gap(records->file, import_newest(records->file),
                   records->lost_in_all - records->lost);
    if (records->undecoded)
        import_note(records->file,
                    "the formats of %" PRIu64 " tracepoint events are missing, so they have only "
                    "their raw bytes",
                    records->undecoded);
    HASH_RELEASE(records->ids, free);
    for (struct perf_counter *counter = records->counters, *next; counter; counter = next) {
        next = counter->next;
        free(counter);
    }
}
