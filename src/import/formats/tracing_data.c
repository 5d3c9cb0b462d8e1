#include "import/formats/tracing_data.h"

#include "symbols/addresses.h"

#include <inttypes.h>
#include <unistd.h>

#define IDS 65536
#define LOC_START_BITS 16

/* Of the thousands that a file describes, only those with events are parsed. */
struct tracepoint {
    char *system, *text;
    struct format *format;
    struct import_probe *probe;
    const struct pmev_field *next_comm, *next_pid;
};

struct tracing_data {
    struct import_file *file;
    bool swapped;
    int symbols; /* a file in the form of /proc/kallsyms, or -1 */
    char symbols_path[32];
    char *strings;
    struct addresses *addresses;
    struct pmev_field extra; /* if it has a name */
    struct tracepoint *by_id[IDS];
    size_t id_limit;               /* above all that are in use */
    char turned[IMPORT_EVENT_MAX]; /* an event in our own byte order */
};

static void tracepoint_free(struct tracepoint *tracepoint)
{
    if (tracepoint) {
        free(tracepoint->system);
        free(tracepoint->text);
        format_free(tracepoint->format);
    }
    free(tracepoint);
}

static void tracing_data_free(void *object)
{
    struct tracing_data *data = object;

    for (size_t i = 0; i < data->id_limit; i++)
        tracepoint_free(data->by_id[i]);
    addresses_free(data->addresses);
    if (data->symbols >= 0)
        close(data->symbols);
    free(data->strings);
    free(data);
}

struct tracing_data *tracing_data_new(struct import_file *file)
{
    struct tracing_data *data = calloc(1, sizeof(*data));

    if (data) {
        data->file = file;
        data->symbols = -1;
        import_keep(file, data, tracing_data_free);
    }
    return data;
}

struct tracing_start tracing_data_start(struct tracing_data *data, struct bytes *bytes)
{
    struct tracing_start start;

    bytes->failed |= !BYTES_SKIP(bytes, TRACING_DATA_MAGIC);
    start.version = bytes_string(bytes);
    data->swapped = bytes->swapped = (bytes_u8(bytes) != 0) != HOST_IS_BIG_ENDIAN;
    bytes_u8(bytes); /* the size of a long in the recording program, not in its kernel */
    start.page_size = bytes_u32(bytes);
    return start;
}

static void add_format(struct tracing_data *data, const char *system, struct bytes text)
{
    struct tracepoint *tracepoint = calloc(1, sizeof(*tracepoint));
    const char *label;
    unsigned long id;

    if (tracepoint && (tracepoint->system = strndup(system, NAME_MAX)) &&
        (tracepoint->text = strndup(text.at, text.left)) &&
        (label = strstr(tracepoint->text, "\nID:")) &&
        (id = strtoul(label + strlen("\nID:"), NULL, 10)) < IDS && !data->by_id[id]) {
        data->by_id[id] = tracepoint;
        data->id_limit = id < data->id_limit ? data->id_limit : id + 1;
    } else {
        tracepoint_free(tracepoint);
    }
}

static void read_formats(struct tracing_data *data, const char *system, struct bytes *bytes)
{
    for (uint32_t count = bytes_u32(bytes); count > 0 && !bytes->failed; count--)
        add_format(data, system, bytes_part(bytes, bytes_u64(bytes)));
}

/* Without them, addresses are shown as numbers. */
static void keep_symbols(struct tracing_data *data, struct bytes text)
{
    if (text.left > 0 && data->symbols < 0 && (data->symbols = import_scratch(data->file)) >= 0 &&
        write(data->symbols, text.at, text.left) == (ssize_t)text.left)
        snprintf(data->symbols_path, sizeof(data->symbols_path), "/proc/self/fd/%d", data->symbols);
}

/* Each line is: PID COMM */
static void read_tasks(struct tracing_data *data, struct bytes text)
{
    char *copy = strndup(text.at, text.left);

    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        int tid = (int)strtol(line, &line, 10);
        if (*line++ == ' ')
            import_rename(data->file, 0, tid, line, strlen(line));
    }
    free(copy);
}

void tracing_data_read(struct tracing_data *data, enum tracing_part part, struct bytes *bytes)
{
    struct bytes text;

    switch (part) {
    case TRACING_HEADERS:
        for (int i = 0; i < 2; i++) {
            bytes_string(bytes);
            bytes_take(bytes, bytes_u64(bytes));
        }
        break;
    case TRACING_FTRACE_FORMATS:
        read_formats(data, "ftrace", bytes);
        break;
    case TRACING_FORMATS:
        for (uint32_t count = bytes_u32(bytes); count > 0 && !bytes->failed; count--)
            read_formats(data, bytes_string(bytes), bytes);
        break;
    case TRACING_SYMBOLS:
        keep_symbols(data, bytes_part(bytes, bytes_u32(bytes)));
        break;
    case TRACING_STRINGS:
        text = bytes_part(bytes, bytes_u32(bytes));
        if (!data->strings)
            data->strings = strndup(text.at, text.left);
        break;
    default:
        read_tasks(data, bytes_part(bytes, bytes_u64(bytes)));
    }
}

static void prepare_fields(struct tracing_data *data, struct tracepoint *tracepoint)
{
    struct format *format = tracepoint->format;

    if (!data->addresses)
        data->addresses = addresses_new_recorded(data->symbols_path, data->strings);
    for (size_t i = 0; i < format->count; i++) {
        struct pmev_field *field = &format->fields[i];

        if (data->addresses)
            addresses_attach(data->addresses, format->hints[i], field);
        if (strcmp(field->name, "next_comm") == 0 && field->kind == PMEV_STRING)
            tracepoint->next_comm = field;
        if (strcmp(field->name, "next_pid") == 0)
            tracepoint->next_pid = field;
        /* Declared with eight entries, but stored with as many as there are. */
        if (strcmp(field->name, "caller") == 0 && strcmp(format->name, "kernel_stack") == 0)
            field->place = PMEV_TAIL;
    }
}

void tracing_data_extend(struct tracing_data *data, struct pmev_field field)
{
    data->extra = field;
}

static size_t render_call(void *context, const struct pmev_event *event, const void *bytes,
                          size_t length, char *text, size_t size)
{
    struct bytes number = { bytes, .left = length };
    int64_t id = length == sizeof(id) ? (int64_t)bytes_u64(&number) : (int32_t)bytes_u32(&number);
    struct syscall_binding binding;

    (void)event;
    if (syscall_by_number(import_abi(context), id, &binding))
        return (size_t)snprintf(text, size, "%s", binding.call->name);
    return (size_t)snprintf(text, size, "syscall_%" PRId64, id);
}

/* A call's number means nothing without its machine, so its name goes with it. */
static size_t add_call_name(struct tracing_data *data, struct pmev_field *fields, size_t count)
{
    for (size_t i = 0; i < count && import_abi(data->file) != SYSCALL_ABIS; i++) {
        if (strcmp(fields[i].name, "id") == 0) {
            fields[count] = (struct pmev_field){
                "syscall",           .offset = fields[i].offset, .size = fields[i].size,
                .kind = PMEV_CUSTOM, .render = render_call,      .render_context = data->file
            };
            return count + 1;
        }
    }
    return count;
}

static void describe(struct tracing_data *data, const struct tracepoint *tracepoint)
{
    size_t count = tracepoint->format->count;
    struct pmev_field *fields = calloc(count + 2, sizeof(*fields));

    if (!fields) {
        import_no_memory(data->file);
        return;
    }
    for (size_t i = 0; i < count; i++)
        fields[i] = tracepoint->format->fields[i];
    if (strcmp(tracepoint->system, "raw_syscalls") == 0)
        count = add_call_name(data, fields, count);
    fields[count] = data->extra;
    import_describe(data->file, tracepoint->probe, fields, count + (data->extra.name != NULL));
    free(fields);
}

static bool prepare(struct tracing_data *data, struct tracepoint *tracepoint)
{
    char name[2 * NAME_MAX];
    struct why why;

    if (format_parse(tracepoint->text, strlen(tracepoint->text), &tracepoint->format, &why) < 0) {
        import_note(data->file, "cannot read a format in %s: %s", tracepoint->system, why.text);
        return false;
    }
    prepare_fields(data, tracepoint);
    snprintf(name, sizeof(name), "%s:%s", tracepoint->system, tracepoint->format->name);
    tracepoint->probe = import_probe(data->file, name);
    describe(data, tracepoint);
    if (tracepoint->probe)
        tracepoint->probe->format = tracepoint->text;
    return tracepoint->probe;
}

static void reverse_each(char *data, size_t limit, size_t start, size_t size, size_t width)
{
    if (start > limit || size > limit - start || width < 2)
        return;
    for (char *item = data + start; size >= width; item += width, size -= width) {
        for (char *low = item, *high = item + width - 1; low < high; low++, high--) {
            char byte = *low;
            *low = *high;
            *high = byte;
        }
    }
}

/* Addresses are in network order everywhere, but for the family of a socket's. */
static void swap_field(const struct pmev_field *field, char *data, size_t limit)
{
    size_t start = field->offset, size = field->place == PMEV_TAIL ? limit - start : field->size;

    if (field->place == PMEV_DATA_LOC || field->place == PMEV_REL_LOC) {
        reverse_each(data, limit, start, sizeof(uint32_t), sizeof(uint32_t));
        struct bytes word = bytes_after((struct bytes){ .at = data, .left = limit }, start);
        uint32_t loc = bytes_u32(&word);
        start = (uint16_t)loc + (field->place == PMEV_REL_LOC ? start + sizeof(loc) : 0);
        size = loc >> LOC_START_BITS;
    }
    if (field->kind == PMEV_INTEGER || field->kind == PMEV_CUSTOM)
        reverse_each(data, limit, start, size, size);
    else if (field->kind == PMEV_ARRAY || field->kind == PMEV_BITMAP)
        reverse_each(data, limit, start, size, field->width);
    else if (field->kind == PMEV_SOCKADDR)
        reverse_each(data, limit, start, sizeof(uint16_t), sizeof(uint16_t));
}

/* The kernel's table of names is small, and holds only the last name of each task. */
static void learn_name(struct tracing_data *data, const struct tracepoint *tracepoint,
                       const struct pmev_event *event)
{
    char scratch[PMEV_TEXT_MAX];
    const char *comm;
    uint64_t tid;
    int length = pmev_field_text(tracepoint->next_comm, event, scratch, &comm);

    if (length > 0 && pmev_field_integer(tracepoint->next_pid, event, &tid) == 0 && tid != 0)
        import_rename(data->file, event->nsec, (int)tid, comm, (size_t)length);
}

bool tracing_data_add(struct tracing_data *data, const struct pmev_event *event)
{
    struct bytes record = { event->data, event->size, data->swapped, false };
    uint16_t id = bytes_u16(&record);
    struct tracepoint *tracepoint = data->by_id[id];
    struct pmev_event copy = *event;

    if (tracepoint && !tracepoint->probe && !prepare(data, tracepoint)) {
        tracepoint_free(tracepoint);
        tracepoint = data->by_id[id] = NULL;
    }
    if (!tracepoint)
        return false;
    if (data->swapped && event->size <= sizeof(data->turned)) {
        copy.data = memcpy(data->turned, event->data, event->size);
        for (size_t i = 0; i < tracepoint->format->count; i++)
            swap_field(&tracepoint->format->fields[i], data->turned, event->size);
    }
    import_event(data->file, tracepoint->probe, &copy);
    if (tracepoint->next_comm && tracepoint->next_pid)
        learn_name(data, tracepoint, &copy);
    return true;
}
