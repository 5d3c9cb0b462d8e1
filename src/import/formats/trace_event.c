/* trace_event.c - the JSON of the Trace Event Format, which Chrome, Perfetto and many others use.
 */
#include "import/formats/ftrace_text.h"
#include "import/formats/json.h"
#include "import/formats/slices.h"
#include "import/lines.h"

#define MEMBER_SIZE 1024
#define SNIFF_SIZE 65536
#define MICROSECOND 1000

enum member {
    PHASE,
    NAME,
    CATEGORY,
    TIME,
    DURATION,
    PID,
    TID,
    ID,
    CPU,
    ARGUMENT_NAME,
    COUNT,
    MEMBERS
};

static const struct {
    const char *path;
    enum member member;
} paths[] = {
    { "ph", PHASE },         { "name", NAME },    { "cat", CATEGORY },
    { "ts", TIME },          { "dur", DURATION }, { "pid", PID },
    { "tid", TID },          { "id", ID },        { "id2.local", ID },
    { "id2.global", ID },    { "args.CPU", CPU }, { "args.name", ARGUMENT_NAME },
    { "args.count", COUNT },
};

struct trace_event {
    struct import_file *file;
    struct rows *rows;
    struct slices slices;
    int code;
    struct why *why;
    struct text members[MEMBERS]; /* of this event */
    char bytes[MEMBERS][MEMBER_SIZE];
    char probe[2 * MEMBER_SIZE], track[4 * MEMBER_SIZE];
};

static bool recognises(struct bytes bytes)
{
    struct text start = text_first(json_find_records(bytes), SNIFF_SIZE);

    return (text_find(start, "\"traceEvents\"") ||
            (text_find(start, "\"ph\"") && text_find(start, "\"pid\"")));
}

static void clear_members(struct trace_event *reader)
{
    for (size_t i = 0; i < MEMBERS; i++)
        reader->members[i] = TEXT("");
}

static void add_value(void *context, const struct json_value *value)
{
    struct trace_event *reader = context;
    struct text name = value->path;
    size_t i = 0;

    while (i < ARRAY_COUNT(paths) && !text_equals(name, paths[i].path))
        i++;
    if (i < ARRAY_COUNT(paths)) {
        enum member member = paths[i].member;
        reader->members[member] =
            text_from(text_copy(reader->bytes[member], MEMBER_SIZE, value->text));
    }
    if (!text_skip(&name, "args.") || text_equals(name, "CPU"))
        return;
    if (value->is_number)
        row_guess(reader->rows, name, value->text);
    else
        row_text(reader->rows, name, value->text);
}

/* Ours is the first of these, and PyTorch's the second. */
static void add_outside(void *context, const struct json_value *value)
{
    struct trace_event *reader = context;
    struct text text = value->text;
    uint64_t nsec;

    if ((text_equals(value->path, "otherData.origin_ns") ||
         text_equals(value->path, "baseTimeNanoseconds")) &&
        text_take_number(&text, 10, &nsec))
        import_set_origin(reader->file, nsec);
    else if (text_equals(value->path, "otherData.host"))
        import_set_host(reader->file, text.at, text_size(text));
    else if (text_equals(value->path, "systemTraceEvents") && reader->code >= 0)
        reader->code = ftrace_text_read(reader->file, text, reader->why);
}

static char *put(char *to, struct text text)
{
    return mempcpy(to, text.at, text_size(text));
}

/* Names are often made up as a program runs, so a name is a field, and the category is the probe.
 * But in what pmktrace export writes, the name is a probe of that category. */
static struct text take_probe(struct trace_event *reader, const char *kind, bool adds_name)
{
    struct text name = reader->members[NAME], category = reader->members[CATEGORY], rest = name;

    if (!text_is_empty(category) && text_skip(&rest, category.at) && text_skip(&rest, ":") &&
        !text_starts(rest, ":"))
        return name;
    struct held_row *arguments = adds_name ? row_hold(reader->rows) : NULL;
    if (arguments) {
        row_text(reader->rows, TEXT("name"), name);
        row_add_held(reader->rows, arguments);
    }
    free(arguments);
    char *end = stpcpy(stpcpy(reader->probe, kind), ":");
    return (struct text){ reader->probe,
                          put(end, text_is_empty(category) ? TEXT("trace") : category) };
}

static struct text track_of(struct trace_event *reader, const enum member members[3])
{
    char *end = reader->track;

    for (size_t i = 0; i < 3; i++) {
        end = put(end, reader->members[members[i]]);
        *end++ = (char)members[i];
    }
    return (struct text){ reader->track, end };
}

static void add_half(struct trace_event *reader, bool begins, const enum member known_by[3],
                     const struct pmev_event *event)
{
    struct text track = track_of(reader, known_by);

    if (begins) {
        slices_begin(&reader->slices, track, take_probe(reader, "slice", true), event);
    } else if (!slices_end(&reader->slices, track, event->nsec)) {
        row_unsigned(reader->rows, TEXT("unbegun"), 1);
        row_emit(reader->rows, take_probe(reader, "slice", true), event);
    }
}

static bool read_time(struct text text, uint64_t *nsec)
{
    return numeral_take_time(&text, MICROSECOND, nsec) && text_is_empty(text);
}

static void add_other(struct trace_event *reader, char phase, const struct pmev_event *event)
{
    struct text count = reader->members[COUNT];
    uint64_t missed;

    if (phase == 'i' && text_equals(reader->members[NAME], "missed") &&
        text_is_empty(reader->members[CATEGORY]) && text_take_number(&count, 10, &missed)) {
        import_gap(reader->file, event->nsec, missed);
        return;
    }
    if (!strchr("CiI", phase))
        row_text(reader->rows, TEXT("phase"), reader->members[PHASE]);
    if (!text_is_empty(reader->members[ID]))
        row_text(reader->rows, TEXT("id"), reader->members[ID]);
    row_emit(reader->rows, take_probe(reader, phase == 'C' ? "counter" : "instant", true), event);
}

/* Some programs put names where the numbers of tasks belong. */
static int32_t take_id(struct trace_event *reader, enum member member, struct text name)
{
    struct text text = reader->members[member];
    struct numeral numeral;
    int32_t id = -1;

    if (!(numeral_read(text, NUMERAL_PLAIN, &numeral) && numeral_id(&numeral, &id)) &&
        !text_is_empty(text) && !text_starts(reader->members[PHASE], "E"))
        row_text(reader->rows, name, reader->members[member]);
    return id;
}

static bool add_event(struct trace_event *reader)
{
    static const enum member by_thread[] = { PID, TID, TID }, by_id[] = { CATEGORY, ID, NAME };
    char phase = *reader->members[PHASE].at;
    struct pmev_event event = { .cpu = take_id(reader, CPU, TEXT("cpu")) };
    struct import_span span = { 0 };

    event.pid = take_id(reader, PID, TEXT("process"));
    event.tid = take_id(reader, TID, TEXT("thread"));
    if (phase == 'M') {
        struct text name = reader->members[ARGUMENT_NAME];
        if (text_equals(reader->members[NAME], "thread_name") && event.tid > 0)
            import_rename(reader->file, 0, event.tid, name.at, text_size(name));
        return true;
    }
    if (!phase || !read_time(reader->members[TIME], &event.nsec))
        return !phase && text_is_empty(reader->members[TIME]); /* lists often end with {} */
    if (event.tid == 0)                                        /* which here is no idle task */
        text_copy(event.comm, sizeof(event.comm), event.cpu < 0 ? TEXT("<...>") : TEXT(""));
    if (phase == 'X' && read_time(reader->members[DURATION], &span.duration))
        row_emit_span(reader->rows, take_probe(reader, "slice", true), &event, &span);
    else if (phase == 'B' || phase == 'E')
        add_half(reader, phase == 'B', by_thread, &event);
    else if (strchr("beSF", phase))
        add_half(reader, phase == 'b' || phase == 'S', by_id, &event);
    else
        add_other(reader, phase, &event);
    return true;
}

static bool end_record(void *context, const char *start)
{
    struct trace_event *reader = context;

    if (!add_event(reader))
        import_bad_line(reader->file, start);
    row_drop(reader->rows);
    clear_members(reader);
    return import_reached(reader->file, start);
}

static int read_file(struct import_file *file, struct bytes bytes, struct why *why)
{
    struct trace_event reader = { file, import_rows(file), .slices.file = file, .why = why };
    struct json_walk walk = { &reader, "traceEvents", .value = add_value, .outside = add_outside,
                              .record = end_record };

    clear_members(&reader);
    /* The format lets a list stay open, or end with a comma. */
    if (!json_walk(&walk, json_find_records(bytes))) {
        struct text rest = { walk.unfinished, text_of(bytes).end };
        while (text_skip(&rest, "]") || text_skip(&rest, "\n") || text_skip(&rest, "\r"))
            continue;
        if (!walk.only_list_is_open || !text_is_empty(rest))
            import_stopped(file, walk.unfinished,
                           walk.is_cut ? "the file ends inside an object or a list" : walk.fault);
    }
    row_drop(reader.rows);
    slices_finish(&reader.slices);
    if (import_newest(file) > IMPORT_UPTIME_MAX)
        import_set_origin(file, 0);
    return reader.code;
}

const struct reader trace_event_reader = { "Trace Event JSON", recognises, .read = read_file };
