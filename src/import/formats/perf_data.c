/* perf_data.c - the container that perf record writes, to a file or to a pipe. */
#include "import/formats/perf_records.h"

#include <dirent.h>
#include <fnmatch.h>
#include <zstd.h>

#define PIPE_HEADER_SIZE 16
#define FEATURE_BITS 256
#define SECTION_SIZE 16
#define PLAIN_SIZE ((size_t)256 * 1024)

enum {
    TRACING_DATA = 1,
    BUILD_IDS = 2,
    HOSTNAME = 3,
    RELEASE = 4,
    MACHINE = 6,
    EVENT_DESC = 12,
    DIRECTORY = 24,
    CLOCK_DATA = 29
};
enum {
    RECORD_ATTR = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_AUXTRACE = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
};
enum { UPDATE_NAME = 2 };

struct perf_data {
    struct perf_records records;
    ZSTD_DStream *zstd;
    char *plain; /* starts with the part of a record that the last compressed one left */
    size_t plain_size;
    const char *directory; /* that the file is in, if that was named */
    bool has_hardware_trace, is_directory, swapped;
};

struct record {
    uint32_t type;
    uint16_t misc;
    struct bytes body;
};

static bool recognises(struct bytes bytes)
{
    return BYTES_SKIP(&bytes, "PERFILE2") || BYTES_SKIP(&bytes, "2ELIFREP");
}

static struct bytes take_section(struct bytes whole, struct bytes *from)
{
    whole = bytes_after(whole, bytes_u64(from));
    uint64_t size = bytes_u64(from);
    whole.failed |= from->failed;
    return bytes_part(&whole, size);
}

static void read_tracing_data(struct perf_records *records, struct bytes bytes)
{
    if (records->tracing || !(records->tracing = tracing_data_new(records->file)))
        return;
    tracing_data_start(records->tracing, &bytes);
    for (enum tracing_part part = 0; part < TRACING_TASKS; part++)
        tracing_data_read(records->tracing, part, &bytes);
}

static void read_names(struct perf_records *records, struct bytes bytes)
{
    uint32_t count = bytes_u32(&bytes), attr_size = bytes_u32(&bytes);

    for (uint32_t i = 0; i < count && !bytes.failed; i++) {
        bytes_take(&bytes, attr_size);
        uint64_t id_count = bytes_u32(&bytes);
        struct bytes name = bytes_part(&bytes, bytes_u32(&bytes));
        struct bytes ids = bytes_part(&bytes, id_count * sizeof(uint64_t));
        perf_records_name(records, bytes_u64(&ids), name);
    }
}

/* The body has failed if the record is not whole. */
static struct record take_record(struct bytes *bytes)
{
    struct record record = { .type = bytes_u32(bytes) };

    record.misc = bytes_u16(bytes);
    record.body = bytes_part(bytes, (uint64_t)bytes_u16(bytes) - sizeof(uint64_t));
    return record;
}

static void read_feature(struct perf_data *reader, uint64_t feature, struct bytes bytes)
{
    struct perf_records *records = &reader->records;

    if (feature == TRACING_DATA) {
        read_tracing_data(records, bytes);
    } else if (feature == EVENT_DESC) {
        read_names(records, bytes);
    } else if (feature == DIRECTORY) {
        reader->is_directory = true;
    } else if (feature == HOSTNAME) {
        struct bytes name = bytes_part(&bytes, bytes_u32(&bytes));
        import_set_host(records->file, name.at, name.left);
        perf_stacks_learn_fact(records->stacks, PERF_HOST, name);
    } else if (feature == RELEASE || feature == MACHINE) {
        bytes_u32(&bytes);
        perf_stacks_learn_fact(records->stacks, feature == RELEASE ? PERF_RELEASE : PERF_MACHINE,
                               bytes);
        if (feature == MACHINE)
            import_set_machine(records->file, bytes_string(&bytes));
    } else if (feature == BUILD_IDS) {
        for (struct record record; !(record = take_record(&bytes)).body.failed;)
            perf_stacks_learn(records->stacks, RECORD_BUILD_ID, record.misc, 0, record.body);
    } else if (feature == CLOCK_DATA) {
        bytes_u64(&bytes);
        uint64_t wall = bytes_u64(&bytes), clock = bytes_u64(&bytes);
        if (!bytes.failed)
            import_set_origin(records->file, wall - clock);
    }
}

/* Compressed records are one stream, and a record inside it may lie across two. */
static const char *read_compressed(struct perf_data *reader, struct bytes body)
{
    ZSTD_inBuffer in = { body.at, body.left, 0 };

    if ((!reader->zstd && !(reader->zstd = ZSTD_createDStream())) ||
        (!reader->plain && !(reader->plain = malloc(PLAIN_SIZE))))
        return "out of memory";
    for (bool full = true; full || in.pos < in.size;) {
        ZSTD_outBuffer out = { reader->plain, PLAIN_SIZE, reader->plain_size };
        if (out.pos == out.size || ZSTD_isError(ZSTD_decompressStream(reader->zstd, &out, &in)))
            return "a compressed record is damaged";
        full = out.pos == out.size;
        struct bytes rest = { reader->plain, out.pos, body.swapped, false }, ahead = rest;
        for (struct record record; !(record = take_record(&ahead)).body.failed; rest = ahead) {
            const char *fault =
                perf_records_add(&reader->records, record.type, record.misc, record.body);
            if (fault)
                return fault;
        }
        memmove(reader->plain, rest.at, rest.left);
        reader->plain_size = rest.left;
    }
    return NULL;
}

/* Returns NULL, or what is wrong. */
static const char *read_record(struct perf_data *reader, struct bytes *bytes)
{
    struct record record = take_record(bytes);
    struct bytes body = record.body, attr;
    uint64_t number;

    switch (body.failed ? 0 : record.type) {
    case 0:
        break;
    case RECORD_ATTR:
        attr = bytes_after(body, sizeof(uint32_t));
        attr = bytes_part(&body, bytes_u32(&attr));
        return perf_records_declare(&reader->records, attr, body);
    case RECORD_TRACING_DATA:
        read_tracing_data(&reader->records, bytes_part(bytes, bytes_u32(&body)));
        break;
    case RECORD_AUXTRACE:
        reader->has_hardware_trace = true;
        bytes_take(bytes, bytes_u64(&body));
        break;
    case RECORD_EVENT_UPDATE:
        if (bytes_u64(&body) == UPDATE_NAME) {
            number = bytes_u64(&body);
            perf_records_name(&reader->records, number, body);
        }
        break;
    case RECORD_FEATURE:
        number = bytes_u64(&body);
        read_feature(reader, number, body);
        break;
    case RECORD_COMPRESSED:
        return read_compressed(reader, body);
    case RECORD_COMPRESSED2:
        return read_compressed(reader, bytes_part(&body, bytes_u64(&body)));
    default:
        return perf_records_add(&reader->records, record.type, record.misc, body);
    }
    return bytes->failed ? "the file ends inside a record, or the record's size is wrong" : NULL;
}

/* fault is NULL, or what to say if the records themselves are whole. */
static void read_records(struct perf_data *reader, struct bytes bytes, const char *fault)
{
    struct import_file *file = reader->records.file;

    while (bytes.left > 0 && import_reached(file, bytes.at)) {
        const char *start = bytes.at, *wrong = read_record(reader, &bytes);
        if (wrong) {
            import_stopped(file, start, wrong);
            return;
        }
    }
    if (reader->plain_size > 0)
        fault = "the file ends inside a compressed record";
    if (fault)
        import_stopped(file, bytes.at, fault);
}

/* Returns whether they are all there. */
static bool read_features(struct perf_data *reader, struct bytes whole, struct bytes bitmap,
                          struct bytes table)
{
    struct bytes first = bitmap;
    /* Its words are the writer's longs.  Every file has a host name, which shows their size. */
    bool is_narrow = !(bytes_u64(&first) & 1U << HOSTNAME);
    unsigned width = is_narrow ? 32 : 64;
    bool complete = true;

    for (unsigned base = 0; base < FEATURE_BITS; base += width) {
        for (uint64_t bits = is_narrow ? bytes_u32(&bitmap) : bytes_u64(&bitmap); bits;
             bits &= bits - 1) {
            struct bytes section = take_section(whole, &table);
            complete &= !section.failed;
            if (!section.failed)
                read_feature(reader, base + (unsigned)__builtin_ctzll(bits), section);
        }
    }
    return complete;
}

static int read_sections(struct perf_data *reader, struct bytes whole, struct bytes header,
                         struct why *why)
{
    uint64_t attr_size = bytes_u64(&header);
    struct bytes attrs = take_section(whole, &header);
    struct bytes data = bytes_after(whole, bytes_u64(&header));
    uint64_t size = bytes_u64(&header);

    bytes_take(&header, SECTION_SIZE);
    if (header.failed || attrs.failed || data.failed || attr_size <= SECTION_SIZE)
        return why_set(why, -EINVAL, "the header is cut short or damaged, so no event can be read");
    while (attrs.left > 0) {
        struct bytes attr = bytes_part(&attrs, attr_size - SECTION_SIZE);
        const char *fault =
            perf_records_declare(&reader->records, attr, take_section(whole, &attrs));
        if (fault)
            return why_set(why, -EINVAL, "%s", fault);
    }
    if (size == 0 || size > data.left) {
        read_records(reader, data, size ? "the file is cut short" : "perf did not finish the file");
        return 0;
    }
    bool complete = read_features(reader, whole, header, bytes_after(data, size));
    if (reader->is_directory && !reader->directory)
        return why_set(why, -ENOTSUP,
                       "this is part of what perf record --threads wrote; name its directory");
    read_records(reader, bytes_part(&data, size),
                 complete ? NULL : "the descriptions that follow the events are cut short");
    return 0;
}

static int read_whole(void *context, struct bytes whole, struct why *why)
{
    struct perf_data *reader = context;

    if (!recognises(whole))
        return why_set(why, -EINVAL, "its file data is not perf's");
    if (!(reader->records.stacks = perf_stacks_new(reader->records.file)))
        return why_no_memory(why);
    reader->swapped = whole.swapped = (*whole.at == '2') != HOST_IS_BIG_ENDIAN;
    struct bytes header = bytes_after(whole, sizeof(uint64_t));
    if (bytes_u64(&header) != PIPE_HEADER_SIZE)
        return read_sections(reader, whole, header, why);
    read_records(reader, header, NULL);
    return 0;
}

static void finish(struct perf_data *reader)
{
    if (reader->has_hardware_trace)
        import_note(reader->records.file,
                    "its hardware trace is left out; perf inject --itrace makes samples of it");
    perf_records_finish(&reader->records);
    ZSTD_freeDStream(reader->zstd);
    free(reader->plain);
}

static int read_file(struct import_file *file, struct bytes whole, struct why *why)
{
    struct perf_data reader = { .records.file = file };
    int code = read_whole(&reader, whole, why);

    finish(&reader);
    return code;
}

static bool recognises_directory(const char *path)
{
    char data[PATH_MAX], magic[sizeof(uint64_t)];
    FILE *file =
        snprintf(data, sizeof(data), "%s/data", path) < PATH_MAX ? fopen(data, "re") : NULL;
    size_t size = file ? fread(magic, 1, sizeof(magic), file) : 0;

    if (file)
        fclose(file);
    return recognises((struct bytes){ .at = magic, .left = size });
}

/* Each has only records, and is compressed by itself. */
static int read_thread(void *context, struct bytes bytes, struct why *why)
{
    struct perf_data *reader = context;

    (void)why;
    ZSTD_freeDStream(reader->zstd);
    reader->zstd = NULL;
    reader->plain_size = 0;
    bytes.swapped = reader->swapped;
    read_records(reader, bytes, NULL);
    return 0;
}

static int is_of_thread(const struct dirent *entry)
{
    return fnmatch("data.+([0-9])", entry->d_name, FNM_EXTMATCH) == 0;
}

static int read_directory(struct import_file *file, const char *directory, struct why *why)
{
    struct perf_data reader = { .records.file = file, .directory = directory };
    struct dirent **threads = NULL;
    char path[PATH_MAX + NAME_MAX + 1];

    snprintf(path, sizeof(path), "%s/data", directory);
    int code = import_part(file, path, read_whole, &reader, why);
    int count = scandir(directory, &threads, is_of_thread, versionsort);
    if (count < 0)
        code = why_set(why, -errno, "%s", strerror(errno));
    for (int i = 0; i < count; i++) {
        snprintf(path, sizeof(path), "%s/%s", directory, threads[i]->d_name);
        if (code >= 0)
            code = import_part(file, path, read_thread, &reader, why);
        free(threads[i]);
    }
    free((void *)threads);
    finish(&reader);
    return code;
}

const struct reader perf_data_reader = { "perf.data", recognises, read_file,
                                         .recognises_directory = recognises_directory,
                                         .read_directory = read_directory };
