/* json.c - the Trace Event Format, which Perfetto opens.  Times count from the start of
 * the trace, as microseconds since the epoch are too large for JSON to keep nanoseconds. */
#include "export/perfetto/tracks.h"

static char *put_microseconds(char *to, int64_t nsec)
{
    uint64_t size = nsec < 0 ? -(uint64_t)nsec : (uint64_t)nsec;

    to = put_unsigned(nsec < 0 ? PUT_LITERAL(to, "-") : to, size / 1000);
    return put_digits(PUT_LITERAL(to, "."), size % 1000, 3);
}

/* Returns the end of the event so far, with room for a few more numbers and extra bytes. */
static char *begin(struct perfetto *perfetto, char phase, const char *name, size_t size,
                   uint64_t nsec, const struct task *task, size_t extra)
{
    char *to = output_reserve(&perfetto->export->output, EXPORT_ROOM + ESCAPE_ROOM(size) + extra);

    to = stpcpy(to, perfetto->started ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
    perfetto->started = true;
    *to++ = phase;
    to = escape_json(PUT_LITERAL(to, "\",\"name\":"), name, size);
    to = put_microseconds(PUT_LITERAL(to, ",\"ts\":"), (int64_t)(nsec - perfetto->origin));
    to = put_signed(PUT_LITERAL(to, ",\"pid\":"), task->pid);
    return put_signed(PUT_LITERAL(to, ",\"tid\":"), task->tid);
}

/* The number stays, for queries, and its name or hexadecimal goes beside it, for people. */
static void put_value_name(struct output *output, const char *field,
                           const struct naming_style *style, const struct pmev_param *param)
{
    char name[NAMING_TEXT_MAX];
    size_t size = value_name(style, param, name), length = strlen(field);

    if (size == 0)
        return;
    char *to = output_reserve(output, EXPORT_ROOM + ESCAPE_ROOM(length + size));
    to = escape_json(PUT_LITERAL(to, ","), field, length) - strlen("\"");
    output_commit(output, escape_json(PUT_LITERAL(to, "_name\":"), name, size));
}

static void put_arguments(struct output *output, const struct shaped *record,
                          const struct export_shape *shape)
{
    bool has_own_cpu = false, is_first = true;

    for (size_t i = 0; i < shape->count; i++) {
        if (shapes_is_duration(record->shape, i))
            continue;
        size_t length = strlen(shape->names[i]);
        char *to =
            output_reserve(output, EXPORT_ROOM + ESCAPE_ROOM(length + record->fields[i].size));
        to = escape_json(is_first ? to : PUT_LITERAL(to, ","), shape->names[i], length);
        output_commit(output, value_put(PUT_LITERAL(to, ":"), NULL, &record->fields[i], true));
        if (shape->styles[i])
            put_value_name(output, shape->names[i], shape->styles[i], &record->fields[i]);
        has_own_cpu |= length == strlen("CPU") && strcmp(shape->names[i], "CPU") == 0;
        is_first = false;
    }
    char *to = output_reserve(output, EXPORT_ROOM);
    if (!has_own_cpu && record->common[PMEV_CPU].atom.l >= 0)
        to = put_signed(stpcpy(to, is_first ? "\"CPU\":" : ",\"CPU\":"),
                        record->common[PMEV_CPU].atom.l);
    output_commit(output, PUT_LITERAL(to, "}}"));
}

/* Up to the end of its category, which is the probe's subsystem. */
static char *begin_event(struct perfetto *perfetto, char phase, const struct shaped *record,
                         uint64_t nsec, const struct task *task)
{
    const struct pmev_param *probe = &record->common[PMEV_PROBE];
    const char *colon = memchr(probe->data, ':', probe->size);
    char *to =
        begin(perfetto, phase, probe->data, probe->size, nsec, task, ESCAPE_ROOM(probe->size));

    if (phase == 'b' || phase == 'e')
        to = PUT_LITERAL(put_hex(PUT_LITERAL(to, ",\"id2\":{\"local\":\""), perfetto->async_spans),
                         "\"}");
    return escape_json(PUT_LITERAL(to, ",\"cat\":"), probe->data,
                       colon ? (size_t)(colon - probe->data) : probe->size);
}

static void put_gap(struct perfetto *perfetto, const struct shaped *record)
{
    char *to = begin(perfetto, 'i', "missed", strlen("missed"),
                     record->nsec > perfetto->origin ? record->nsec : perfetto->origin,
                     &(struct task){ 0 }, 0);

    to = put_unsigned(PUT_LITERAL(to, ",\"s\":\"g\",\"args\":{\"count\":"), record->head.missed);
    output_commit(&perfetto->export->output, PUT_LITERAL(to, "}}"));
}

/* A backlog is older than its archive, and a span that ends late may have begun before all else.
 * Perfetto drops what has a negative time. */
static int find_origin(void *context, const struct shaped *record, struct export_shape *shape,
                       struct why *why)
{
    struct perfetto *perfetto = context;

    (void)why;
    if (shape && record->nsec < perfetto->origin)
        perfetto->origin = record->nsec;
    return 0;
}

static void put_name(struct perfetto *perfetto, bool of_process, const struct task *task,
                     const char *name)
{
    const char *kind = of_process ? "process_name" : "thread_name";
    char *to =
        begin(perfetto, 'M', kind, strlen(kind), perfetto->origin, task, ESCAPE_ROOM(strlen(name)));

    to = escape_json(PUT_LITERAL(to, ",\"args\":{\"name\":"), name, strlen(name));
    output_commit(&perfetto->export->output, PUT_LITERAL(to, "}}"));
}

static void put_record(struct perfetto *perfetto, const struct shaped *record,
                       struct export_shape *shape, const struct task *task, enum drawing drawing)
{
    static const char phases[] = { [AS_INSTANT] = 'i', [AS_SLICE] = 'X', [AS_OWN_TRACK] = 'b' };
    struct output *output = &perfetto->export->output;
    uint64_t duration = shapes_duration(record);
    char *to = begin_event(perfetto, phases[drawing], record, record->nsec, task);

    if (drawing == AS_SLICE)
        to = put_microseconds(PUT_LITERAL(to, ",\"dur\":"), (int64_t)duration);
    output_commit(output,
                  stpcpy(to, drawing == AS_INSTANT ? ",\"s\":\"t\",\"args\":{" : ",\"args\":{"));
    put_arguments(output, record, shape);
    if (drawing == AS_OWN_TRACK)
        output_commit(
            output,
            PUT_LITERAL(begin_event(perfetto, 'e', record, record->nsec + duration, task), "}"));
}

static void put_counter(struct perfetto *perfetto, const struct counter *counter)
{
    char *to = begin(perfetto, 'C', counter->name, strlen(counter->name), counter->nsec,
                     counter->task, ESCAPE_ROOM(sizeof(counter->units)));

    to = escape_json(PUT_LITERAL(to, ",\"args\":{"), counter->units, strlen(counter->units));
    to = value_put(PUT_LITERAL(to, ":"), NULL,
                   &(struct pmev_param){ .type = PM_TYPE_DOUBLE, .atom.d = counter->value }, true);
    output_commit(&perfetto->export->output, PUT_LITERAL(to, "}}"));
}

static void put_end(struct perfetto *perfetto)
{
    struct output *output = &perfetto->export->output;
    const char *host = pmev_reader_label(perfetto->export->job->reader)->host;
    char *to = output_reserve(output, EXPORT_ROOM + ESCAPE_ROOM(strlen(host)));

    to = PUT_LITERAL(to, "\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"origin_ns\":\"");
    to = PUT_LITERAL(put_unsigned(to, perfetto->origin), "\",\"host\":");
    output_commit(output, PUT_LITERAL(escape_json(to, host, strlen(host)), "}}\n"));
}

int export_perfetto(struct export *export, struct why *why)
{
    static const struct track_format format = { put_name, put_record, put_gap, put_counter,
                                                .orders_ties = true };
    struct perfetto perfetto = { .export = export, .format = &format };
    uint64_t last;

    pmev_reader_bounds(export->job->reader, &perfetto.origin, &last);
    int code = export_walk(export, find_origin, &perfetto, why);
    if (code < 0 && !export->is_damaged) /* which is met again, after the events before it */
        return code;
    output_print(&export->output, "{\"traceEvents\":[");
    code = perfetto_write_tracks(&perfetto, why);
    put_end(&perfetto);
    return code;
}
