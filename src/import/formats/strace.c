/* strace.c - strace's logs, as the tracepoints that the kernel has for the same things:
 *
 *     TID TIME CALL(ARGUMENTS) = RESULT <SECONDS>
 *
 * On a terminal the task is written as [pid TID], and only while there are several. */
#include "base/hashes.h"
#include "import/formats/strace_call.h"
#include "import/lines.h"

#include <sched.h>
#include <signal.h>

#define UNFINISHED "<unfinished ...>"
#define NOTICE "strace: "
#define ROOT_SEARCH ((size_t)8 << 20)

struct line {
    struct pmev_event event;
    struct text time, rest;
};

struct task {
    int32_t tid;
    char *unfinished; /* the start of a call, or NULL */
    struct pmev_event start;
    UT_hash_handle hh;
};

struct strace {
    struct import_file *file;
    struct rows *rows;
    struct dates dates;
    struct task *tasks; /* those that live */
    int32_t root;       /* the first task, or -1 */
    char *interrupted;  /* a line that one of strace's notices came into the middle of */
    bool has_events, has_durations, has_results;
};

static bool is_in_time(char c)
{
    return text_is_digit(c) || c == '.' || c == ':';
}

/* With -Y the task's name follows its number. */
static bool take_task(struct text *text, struct pmev_event *event)
{
    struct text rest = *text;
    bool in_brackets = text_skip(&rest, "[pid");
    int32_t tid;

    text_take_while(&rest, text_is_blank);
    if (!text_read_id(text_take_while(&rest, text_is_digit), &tid))
        return false;
    struct text comm = text_skip(&rest, "<") ? text_take_until(&rest, '>') : TEXT("");
    if ((in_brackets && !text_skip(&rest, "]")) ||
        text_is_empty(text_take_while(&rest, text_is_blank)))
        return false;
    event->tid = tid;
    text_copy(event->comm, sizeof(event->comm), comm);
    *text = rest;
    return true;
}

static bool read_head(struct text text, struct line *line)
{
    struct strace_call call;

    *line = (struct line){ .event = { .cpu = -1, .pid = -1, .tid = -1 } };
    take_task(&text, &line->event);
    line->time = text_take_while(&text, is_in_time);
    text_take_while(&text, text_is_blank);
    while (text_skip(&text, "[") || text_skip(&text, "(+")) { /* -i, -n and -r */
        text_take_until(&text, text.at[-1] == '[' ? ']' : ')');
        text_take_while(&text, text_is_blank);
    }
    line->rest = text;
    return text_starts(text, "<... ") || text_starts(text, "+++ ") || text_starts(text, "--- ") ||
           strace_call_parse(text_first(text, 80), &call);
}

static bool recognises(struct bytes bytes)
{
    struct lines lines = lines_to_sniff(bytes);
    struct strace_call call;
    struct text text;
    struct line line;

    for (int i = 0; i < 50 && lines_take(&lines, &text); i++)
        if (read_head(text, &line) && strace_call_parse(line.rest, &call) && call.has_result)
            return true;
    return false;
}

static struct task *find_task(struct strace *reader, int32_t tid)
{
    struct task *task;

    HASH_FIND_INT(reader->tasks, &tid, task);
    if (!task && (task = calloc(1, sizeof(*task)))) {
        task->tid = tid;
        HASH_ADD_INT(reader->tasks, tid, task);
    }
    if (!task)
        import_no_memory(reader->file);
    return task;
}

static void task_free(struct task *task)
{
    free(task->unfinished);
    free(task);
}

/* The first task that strace did not announce, or the suffix of a file that -ff wrote. */
static int32_t find_root(struct strace *reader, struct text text)
{
    struct lines lines = lines_of(text_first(text, ROOT_SEARCH));
    struct text name = text_from(import_name(reader->file)), each;
    struct pmev_event event;
    int32_t tid = -1, announced;

    while (tid < 0 && lines_take(&lines, &each)) {
        const char *notice = text_find(each, NOTICE "Process ");
        struct text rest = { notice ? notice + strlen(NOTICE "Process ") : each.end, each.end };
        struct task *known = NULL;

        if (text_starts(each, "[pid") && take_task(&each, &event)) {
            HASH_FIND_INT(reader->tasks, &event.tid, known);
            tid = known ? -1 : event.tid;
        }
        if (!text_read_id(text_take_while(&rest, text_is_digit), &announced))
            continue;
        if (notice == text.at) /* by -p */
            tid = announced;
        find_task(reader, announced);
    }
    HASH_RELEASE(reader->tasks, task_free);
    struct text digits = text_cut_while(&name, text_is_digit);
    if (tid < 0 && text_cut(&name, "."))
        text_read_id(digits, &tid);
    return tid;
}

static void add_exec(struct strace *reader, const struct strace_call *call, struct pmev_event end)
{
    struct text argument = call->arguments[text_equals(call->name, "execveat")];
    char scratch[PATH_MAX];
    struct text path = strace_unquote(text_first(argument, sizeof(scratch)), scratch);
    const char *slash = memrchr(path.at, '/', text_size(path));
    struct text comm = { slash ? slash + 1 : path.at, path.end };

    import_task(reader->file, end.nsec, end.tid, end.tid, comm.at, text_size(comm));
    row_text(reader->rows, TEXT("filename"), path);
    row_signed(reader->rows, TEXT("pid"), end.tid);
    end.comm[0] = '\0';
    row_emit(reader->rows, TEXT("sched:sched_process_exec"), &end);
}

static void add_birth(struct strace *reader, const struct strace_call *call,
                      const struct pmev_event *start)
{
    bool is_thread = false;

    for (size_t i = 0; i < call->count; i++)
        is_thread |= text_find(call->arguments[i], "CLONE_THREAD") != NULL;
    import_fork(reader->file, start->nsec, start->tid, (int)call->result, is_thread);
    row_signed(reader->rows, TEXT("pid"), call->result);
    row_unsigned(reader->rows, TEXT("clone_flags"), is_thread ? CLONE_THREAD : 0);
    row_emit(reader->rows, TEXT("task:task_newtask"), start);
}

/* A call that has no duration is one event, as a span of no length would be wrong. */
static void add_call(struct strace *reader, const struct strace_call *call,
                     const struct pmev_event *start)
{
    struct pmev_event end = *start;
    char probe[128];

    end.nsec += call->duration;
    reader->has_results |= call->has_result;
    reader->has_durations |= call->has_duration;
    strace_call_add_arguments(call, reader->rows);
    if (call->has_result && !call->has_duration)
        row_signed(reader->rows, TEXT("ret"), call->result);
    row_emit(reader->rows, strace_call_probe(call, "enter", probe), start);
    if (!call->has_result)
        return;
    if (call->result == 0 && call->count > 1 && text_starts(call->name, "execve") && end.tid > 0)
        add_exec(reader, call, end);
    if (call->result > 0 && call->result <= INT32_MAX &&
        (text_starts(call->name, "clone") || text_find(call->name, "fork")))
        add_birth(reader, call, start);
    if (call->has_duration) {
        row_signed(reader->rows, TEXT("ret"), call->result);
        row_emit(reader->rows, strace_call_probe(call, "exit", probe), &end);
    }
}

/* Adds the task's unfinished call, with whatever follows its start. */
static void finish_call(struct strace *reader, struct task *task, struct text rest)
{
    struct strace_call call;
    char *whole;

    if (!task->unfinished)
        return;
    if (asprintf(&whole, "%s%.*s", task->unfinished, (int)text_size(rest), rest.at) < 0) {
        import_no_memory(reader->file);
        return;
    }
    if (strace_call_parse(text_from(whole), &call))
        add_call(reader, &call, &task->start);
    free(whole);
    free(task->unfinished);
    task->unfinished = NULL;
}

static int find_signal(struct text name)
{
    int32_t number;

    text_skip(&name, "SIG");
    for (int each = 1; each < NSIG; each++)
        if (sigabbrev_np(each) && text_equals(name, sigabbrev_np(each)))
            return each;
    if (text_skip(&name, "RT_") && text_read_id(name, &number) && number < NSIG)
        return __SIGRTMIN + number;
    return text_equals(name, "IO") ? SIGIO : text_equals(name, "RTMIN") * __SIGRTMIN;
}

/* "SIGCHLD {si_signo=SIGCHLD, ...} ---" or "stopped by SIGSTOP ---" */
static void add_signal(struct strace *reader, struct text text, const struct pmev_event *event)
{
    bool is_stop = text_skip(&text, "stopped by ");

    text_cut(&text, "---");
    row_signed(reader->rows, TEXT("sig"), find_signal(text_take_while(&text, text_is_word)));
    if (!is_stop)
        row_text(reader->rows, TEXT("info"), text_trim(text));
    row_emit(reader->rows, is_stop ? TEXT("strace:stopped") : TEXT("signal:signal_deliver"), event);
}

/* "exited with 1 +++", "killed by SIGKILL +++" or "superseded by execve in pid 12 +++" */
static void add_exit(struct strace *reader, struct task *task, struct text text,
                     const struct pmev_event *event)
{
    int32_t number = 0;

    finish_call(reader, task, TEXT(""));
    if (text_skip(&text, "superseded by execve in pid ")) {
        struct task *heir = text_read_id(text_take_while(&text, text_is_digit), &number)
                                ? find_task(reader, number)
                                : task;
        if (!heir || heir == task)
            return;
        task->unfinished = heir->unfinished;
        task->start = heir->start;
        task->start.tid = task->tid;
        heir->unfinished = NULL;
        task = heir;
    } else {
        row_signed(reader->rows, TEXT("pid"), event->tid);
        if (text_skip(&text, "killed by "))
            row_signed(reader->rows, TEXT("sig"),
                       find_signal(text_take_while(&text, text_is_word)));
        else if (text_skip(&text, "exited with "))
            row_guess(reader->rows, TEXT("status"), text_take_while(&text, text_is_digit));
        row_emit(reader->rows, TEXT("sched:sched_process_exit"), event);
    }
    HASH_DEL(reader->tasks, task);
    task_free(task);
}

static bool read_time(struct strace *reader, struct line *line)
{
    struct text time = line->time;

    if (text_find(time, ":"))
        return dates_read(&reader->dates, time, &line->event.nsec) == DATE_TIME_OF_DAY;
    return numeral_take_time(&time, NUMBER_SEC, &line->event.nsec) &&
           line->event.nsec > IMPORT_UPTIME_MAX;
}

static bool add_line(struct strace *reader, struct task *task, struct line *line)
{
    struct text text = line->rest;
    const char *changed = text_find(text, " <pid changed to ");
    struct strace_call call;

    if (text_skip(&text, "--- ")) {
        add_signal(reader, text, &line->event);
    } else if (text_skip(&text, "+++ ")) {
        add_exit(reader, task, text, &line->event);
    } else if (text_skip(&text, "<... ")) {
        text_take_until(&text, '>');
        bool has_start = task->unfinished;
        finish_call(reader, task, text);
        return has_start;
    } else if (text_cut(&text, UNFINISHED) || text_cut(&text, "<detached ...>") ||
               (changed && text_cut(&text, " ...>") && (text.end = changed))) {
        finish_call(reader, task, TEXT(""));
        task->unfinished = strndup(text.at, text_size(text));
        task->start = line->event;
    } else if (strace_call_parse(text, &call) && call.is_closed) {
        finish_call(reader, task, TEXT(""));
        add_call(reader, &call, &line->event);
    } else {
        return false;
    }
    return true;
}

static bool read_line(struct strace *reader, struct text text)
{
    struct line line;

    if (!read_head(text, &line) || !read_time(reader, &line))
        return text_is_empty(text);
    if (line.event.tid < 0)
        line.event.tid = HASH_COUNT(reader->tasks) == 1 ? reader->tasks->tid : reader->root;
    if (!reader->has_events && text_starts(line.rest, "execve(") && line.event.tid > 0)
        import_task(reader->file, line.event.nsec, line.event.tid, line.event.tid, "strace", 6);
    reader->has_events = true;
    struct task *task = find_task(reader, line.event.tid);
    return task && add_line(reader, task, &line);
}

/* On a terminal, "strace: Process 12 attached" and a line's end may come anywhere in a line. */
static bool read_around_notices(struct strace *reader, struct text text)
{
    struct text before = text;
    const char *notice =
        text_cut(&before, "tached") || text_starts(text, NOTICE) ? text_find(text, NOTICE) : NULL;
    char *joined = NULL;

    if (!notice && !reader->interrupted)
        return read_line(reader, text);
    if (asprintf(&joined, "%s%.*s", reader->interrupted ? reader->interrupted : "",
                 (int)((notice ? notice : text.end) - text.at), text.at) < 0)
        return false;
    free(reader->interrupted);
    reader->interrupted = notice ? joined : NULL;
    if (notice)
        return true;
    bool is_read = read_line(reader, text_from(joined));
    free(joined);
    return is_read;
}

static int conclude(struct strace *reader, struct why *why)
{
    for (struct task *task = reader->tasks; task; task = task->hh.next)
        finish_call(reader, task, TEXT(""));
    HASH_RELEASE(reader->tasks, task_free);
    free(reader->interrupted);
    if (!reader->has_events)
        return why_set(why, -EINVAL, "this strace log has no times; record with strace -f -ttt -T");
    if (reader->has_results && !reader->has_durations)
        import_note(reader->file, "it was recorded without -T, so its calls are events, not spans");
    if (import_newest(reader->file) > IMPORT_UPTIME_MAX)
        import_set_origin(reader->file, 0);
    return 0;
}

static int read_file(struct import_file *file, struct bytes bytes, struct why *why)
{
    struct strace reader = { file, .rows = import_rows(file) };
    struct lines lines = lines_of(text_of(bytes));

    reader.root = find_root(&reader, text_of(bytes));
    for (struct text line; lines_take(&lines, &line) && import_reached(file, line.at);) {
        struct text whole = line;
        bool ends_well = text_cut(&whole, ">") || text_cut(&whole, "+++") ||
                         text_cut(&whole, "---") || text_cut(&whole, "= ?") ||
                         !reader.has_durations;

        if (lines_were_cut(&lines) && (!ends_well || !read_around_notices(&reader, line)))
            import_stopped(file, line.at, "the file ends inside a line");
        else if (!lines_were_cut(&lines) && !read_around_notices(&reader, line))
            import_bad_line(file, line.at);
    }
    return conclude(&reader, why);
}

const struct reader strace_reader = { "strace logs", recognises, .read = read_file };
