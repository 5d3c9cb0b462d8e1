/* reader.c - takes what a reader finds to the sorter. */
#include "import/state.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/mman.h>

#define PROGRESS_STEP ((size_t)4 << 20)
#define PROBES_MAX 16384
#define CPUS_MAX 8192
#define TIME_MAX (UINT64_C(1) << 62) /* in 2116; sums and differences of such times are safe */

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

int import_scratch(struct import_file *file)
{
    return sorter_scratch(file->importer->host.folder);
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
