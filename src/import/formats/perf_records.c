#include "import/formats/perf_records.h"

#include <ctype.h>
#include <inttypes.h>
#include <linux/perf_event.h>

#include "base/hashes.h"

#define SAMPLE_ID_ALL_BIT 18
#define FORMAT_LOST (1U << 4)
#define BRANCH_HAS_INDEX (1U << 17)
#define BRANCH_HAS_COUNTERS (1U << 19)
#define HAS_STACK (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)
#define IDS_MAX (1 << 20)
#define BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define AFTER_TIME (PERF_SAMPLE_ID | AFTER_ID | PERF_SAMPLE_IDENTIFIER)

struct perf_counter {
    uint32_t type;
    uint64_t config, period, sample_type, read_format, branch_format, register_mask;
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

/* Only so that ip and addr are printed as the addresses that they are. */
static const char sample_format[] =
    "name: sample\nID: 0\nformat:\n"
    "\tfield:void * ip;\toffset:0;\tsize:8;\tsigned:0;\n"
    "\tfield:void * addr;\toffset:16;\tsize:8;\tsigned:0;\n\nprint fmt: \"\"\n";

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
    struct bytes newer = bytes_after(*attr, 3 * sizeof(uint64_t)); /* zeros in an old file */
    counter->branch_format = bytes_u64(&newer);
    counter->register_mask = bytes_u64(&newer);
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
    records->tracepoints_have_stacks |= counter->type == PERF_TYPE_TRACEPOINT &&
                                        counter->sample_type & HAS_STACK && !records->has_samples;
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
    size_t size = 0;

    for (; members; members &= members - 1) /* they are few, and popcount is a call on plain x86 */
        size += sizeof(uint64_t);
    return size;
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
                        const struct pmev_event *event, const struct perf_chain *chain)
{
    struct pmev_event joined = perf_stacks_attach(records->stacks, event, chain);

    if (!counter->probe) {
        struct pmev_field fields[ARRAY_COUNT(sample_fields) + 1];
        size_t count = ARRAY_COUNT(sample_fields) - !(counter->sample_type & PERF_SAMPLE_ADDR);

        memcpy(fields, sample_fields, sizeof(sample_fields));
        fields[count] = perf_stacks_field(records->stacks);
        if (probe_for(records, counter, fields, count + 1))
            counter->probe->format = sample_format;
    }
    import_event(records->file, counter->probe, &joined);
}

static void add_tracepoint(struct perf_records *records, struct perf_counter *counter,
                           const struct pmev_event *event, const struct perf_chain *chain)
{
    const struct pmev_event *whole = event;
    struct pmev_event joined;

    if (records->tracing && records->tracepoints_have_stacks) {
        tracing_data_extend(records->tracing, perf_stacks_field(records->stacks));
        joined = perf_stacks_attach(records->stacks, event, chain);
        whole = &joined;
    }
    if (whole->size > IMPORT_EVENT_MAX) {
        import_refuse(records->file);
    } else if (!records->tracing || !tracing_data_add(records->tracing, whole)) {
        records->undecoded++;
        import_event(records->file, probe_for(records, counter, &raw_field, 1), event);
    }
}

/* Takes what follows the raw bytes, as far as the copy of the user's stack. */
static void take_user_state(const struct perf_counter *counter, struct bytes *body,
                            struct perf_chain *chain)
{
    uint64_t members = counter->sample_type;

    if (members & PERF_SAMPLE_BRANCH_STACK) {
        uint64_t count = (uint32_t)bytes_u64(body);
        bytes_take(body, size_of(counter->branch_format & BRANCH_HAS_INDEX) +
                             count * (3 * sizeof(count) +
                                      size_of(counter->branch_format & BRANCH_HAS_COUNTERS)));
    }
    uint64_t abi = take_if(body, members & PERF_SAMPLE_REGS_USER);
    chain->registers = bytes_part(body, abi ? size_of(counter->register_mask) : 0);
    chain->register_mask = abi == PERF_SAMPLE_REGS_ABI_64 ? counter->register_mask : 0;
    chain->copy = bytes_part(body, take_if(body, members & PERF_SAMPLE_STACK_USER));
    chain->copy = bytes_part(&chain->copy, take_if(body, chain->copy.left));
}

/* With -e '{a,b}:S' only the leader samples, and reads the rest.  As in perf script, each counter
 * that has moved has a sample, whose period is how far. */
static void add_group(struct perf_records *records, const struct perf_counter *leader,
                      struct bytes values, struct sample *sample, const struct pmev_event *event,
                      const struct perf_chain *chain)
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
        add_counted(records, entry->counter, event, chain);
    }
}

static const char *add_sample(struct perf_records *records, uint16_t misc, struct bytes body)
{
    struct perf_counter *counter = counter_of_sample(records, body);
    struct sample sample;
    struct pmev_event event = { 0, -1, -1, -1, sizeof(sample), .data = &sample };

    if (!counter)
        return "a sample is of an event that was not described";
    take_sample(counter, &body, &event, &sample);
    struct bytes values =
        counter->sample_type & PERF_SAMPLE_READ ? take_values(counter, &body) : (struct bytes){ 0 };
    uint64_t depth = (uint32_t)take_if(&body, counter->sample_type & PERF_SAMPLE_CALLCHAIN);
    struct perf_chain chain = { bytes_part(&body, depth * sizeof(uint64_t)),
                                .is_sample = !has_raw(counter), .copy.at = "",
                                .ip = has_raw(counter) ? 0 : sample.ip,
                                .is_in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) !=
                                                PERF_RECORD_MISC_USER };
    struct bytes raw =
        bytes_part(&body, counter->sample_type & PERF_SAMPLE_RAW ? bytes_u32(&body) : 0);
    if (counter->sample_type & PERF_SAMPLE_STACK_USER)
        take_user_state(counter, &body, &chain);
    if (body.failed)
        return "a sample is too short for what it holds";
    records->has_samples = true;
    if (values.left > 0)
        add_group(records, counter, values, &sample, &event, &chain);
    else if (!has_raw(counter))
        add_counted(records, counter, &event, &chain);
    event.data = raw.at;
    event.size = (uint32_t)raw.left;
    if (has_raw(counter))
        add_tracepoint(records, counter, &event, &chain);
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

const char *perf_records_add(struct perf_records *records, uint32_t type, uint16_t misc,
                             struct bytes body)
{
    if (!records->counters)
        return type == PERF_RECORD_SAMPLE ? "a sample comes before any event is described" : NULL;
    if (type == PERF_RECORD_SAMPLE)
        return add_sample(records, misc, body);

    uint64_t nsec = time_of(records, body);
    perf_stacks_learn(records->stacks, type, misc, nsec, body);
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
