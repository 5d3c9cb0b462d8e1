/* blktrace.c - blktrace's records, as the block tracepoints that the kernel made them from. */
#include "base/hashes.h"
#include "import/reader.h"

#include <linux/blktrace_api.h>

#define MAGIC_MASK 0xffffff00U
#define ACTION_MASK 0xffU
#define SECTOR_SHIFT 9
#define STREAMS_MAX 65536
#define VERSION_2 8 /* of records with a wider action, since Linux 6.19 */
#define VERSION_2_PADDING 12
#define NOTICES_TIMED 15
#define NOTICE_SLACK NUMBER_MSEC
#define SURVEY_RECORDS 100000
#define IS(action, category) ((action)&BLK_TC_ACT((uint32_t)BLK_TC_##category))

struct block_event {
    uint64_t sector, old_sector, new_sector;
    uint32_t dev, old_dev, nr_sector, bytes;
    int32_t error, nr_rq;
    char rwbs[8];
};

enum { DEV, SECTOR, NEW_SECTOR, NR_SECTOR, BYTES, ERROR, OLD_DEV, OLD_SECTOR, NR_RQ, RWBS, COMM };

static const struct pmev_field block_fields[] = {
    [DEV] = IMPORT_INTEGER(struct block_event, dev, false),
    [SECTOR] = IMPORT_INTEGER(struct block_event, sector, false),
    [NEW_SECTOR] = IMPORT_INTEGER(struct block_event, new_sector, false),
    [NR_SECTOR] = IMPORT_INTEGER(struct block_event, nr_sector, false),
    [BYTES] = IMPORT_INTEGER(struct block_event, bytes, false),
    [ERROR] = IMPORT_INTEGER(struct block_event, error, true),
    [OLD_DEV] = IMPORT_INTEGER(struct block_event, old_dev, false),
    [OLD_SECTOR] = IMPORT_INTEGER(struct block_event, old_sector, false),
    [NR_RQ] = IMPORT_INTEGER(struct block_event, nr_rq, true),
    [RWBS] = IMPORT_FIELD(struct block_event, rwbs, .kind = PMEV_STRING),
    [COMM] = IMPORT_FIELD(struct pmev_event, comm, .kind = PMEV_STRING, .place = PMEV_HEADER),
};

#define HAS(field) (1U << (field))
#define EXTENT (HAS(DEV) | HAS(SECTOR) | HAS(NR_SECTOR) | HAS(RWBS))

static const struct {
    const char *probe;
    unsigned fields;
} actions[] = {
    [__BLK_TA_QUEUE] = { "block:block_bio_queue", EXTENT | HAS(COMM) },
    [__BLK_TA_BACKMERGE] = { "block:block_bio_backmerge", EXTENT | HAS(COMM) },
    [__BLK_TA_FRONTMERGE] = { "block:block_bio_frontmerge", EXTENT | HAS(COMM) },
    [__BLK_TA_GETRQ] = { "block:block_getrq", EXTENT | HAS(COMM) },
    [__BLK_TA_SLEEPRQ] = { "block:block_sleeprq", EXTENT | HAS(COMM) },
    [__BLK_TA_REQUEUE] = { "block:block_rq_requeue", EXTENT },
    [__BLK_TA_ISSUE] = { "block:block_rq_issue", EXTENT | HAS(BYTES) | HAS(COMM) },
    [__BLK_TA_COMPLETE] = { "block:block_rq_complete", EXTENT | HAS(ERROR) },
    [__BLK_TA_PLUG] = { "block:block_plug", HAS(COMM) },
    [__BLK_TA_UNPLUG_IO] = { "block:block_unplug", HAS(NR_RQ) | HAS(COMM) },
    [__BLK_TA_UNPLUG_TIMER] = { "block:block_unplug", HAS(NR_RQ) | HAS(COMM) },
    [__BLK_TA_INSERT] = { "block:block_rq_insert", EXTENT | HAS(BYTES) | HAS(COMM) },
    [__BLK_TA_SPLIT] = { "block:block_split",
                         (EXTENT & ~HAS(NR_SECTOR)) | HAS(NEW_SECTOR) | HAS(COMM) },
    [__BLK_TA_BOUNCE] = { "block:block_bio_bounce", EXTENT | HAS(COMM) },
    [__BLK_TA_REMAP] = { "block:block_bio_remap", EXTENT | HAS(OLD_DEV) | HAS(OLD_SECTOR) },
    [__BLK_TA_ABORT] = { "block:block_rq_abort", EXTENT },
    [__BLK_TA_DRV_DATA] = { "blktrace:driver_data", EXTENT },
    [__BLK_TA_DRV_DATA + 1] = { "blktrace:zone_plug", EXTENT },
    [__BLK_TA_DRV_DATA + 2] = { "blktrace:zone_unplug", EXTENT },
};

/* The kernel numbers the records of each device on each CPU. */
struct stream {
    uint64_t key;
    uint32_t sequence;
    UT_hash_handle hh;
};

struct blktrace {
    struct import_file *file;
    struct import_probe *probes[ARRAY_COUNT(actions)], *message;
    struct stream *streams, *recent;
    uint64_t genesis; /* what blkparse -d took from the times of all but notices, or 0 */
};

static bool find_order(struct bytes *bytes)
{
    struct bytes start = *bytes;
    uint32_t magic = bytes_u32(&start);

    bytes->swapped = (magic & MAGIC_MASK) != BLK_IO_TRACE_MAGIC;
    return !bytes->swapped || (__builtin_bswap32(magic) & MAGIC_MASK) == BLK_IO_TRACE_MAGIC;
}

/* blktrace leaves an empty file for a CPU that did nothing. */
static bool recognises(struct bytes bytes)
{
    return bytes.left == 0 || find_order(&bytes);
}

static void check_sequence(struct blktrace *reader, const struct blk_io_trace *trace)
{
    uint64_t key = (uint64_t)trace->device << 32 | trace->cpu;
    struct stream *stream = reader->recent;

    if (!stream || stream->key != key)
        HASH_FIND(hh, reader->streams, &key, sizeof(key), stream);
    if (!stream) {
        if (HASH_COUNT(reader->streams) == STREAMS_MAX || !(stream = calloc(1, sizeof(*stream))))
            return;
        stream->key = key;
        HASH_ADD(hh, reader->streams, key, sizeof(key), stream);
    } else if ((int32_t)(trace->sequence - stream->sequence) > 1) {
        import_gap(reader->file, trace->time, trace->sequence - stream->sequence - 1);
    }
    stream->sequence = trace->sequence;
    reader->recent = stream;
}

static void spell_flags(uint32_t action, uint32_t bytes, char *to)
{
    if (IS(action, FLUSH))
        *to++ = 'F';
    if (IS(action, DISCARD))
        *to++ = 'D';
    else if (IS(action, WRITE))
        *to++ = 'W';
    else
        *to++ = bytes ? 'R' : 'N';
    if (IS(action, FUA))
        *to++ = 'F';
    if (IS(action, AHEAD))
        *to++ = 'A';
    if (IS(action, SYNC))
        *to++ = 'S';
    if (IS(action, META))
        *to = 'M';
}

static struct import_probe *probe_for(struct blktrace *reader, unsigned action)
{
    struct pmev_field fields[ARRAY_COUNT(block_fields)];
    size_t count = 0;

    if (reader->probes[action])
        return reader->probes[action];
    for (size_t i = 0; i < ARRAY_COUNT(block_fields); i++)
        if (actions[action].fields & HAS(i))
            fields[count++] = block_fields[i];
    reader->probes[action] = import_probe(reader->file, actions[action].probe);
    import_describe(reader->file, reader->probes[action], fields, count);
    return reader->probes[action];
}

static void add_event(struct blktrace *reader, struct import_probe *probe,
                      const struct blk_io_trace *trace, const void *data, size_t size)
{
    import_event(reader->file, probe,
                 &(struct pmev_event){ trace->time, (int32_t)trace->cpu, -1, (int32_t)trace->pid,
                                       .size = size, .data = data });
}

static void read_action(struct blktrace *reader, const struct blk_io_trace *trace,
                        struct bytes extra)
{
    unsigned action = trace->action & ACTION_MASK;
    struct block_event event = { .sector = trace->sector,
                                 .dev = trace->device,
                                 .nr_sector = trace->bytes >> SECTOR_SHIFT,
                                 .bytes = trace->bytes,
                                 .error = (int16_t)trace->error };

    check_sequence(reader, trace);
    if (action >= ARRAY_COUNT(actions) || !actions[action].probe) {
        import_gap(reader->file, trace->time, 1);
        return;
    }
    spell_flags(trace->action, trace->bytes, event.rwbs);
    extra.swapped = !HOST_IS_BIG_ENDIAN;
    if (action == __BLK_TA_REMAP) {
        event.old_dev = bytes_u32(&extra);
        bytes_u32(&extra);
        event.old_sector = bytes_u64(&extra);
    } else {
        event.new_sector = bytes_u64(&extra);
        event.nr_rq = (int32_t)event.new_sector;
    }
    add_event(reader, probe_for(reader, action), trace, &event, sizeof(event));
}

static void read_notice(struct blktrace *reader, const struct blk_io_trace *trace,
                        struct bytes extra)
{
    static const struct pmev_field text = { "text", .place = PMEV_TAIL, .kind = PMEV_STRING };
    unsigned notice = trace->action & ACTION_MASK;

    if (notice == __BLK_TN_PROCESS) {
        uint64_t slack = reader->genesis && trace->time > NOTICE_SLACK ? NOTICE_SLACK : 0;
        import_rename(reader->file, trace->time - slack, (int)trace->pid, extra.at, extra.left);
    } else if (notice == __BLK_TN_TIMESTAMP) {
        uint64_t wall = bytes_u32(&extra) * NUMBER_SEC;
        wall += bytes_u32(&extra);
        if (!extra.failed)
            import_set_origin(reader->file, wall - trace->time);
    } else if (notice == __BLK_TN_MESSAGE) {
        if (!reader->message) {
            reader->message = import_probe(reader->file, "blktrace:message");
            import_describe(reader->file, reader->message, &text, 1);
        }
        add_event(reader, reader->message, trace, extra.at, extra.left);
    }
}

/* Returns NULL, or what is wrong.  The upper half of a wide action is only about zoned disks. */
static const char *take_record(struct bytes *from, struct blk_io_trace *trace, struct bytes *extra)
{
    struct bytes bytes = *from; /* a copy stays in registers */

    trace->magic = bytes_u32(&bytes);
    bool is_wide = trace->magic == (BLK_IO_TRACE_MAGIC | VERSION_2);
    trace->sequence = bytes_u32(&bytes);
    trace->time = bytes_u64(&bytes);
    trace->sector = bytes_u64(&bytes);
    trace->bytes = bytes_u32(&bytes);
    if (!is_wide)
        trace->action = bytes_u32(&bytes);
    trace->pid = bytes_u32(&bytes);
    if (is_wide)
        trace->action = (uint32_t)bytes_u64(&bytes);
    trace->device = bytes_u32(&bytes);
    trace->cpu = bytes_u32(&bytes);
    trace->error = bytes_u16(&bytes);
    uint16_t size = bytes_u16(&bytes);
    bytes_take(&bytes, is_wide ? VERSION_2_PADDING : 0);
    *extra = bytes_part(&bytes, size);
    *from = bytes;
    if (bytes.failed)
        return "the file ends inside a record";
    if (!is_wide && trace->magic != (BLK_IO_TRACE_MAGIC | BLK_IO_TRACE_VERSION))
        return "what follows is not a blktrace record of version 7 or 8";
    if (trace->action & __BLK_TA_CGROUP)
        bytes_u64(extra);
    return NULL;
}

static bool keeps_own_time(const struct blk_io_trace *trace)
{
    return IS(trace->action, NOTIFY) && (trace->action & ACTION_MASK) != __BLK_TN_MESSAGE;
}

static int by_size(const void *left, const void *right)
{
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

/* blkparse -d counts the times of events from the first, but not those of notices, and does not
 * say when the first was.  The kernel names a task just before that task's first event, which
 * shows it to within microseconds. */
static uint64_t find_genesis(struct bytes bytes)
{
    struct blk_io_trace trace, names[NOTICES_TIMED];
    uint64_t found[NOTICES_TIMED], earliest = UINT64_MAX;
    size_t named = 0, count = 0;
    bool has_events = false;
    struct bytes extra;

    for (int i = 0; i < SURVEY_RECORDS && !take_record(&bytes, &trace, &extra); i++) {
        if (keeps_own_time(&trace)) {
            earliest = trace.time < earliest ? trace.time : earliest;
            if ((trace.action & ACTION_MASK) == __BLK_TN_PROCESS && named + count < NOTICES_TIMED)
                names[named++] = trace;
            continue;
        }
        if (!has_events && (earliest == UINT64_MAX || trace.time > earliest / 2))
            return 0;
        has_events = true;
        for (size_t j = 0; j < named; j++) {
            if (names[j].pid == trace.pid && names[j].cpu == trace.cpu &&
                names[j].time > trace.time) {
                found[count++] = names[j].time - trace.time;
                names[j] = names[--named];
                break;
            }
        }
        if (named == 0)
            break;
    }
    qsort(found, count, sizeof(*found), by_size);
    if (count > 0)
        return found[count / 2];
    return has_events ? earliest : 0;
}

/* Returns NULL, or what is wrong. */
static const char *read_record(struct blktrace *reader, struct bytes *bytes)
{
    struct blk_io_trace trace;
    struct bytes extra;
    const char *fault = take_record(bytes, &trace, &extra);

    if (fault)
        return fault;
    if (!keeps_own_time(&trace))
        trace.time += reader->genesis;
    if (IS(trace.action, NOTIFY))
        read_notice(reader, &trace, extra);
    else
        read_action(reader, &trace, extra);
    return NULL;
}

static int read_file(struct import_file *file, struct bytes bytes, struct why *why)
{
    struct blktrace reader = { .file = file };

    (void)why;
    find_order(&bytes);
    reader.genesis = find_genesis(bytes);
    while (bytes.left > 0 && import_reached(file, bytes.at)) {
        const char *start = bytes.at, *fault = read_record(&reader, &bytes);
        if (fault) {
            import_stopped(file, start, fault);
            break;
        }
    }
    HASH_RELEASE(reader.streams, free);
    return 0;
}

const struct reader blktrace_reader = { "blktrace", recognises, read_file, .shares_clock = true };
