/* trace_dat.c - trace-cmd's files.  libtracecmd gives the records and their times.  It keeps the
 * text of the formats to itself and refuses a file that is cut short, so the header is read here
 * too. */
#include "import/formats/tracing_data.h"
#include "import/lines.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <trace-cmd.h>
#include <unistd.h>
#include <zstd.h>

#define CPUS_MAX 8192
#define FIRST_SECTION 16 /* the id of TRACING_HEADERS in version 7 */
#define SECTION_MAX ((uint32_t)256 << 20)
#define RELEASE_STEP ((size_t)1 << 20)
#define LABEL(bytes, literal) bytes_skip(bytes, literal, sizeof(literal))

#define BUFFERS_MAX 256
#define UPTIME_TICK (10 * NUMBER_MSEC) /* the kernel counts that clock in USER_HZ */

enum {
    OPTION_DATE = 1,
    OPTION_BUFFER = 3,
    OPTION_TRACE_CLOCK = 4,
    OPTION_UNAME = 5,
    OPTION_TSC_TO_NSEC = 14,
    OPTION_UNKNOWN = 0x7f7f,
};

/* An instance's.  The top one has no name. */
struct buffer {
    char name[NAME_MAX + 1], clock[32];
    uint32_t page_size;
};

struct trace_dat {
    struct import_file *file;
    struct tracing_data *data;
    struct bytes whole;
    uint32_t page_size, cpus; /* the first is that of the buffer being read */
    struct buffer buffers[BUFFERS_MAX];
    size_t buffer_count;
    long double tick; /* in nanoseconds, or 0 if the library's times are those */
    uint64_t date;    /* what the library adds to each time */
    bool has_clocks, converts_cycles, has_ticks;
    int mended; /* a copy whose tables stop where the file does, or -1 */
    bool cut, mend_failed;
    size_t done;
    uint64_t undescribed;
    struct import_probe *bprint;
    struct trace_seq text;
};

static bool recognises(struct bytes bytes)
{
    return BYTES_SKIP(&bytes, TRACING_DATA_MAGIC);
}

/* Changes the copy, which the first call makes. */
static void mend(struct trace_dat *reader, const char *at, const void *value, size_t size)
{
    if (!reader->cut) {
        reader->cut = true;
        reader->mended = import_scratch(reader->file);
        for (struct bytes rest = reader->whole; rest.left > 0 && !reader->mend_failed;) {
            ssize_t done =
                write(reader->mended, rest.at, rest.left < RELEASE_STEP ? rest.left : RELEASE_STEP);
            reader->mend_failed = done <= 0 || !bytes_take(&rest, (size_t)done) ||
                                  !import_reached(reader->file, rest.at);
        }
    }
    reader->mend_failed |= pwrite(reader->mended, value, size, at - reader->whole.at) < 0;
}

static void add_buffer(struct trace_dat *reader, const char *name, struct text clock,
                       uint32_t page_size)
{
    if (reader->buffer_count == BUFFERS_MAX)
        return;
    struct buffer *buffer = &reader->buffers[reader->buffer_count++];

    text_copy(buffer->name, sizeof(buffer->name), text_from(name));
    text_copy(buffer->clock, sizeof(buffer->clock), clock);
    buffer->page_size = page_size;
}

/* The table has an offset and a size for each CPU, and may be followed by the text of the file
 * trace_clock.  Returns whether it is all there. */
static bool check_table(struct trace_dat *reader, const char *name, struct bytes table)
{
    table.failed |= !LABEL(&table, "flyrecord");
    for (uint32_t cpu = 0; cpu < reader->cpus && !table.failed; cpu++) {
        size_t there = bytes_after(reader->whole, bytes_u64(&table)).left;
        const char *at = table.at;

        if (bytes_u64(&table) > there) {
            uint64_t size = there - there % reader->page_size;
            size = table.swapped ? __builtin_bswap64(size) : size;
            mend(reader, at, &size, sizeof(size));
        }
    }
    struct bytes after = table;
    struct text clocks = text_first(text_of(bytes_part(&after, bytes_u64(&after))), 512);
    text_take_until(&clocks, '[');
    add_buffer(reader, name, text_take_until(&clocks, ']'), reader->page_size);
    return !table.failed;
}

/* "Linux HOST RELEASE MACHINE" */
static void read_uname(struct trace_dat *reader, struct bytes value)
{
    const char *text = bytes_string(&value);

    if (strncmp(text, "Linux ", strlen("Linux ")) != 0)
        return;
    import_set_host(reader->file, text + strlen("Linux "), strlen(text) - strlen("Linux "));
    import_set_machine(reader->file, strrchr(text, ' ') + 1);
}

static void read_buffer_option(struct trace_dat *reader, const char *at, struct bytes value,
                               bool has_tables)
{
    struct bytes table = bytes_after(reader->whole, bytes_u64(&value));
    const char *name = bytes_string(&value);

    if (!has_tables) {
        const char *clock = bytes_string(&value);
        add_buffer(reader, name, text_from(clock), bytes_u32(&value));
    } else if (!check_table(reader, name, table)) {
        mend(reader, at, &(uint16_t){ OPTION_UNKNOWN }, sizeof(uint16_t));
    }
}

static void read_options(struct trace_dat *reader, struct bytes *bytes, bool has_tables)
{
    for (const char *at = bytes->at; !bytes->failed; at = bytes->at) {
        uint16_t option = bytes_u16(bytes);
        if (option == 0)
            break;
        struct bytes value = bytes_part(bytes, bytes_u32(bytes));
        if (option == OPTION_UNAME)
            read_uname(reader, value);
        else if (option == OPTION_BUFFER && !value.failed)
            read_buffer_option(reader, at, value, has_tables);
        else if (option == OPTION_DATE)
            reader->date = strtoull(bytes_string(&value), NULL, 0) * 1000;
        reader->has_clocks |= option == OPTION_TRACE_CLOCK;
        reader->converts_cycles |= option == OPTION_TSC_TO_NSEC;
    }
}

static int read_version_6(struct trace_dat *reader, struct bytes bytes, struct why *why)
{
    for (enum tracing_part part = 0; part < TRACING_PARTS; part++)
        tracing_data_read(reader->data, part, &bytes);
    reader->cpus = bytes_u32(&bytes);
    if (LABEL(&bytes, "options  "))
        read_options(reader, &bytes, true);
    if (LABEL(&bytes, "latency  "))
        return why_set(why, -EINVAL, "this holds a latency tracer's report, not events");
    if (reader->cpus > CPUS_MAX || !check_table(reader, "", bytes))
        return why_set(why, -EINVAL, "the header is cut short or damaged, so no event can be read");
    for (size_t i = 0; i < reader->buffer_count && !reader->has_clocks; i++)
        reader->buffers[i].clock[0] = '\0';
    if (reader->mend_failed)
        return why_set(why, -EIO, "it is cut short, and there is no room to mend a copy");
    return 0;
}

/* Returns memory that body now refers to, for the caller to free. */
static char *unpack_section(struct bytes *body)
{
    uint32_t packed_size = bytes_u32(body), size = bytes_u32(body);
    const char *packed = bytes_take(body, packed_size);
    char *plain = packed && size <= SECTION_MAX ? malloc(size + 1) : NULL;

    if (plain && ZSTD_decompress(plain, size, packed, packed_size) == size)
        *body = (struct bytes){ plain, size, body->swapped, false };
    else
        body->failed = true;
    return plain;
}

static bool read_section(struct trace_dat *reader, struct bytes *bytes)
{
    uint16_t id = bytes_u16(bytes);
    bool is_packed = bytes_u16(bytes) & TRACECMD_SEC_FL_COMPRESS;

    bytes_u32(bytes);
    struct bytes body = bytes_part(bytes, bytes_u64(bytes));
    if (id != 0 && (id < FIRST_SECTION || id >= FIRST_SECTION + TRACING_PARTS))
        return !body.failed;
    char *plain = is_packed ? unpack_section(&body) : NULL;
    if (id == 0)
        read_options(reader, &body, false);
    else
        tracing_data_read(reader->data, id - FIRST_SECTION, &body);
    free(plain);
    return !body.failed;
}

static int read_version_7(struct trace_dat *reader, struct bytes bytes, struct why *why)
{
    const char *compression = bytes_string(&bytes);

    if (!bytes.failed && strcmp(compression, "none") != 0 && strcmp(compression, "zstd") != 0)
        return why_set(why, -ENOTSUP,
                       "it is compressed with %.20s; use trace-cmd convert --compression zstd",
                       compression);
    bytes_string(&bytes);
    bytes_u64(&bytes);
    do {
        const char *start = bytes.at;
        if (!read_section(reader, &bytes))
            return why_set(why, -EINVAL,
                           "it is cut short or damaged in the section at byte %td, and version 7 "
                           "keeps the index of its events at the end, so none can be read",
                           start - reader->whole.at);
    } while (bytes.left > 0);
    return 0;
}

/* trace_printk() stores its arguments, and only the library knows how to print them. */
static void add_bprint(struct trace_dat *reader, struct tep_handle *tep, struct tep_record *record,
                       struct pmev_event *event)
{
    static const struct pmev_field buf = { "buf", .place = PMEV_TAIL, .kind = PMEV_STRING };

    if (!reader->bprint) {
        reader->bprint = import_probe(reader->file, "ftrace:bprint");
        import_describe(reader->file, reader->bprint, &buf, 1);
    }
    trace_seq_reset(&reader->text);
    tep_print_event(tep, &reader->text, record, "%s", TEP_PRINT_INFO);
    event->data = reader->text.buffer;
    event->size = reader->text.len;
    while (event->size > 0 && reader->text.buffer[event->size - 1] == '\n')
        event->size--;
    import_event(reader->file, reader->bprint, event);
}

static void add_record(struct trace_dat *reader, struct tep_handle *tep, struct tep_record *record,
                       int bprint_id)
{
    struct bytes head = { record->data, (uint32_t)record->size, reader->whole.swapped, false };
    uint16_t id = bytes_u16(&head);

    bytes_u16(&head);
    uint64_t nsec =
        reader->tick ? import_ticks(record->ts - reader->date, reader->tick) : record->ts;
    struct pmev_event event = { nsec,         record->cpu,         -1, (int32_t)bytes_u32(&head),
                                record->size, .data = record->data };
    if (record->missed_events)
        import_gap(reader->file, nsec, record->missed_events > 0 ? record->missed_events : 0);
    bool is_whole =
        !head.failed && record->offset % reader->page_size + event.size <= reader->page_size;
    if (is_whole && id == bprint_id) {
        add_bprint(reader, tep, record, &event);
    } else if (!is_whole || !tracing_data_add(reader->data, &event)) {
        reader->undescribed++;
        import_gap(reader->file, nsec, 1);
    }
}

/* The library maps each CPU's data whole, and all that was read would count as our memory.
 * This advice loses nothing, whatever is at those addresses. */
static void release_behind(const void *data)
{
    uintptr_t end = (uintptr_t)data & ~(uintptr_t)(getpagesize() - 1);

    madvise((void *)(end - 2 * RELEASE_STEP), 2 * RELEASE_STEP, MADV_PAGEOUT);
}

static void read_cpu(struct trace_dat *reader, struct tracecmd_input *input, int cpu, int bprint_id)
{
    size_t unreleased = 0;
    bool more = true;

    for (struct tep_record *record; more && (record = tracecmd_read_data(input, cpu));) {
        add_record(reader, tracecmd_get_tep(input), record, bprint_id);
        reader->done += (uint32_t)record->record_size;
        if ((unreleased += (uint32_t)record->record_size) >= RELEASE_STEP) {
            release_behind(record->data);
            unreleased = 0;
        }
        tracecmd_free_record(record);
        more = import_reached(reader->file, bytes_after(reader->whole, reader->done).at);
    }
}

static int set_clock(struct trace_dat *reader, const char *clock, struct why *why)
{
    bool counts_cycles = strcmp(clock, "x86-tsc") == 0 || strcmp(clock, "ppc-tb") == 0;

    reader->tick = strcmp(clock, "uptime") == 0 ? UPTIME_TICK : 0;
    bool needs_rate = (counts_cycles && !reader->converts_cycles) || strcmp(clock, "counter") == 0;
    reader->has_ticks |= reader->tick || needs_rate;
    return needs_rate ? import_tick(reader->file, clock, &reader->tick, why) : 0;
}

static int read_buffer(struct trace_dat *reader, struct tracecmd_input *input, const char *name,
                       struct why *why)
{
    const struct tep_event *bprint =
        tep_find_event_by_name(tracecmd_get_tep(input), "ftrace", "bprint");
    struct tep_record *first = NULL;
    int code = 0;

    for (int cpu = 0; cpu < CPUS_MAX && !first; cpu++)
        first = tracecmd_read_data(input, cpu);
    if (!first) /* so its clock does not matter */
        return 0;
    int first_cpu = first->cpu;
    reader->tick = 0;
    for (const struct buffer *buffer = reader->buffers;
         buffer < reader->buffers + reader->buffer_count && code >= 0; buffer++) {
        if (strcmp(buffer->name, name) == 0 && buffer->page_size > 0) {
            reader->page_size = buffer->page_size;
            code = set_clock(reader, buffer->clock, why);
        }
    }
    if (code >= 0)
        add_record(reader, tracecmd_get_tep(input), first, bprint ? bprint->id : -1);
    tracecmd_free_record(first);
    for (int cpu = first_cpu; cpu < CPUS_MAX && code >= 0; cpu++)
        read_cpu(reader, input, cpu, bprint ? bprint->id : -1);
    return code;
}

static int read_events(struct trace_dat *reader, struct why *why)
{
    int fd = import_fd(reader->file) < 0
                 ? -1
                 : dup(reader->cut ? reader->mended : import_fd(reader->file));

    tracecmd_set_loglevel(TEP_LOG_NONE);
    lseek(fd, 0, SEEK_SET);
    struct tracecmd_input *top = fd < 0 ? NULL : tracecmd_open_fd(fd, TRACECMD_FL_LOAD_NO_PLUGINS);
    if (!top)
        return why_set(why, -EINVAL, "libtracecmd cannot read it: it is cut short or damaged");
    trace_seq_init(&reader->text);
    int code = read_buffer(reader, top, "", why);
    for (int i = 0; i < tracecmd_buffer_instances(top) && code >= 0; i++) {
        struct tracecmd_input *instance = tracecmd_buffer_instance_handle(top, i);
        if (instance) {
            code = read_buffer(reader, instance, tracecmd_buffer_instance_name(top, i), why);
            tracecmd_close(instance);
        } else {
            import_stopped(reader->file, reader->whole.at, "an instance cannot be read");
        }
    }
    trace_seq_destroy(&reader->text);
    tracecmd_close(top);
    return code;
}

static int read_header(struct trace_dat *reader, struct bytes bytes, struct why *why)
{
    struct tracing_start start = tracing_data_start(reader->data, &bytes);

    reader->whole.swapped = bytes.swapped;
    reader->page_size = start.page_size;
    if (start.page_size < 1024 || start.page_size > RELEASE_STEP ||
        (start.page_size & (start.page_size - 1)))
        return why_set(why, -EINVAL, "the header is cut short or damaged");
    if (strcmp(start.version, "6") == 0)
        return read_version_6(reader, bytes, why);
    if (strcmp(start.version, "7") == 0)
        return read_version_7(reader, bytes, why);
    return why_set(why, -ENOTSUP, "this is trace.dat of version %.10s, not 6 or 7", start.version);
}

static int read_file(struct import_file *file, struct bytes bytes, struct why *why)
{
    struct trace_dat reader = { file, tracing_data_new(file), bytes, .mended = -1 };
    int code = reader.data ? read_header(&reader, bytes, why) : why_no_memory(why);

    if (code >= 0)
        code = read_events(&reader, why);
    if (reader.mended >= 0)
        close(reader.mended);
    if (code >= 0 && reader.cut)
        import_stopped(file, bytes.at + bytes.left, "the file ends before its last page");
    if (reader.undescribed)
        import_note(file, "%" PRIu64 " records match none of its formats, and count as missed",
                    reader.undescribed);
    if (!reader.has_ticks && import_newest(file) > IMPORT_UPTIME_MAX)
        import_set_origin(file, 0);
    return code;
}

const struct reader trace_dat_reader = { "trace.dat", recognises, .read = read_file };
