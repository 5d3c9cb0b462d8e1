/* xperf.c - the text that xperf -i TRACE.etl dumps on Windows:
 *
 *     BeginHeader
 *     EVENT, TimeStamp, COLUMN, ...             for each kind of event
 *     EndHeader
 *     OS Version: ..., Events Lost: N, Buffers lost: N, Trace Start: FILETIME, ...
 *     EVENT, MICROSECONDS, VALUE, ...
 */
#include "base/hashes.h"
#include "import/lines.h"
#include "import/rows.h"

#include <ctype.h>

#define COLUMNS_MAX 128
#define KINDS_MAX 16384
#define STACK_SIZE 16000
#define SECTOR 512
#define MICROSECOND 1000
#define FILETIME_TICK 100
#define FILETIME_EPOCH UINT64_C(116444736000000000) /* 1970, in ticks since 1601 */
#define PROCESS "Process Name ( PID)"

/* As in sched_switch. */
enum { STATE_RUNNABLE = 0, STATE_SLEEPING = 1, STATE_DEAD = 0x10 };

struct xperf;

struct kind {
    struct text name, headings[COLUMNS_MAX]; /* in the file */
    size_t count;
    bool (*add)(struct xperf *reader, struct pmev_event *event);
    UT_hash_handle hh;
};

/* A stack's frames follow its event, a line each, and other threads' lines may come between. */
struct thread {
    int32_t tid;
    struct pmev_event event;
    struct held_row *sample; /* or NULL, if the frames are of some other event */
    char *stack;
    size_t stack_size;
    bool has_frames; /* rather than only the sampled function */
    UT_hash_handle hh;
};

struct xperf {
    struct import_file *file;
    struct rows *rows;
    struct kind *kinds;
    struct thread *threads;
    const struct kind *kind; /* of this line */
    struct text cells[COLUMNS_MAX];
    size_t count;
};

static bool recognises(struct bytes bytes)
{
    struct lines lines = lines_to_sniff(bytes);
    struct text line;

    for (int i = 0; i < 8 && lines_take(&lines, &line); i++)
        if (text_starts(line, "BeginHeader"))
            return true;
    return false;
}

/* Commas come in quoted text and in the names of C++ functions.  The last cell takes the rest. */
static size_t split(struct text line, struct text *cells, size_t limit)
{
    size_t count = 0;
    const char *closing = memrchr(line.at, '>', text_size(line));
    bool is_quoted = false;
    int depth = 0;

    for (const char *at = line.at; at < line.end && count + 1 < limit; at++) {
        is_quoted ^= *at == '"';
        if (is_quoted)
            continue;
        if (*at == '<' && at > line.at && text_is_word(at[-1]) && closing && at < closing)
            depth++;
        depth -= *at == '>' && depth > 0;
        if (*at == ',' && depth == 0) {
            cells[count++] = text_trim((struct text){ line.at, at });
            line.at = at + 1;
        }
    }
    cells[count++] = text_trim(line);
    return count;
}

static struct text unquoted(struct text text)
{
    struct text inner = text;

    return text_skip(&inner, "\"") && text_cut(&inner, "\"") ? inner : text;
}

static struct text cell(const struct xperf *reader, const char *heading)
{
    for (size_t i = 0; i < reader->count; i++)
        if (text_equals(reader->kind->headings[i], heading))
            return unquoted(reader->cells[i]);
    return TEXT("");
}

static bool read_number(struct text text, uint64_t *value)
{
    return text_take_number(&text, text_skip(&text, "0x") ? 16 : 10, value) && text_is_empty(text);
}

static int32_t id_in(const struct xperf *reader, const char *heading)
{
    int32_t id = -1;

    text_read_id(cell(reader, heading), &id);
    return id;
}

static bool is_in_pid(char c)
{
    return text_is_digit(c) || c == ' ' || c == '-';
}

/* "notepad.exe (1234)".  Returns the name. */
static struct text read_process(struct text text, int32_t *pid)
{
    *pid = -1;
    if (text_cut(&text, ")")) {
        text_read_id(text_trim(text_cut_while(&text, is_in_pid)), pid);
        text_cut(&text, "(");
    }
    return unquoted(text_trim(text));
}

static void set_task(const struct xperf *reader, const char *process, const char *thread,
                     struct pmev_event *event)
{
    text_copy(event->comm, sizeof(event->comm), read_process(cell(reader, process), &event->pid));
    event->tid = id_in(reader, thread);
}

static bool is_common(struct text heading)
{
    return text_equals(heading, PROCESS) || text_equals(heading, "ThreadID") ||
           text_equals(heading, "CPU");
}

/* "I/O Pri" becomes i_o_pri. */
static void add_columns(struct xperf *reader)
{
    for (size_t i = 2; i < reader->count; i++) {
        struct text heading = text_first(reader->kind->headings[i], 64);
        char name[64], *end = name;

        for (const char *at = heading.at; at < heading.end; at++)
            if (text_is_word(*at) || (end > name && end[-1] != '_'))
                *end++ = text_is_word(*at) ? (char)tolower((unsigned char)*at) : '_';
        end -= end > name && end[-1] == '_';
        if (!is_common(heading))
            row_guess(reader->rows, (struct text){ name, end }, unquoted(reader->cells[i]));
    }
}

static bool add_plain(struct xperf *reader, struct pmev_event *event)
{
    char probe[256];

    snprintf(probe, sizeof(probe), "xperf:%.*s", TEXT_SHOWN(reader->kind->name));
    add_columns(reader);
    row_emit(reader->rows, text_from(probe), event);
    return true;
}

static int state_of(struct text name)
{
    if (text_equals(name, "Terminated"))
        return STATE_DEAD;
    return text_starts(name, "Wait") || text_equals(name, "GateWait") ||
                   text_equals(name, "Transition")
               ? STATE_SLEEPING
               : STATE_RUNNABLE;
}

static bool add_switch(struct xperf *reader, struct pmev_event *event)
{
    struct rows *rows = reader->rows;
    struct pmev_event next;

    set_task(reader, "Old " PROCESS, "Old TID", event);
    set_task(reader, "New " PROCESS, "New TID", &next);
    if (event->tid < 0 || next.tid < 0)
        return false;
    row_text(rows, TEXT("prev_comm"), text_from(event->comm));
    row_signed(rows, TEXT("prev_pid"), event->tid);
    row_signed(rows, TEXT("prev_prio"), id_in(reader, "OPri"));
    row_signed(rows, TEXT("prev_state"), state_of(cell(reader, "OldState")));
    row_text(rows, TEXT("next_comm"), text_from(next.comm));
    row_signed(rows, TEXT("next_pid"), next.tid);
    row_signed(rows, TEXT("next_prio"), id_in(reader, "NPri"));
    row_text(rows, TEXT("wait_reason"), cell(reader, "Wait Reason"));
    row_emit(rows, TEXT("sched:sched_switch"), event);
    return true;
}

static bool add_wakeup(struct xperf *reader, struct pmev_event *event)
{
    struct pmev_event woken;

    set_task(reader, "Rdy " PROCESS, "Rdy TID", &woken);
    row_text(reader->rows, TEXT("comm"), text_from(woken.comm));
    row_signed(reader->rows, TEXT("pid"), woken.tid);
    row_emit(reader->rows, TEXT("sched:sched_wakeup"), event);
    return true;
}

/* Windows gives processes and threads numbers from one pool, so a process can stand as a task. */
static bool add_process(struct xperf *reader, struct pmev_event *event)
{
    bool starts = text_equals(reader->kind->name, "P-Start");

    event->tid = event->pid;
    if (starts) { /* which is a fork and an exec in one */
        struct pmev_event parent = { event->nsec, event->cpu, .pid = id_in(reader, "ParentPID") };

        parent.tid = parent.pid;
        import_task(reader->file, event->nsec, event->pid, event->pid, event->comm, PMEV_COMM_SIZE);
        row_signed(reader->rows, TEXT("pid"), event->pid);
        row_unsigned(reader->rows, TEXT("clone_flags"), 0);
        row_emit(reader->rows, TEXT("task:task_newtask"), &parent);
    }
    row_signed(reader->rows, TEXT("pid"), event->pid);
    row_text(reader->rows, starts ? TEXT("filename") : TEXT("comm"),
             read_process(cell(reader, PROCESS), &event->pid));
    add_columns(reader);
    row_emit(reader->rows,
             starts ? TEXT("sched:sched_process_exec") : TEXT("sched:sched_process_exit"), event);
    return true;
}

static bool add_running_process(struct xperf *reader, struct pmev_event *event)
{
    import_task(reader->file, 0, event->pid, event->pid, event->comm, PMEV_COMM_SIZE);
    return add_plain(reader, event);
}

/* The line is written when the request completes, and says how long it took. */
static bool add_disk(struct xperf *reader, struct pmev_event *event)
{
    struct text elapsed = cell(reader, "ElapsedTime");
    struct pmev_event issue = *event;
    uint64_t offset, size, duration;

    if (!read_number(cell(reader, "ByteOffset"), &offset) ||
        !read_number(cell(reader, "IOSize"), &size) ||
        !numeral_take_time(&elapsed, MICROSECOND, &duration) || duration > event->nsec)
        return false;
    issue.nsec -= duration;
    for (int is_issue = 1; is_issue >= 0; is_issue--) {
        row_signed(reader->rows, TEXT("dev"), id_in(reader, "DiskNum"));
        row_unsigned(reader->rows, TEXT("sector"), offset / SECTOR);
        row_unsigned(reader->rows, TEXT("nr_sector"), size / SECTOR);
        row_unsigned(reader->rows, is_issue ? TEXT("bytes") : TEXT("error"), is_issue ? size : 0);
        row_text(reader->rows, TEXT("rwbs"),
                 text_equals(reader->kind->name, "DiskRead") ? TEXT("R") : TEXT("W"));
        row_text(reader->rows, TEXT("filename"), cell(reader, "FileName"));
        row_emit(reader->rows,
                 is_issue ? TEXT("block:block_rq_issue") : TEXT("block:block_rq_complete"),
                 is_issue ? &issue : event);
    }
    return true;
}

static void flush_thread(struct xperf *reader, struct thread *thread)
{
    if (thread->sample)
        row_add_held(reader->rows, thread->sample);
    if (thread->stack) {
        row_text(reader->rows, TEXT("stack"),
                 (struct text){ thread->stack, thread->stack + thread->stack_size });
        row_emit(reader->rows, thread->sample ? TEXT("xperf:SampledProfile") : TEXT("xperf:Stack"),
                 &thread->event);
    }
    row_drop(reader->rows);
    free(thread->sample);
    free(thread->stack);
    thread->sample = NULL;
    thread->stack = NULL;
    thread->stack_size = 0;
    thread->has_frames = false;
}

static struct thread *find_thread(struct xperf *reader, int32_t tid)
{
    struct thread *thread;

    HASH_FIND_INT(reader->threads, &tid, thread);
    if (!thread && (thread = calloc(1, sizeof(*thread)))) {
        thread->tid = tid;
        HASH_ADD_INT(reader->threads, tid, thread);
    }
    if (!thread)
        import_no_memory(reader->file);
    return thread;
}

/* "ntdll.dll!NtClose" becomes "NtClose ([ntdll.dll])", as a frame with no path is written. */
static void append_frame(struct xperf *reader, struct thread *thread)
{
    struct text function = TEXT("");

    for (size_t i = 0; i < reader->count; i++)
        if (text_equals(reader->kind->headings[i], "Image!Function"))
            function = text_first(reader->cells[i], 1024);
    struct text image = unquoted(text_take_until(&function, '!'));
    size_t room = text_size(function) + text_size(image) + sizeof("\n ([])");
    char *stack =
        thread->stack_size < STACK_SIZE ? realloc(thread->stack, thread->stack_size + room) : NULL;
    if (!stack)
        return;
    function = unquoted(function);
    thread->stack = stack;
    thread->stack_size += (size_t)sprintf(stack + thread->stack_size, "%s%.*s ([%.*s])",
                                          thread->stack_size ? "\n" : "", (int)text_size(function),
                                          function.at, (int)text_size(image), image.at);
}

static bool add_sample(struct xperf *reader, struct pmev_event *event)
{
    struct thread *thread = find_thread(reader, event->tid);
    uint64_t ip = 0;

    if (!thread)
        return true;
    flush_thread(reader, thread);
    read_number(cell(reader, "PrgrmCtr"), &ip);
    row_unsigned(reader->rows, TEXT("ip"), ip);
    thread->sample = row_hold(reader->rows);
    thread->event = *event;
    append_frame(reader, thread);
    return true;
}

static bool add_frame(struct xperf *reader, struct pmev_event *event)
{
    struct thread *thread = find_thread(reader, event->tid);

    if (!thread)
        return true;
    if (!thread->stack || thread->event.nsec != event->nsec) {
        flush_thread(reader, thread);
        thread->event = *event;
    }
    if (!thread->has_frames)
        thread->stack_size = 0;
    thread->has_frames = true;
    append_frame(reader, thread);
    return true;
}

static void add_kind(struct xperf *reader, struct text line)
{
    static const struct {
        const char *name;
        bool (*add)(struct xperf *reader, struct pmev_event *event);
    } mapped[] = {
        { "CSwitch", add_switch }, { "ReadyThread", add_wakeup },        { "P-Start", add_process },
        { "P-End", add_process },  { "P-DCStart", add_running_process }, { "DiskRead", add_disk },
        { "DiskWrite", add_disk }, { "SampledProfile", add_sample },     { "Stack", add_frame },
    };
    struct kind *kind = HASH_COUNT(reader->kinds) < KINDS_MAX ? calloc(1, sizeof(*kind)) : NULL;

    if (!kind)
        return;
    kind->count = split(line, kind->headings, COLUMNS_MAX);
    kind->name = kind->headings[0];
    kind->add = add_plain;
    for (size_t i = 0; i < ARRAY_COUNT(mapped); i++)
        if (text_equals(kind->name, mapped[i].name))
            kind->add = mapped[i].add;
    HASH_ADD_KEYPTR(hh, reader->kinds, kind->name.at, text_size(kind->name), kind);
}

static uint64_t number_after(struct text line, const char *label)
{
    const char *found = text_find(line, label);
    uint64_t value = 0;

    if (found)
        text_take_number(&(struct text){ found + strlen(label), line.end }, 10, &value);
    return value;
}

/* Our clock starts a day before the trace, since a request may have been issued before it. */
static void read_summary(struct xperf *reader, struct text line)
{
    uint64_t start = number_after(line, "Trace Start: ");

    if (number_after(line, "Events Lost: ") > 0)
        import_gap(reader->file, 0, number_after(line, "Events Lost: "));
    if (number_after(line, "Buffers lost: ") > 0)
        import_gap(reader->file, 0, 0);
    if (start > FILETIME_EPOCH + NUMBER_DAY / FILETIME_TICK)
        import_set_origin(reader->file, (start - FILETIME_EPOCH) * FILETIME_TICK - NUMBER_DAY);
}

static bool read_line(struct xperf *reader, struct text line, bool may_be_cut)
{
    struct text rest = line, name = text_trim(text_take_until(&rest, ','));
    struct text time = text_trim(text_take_until(&rest, ','));
    struct pmev_event event = { 0 };

    if (text_starts(line, "OS Version:")) {
        read_summary(reader, line);
        return true;
    }
    struct kind *kind;
    HASH_FIND(hh, reader->kinds, name.at, text_size(name), kind);
    if (!kind || !numeral_take_time(&time, MICROSECOND, &event.nsec))
        return text_is_empty(line);
    reader->kind = kind;
    reader->count = split(line, reader->cells, kind->count);
    if (may_be_cut && reader->count < kind->count)
        return false;
    event.nsec += NUMBER_DAY;
    event.cpu = id_in(reader, "CPU");
    set_task(reader, PROCESS, "ThreadID", &event);
    return kind->add(reader, &event);
}

static int read_file(struct import_file *file, struct bytes bytes, struct why *why)
{
    struct xperf reader = { file, .rows = import_rows(file) };
    struct lines lines = lines_of(text_of(bytes));
    struct text line = TEXT("");

    while (lines_take(&lines, &line) && !text_starts(line, "EndHeader"))
        if (text_find(line, ","))
            add_kind(&reader, line);
    bool has_header = text_starts(line, "EndHeader");
    while (lines_take(&lines, &line) && import_reached(file, line.at)) {
        if (read_line(&reader, line, lines_were_cut(&lines)))
            continue;
        if (lines_were_cut(&lines))
            import_stopped(file, line.at, "the file ends inside a line");
        else
            import_bad_line(file, line.at);
    }
    for (struct thread *thread = reader.threads; thread; thread = thread->hh.next)
        flush_thread(&reader, thread);
    HASH_RELEASE(reader.threads, free);
    HASH_RELEASE(reader.kinds, free);
    return has_header ? 0 : why_set(why, -EINVAL, "the file ends inside its header");
}

const struct reader xperf_reader = { "xperf dumps", recognises, .read = read_file };

/* The first buffer starts with a header of 72 bytes, then a system event that describes the log. */
static bool recognises_raw(struct bytes bytes)
{
    struct bytes event = bytes_after(bytes, 72);

    bytes.swapped = HOST_IS_BIG_ENDIAN;
    uint32_t buffer_size = bytes_u32(&bytes);
    bytes_u16(&event);
    uint8_t type = bytes_u8(&event), flags = bytes_u8(&event);
    bytes_u16(&event);
    return buffer_size > 0 && buffer_size % 1024 == 0 && type >= 1 && type <= 4 && flags == 0xc0 &&
           bytes_u16(&event) == 0;
}

static int refuse_raw(struct import_file *file, struct bytes bytes, struct why *why)
{
    (void)file, (void)bytes;
    return why_set(why, -ENOTSUP,
                   "this is a Windows .etl file; on Windows, xperf -i trace.etl -o trace.csv "
                   "-symbols turns it into text that can be imported");
}

const struct reader etl_reader = { .recognises = recognises_raw, .read = refuse_raw };
