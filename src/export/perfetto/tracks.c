#include "export/perfetto/tracks.h"

#include "base/hashes.h"

#include <math.h>

#define SLICES_KEPT 8
/* Processes of our own making; no kernel gives out such ids. */
#define NO_TASK_PID 2000000000
#define METRICS_PID 2000000001
#define IDS_PER_HOST (1 << 22) /* Perfetto knows only one machine */

struct slice {
    uint64_t start, end;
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
    uint64_t number; /* of its track, or 0 until it has one */
    double value;
    uint64_t nsec; /* 0 if there is no value */
    UT_hash_handle hh;
};

static void put_name(struct perfetto *perfetto, bool of_process, const struct task *task)
{
    char name[NAMES_SIZE];

    if (task->host)
        pmsprintf(name, sizeof(name), "%.256s: %s %d", hosts_name(&perfetto->hosts, task->host),
                  task->comm, task->tid % IDS_PER_HOST);
    perfetto->format->put_name(perfetto, of_process, task, task->host ? name : task->comm);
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
    put_name(perfetto, false, &now);
    const struct thread *leader;
    HASH_FIND_INT(perfetto->threads, &now.pid, leader);
    if (!leader || leader == thread)
        put_name(perfetto, true, &now);
    return thread;
}

/* The slices of a thread must nest.  Spans come as they end, so one can only enclose others. */
static bool nests(struct thread *thread, struct slice slice, bool orders_ties)
{
    struct slice *slices = thread->slices;
    size_t before = thread->count;

    while (before > 0 && slices[before - 1].start >= slice.start + !orders_ties &&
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

static int put_record(void *context, const struct shaped *record, struct export_shape *shape,
                      struct why *why)
{
    struct perfetto *perfetto = context;
    enum drawing drawing = AS_INSTANT;

    if (!shape) {
        perfetto->format->put_gap(perfetto, record);
        return 0;
    }
    struct thread *thread = find_thread(perfetto, task_of(perfetto, record, shape));
    if (!thread)
        return why_no_memory(why);
    struct slice slice = { record->nsec, record->nsec + shapes_duration(record) };
    if (record->shape->kind == RECORD_SPAN)
        drawing = nests(thread, slice, perfetto->format->orders_ties) ? AS_SLICE : AS_OWN_TRACK;
    perfetto->async_spans += drawing == AS_OWN_TRACK;
    perfetto->format->put_record(perfetto, record, shape, &thread->task, drawing);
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

static void put_counter(struct perfetto *perfetto, const struct pmev_metric *metric,
                        struct series *series, uint64_t nsec, double value)
{
    static const struct task metrics = { METRICS_PID, METRICS_PID, .comm = "sampled metrics" };
    struct export_job *job = perfetto->export->job;
    const char *which =
        pmev_reader_instance(job->reader, metric->desc.indom, series->key.instance, nsec);
    struct counter counter = { &metrics, .is_new = !series->number, .nsec = nsec, .value = value };
    char units[sizeof(counter.units)];

    if (job->samples++ == 0)
        put_name(perfetto, true, &metrics);
    if (counter.is_new)
        series->number = job->samples;
    counter.number = series->number;
    if (which)
        pmsprintf(counter.name, sizeof(counter.name), "%s[%s]", metric->name, which);
    else
        pmsprintf(counter.name, sizeof(counter.name), "%s", metric->name);
    pmUnitsStr_r(&metric->desc.units, units, sizeof(units));
    pmsprintf(counter.units, sizeof(counter.units), "%s%s", *units ? units : "value",
              metric->desc.sem == PM_SEM_COUNTER ? " / sec" : "");
    perfetto->format->put_counter(perfetto, &counter);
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
        struct series *series =
            find_series(perfetto, (struct series_key){ values->pmid, value->inst });
        if (!series)
            return why_no_memory(why);
        if (metric->desc.sem != PM_SEM_COUNTER)
            put_counter(perfetto, metric, series, nsec, atom.d);
        else if (series->nsec && nsec > series->nsec && atom.d >= series->value)
            put_counter(perfetto, metric, series, series->nsec,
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

int perfetto_write_tracks(struct perfetto *perfetto, struct why *why)
{
    int code = export_walk(perfetto->export, put_record, perfetto, why);

    if (code >= 0 && has_samples(perfetto->export->job->reader))
        code = put_samples(perfetto, why);
    HASH_RELEASE(perfetto->threads, free);
    HASH_RELEASE(perfetto->series, free);
    hosts_clear(&perfetto->hosts);
    return code;
}
