/* importer.c - gives each file to its reader, and names the tasks of the events once sorted. */
#include "import/rows.h"
#include "import/state.h"
#include "source/tasks/past_tasks.h"
#include "source/tasks/tasks.h"

#include <inttypes.h>
#include <sched.h>
#include <unistd.h>

#define WRAPPINGS_MAX 3 /* as in a compressed argus file */

#define READER_ROW(name) &name##_reader,
static const struct reader *const readers[] = { IMPORT_READERS(READER_ROW) };

static const struct {
    const char *signature, *advice;
} refused[] = {
    { "PK\3\4", "a zip file; unpack it first" },
    { "\x04\x22\x4d\x18", "compressed with lz4; pipe it through lz4cat" },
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
        !(importer->tasks = tasks_new_past()) || !(importer->rows = rows_new())) {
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
        for (size_t i = 0; i < file->kept_count; i++)
            file->kept[i].release(file->kept[i].object);
        free(file);
    }
    rows_free(importer->rows);
    tasks_free(importer->tasks);
    sorter_free(importer->sorter);
    free(importer);
}

static const struct reader *find_reader(const struct import_input *input, struct why *why)
{
    struct bytes bytes = { .at = input->data, .left = input->size };
    unsigned listed = 0;

    for (size_t i = 0; i < ARRAY_COUNT(refused); i++)
        if (bytes_skip(&bytes, refused[i].signature, strlen(refused[i].signature))) {
            why_set(why, -EINVAL, "this is %s", refused[i].advice);
            return NULL;
        }
    for (size_t i = 0; i < ARRAY_COUNT(readers); i++) {
        const struct reader *reader = readers[i];

        if (input->is_directory
                ? reader->recognises_directory && reader->recognises_directory(input->name)
                : reader->recognises(bytes))
            return reader;
    }
    if (input->is_directory) {
        why_set(why, -EISDIR, "this directory has no CTF trace, and is not from perf record");
        return NULL;
    }
    why_set(why, -EINVAL, "unknown format; those that can be imported are");
    for (size_t i = 0; i < ARRAY_COUNT(readers); i++)
        if (readers[i]->name)
            why_set(why, -EINVAL, "%s%s %s", why->text, listed++ ? "," : "", readers[i]->name);
    return NULL;
}

static int read_input(struct import_file *file, const struct import_input *input, unsigned depth,
                      struct why *why);

static int read_wrapped(struct import_file *file, struct bytes bytes, unsigned depth,
                        struct why *why)
{
    struct import_input inner;

    if (depth == WRAPPINGS_MAX)
        return why_set(why, -ELOOP, "it is compressed more than %d times over", WRAPPINGS_MAX);
    int fd = import_scratch(file);
    if (fd < 0)
        return why_set(why, fd, "cannot make a file in %s: %s", import_folder(file), strerror(-fd));
    int code = file->reader->unwrap(file, bytes, fd, why);
    if (code < 0 || file->importer->error) {
        close(fd);
        return code;
    }
    if ((code = input_map(import_name(file), fd, &inner)) < 0)
        return why_set(why, code, "%s", strerror(-code));
    const struct import_input *outer = file->input;
    code = inner.size ? read_input(file, &inner, depth + 1, why)
                      : why_set(why, -EINVAL, "nothing can be had from it");
    file->input = outer;
    input_close(&inner);
    return code;
}

static int read_input(struct import_file *file, const struct import_input *input, unsigned depth,
                      struct why *why)
{
    struct bytes bytes = { .at = input->data, .left = input->size };

    file->input = input;
    if (!(file->reader = find_reader(input, why)))
        return -EINVAL;
    if (input->is_directory)
        return file->reader->read_directory(file, input->name, why);
    return file->reader->unwrap ? read_wrapped(file, bytes, depth, why)
                                : file->reader->read(file, bytes, why);
}

static int conclude(struct import_file *file, struct why *why)
{
    if (file->unsized_gaps)
        import_note(file, "%" PRIu64 " of its losses have no size, and count as 1 event each",
                    file->unsized_gaps);
    if (file->refused)
        import_damaged(file,
                       "%" PRIu64 " events have an impossible time or size, and count as missed",
                       file->refused);
    if (file->bad_lines == 0)
        return 0;
    why_set(why, -EINVAL, "%" PRIu64 " line%s did not parse%s", file->bad_lines,
            file->bad_lines == 1 ? "" : "s", file->first_bad_line.text);
    if (file->events == 0)
        return -EINVAL;
    import_note(file, "%s", why->text);
    return 0;
}

int importer_read(struct importer *importer, const struct import_input *input, struct why *why)
{
    struct import_file *file = malloc(sizeof(*file));

    if (!file)
        return why_no_memory(why);
    *file = (struct import_file){ importer, importer->files, .mtime = input->mtime,
                                  .abi = SYSCALL_ABIS };
    importer->files = file;
    int code = sorter_set_origin(importer->sorter, &file->origin, why);
    rows_start_file(importer->rows, file);
    if (code >= 0)
        code = read_input(file, input, 0, why);
    rows_finish_file(importer->rows);
    if (code >= 0)
        code = conclude(file, why);
    file->input = NULL;
    if (!importer->error)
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

static void follow(struct importer *importer, const struct entry *entry)
{
    struct tasks *tasks = importer->tasks;
    struct pmev_event other = { .tid = entry->pid }; /* the parent, or the process */

    if (entry->kind == ENTRY_RUNNING) {
        importer->running[entry->cpu] = entry->tid + 1;
    } else if (entry->kind == ENTRY_RENAME) {
        tasks_renamed(tasks, entry->tid, entry->comm, sizeof(entry->comm));
    } else if (entry->kind == ENTRY_TASK) {
        tasks_describe(tasks, &other);
        if (other.pid != entry->pid)
            tasks_born(tasks, entry->pid, entry->pid, 0, other.comm, sizeof(other.comm));
        tasks_born(tasks, entry->pid, entry->tid, CLONE_THREAD, entry->comm, sizeof(entry->comm));
    } else {
        tasks_describe(tasks, &other);
        tasks_born(tasks, entry->pid, entry->tid, entry->kind == ENTRY_THREAD ? CLONE_THREAD : 0,
                   other.comm, sizeof(other.comm));
    }
}

static void take_event(struct importer *importer, const struct sorter_item *sorted,
                       struct import_item *item)
{
    const struct entry *entry = sorted->bytes;
    struct pmev_event *event = &item->event;
    uint64_t duration = 0;

    if (entry->probe->span_words)
        memcpy(&duration, entry + 1, sizeof(duration));
    item->probe = entry->probe->same;
    item->end = sorted->nsec;
    *event = (struct pmev_event){ sorted->nsec - duration,
                                  entry->cpu,
                                  entry->pid,
                                  entry->tid,
                                  .size = sorted->size - sizeof(*entry),
                                  .data = entry + 1,
                                  .uid = UINT32_MAX };
    if (event->tid == IMPORT_ON_CPU)
        event->tid =
            (uint32_t)event->cpu < IMPORT_CPUS_MAX ? importer->running[event->cpu] - 1 : -1;
    memcpy(event->comm, entry->comm, sizeof(event->comm));
    if (!event->comm[0])
        name_task(importer->tasks, event);
}

int importer_next(struct importer *importer, struct import_item *item, struct why *why)
{
    struct sorter_item sorted;
    int code;

    while ((code = sorter_take(importer->sorter, &sorted, why)) > 0) {
        const struct entry *entry = sorted.bytes;

        if (entry->kind == ENTRY_EVENT) {
            take_event(importer, &sorted, item);
            return 1;
        }
        if (entry->kind == ENTRY_GAP) {
            uint64_t nsec = within(&importer->summary, sorted.nsec);
            *item =
                (struct import_item){ .event.nsec = nsec, .end = nsec, .missed = entry->missed };
            return 1;
        }
        follow(importer, entry);
    }
    return code;
}
