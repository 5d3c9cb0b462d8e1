/* importer.c - passes what the readers find through the sorter, and names the tasks after it. */
#include "formats/import/reader.h"
#include "formats/sorter.h"
#include "kernel/tasks.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#define PROGRESS_STEP ((size_t)4 << 20)
#define PROBES_MAX 16384
#define CPUS_MAX 8192
#define TIME_MAX (UINT64_C(1) << 62) /* in 2116; sums and differences of such times are safe */

/* Text comes last, as it has no signature. */
static const struct reader *const readers[] = {
    &trace_dat_reader, &perf_data_reader, &blktrace_reader,
    &pcap_reader,      &pcapng_reader,    &ftrace_text_reader,
};

static const struct {
    const char *signature, *advice;
} wrappings[] = {
    { "\x1f\x8b", "compressed with gzip; pipe it through zcat" },
    { "\x28\xb5\x2f\xfd", "compressed with zstd; pipe it through zstdcat" },
    { "\3757zXZ", "compressed with xz; pipe it through xzcat" },
    { "BZh9", "compressed with bzip2; pipe it through bzcat" },
    { "\xff\xfe", "UTF-16 text; pipe it through iconv -f UTF-16" },
    { "\xfe\xff", "UTF-16 text; pipe it through iconv -f UTF-16" },
    { "PERFFILE", "perf.data of version 1, from before Linux 3.4, which is not supported" },
};

enum record_kind { RECORD_EVENT, RECORD_GAP, RECORD_RENAME, RECORD_FORK };

/* An event's data follows it. */
struct record {
    union {
        struct import_probe *probe;
        uint64_t missed;
    };
    int32_t kind, cpu, pid, tid; /* the pid of a fork is the parent's tid */
    char comm[PMEV_COMM_SIZE];
};

struct import_file {
    struct importer *importer;
    struct import_file *next;
    const struct reader *reader;
    const struct import_input *input; /* while it is being read */
    size_t reported;
    uint64_t origin, mtime, first, last;
    uint64_t events, unsized_gaps, refused;
    bool dated;
    void *kept;
    void (*release)(void *kept);
};

struct importer {
    struct importer_host host;
    int error; /* the first; it ends the import */
    struct why reason;
    struct sorter *sorter;
    struct tasks *tasks;
    struct import_file *files;
    struct import_probe *probes; /* newest first; those in the summary have been moved there */
    size_t probe_count;
    struct import_summary summary;
    char host_name[MAXHOSTNAMELEN];
    struct record record; /* on its way to the sorter */
    char data[IMPORT_EVENT_MAX];
};

int importer_new(const struct importer_host *host, struct importer **out, struct why *why)
{
    struct importer *importer = calloc(1, sizeof(*importer));

    if (!importer)
        return why_no_memory(why);
    importer->host = *host;
    if (!(importer->sorter = sorter_new(host->folder, host->memory)) ||
        !(importer->tasks = tasks_new(false))) {
        importer_free(importer);
        return why_no_memory(why);
    }
    *out = importer;
    return 0;
}

static void free_probes(struct import_probe *probe)
{
    for (struct import_probe *next; probe; probe = next) {
        next = probe->next;
        pmev_layout_free(probe->layout);
        free(probe->name);
        free(probe);
    }
}

void importer_free(struct importer *importer)
{
    if (!importer)
        return;
    free_probes(importer->probes);
    free_probes(importer->summary.probes);
    for (struct import_file *file = importer->files, *next; file; file = next) {
        next = file->next;
        if (file->release)
            file->release(file->kept);
        free(file);
    }
    tasks_free(importer->tasks);
    sorter_free(importer->sorter);
    free(importer);
}

struct import_probe *import_probe(struct import_file *file, const char *name)
{
    struct importer *importer = file->importer;
    struct import_probe *probe = NULL;

    if (importer->probe_count == PROBES_MAX) {
        importer->error =
            why_set(&importer->reason, -E2BIG, "there are more than %d kinds of event", PROBES_MAX);
    } else if (!(probe = calloc(1, sizeof(*probe))) || !(probe->name = strdup(name))) {
        importer->error = why_no_memory(&importer->reason);
        free(probe);
        return NULL;
    } else {
        for (char *at = probe->name; *at; at++) /* so that a spec can name it */
            if (!isalnum((unsigned char)*at) && !strchr(":-.", *at))
                *at = '_';
        probe->next = importer->probes;
        importer->probes = probe;
        importer->probe_count++;
    }
    return probe;
}

void import_describe(struct import_file *file, struct import_probe *probe,
                     const struct pmev_field *fields, size_t count)
{
    const pmID common[PMEV_COMMONS] = { 0 };
    int code = probe ? pmev_layout_new(probe->name, common, fields, count, &probe->layout) : 0;

    if (code < 0)
        file->importer->error = why_set(&file->importer->reason, code, "cannot describe %s: %s",
                                        probe->name, pmErrStr(code));
}

static void add(struct import_file *file, uint64_t nsec, struct record record, size_t data_size)
{
    struct importer *importer = file->importer;
    struct sorter_item item = { nsec < TIME_MAX ? nsec : file->last, &importer->record,
                                sizeof(record) + data_size };

    importer->record = record;
    if (!importer->error)
        importer->error = sorter_add(importer->sorter, &item, &importer->reason);
}

void import_event(struct import_file *file, struct import_probe *probe,
                  const struct pmev_event *event)
{
    struct import_summary *summary = &file->importer->summary;

    if (event->nsec >= TIME_MAX || event->size > IMPORT_EVENT_MAX) {
        file->refused++;
        import_gap(file, file->last, 1);
        return;
    }
    if (!probe)
        return;
    struct record record = { { probe }, RECORD_EVENT, event->cpu, event->pid, event->tid, "" };
    memcpy(record.comm, event->comm, sizeof(record.comm) - 1);
    memcpy(file->importer->data, event->data, event->size);
    add(file, event->nsec, record, event->size);
    if (file->events++ == 0 || event->nsec < file->first)
        file->first = event->nsec;
    if (event->nsec > file->last)
        file->last = event->nsec;
    if (event->cpu >= summary->cpus && event->cpu < CPUS_MAX)
        summary->cpus = event->cpu + 1;
    probe->same = probe;
}

void import_gap(struct import_file *file, uint64_t nsec, uint64_t count)
{
    file->unsized_gaps += count == 0;
    add(file, nsec, (struct record){ .kind = RECORD_GAP, .missed = count ? count : 1 }, 0);
}

void import_rename(struct import_file *file, uint64_t nsec, int tid, const char *comm, size_t size)
{
    struct record record = { .kind = RECORD_RENAME, .tid = tid };

    memcpy(record.comm, comm, strnlen(comm, size < PMEV_COMM_SIZE ? size : PMEV_COMM_SIZE - 1));
    add(file, nsec, record, 0);
}

void import_fork(struct import_file *file, uint64_t nsec, int parent, int tid)
{
    add(file, nsec, (struct record){ .kind = RECORD_FORK, .pid = parent, .tid = tid }, 0);
}

void import_set_origin(struct import_file *file, uint64_t nsec)
{
    file->origin = nsec;
    file->dated = true;
}

void import_set_host(struct import_file *file, const char *name, size_t size)
{
    struct importer *importer = file->importer;
    size_t length = 0;

    while (length < size &&
           (isalnum((unsigned char)name[length]) || (name[length] && strchr("-._", name[length]))))
        length++;
    if (length > 0 && length < sizeof(importer->host_name) && !importer->summary.host)
        importer->summary.host = memcpy(importer->host_name, name, length);
}

uint64_t import_newest(const struct import_file *file)
{
    return file->last;
}

int import_fd(const struct import_file *file)
{
    return file->input->fd;
}

int importer_scratch(const char *folder)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/.import-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return -errno;
    unlink(path);
    return fd;
}

int import_scratch(struct import_file *file)
{
    return importer_scratch(file->importer->host.folder);
}

void import_keep(struct import_file *file, void *object, void (*release)(void *object))
{
    file->kept = object;
    file->release = release;
}

bool import_reached(struct import_file *file, const char *at)
{
    struct importer *importer = file->importer;
    const struct import_input *input = file->input;
    size_t done = (size_t)(at - input->data);

    if (done >= file->reported + PROGRESS_STEP) {
        file->reported = done;
        if (input->fd >= 0) /* or the whole file would come to count as our memory */
            madvise((void *)input->data, input->size, MADV_DONTNEED);
        if (!importer->host.progress(importer->host.context, input->name, done, input->size))
            importer->error = why_set(&importer->reason, -EINTR, "interrupted");
    }
    return !importer->error;
}

void import_note(struct import_file *file, const char *fmt, ...)
{
    const struct importer_host *host = &file->importer->host;
    struct why note;
    char text[sizeof(note.text)];
    va_list arguments;

    va_start(arguments, fmt);
    vsnprintf(text, sizeof(text), fmt, arguments);
    va_end(arguments);
    why_set(&note, 0, "%s", text);
    host->note(host->context, file->input ? file->input->name : NULL, note.text);
}

int import_stopped(struct import_file *file, const char *at, const char *reason)
{
    file->importer->summary.damaged = true;
    import_note(file, "stopped at byte %td of %zu, after %" PRIu64 " events: %s",
                at - file->input->data, file->input->size, file->events, reason);
    return 0;
}

static const struct reader *find_reader(struct bytes bytes, struct why *why)
{
    for (size_t i = 0; i < COUNT(wrappings); i++)
        if (bytes_skip(&bytes, wrappings[i].signature, strlen(wrappings[i].signature))) {
            why_set(why, -EINVAL, "this is %s", wrappings[i].advice);
            return NULL;
        }
    for (size_t i = 0; i < COUNT(readers); i++)
        if (readers[i]->recognises(bytes))
            return readers[i];
    why_set(why, -EINVAL, "unknown format; those that can be imported are");
    for (size_t i = 0; i < COUNT(readers); i++)
        why_set(why, -EINVAL, "%s%s %s", why->text, i ? "," : "", readers[i]->name);
    return NULL;
}

int importer_read(struct importer *importer, const struct import_input *input, struct why *why)
{
    struct bytes bytes = { .at = input->data, .left = input->size };
    const struct reader *reader = find_reader(bytes, why);
    int code;

    if (!reader)
        return -EINVAL;
    struct import_file *file = malloc(sizeof(*file));
    if (!file)
        return why_no_memory(why);
    *file = (struct import_file){ importer, importer->files, reader, input, .mtime = input->mtime };
    importer->files = file;
    if ((code = sorter_set_origin(importer->sorter, &file->origin, why)) >= 0)
        code = reader->read(file, bytes, why);
    if (file->unsized_gaps)
        import_note(file, "%" PRIu64 " of its losses have no size, and count as 1 event each",
                    file->unsized_gaps);
    if (file->refused) {
        importer->summary.damaged = true;
        import_note(file, "%" PRIu64 " events have an impossible time or size, and count as missed",
                    file->refused);
    }
    file->input = NULL;
    if (code < 0 || !importer->error)
        return code;
    *why = importer->reason;
    return importer->error;
}

static bool same_field(const struct pmev_field *a, const struct pmev_field *b)
{
    return strcmp(a->name, b->name) == 0 && a->offset == b->offset && a->size == b->size &&
           a->place == b->place && a->kind == b->kind && a->width == b->width &&
           a->is_signed == b->is_signed && a->render_context == b->render_context;
}

static bool same_probe(const struct import_probe *a, const struct import_probe *b)
{
    size_t count, other, i = 0;
    const struct pmev_field *left = pmev_layout_fields(a->layout, &count);
    const struct pmev_field *right = pmev_layout_fields(b->layout, &other);

    if (count != other || strcmp(a->name, b->name) != 0)
        return false;
    while (i < count && same_field(&left[i], &right[i]))
        i++;
    return i == count;
}

/* Moves one of each kind of probe that has events to the summary. */
static void list_probes(struct importer *importer)
{
    for (struct import_probe **link = &importer->probes, *probe; (probe = *link);) {
        struct import_probe *twin = importer->summary.probes;

        while (probe->same && twin && !same_probe(probe, twin))
            twin = twin->next;
        if (!probe->same || twin) {
            probe->same = twin;
            link = &probe->next;
        } else {
            *link = probe->next;
            probe->next = importer->summary.probes;
            importer->summary.probes = probe;
        }
    }
}

static void share_clocks(struct importer *importer)
{
    for (struct import_file *file = importer->files; file; file = file->next)
        for (struct import_file *other = importer->files; other; other = other->next)
            if (!file->dated && other->dated && file->reader == other->reader &&
                file->reader->shares_clock)
                import_set_origin(file, other->origin);
}

struct extent {
    uint64_t events, first, last, mtime;
};

static struct extent extent_of(const struct importer *importer, bool dated)
{
    struct extent extent = { .first = UINT64_MAX };

    for (const struct import_file *file = importer->files; file; file = file->next) {
        if (file->dated != dated || file->events == 0)
            continue;
        extent.events += file->events;
        if (file->first + file->origin < extent.first)
            extent.first = file->first + file->origin;
        if (file->last + file->origin > extent.last)
            extent.last = file->last + file->origin;
        if (file->mtime > extent.mtime)
            extent.mtime = file->mtime;
    }
    return extent;
}

static void shift(struct importer *importer, bool dated, uint64_t by)
{
    for (struct import_file *file = importer->files; file; file = file->next)
        if (file->dated == dated)
            import_set_origin(file, file->origin + by);
}

static void note_start(struct importer *importer, const char *lead, uint64_t nsec, const char *tail)
{
    time_t second = (time_t)(nsec / NSEC_PER_SEC);
    struct tm parts;
    char text[64];

    strftime(text, sizeof(text), "%F %T", gmtime_r(&second, &parts));
    import_note(importer->files, "%s %s.%09" PRIu64 " UTC%s", lead, text, nsec % NSEC_PER_SEC,
                tail);
}

const struct import_summary *importer_place(struct importer *importer, const uint64_t *start)
{
    share_clocks(importer);
    struct extent undated = extent_of(importer, false), dated = extent_of(importer, true);

    if (undated.events > 0) {
        uint64_t length = undated.last - undated.first;
        uint64_t first = start ? *start : undated.mtime > length ? undated.mtime - length : 0;

        shift(importer, false, first - undated.first);
        if (!start)
            note_start(importer,
                       "the trace gives no wall-clock time, so it is assumed to end when its "
                       "file was last written, and to start at",
                       first, "; --start sets another time");
    } else if (start && dated.events > 0) {
        shift(importer, true, *start - dated.first);
        note_start(importer, "moved to --start from its own start at", dated.first, "");
    }
    dated = extent_of(importer, true);
    importer->summary.events = dated.events;
    importer->summary.first = dated.events ? dated.first : start ? *start : 0;
    importer->summary.last = dated.events ? dated.last : importer->summary.first;
    list_probes(importer);
    return &importer->summary;
}

static void name_task(struct tasks *tasks, struct pmev_event *event)
{
    int pid = event->pid;

    if (event->tid == 0 && event->cpu < 0)
        strcpy(event->comm, "swapper"); // NOLINT(clang-analyzer-security.*): it fits
    else if (event->tid >= 0)
        tasks_describe(tasks, event);
    if (pid >= 0)
        event->pid = pid;
}

/* A loss may have no time of its own, or one outside the trace. */
static uint64_t within(const struct import_summary *summary, uint64_t nsec)
{
    if (nsec < summary->first)
        return summary->first;
    return nsec > summary->last ? summary->last : nsec;
}

int importer_next(struct importer *importer, struct import_item *item, struct why *why)
{
    struct pmev_event *event = &item->event;
    struct sorter_item sorted;
    int code;

    while ((code = sorter_take(importer->sorter, &sorted, why)) > 0) {
        const struct record *record = sorted.bytes;

        switch (record->kind) {
        case RECORD_EVENT:
            item->probe = record->probe->same;
            *event = (struct pmev_event){ sorted.nsec,
                                          record->cpu,
                                          record->pid,
                                          record->tid,
                                          .size = sorted.size - sizeof(*record),
                                          .data = record + 1,
                                          .uid = UINT32_MAX };
            memcpy(event->comm, record->comm, sizeof(event->comm));
            if (!event->comm[0])
                name_task(importer->tasks, event);
            return 1;
        case RECORD_GAP:
            *item = (struct import_item){ .event.nsec = within(&importer->summary, sorted.nsec),
                                          .missed = record->missed };
            return 1;
        case RECORD_RENAME:
            tasks_renamed(importer->tasks, record->tid, record->comm, sizeof(record->comm));
            break;
        default:
            *event = (struct pmev_event){ .tid = record->pid };
            tasks_describe(importer->tasks, event);
            tasks_renamed(importer->tasks, record->tid, event->comm, sizeof(event->comm));
        }
    }
    return code;
}
