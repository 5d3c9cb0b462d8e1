/* reader.c - takes what a reader finds to the sorter. */
#include "import/lines.h"
#include "import/state.h"
#include "schema/record.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/mman.h>

#define PROGRESS_STEP ((size_t)4 << 20)
#define PROBES_MAX 16384
#define TIME_MAX (UINT64_C(1) << 62) /* in 2116; sums and differences of such times are safe */

struct import_probe *import_probe(struct import_file *file, const char *name)
{
    struct importer *importer = file->importer;
    struct import_probe *probe = NULL;
    bool is_reserved =
        record_kind(0, name, strlen(name)) != RECORD_EVENT && strcmp(name, RECORD_HOST_NOTE) != 0;

    if (importer->probe_count == PROBES_MAX) {
        importer->error = why_set(&importer->reason, -E2BIG,
                                  "there are more than %d kinds of event, where each name and each "
                                  "list of fields makes one",
                                  PROBES_MAX);
    } else if (!(probe = calloc(1, sizeof(*probe))) ||
               asprintf(&probe->name, "%s%s", is_reserved ? "event:" : "", name) < 0) {
        import_no_memory(file);
        free(probe);
        return NULL;
    } else {
        for (char *at = probe->name; *at; at++) /* so that a spec can name it */
            if (!isalnum((unsigned char)*at) && !strchr(":-./", *at) && (uint8_t)*at < 0x80)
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

static void add(struct import_file *file, uint64_t nsec, struct entry entry, size_t data_size)
{
    struct importer *importer = file->importer;
    struct sorter_item item = { nsec < TIME_MAX ? nsec : file->last, &importer->entry,
                                sizeof(entry) + data_size };

    importer->entry = entry;
    if (!importer->error)
        importer->error = sorter_add(importer->sorter, &item, &importer->reason);
}

void import_no_memory(struct import_file *file)
{
    if (!file->importer->error)
        file->importer->error = why_no_memory(&file->importer->reason);
}

void import_refuse(struct import_file *file)
{
    file->refused++;
    import_gap(file, file->last, 1);
}

void import_event(struct import_file *file, struct import_probe *probe,
                  const struct pmev_event *event)
{
    struct import_summary *summary = &file->importer->summary;
    uint64_t duration = 0;

    if (!probe)
        return;
    if (probe->span_words)
        memcpy(&duration, event->data, sizeof(duration));
    uint64_t end = event->nsec + duration;
    if ((event->nsec | duration | end) >= TIME_MAX || event->size > IMPORT_EVENT_MAX) {
        import_refuse(file);
        return;
    }
    struct entry entry = { { probe }, ENTRY_EVENT, event->cpu, event->pid, event->tid, "" };
    memcpy(entry.comm, event->comm, sizeof(entry.comm) - 1);
    memcpy(file->importer->data, event->data, event->size);
    add(file, end, entry, event->size);
    if (file->events++ == 0 || event->nsec < file->first)
        file->first = event->nsec;
    if (end > file->last)
        file->last = end;
    if (event->cpu >= summary->cpus && event->cpu < IMPORT_CPUS_MAX)
        summary->cpus = event->cpu + 1;
    probe->same = probe;
}

void import_gap(struct import_file *file, uint64_t nsec, uint64_t count)
{
    file->unsized_gaps += count == 0;
    add(file, nsec, (struct entry){ .kind = ENTRY_GAP, .missed = count ? count : 1 }, 0);
}

static void add_named(struct import_file *file, uint64_t nsec, struct entry entry, const char *comm,
                      size_t size)
{
    memcpy(entry.comm, comm, strnlen(comm, size < PMEV_COMM_SIZE ? size : PMEV_COMM_SIZE - 1));
    add(file, nsec, entry, 0);
}

void import_rename(struct import_file *file, uint64_t nsec, int tid, const char *comm, size_t size)
{
    add_named(file, nsec, (struct entry){ .kind = ENTRY_RENAME, .tid = tid }, comm, size);
}

void import_task(struct import_file *file, uint64_t nsec, int tid, int pid, const char *comm,
                 size_t size)
{
    if (tid > 0 && pid > 0)
        add_named(file, nsec, (struct entry){ .kind = ENTRY_TASK, .pid = pid, .tid = tid }, comm,
                  size);
}

void import_fork(struct import_file *file, uint64_t nsec, int parent, int tid, bool is_thread)
{
    int kind = is_thread ? ENTRY_THREAD : ENTRY_FORK;

    add(file, nsec, (struct entry){ .kind = kind, .pid = parent, .tid = tid }, 0);
}

void import_running(struct import_file *file, uint64_t nsec, int cpu, int tid)
{
    if (cpu >= 0 && cpu < IMPORT_CPUS_MAX && tid >= -1 && tid < INT32_MAX)
        add(file, nsec, (struct entry){ .kind = ENTRY_RUNNING, .cpu = cpu, .tid = tid }, 0);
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

void import_set_machine(struct import_file *file, const char *name)
{
    file->abi = syscall_abi_by_name(name);
}

enum syscall_abi import_abi(const struct import_file *file)
{
    return file->abi;
}

uint64_t import_newest(const struct import_file *file)
{
    return file->last;
}

struct rows *import_rows(struct import_file *file)
{
    return file->importer->rows;
}

const struct import_choices *import_choices(const struct import_file *file)
{
    return &file->importer->host.choices;
}

int import_tick(const struct import_file *file, const char *clock, long double *nsec,
                struct why *why)
{
    uint64_t rate = import_choices(file)->clock_rate;

    if (rate == 0)
        return why_set(why, -EINVAL,
                       "its clock%s%.32s counts something other than time; give its rate, such as "
                       "--clock-rate=2.4GHz",
                       *clock ? " " : "", clock);
    *nsec = (long double)NUMBER_SEC / rate;
    return 0;
}

int import_part(struct import_file *file, const char *path,
                int (*read)(void *context, struct bytes bytes, struct why *why), void *context,
                struct why *why)
{
    const struct import_input *whole = file->input;
    struct import_input part;
    int code = input_open(path, import_folder(file), &part);

    if (code < 0)
        return why_set(why, code, "%s: %s", path, strerror(-code));
    file->input = &part;
    code = read(context, (struct bytes){ .at = part.data, .left = part.size }, why);
    file->input = whole;
    input_close(&part);
    return code;
}

const char *import_name(const struct import_file *file)
{
    return file->input->name;
}

uint64_t import_mtime(const struct import_file *file)
{
    return file->mtime;
}

const char *import_folder(const struct import_file *file)
{
    return file->importer->host.folder;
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
    assert(file->kept_count < IMPORT_KEPT_MAX);
    file->kept[file->kept_count++] = (struct kept){ object, release };
}

bool import_progress(struct import_file *file, size_t done, size_t size)
{
    struct importer *importer = file->importer;
    const struct import_input *input = file->input;

    if (done + PROGRESS_STEP <= file->reported || done >= file->reported + PROGRESS_STEP) {
        file->reported = done;
        if (input->fd >= 0 && input->size > 0) /* or it would all come to count as our memory */
            madvise((void *)input->data, input->size, MADV_DONTNEED);
        if (!importer->host.progress(importer->host.context, input->name, done, size))
            importer->error = why_set(&importer->reason, -EINTR, "interrupted");
    }
    return !importer->error;
}

/* SIZE_MAX for a place in text that a reader has decoded. */
static size_t offset_of(const struct import_file *file, const char *at)
{
    size_t offset = (uintptr_t)at - (uintptr_t)file->input->data;

    return offset <= file->input->size ? offset : SIZE_MAX;
}

bool import_reached(struct import_file *file, const char *at)
{
    if ((uintptr_t)at - (uintptr_t)file->input->data - file->reported < PROGRESS_STEP)
        return !file->importer->error;
    size_t done = offset_of(file, at);
    return import_progress(file, done == SIZE_MAX ? file->reported : done, file->input->size);
}

static void note(struct import_file *file, const char *fmt, va_list arguments)
{
    const struct importer_host *host = &file->importer->host;
    char text[sizeof(((struct why *)NULL)->text)];

    vsnprintf(text, sizeof(text), fmt, arguments);
    why_make_printable(text);
    host->note(host->context, file->input ? file->input->name : NULL, text);
}

void import_note(struct import_file *file, const char *fmt, ...)
{
    va_list arguments;

    va_start(arguments, fmt);
    note(file, fmt, arguments);
    va_end(arguments);
}

void import_damaged(struct import_file *file, const char *fmt, ...)
{
    va_list arguments;

    file->importer->summary.damaged = true;
    va_start(arguments, fmt);
    note(file, fmt, arguments);
    va_end(arguments);
}

int import_stopped(struct import_file *file, const char *at, const char *reason)
{
    size_t offset = offset_of(file, at);

    import_damaged(file, "stopped at byte %zu of %zu, after %" PRIu64 " events: %s",
                   offset == SIZE_MAX ? file->reported : offset, file->input->size, file->events,
                   reason);
    return 0;
}

void import_bad_line(struct import_file *file, const char *at)
{
    const struct import_input *input = file->input;
    struct text line = TEXT("");
    uint64_t number = 0;

    if (file->bad_lines++ > 0 || offset_of(file, at) == SIZE_MAX)
        return;
    struct lines lines = lines_of((struct text){ input->data, input->data + input->size });
    while (lines.rest.at <= at && lines_take(&lines, &line) && import_reached(file, line.at))
        number++;
    why_set(&file->first_bad_line, 0, "; the first is line %" PRIu64 ": %.*s", number,
            TEXT_SHOWN(line));
}
