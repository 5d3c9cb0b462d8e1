/* ftrace_text.c - the lines of tracefs's trace and trace_pipe, and of trace-cmd report:
 *
 *     COMM-TID (TGID) [CPU] FLAGS SECONDS.FRACTION: EVENT: TEXT
 *
 * The TGID and the flags may be absent, and COMM may hold anything. */
#include "import/formats/ftrace_text.h"

#include "import/formats/markers.h"
#include "import/formats/text_events.h"
#include "import/lines.h"

#define HEAD_MAX 512 /* the CPU comes within this many bytes */
#define PASTED_MAX 4096
#define NO_BREAK_SPACE "\xc2\xa0"
#define LETTERS_SEARCH ((size_t)4 << 20)

enum letters { LETTERS_UNKNOWN, LETTERS_OLD, LETTERS_KERNEL };

struct ftrace_text {
    struct import_file *file;
    struct text text;
    struct text_events *events;
    struct slices slices;
    uint64_t nsec, lost, unsized_losses; /* these wait for the time of the next event */
    long double tick;                    /* in nanoseconds, once a counting clock has been met */
    enum letters letters;
    int code;
    struct why *why;
};

struct line {
    struct pmev_event event;
    struct text rest;
    bool is_counter;
};

static bool is_in_tgid(char c)
{
    return text_is_digit(c) || c == ' ' || c == '-';
}

/* The names that stand for none are left empty, to be filled in as for live events. */
static bool read_task(struct text text, struct pmev_event *event)
{
    event->pid = -1;
    text_cut_while(&text, text_is_blank);
    if (text_cut(&text, ")")) {
        text_read_id(text_trim(text_cut_while(&text, is_in_tgid)), &event->pid);
        if (!text_cut(&text, "("))
            return false;
        text_cut_while(&text, text_is_blank);
    }
    if (!text_read_id(text_cut_while(&text, text_is_digit), &event->tid) || !text_cut(&text, "-"))
        return false;
    text_take_while(&text, text_is_blank);
    if (text_size(text) >= PMEV_COMM_SIZE) { /* trace-cmd puts the instance first */
        const char *colon = memmem(text.at, text_size(text), ": ", 2);
        text = text_trim((struct text){ colon ? colon + 1 : text.at, text.end });
    }
    memset(event->comm, 0, sizeof(event->comm));
    if (!text_equals(text, "<idle>") && !text_equals(text, "<...>"))
        memcpy(event->comm, text.at,
               text_size(text) < PMEV_COMM_SIZE ? text_size(text) : PMEV_COMM_SIZE - 1);
    return true;
}

/* A clock that counts something other than time is printed without a point. */
static bool read_time(struct text text, struct line *line)
{
    uint64_t *nsec = &line->event.nsec, scale = NUMBER_SEC;

    if (!text_cut(&text, ":") || !text_take_number(&text, 10, nsec))
        return false;
    line->is_counter = text.at == text.end;
    if (line->is_counter)
        return true;
    if (!text_skip(&text, ".") || __builtin_mul_overflow(*nsec, NUMBER_SEC, nsec))
        return false;
    for (; text.at < text.end && text_is_digit(*text.at); text.at++)
        *nsec += (uint64_t)(*text.at - '0') * (scale /= 10);
    return text.at == text.end;
}

static bool read_after_task(struct text text, struct line *line)
{
    if (!text_read_id(text_take_while(&text, text_is_digit), &line->event.cpu) ||
        !text_skip(&text, "]"))
        return false;
    for (int word = 0; word < 2; word++) { /* the flags, then the time */
        text_take_while(&text, text_is_blank);
        if (read_time(text_take_while(&text, text_is_not_blank), line)) {
            line->rest = text_trim(text);
            return true;
        }
    }
    return false;
}

static bool read_head(struct text text, struct line *line)
{
    const char *limit = text_size(text) > HEAD_MAX ? text.at + HEAD_MAX : text.end;

    for (const char *at = text.at; (at = memchr(at, '[', (size_t)(limit - at))); at++)
        if (read_task((struct text){ text.at, at }, &line->event) &&
            read_after_task((struct text){ at + 1, text.end }, line))
            return true;
    return false;
}

static bool is_in_colour(char c)
{
    return text_is_digit(c) || c == ';';
}

/* A line that was copied from a page or a terminal has no-break spaces or colours. */
static bool read_pasted(struct text text, struct line *line, char plain[PASTED_MAX])
{
    char *to = plain;

    if (!text_skip(&(struct text){ text.at, text.end }, "\033[") && read_head(text, line))
        return true;
    if (text_size(text) > PASTED_MAX)
        return false;
    while (text.at < text.end) {
        if (text_skip(&text, "\033[")) {
            text_take_while(&text, is_in_colour);
            text.at += text.at < text.end;
        } else {
            *to++ = text_skip(&text, NO_BREAK_SPACE) ? ' ' : *text.at++;
        }
    }
    return read_head((struct text){ plain, to }, line);
}

static bool recognises(struct bytes bytes)
{
    struct lines lines = lines_to_sniff(bytes);
    char plain[PASTED_MAX];
    struct line line;

    for (struct text next; lines_take(&lines, &next);) {
        if (read_pasted(next, &line, plain) || text_skip(&next, "# tracer: "))
            return true;
    }
    return false;
}

/* The kernel prints sys_read(fd: 3) and sys_read -> 0x1, in hexadecimal with or without 0x. */
static bool add_system_call(struct ftrace_text *reader, struct text call, struct line *line)
{
    char name[128];
    struct text body = line->rest;
    const char *side = text_skip(&body, " -> ") ? "exit" : "enter";

    if (body.at == line->rest.at && !(text_skip(&body, "(") && text_cut(&body, ")")))
        return false;
    if (text_size(call) > sizeof(name) - sizeof("sys_enter_"))
        return false;
    char *end = stpcpy(stpcpy(stpcpy(name, "sys_"), side), "_");
    end = mempcpy(end, call.at, text_size(call));
    return text_events_add(reader->events, (struct text){ name, end }, body, true, &line->event);
}

/* Idle tasks, which nearly every trace has, show which letters it uses. */
static enum letters find_letters(struct ftrace_text *reader)
{
    struct text start = text_first(reader->text, LETTERS_SEARCH);

    if (text_find(start, "] I ==> ") || text_find(start, "] P ==> ") ||
        text_find(start, "] R+ ==> "))
        return LETTERS_KERNEL;
    if (!text_find(start, "] W ==> ") && !text_find(start, "] x ==> "))
        import_note(reader->file, "nothing shows which libtraceevent wrote it, so the states Z and "
                                  "X are taken to be exchanged, as up to version 1.7");
    return LETTERS_OLD;
}

/* Up to version 1.7, trace-cmd's library has Z and X where the kernel has X and Z. */
static struct text mend_state(struct ftrace_text *reader, struct text body, char copy[HEAD_MAX])
{
    const char *arrow = text_starts(body, "prev_comm=") ? NULL : text_find(body, " ==> ");

    if (!arrow || arrow == body.at || (arrow[-1] != 'Z' && arrow[-1] != 'X') ||
        text_size(body) >= HEAD_MAX)
        return body;
    if (reader->letters == LETTERS_UNKNOWN)
        reader->letters = find_letters(reader);
    if (reader->letters == LETTERS_KERNEL)
        return body;
    text_copy(copy, HEAD_MAX, body)[arrow - body.at - 1] ^= 'Z' ^ 'X';
    return (struct text){ copy, copy + text_size(body) };
}

static bool add_event(struct ftrace_text *reader, struct line *line)
{
    struct text whole = line->rest, name = text_take_while(&line->rest, text_is_word);
    struct text body = text_trim((struct text){ name.end + (name.end < whole.end), whole.end });
    char copy[HEAD_MAX];

    if (text_equals(name, "tracing_mark_write")) {
        markers_add(&reader->slices, body, &line->event);
        return text_events_add(reader->events, TEXT("print"), whole, false, &line->event);
    }
    if (text_equals(name, "print") && text_skip(&body, "tracing_mark_write: "))
        markers_add(&reader->slices, body, &line->event);
    if (text_equals(name, "sched_switch") && text_starts(line->rest, ":"))
        return text_events_add(reader->events, name, mend_state(reader, body, copy), false,
                               &line->event);
    if (name.at < name.end && text_skip(&line->rest, ":"))
        return text_events_add(reader->events, name, text_trim(line->rest), false, &line->event);
    if (text_skip(&name, "sys_") && add_system_call(reader, name, line))
        return true;
    return memmem(whole.at, text_size(whole), " <-", 3) &&
           text_events_add(reader->events, TEXT("function"), whole, false, &line->event);
}

/* "CPU:1 [LOST 12 EVENTS]" or "CPU:1 [12 EVENTS DROPPED]", perhaps without the number. */
static bool read_loss(struct ftrace_text *reader, struct text text)
{
    uint64_t count;

    if (!memmem(text.at, text_size(text), "CPU:", 4) ||
        !(text_cut(&text, "EVENTS]") || text_cut(&text, "EVENTS DROPPED]")))
        return false;
    text_cut(&text, " ");
    struct text digits = text_cut_while(&text, text_is_digit);
    if (text_take_number(&digits, 10, &count))
        reader->lost += count;
    else
        reader->unsized_losses++;
    return true;
}

static bool read_remark(struct ftrace_text *reader, struct text text)
{
    uint64_t kept, written;

    if (text_skip(&text, "# entries-in-buffer/entries-written: ")) {
        if (text_take_number(&text, 10, &kept) && text_skip(&text, "/") &&
            text_take_number(&text, 10, &written) && written > kept)
            reader->lost += written - kept;
        return true;
    }
    return text.at == text.end || text_skip(&text, "#") || text_skip(&text, "cpus=") ||
           text_skip(&text, "version = ") || read_loss(reader, text) ||
           (text_skip(&text, "CPU ") && text_cut(&text, " is empty"));
}

static void add_losses(struct ftrace_text *reader)
{
    if (reader->lost > 0)
        import_gap(reader->file, reader->nsec, reader->lost);
    for (; reader->unsized_losses > 0; reader->unsized_losses--)
        import_gap(reader->file, reader->nsec, 0);
    reader->lost = 0;
}

static bool read_line(struct ftrace_text *reader, struct text text)
{
    struct line line = { 0 };
    char plain[PASTED_MAX];

    if (!read_pasted(text, &line, plain))
        return read_remark(reader, text);
    if (line.is_counter) {
        if (!reader->tick &&
            (reader->code = import_tick(reader->file, "", &reader->tick, reader->why)) < 0)
            return true;
        line.event.nsec = import_ticks(line.event.nsec, reader->tick);
    }
    reader->nsec = line.event.nsec;
    add_losses(reader);
    return add_event(reader, &line);
}

int ftrace_text_read(struct import_file *file, struct text text, struct why *why)
{
    struct ftrace_text reader = { file, text, text_events_new(file), .slices.file = file,
                                  .why = why };
    struct lines lines = lines_of(text);

    if (!reader.events)
        return why_no_memory(why);
    for (struct text line;
         reader.code == 0 && lines_take(&lines, &line) && import_reached(file, line.at);) {
        if (read_line(&reader, line))
            continue;
        if (lines_were_cut(&lines))
            import_stopped(file, line.at, "the file ends inside a line");
        else
            import_bad_line(file, line.at);
    }
    add_losses(&reader);
    slices_finish(&reader.slices);
    text_events_finish(reader.events);
    if (!reader.tick && import_newest(file) > IMPORT_UPTIME_MAX)
        import_set_origin(file, 0);
    return reader.code;
}

static int read_file(struct import_file *file, struct bytes bytes, struct why *why)
{
    return ftrace_text_read(file, text_of(bytes), why);
}

const struct reader ftrace_text_reader = { "ftrace or trace-cmd report text", recognises,
                                           .read = read_file };
