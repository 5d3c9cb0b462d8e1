/* pftrace.c - Perfetto's own format: a list of TracePacket messages.  The numbers of the fields are
 * those of its perfetto_trace.proto. */
#include "base/array.h"
#include "export/perfetto/tracks.h"
#include "export/protobuf.h"
#include "schema/arrays.h"
#include "schema/frame.h"

enum { TRACE_PACKET = 1, SEQUENCE = 1 };
enum {
    PACKET_FTRACE = 1,
    PACKET_CLOCKS = 6,
    PACKET_TIME = 8,
    PACKET_SEQUENCE = 10,
    PACKET_EVENT = 11,
    PACKET_FLAGS = 13,
    PACKET_SYSTEM = 45,
    PACKET_TRACK = 60,
};
enum { STATE_CLEARED = 1 };
enum { CLOCKS_CLOCK = 1, CLOCK_ID = 1, CLOCK_TIME = 2, REALTIME = 1, BOOTTIME = 6 };
enum { SYSTEM_UTSNAME = 1, UTSNAME_SYSTEM = 1, UTSNAME_RELEASE = 3 };
enum { TRACK_ID = 1, TRACK_NAME, TRACK_PROCESS, TRACK_THREAD, TRACK_PARENT, TRACK_COUNTER = 8 };
enum { TASK_PID = 1, TASK_TID = 2, THREAD_NAME = 5, PROCESS_NAME = 6, COUNTER_UNITS = 6 };
enum {
    EVENT_ARGUMENT = 4,
    EVENT_TYPE = 9,
    EVENT_TRACK = 11,
    EVENT_CATEGORY = 22,
    EVENT_NAME = 23,
    EVENT_VALUE = 44,
    EVENT_STACK = 55,
};
enum event_type { SLICE_BEGIN = 1, SLICE_END, INSTANT, COUNTER };
enum { ARGUMENT_UNSIGNED = 3, ARGUMENT_SIGNED, ARGUMENT_REAL, ARGUMENT_TEXT, ARGUMENT_NAME = 10 };
enum { STACK_FRAME = 1, FRAME_FUNCTION = 1, FRAME_FILE, FRAME_LINE };
enum { BUNDLE_CPU = 1, BUNDLE_EVENT = 2, FTRACE_TIME = 1, FTRACE_TID = 2 };

/* The top two bits of a track's id say what it is for; they are 0 for a thread. */
#define PROCESS_TRACKS (1ULL << 62)
#define SPAN_TRACKS (2ULL << 62)
#define COUNTER_TRACKS (3ULL << 62)
#define GAP_TRACK SPAN_TRACKS

#define KERNEL_FIELDS_MAX 7
#define WAKING_FIELDS                                                                              \
    {                                                                                              \
        "comm", "pid", "prio", NULL, "target_cpu"                                                  \
    }

/* The kernel events that Perfetto makes tracks from.  A field's number is its place, from 1. */
static const struct kernel_event {
    const char *probe;
    unsigned number;
    const char *fields[KERNEL_FIELDS_MAX];
} kernel_events[] = {
    { "sched:sched_switch",
      4,
      { "prev_comm", "prev_pid", "prev_prio", "prev_state", "next_comm", "next_pid",
        "next_prio" } },
    { "sched:sched_wakeup", 17, WAKING_FIELDS },
    { "sched:sched_waking", 20, WAKING_FIELDS },
    { "sched:sched_wakeup_new", 114, WAKING_FIELDS },
    { "power:cpu_frequency", 11, { "state", "cpu_id" } },
    { "power:cpu_idle", 13, { "state", "cpu_id" } },
    { "irq:softirq_entry", 24, { "vec" } },
    { "irq:softirq_exit", 25, { "vec" } },
    { "irq:irq_handler_entry", 36, { "irq", "name" } },
    { "irq:irq_handler_exit", 37, { "irq", "ret" } },
};

/* The user of a shape. */
struct binding {
    const struct kernel_event *event; /* or NULL */
    size_t fields[KERNEL_FIELDS_MAX], stack;
};

static size_t find_field(const struct export_shape *shape, const char *name)
{
    for (size_t i = 0; name && i < shape->count; i++)
        if (strcmp(shape->names[i], name) == 0)
            return i;
    return EXPORT_NO_FIELD;
}

static struct binding bind_shape(const struct shaped *record, const struct export_shape *shape)
{
    struct binding binding = { .stack = find_field(shape, "stack") };

    if (record->shape->kind != RECORD_EVENT || shape->host != EXPORT_NO_FIELD)
        return binding;
    for (size_t i = 0; i < ARRAY_COUNT(kernel_events); i++)
        if (strcmp(kernel_events[i].probe, record->shape->probe) == 0)
            binding.event = &kernel_events[i];
    for (size_t i = 0; binding.event && i < KERNEL_FIELDS_MAX; i++) {
        binding.fields[i] = find_field(shape, binding.event->fields[i]);
        if (binding.event->fields[i] && binding.fields[i] == EXPORT_NO_FIELD)
            binding.event = NULL;
    }
    return binding;
}

/* A string must be UTF-8, which the text of a traced program need not be. */
static void put_text(struct output *out, unsigned field, const char *text, size_t size)
{
    size_t start = protobuf_begin(out, field);

    output_commit(out, escape_line(output_reserve(out, ESCAPE_ROOM(size)), text, size));
    protobuf_end(out, start);
}

static void put_string(struct output *out, unsigned field, const char *text)
{
    put_text(out, field, text, strlen(text));
}

struct packet {
    struct output *out;
    size_t whole, inner;
};

static struct packet begin_packet(struct output *out, unsigned field, uint64_t nsec)
{
    struct packet packet = { out, protobuf_begin(out, TRACE_PACKET), 0 };

    protobuf_number(out, PACKET_SEQUENCE, SEQUENCE);
    if (nsec)
        protobuf_number(out, PACKET_TIME, nsec);
    packet.inner = protobuf_begin(out, field);
    return packet;
}

static void end_packet(struct packet packet)
{
    protobuf_end(packet.out, packet.inner);
    protobuf_end(packet.out, packet.whole);
}

static struct packet begin_event(struct output *out, enum event_type type, uint64_t track,
                                 uint64_t nsec)
{
    struct packet packet = begin_packet(out, PACKET_EVENT, nsec);

    protobuf_number(out, EVENT_TYPE, type);
    protobuf_number(out, EVENT_TRACK, track);
    return packet;
}

/* parent is 0 for none. */
static struct packet begin_track(struct output *out, uint64_t track, uint64_t parent)
{
    struct packet packet = begin_packet(out, PACKET_TRACK, 0);

    protobuf_number(out, TRACK_ID, track);
    if (parent)
        protobuf_number(out, TRACK_PARENT, parent);
    return packet;
}

static uint64_t thread_track(const struct task *task)
{
    return ((uint64_t)task->pid << 31 | (uint64_t)task->tid) + 1;
}

static uint64_t process_track(const struct task *task)
{
    return PROCESS_TRACKS | (uint64_t)task->pid;
}

static void put_name(struct perfetto *perfetto, bool of_process, const struct task *task,
                     const char *name)
{
    struct output *out = &perfetto->export->output;
    struct packet packet =
        begin_track(out, of_process ? process_track(task) : thread_track(task), 0);
    size_t inner = protobuf_begin(out, of_process ? TRACK_PROCESS : TRACK_THREAD);

    protobuf_number(out, TASK_PID, (uint64_t)task->pid);
    if (!of_process)
        protobuf_number(out, TASK_TID, (uint64_t)task->tid);
    put_string(out, of_process ? PROCESS_NAME : THREAD_NAME, name);
    protobuf_end(out, inner);
    end_packet(packet);
}

static void put_argument(struct output *out, const char *name, const struct pmev_param *param)
{
    size_t start = protobuf_begin(out, EVENT_ARGUMENT);
    bool is_signed = param->type == PM_TYPE_32 || param->type == PM_TYPE_64;

    put_string(out, ARGUMENT_NAME, name);
    if (param->type <= PM_TYPE_U64) {
        protobuf_number(out, is_signed ? ARGUMENT_SIGNED : ARGUMENT_UNSIGNED,
                        arrays_integer(param));
    } else if (param->type <= PM_TYPE_DOUBLE) {
        protobuf_double(out, ARGUMENT_REAL,
                        param->type == PM_TYPE_FLOAT ? param->atom.f : param->atom.d);
    } else if (param->type == PM_TYPE_STRING) {
        put_text(out, ARGUMENT_TEXT, param->data, param->size);
    } else {
        size_t text = protobuf_begin(out, ARGUMENT_TEXT);
        output_commit(out, put_hex_bytes(output_reserve(out, 2 * (size_t)param->size), param->data,
                                         param->size));
        protobuf_end(out, text);
    }
    protobuf_end(out, start);
}

static void put_value_name(struct output *out, const char *field, const struct naming_style *style,
                           const struct pmev_param *param)
{
    char name[NAMES_SIZE], text[NAMING_TEXT_MAX];
    size_t length = value_name(style, param, text);

    if (length == 0)
        return;
    pmsprintf(name, sizeof(name), "%s_name", field);
    put_argument(out, name,
                 &(struct pmev_param){ 0, PM_TYPE_STRING, .data = text, .size = (uint32_t)length });
}

/* Perfetto wants the outermost frame first. */
static void put_stack(struct output *out, const struct pmev_param *stack)
{
    size_t whole = protobuf_begin(out, EVENT_STACK);

    for (const char *end = stack->data + stack->size; end > stack->data;) {
        const char *newline = memrchr(stack->data, '\n', (size_t)(end - stack->data));
        const char *line = newline ? newline + 1 : stack->data;
        struct frame frame;

        if (frame_next(&line, end, &frame)) {
            struct frame_text place = frame.file.length ? frame.file : frame.object;
            size_t start = protobuf_begin(out, STACK_FRAME);

            put_text(out, FRAME_FUNCTION, frame.function.start, frame.function.length);
            if (place.length)
                put_text(out, FRAME_FILE, place.start, place.length);
            if (frame.line)
                protobuf_number(out, FRAME_LINE, frame.line);
            protobuf_end(out, start);
        }
        end = newline ? newline : stack->data;
    }
    protobuf_end(out, whole);
}

static void put_details(struct output *out, const struct shaped *record,
                        const struct export_shape *shape, size_t stack)
{
    const char *probe = record->shape->probe;

    put_string(out, EVENT_NAME, probe);
    put_text(out, EVENT_CATEGORY, probe, strcspn(probe, ":"));
    for (size_t i = 0; i < shape->count; i++) {
        if (i == stack && record->fields[i].type == PM_TYPE_STRING)
            put_stack(out, &record->fields[i]);
        else if (!shapes_is_duration(record->shape, i))
            put_argument(out, shape->names[i], &record->fields[i]);
        if (shape->styles[i])
            put_value_name(out, shape->names[i], shape->styles[i], &record->fields[i]);
    }
    if (record->common[PMEV_CPU].atom.l >= 0 && find_field(shape, "CPU") == EXPORT_NO_FIELD)
        put_argument(out, "CPU", &record->common[PMEV_CPU]);
}

static void put_kernel_event(struct output *out, const struct shaped *record,
                             const struct binding *binding)
{
    struct packet packet = begin_packet(out, PACKET_FTRACE, 0);

    protobuf_number(out, BUNDLE_CPU, record->common[PMEV_CPU].atom.ul);
    size_t event = protobuf_begin(out, BUNDLE_EVENT);
    protobuf_number(out, FTRACE_TIME, record->nsec);
    protobuf_number(out, FTRACE_TID, record->common[PMEV_TID].atom.ul);
    size_t own = protobuf_begin(out, binding->event->number);
    for (unsigned i = 0; i < KERNEL_FIELDS_MAX; i++) {
        if (binding->fields[i] == EXPORT_NO_FIELD)
            continue;
        const struct pmev_param *field = &record->fields[binding->fields[i]];
        if (field->data)
            put_text(out, i + 1, field->data, field->size);
        else
            protobuf_number(out, i + 1, arrays_integer(field));
    }
    protobuf_end(out, own);
    protobuf_end(out, event);
    end_packet(packet);
}

static void put_record(struct perfetto *perfetto, const struct shaped *record,
                       struct export_shape *shape, const struct task *task, enum drawing drawing)
{
    struct output *out = &perfetto->export->output;
    struct binding binding =
        shape->user ? *(struct binding *)shape->user : bind_shape(record, shape);
    uint64_t track =
        drawing == AS_OWN_TRACK ? SPAN_TRACKS | perfetto->async_spans : thread_track(task);

    if (!shape->user && (shape->user = malloc(sizeof(binding))))
        *(struct binding *)shape->user = binding;
    if (binding.event && record->common[PMEV_CPU].atom.l >= 0 &&
        record->common[PMEV_TID].atom.l >= 0) {
        put_kernel_event(out, record, &binding);
        if (binding.stack == EXPORT_NO_FIELD)
            return;
    }
    if (drawing == AS_OWN_TRACK) {
        struct packet packet = begin_track(out, track, process_track(task));
        put_string(out, TRACK_NAME, record->shape->probe);
        end_packet(packet);
    }
    struct packet packet =
        begin_event(out, drawing == AS_INSTANT ? INSTANT : SLICE_BEGIN, track, record->nsec);
    put_details(out, record, shape, binding.stack);
    end_packet(packet);
    if (drawing != AS_INSTANT)
        end_packet(begin_event(out, SLICE_END, track, record->nsec + shapes_duration(record)));
}

static void put_gap(struct perfetto *perfetto, const struct shaped *record)
{
    struct output *out = &perfetto->export->output;
    struct packet packet = begin_track(out, GAP_TRACK, 0);

    put_string(out, TRACK_NAME, "missed");
    end_packet(packet);
    packet = begin_event(out, INSTANT, GAP_TRACK, record->nsec);
    put_string(out, EVENT_NAME, "missed");
    put_argument(out, "count",
                 &(struct pmev_param){ .type = PM_TYPE_U32, .atom.ul = record->head.missed });
    end_packet(packet);
}

static void put_counter(struct perfetto *perfetto, const struct counter *counter)
{
    struct output *out = &perfetto->export->output;
    uint64_t track = COUNTER_TRACKS | counter->number;

    if (counter->is_new) {
        struct packet packet = begin_track(out, track, process_track(counter->task));
        put_string(out, TRACK_NAME, counter->name);
        size_t inner = protobuf_begin(out, TRACK_COUNTER);
        put_string(out, COUNTER_UNITS, counter->units);
        protobuf_end(out, inner);
        end_packet(packet);
    }
    struct packet packet = begin_event(out, COUNTER, track, counter->nsec);
    protobuf_double(out, EVENT_VALUE, counter->value);
    end_packet(packet);
}

/* Kernel events are timed by the boot clock, so that is said to be the wall clock.  With no
 * release, Perfetto would read the states in sched_switch as those of Linux 4.4; they have
 * been as they are now since 4.14. */
static void put_preamble(struct output *out, uint64_t nsec)
{
    struct packet packet = begin_packet(out, PACKET_CLOCKS, 0);

    for (int i = 0; i < 2; i++) {
        size_t clock = protobuf_begin(out, CLOCKS_CLOCK);
        protobuf_number(out, CLOCK_ID, i ? REALTIME : BOOTTIME);
        protobuf_number(out, CLOCK_TIME, nsec);
        protobuf_end(out, clock);
    }
    protobuf_end(out, packet.inner);
    protobuf_number(out, PACKET_FLAGS, STATE_CLEARED);
    protobuf_end(out, packet.whole);
    packet = begin_packet(out, PACKET_SYSTEM, 0);
    size_t names = protobuf_begin(out, SYSTEM_UTSNAME);
    put_string(out, UTSNAME_SYSTEM, "Linux");
    put_string(out, UTSNAME_RELEASE, "4.14.0");
    protobuf_end(out, names);
    end_packet(packet);
}

int export_pftrace(struct export *export, struct why *why)
{
    static const struct track_format format = { put_name, put_record, put_gap, put_counter,
                                                .orders_ties = false };
    uint64_t first, last;

    pmev_reader_bounds(export->job->reader, &first, &last);
    put_preamble(&export->output, first);
    return perfetto_write_tracks(&(struct perfetto){ .export = export, .format = &format }, why);
}
