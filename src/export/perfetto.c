/* perfetto.c - the Trace Event Format, which Perfetto opens.  Times count from the start of
 * the trace, as microseconds since the epoch are too large for JSON to keep nanoseconds. */
#include "base/hashes.h"
#include "export/writer.h"
#include "schema/hosts.h"
#include "schema/names.h"

#include <math.h>

#define SLICES_KEPT 8
/* Processes of our own making; no kernel gives out such ids. */
#define NO_TASK_PID 2000000000
#define METRICS_PID 2000000001
#define IDS_PER_HOST (1 << 22) /* Perfetto knows only one machine */

struct slice {
    uint64_t start, end;
};

struct task {
    int32_t tid, pid;
    unsigned host;
    char comm[PMEV_COMM_SIZE];
};

struct thread {
    struct task task;
    struct slice slices[SLICES_KEPT]; /* the outermost so far; the first may stand for many */
    size_t count;
    UT_hash_handle hh;
};

struct series {
    struct series_key {
        pmID pmid;
        int instance;
    } key;
    double value;
    uint64_t nsec; /* 0 if there is no value */
    UT_hash_handle hh;
};

struct perfetto {
    struct export *export;
    uint64_t origin, async_spans;
    bool started;
    struct thread *threads;
    struct series *series;
    struct hosts hosts;
};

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

static void put_name(struct perfetto *perfetto, const char *kind, const struct task *task)
{
    char name[NAMES_SIZE];
    int length = task->host ? pmsprintf(name, sizeof(name), "%.256s: %s %d",
                                        hosts_name(&perfetto->hosts, task->host), task->comm,
                                        task->tid % IDS_PER_HOST)
                            : pmsprintf(name, sizeof(name), "%s", task->comm);
    char *to =
        begin(perfetto, 'M', kind, strlen(kind), perfetto->origin, task, ESCAPE_ROOM(length));

    to = escape_json(PUT_LITERAL(to, ",\"args\":{\"name\":"), name, (size_t)length);
    output_commit(&perfetto->export->output, PUT_LITERAL(to, "}}"));
}

static int32_t id_on(unsigned host, int32_t id)
{
    return host && id >= 0 ? (int32_t)host * IDS_PER_HOST + id % IDS_PER_HOST : id;
}

static struct task task_of(struct perfetto *perfetto, const struct shaped *record,
                           const struct export_shape *shape)
{
    const struct pmev_param *comm = &record->common[PMEV_COMM];
    int32_t tid = record->common[PMEV_TID].atom.l;
    unsigned host = hosts_number(
        &perfetto->hosts, shape->host == EXPORT_NO_FIELD ? NULL : &record->fields[shape->host]);
    struct task task = { id_on(host, tid), id_on(host, record->common[PMEV_PID].atom.l), host, "" };

    if (tid < 0)
        return (struct task){ NO_TASK_PID, NO_TASK_PID, 0, "(no task)" };
    if (tid == 0)
        return (struct task){ task.tid, task.tid, host, "swapper" };
    memcpy(task.comm, comm->data, comm->size < PMEV_COMM_SIZE ? comm->size : PMEV_COMM_SIZE - 1);
    return task;
}

/* A thread whose process is not known stands as a process of its own. */
static struct thread *find_thread(struct perfetto *perfetto, struct task now)
{
    struct thread *thread;

    HASH_FIND_INT(perfetto->threads, &now.tid, thread);
    if (now.pid < 0)
        now.pid = thread ? thread->task.pid : now.tid;
    if (thread && thread->task.pid == now.pid && strcmp(thread->task.comm, now.comm) == 0)
        return thread;
    if (!thread) {
        if (!(thread = calloc(1, sizeof(*thread))))
            return NULL;
        thread->task.tid = now.tid;
        HASH_ADD_INT(perfetto->threads, task.tid, thread);
    }
    thread->task = now;
    put_name(perfetto, "thread_name", &now);
    const struct thread *leader;
    HASH_FIND_INT(perfetto->threads, &now.pid, leader);
    if (!leader || leader == thread)
        put_name(perfetto, "process_name", &now);
    return thread;
}

/* The slices of a thread must nest.  Spans come as they end, so one can only enclose others. */
static bool nests(struct thread *thread, struct slice slice)
{
    struct slice *slices = thread->slices;
    size_t before = thread->count;

    while (before > 0 && slices[before - 1].start >= slice.start &&
           slices[before - 1].end <= slice.end)
        before--;
    if (before > 0 && slices[before - 1].end > slice.start)
        return false;
    if (before == SLICES_KEPT) {
        slices[1].start = slices[0].start;
        memmove(slices, slices + 1, --before * sizeof(*slices));
    }
    slices[before] = slice;
    thread->count = before + 1;
    return true;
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

static int put_record(void *context, const struct shaped *record, struct export_shape *shape,
                      struct why *why)
{
    struct perfetto *perfetto = context;
    struct output *output = &perfetto->export->output;

    if (!shape) {
        put_gap(perfetto, record);
        return 0;
    }
    struct thread *thread = find_thread(perfetto, task_of(perfetto, record, shape));
    if (!thread)
        return why_no_memory(why);
    bool is_span = record->shape->kind == RECORD_SPAN;
    uint64_t end = record->nsec + shapes_duration(record);
    char phase = !is_span ? 'i' : nests(thread, (struct slice){ record->nsec, end }) ? 'X' : 'b';

    perfetto->async_spans += phase == 'b';
    char *to = begin_event(perfetto, phase, record, record->nsec, &thread->task);
    if (phase == 'X')
        to = put_microseconds(PUT_LITERAL(to, ",\"dur\":"), (int64_t)(end - record->nsec));
    output_commit(output, stpcpy(to, is_span ? ",\"args\":{" : ",\"s\":\"t\",\"args\":{"));
    put_arguments(output, record, shape);
    if (phase == 'b')
        output_commit(output,
                      PUT_LITERAL(begin_event(perfetto, 'e', record, end, &thread->task), "}"));
    return 0;
}

static struct series *find_series(struct perfetto *perfetto, struct series_key key)
{
    struct series *series;

    HASH_FIND(hh, perfetto->series, &key, sizeof(key), series); // NOLINT(clang-analyzer-*): uthash
    if (!series && (series = calloc(1, sizeof(*series)))) {
        series->key = key;
        HASH_ADD(hh, perfetto->series, key, sizeof(key), series);
    }
    return series;
}

static void put_counter(struct perfetto *perfetto, const struct pmev_metric *metric, int instance,
                        uint64_t nsec, double value)
{
    static const struct task metrics = { METRICS_PID, METRICS_PID, .comm = "sampled metrics" };
    struct export *export = perfetto->export;
    const char *which =
        pmev_reader_instance(export->job->reader, metric->desc.indom, instance, nsec);
    char name[2 * NAMES_SIZE], units[64];
    int length = which ? pmsprintf(name, sizeof(name), "%s[%s]", metric->name, which)
                       : pmsprintf(name, sizeof(name), "%s", metric->name);

    if (export->job->samples++ == 0)
        put_name(perfetto, "process_name", &metrics);
    char *to =
        begin(perfetto, 'C', name, (size_t)length, nsec, &metrics, ESCAPE_ROOM(sizeof(units)));
    pmUnitsStr_r(&metric->desc.units, units, sizeof(units));
    length = pmsprintf(name, sizeof(units), "%s%s", *units ? units : "value",
                       metric->desc.sem == PM_SEM_COUNTER ? " / sec" : "");
    to = escape_json(PUT_LITERAL(to, ",\"args\":{"), name, (size_t)length);
    to = value_put(PUT_LITERAL(to, ":"), NULL,
                   &(struct pmev_param){ .type = PM_TYPE_DOUBLE, .atom.d = value }, true);
    output_commit(&export->output, PUT_LITERAL(to, "}}"));
}

/* A track holds its value until the next, so a counter's rate stands at the start of its interval.
 */
static int put_values(struct perfetto *perfetto, const pmValueSet *values, uint64_t nsec,
                      struct why *why)
{
    const struct pmev_metric *metric =
        pmev_reader_find(perfetto->export->job->reader, values->pmid);

    if (!metric || metric->desc.type < PM_TYPE_32 || metric->desc.type > PM_TYPE_DOUBLE)
        return 0;
    for (const pmValue *value = values->vlist; value - values->vlist < values->numval; value++) {
        pmAtomValue atom;

        if (pmExtractValue(values->valfmt, value, metric->desc.type, &atom, PM_TYPE_DOUBLE) < 0 ||
            !isfinite(atom.d))
            continue;
        if (metric->desc.sem != PM_SEM_COUNTER) {
            put_counter(perfetto, metric, value->inst, nsec, atom.d);
            continue;
        }
        struct series *series =
            find_series(perfetto, (struct series_key){ values->pmid, value->inst });
        if (!series)
            return why_no_memory(why);
        if (series->nsec && nsec > series->nsec && atom.d >= series->value)
            put_counter(perfetto, metric, value->inst, series->nsec,
                        (atom.d - series->value) * 1e9 / (double)(nsec - series->nsec));
        series->nsec = nsec;
        series->value = atom.d;
    }
    return export_spill(perfetto->export, why);
}

static bool has_samples(const struct pmev_reader *reader)
{
    for (const struct pmev_metric *metric = NULL; (metric = pmev_reader_metrics(reader, metric));)
        if (metric->desc.type <= PM_TYPE_DOUBLE && history_is_sampled(metric))
            return true;
    return false;
}

static int put_samples(struct perfetto *perfetto, struct why *why)
{
    const struct export_job *job = perfetto->export->job;
    struct pmev_result result;
    int code = 0, end = 0;

    pmev_reader_seek(job->reader, job->request.window.start);
    while (code >= 0 && (end = history_next_sample(job->reader, &result, why_text(why))) > 0 &&
           result.nsec <= job->request.window.finish) {
        for (struct series *each = perfetto->series; each && !result.count; each = each->hh.next)
            each->nsec = 0; /* no rate is known across a mark */
        for (int i = 0; i < result.count && code >= 0; i++)
            code = put_values(perfetto, result.sets[i], result.nsec, why);
    }
    perfetto->export->is_damaged = end < 0;
    return end < 0 ? end : code;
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
    struct perfetto perfetto = { .export = export };
    struct output *output = &export->output;
    uint64_t last;

    pmev_reader_bounds(export->job->reader, &perfetto.origin, &last);
    int code = export_walk(export, find_origin, &perfetto, why);
    if (code < 0 && !export->is_damaged) /* which is met again, after the events before it */
        return code;
    output_print(output, "{\"traceEvents\":[");
    code = export_walk(export, put_record, &perfetto, why);
    if (code >= 0 && has_samples(export->job->reader))
        code = put_samples(&perfetto, why);
    put_end(&perfetto);
    HASH_RELEASE(perfetto.threads, free);
    HASH_RELEASE(perfetto.series, free);
    hosts_clear(&perfetto.hosts);
    return code;
}
