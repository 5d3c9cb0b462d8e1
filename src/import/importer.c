/* importer.c - gives each file to its reader, and names the tasks of the events once sorted. */
#include "import/state.h"
#include "source/tasks/tasks.h"

#include <inttypes.h>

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

static const struct reader *find_reader(struct bytes bytes, struct why *why)
{
    for (size_t i = 0; i < ARRAY_COUNT(wrappings); i++)
        if (bytes_skip(&bytes, wrappings[i].signature, strlen(wrappings[i].signature))) {
            why_set(why, -EINVAL, "this is %s", wrappings[i].advice);
            return NULL;
        }
    for (size_t i = 0; i < ARRAY_COUNT(readers); i++)
        if (readers[i]->recognises(bytes))
            return readers[i];
    why_set(why, -EINVAL, "unknown format; those that can be imported are");
    for (size_t i = 0; i < ARRAY_COUNT(readers); i++)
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
