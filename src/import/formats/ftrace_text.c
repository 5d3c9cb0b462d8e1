/* ftrace_text.c - the lines of tracefs's trace and trace_pipe, and of trace-cmd report:
 *
 *     COMM-TID (TGID) [CPU] FLAGS SECONDS.FRACTION: EVENT: TEXT
 *
 * The TGID and the flags may be absent, and COMM may hold anything. */
#include "import/formats/text_events.h"

#include <inttypes.h>

#define SNIFF_SIZE ((size_t)1 << 20)
#define HEAD_MAX 512 /* the CPU comes within this many bytes */
#define SHOWN_MAX 120
#define PASTED_MAX 4096
#define NO_BREAK_SPACE "\xc2\xa0"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct ftrace_text {
    struct import_file *file;
    struct text_events *events;
    uint64_t line, bad_lines, first_bad_line;
    struct text first_bad;
    uint64_t nsec, lost, unsized_losses; /* these wait for the time of the next event */
    bool has_counter_clock;
};

struct line {
    struct pmev_event event;
    struct text rest;
    bool is_counter;
};

static bool is_not_blank(char c)
{
    return !text_is_blank(c);
}

static bool is_in_tgid(char c)
{
    return text_is_digit(c) || c == ' ' || c == '-';
}

static bool read_id(struct text text, int32_t *id)
{
    uint64_t value;

    if (!text_take_number(&text, 10, &value) || text.at < text.end || value > INT32_MAX)
        return false;
    *id = (int32_t)value;
    return true;
}

/* The names that stand for none are left empty, to be filled in as for live events. */
static bool read_task(struct text text, struct pmev_event *event)
{
    event->pid = -1;
    text_cut_while(&text, text_is_blank);
    if (text_cut(&text, ")")) {
        read_id(text_trim(text_cut_while(&text, is_in_tgid)), &event->pid);
        if (!text_cut(&text, "("))
            return false;
        text_cut_while(&text, text_is_blank);
    }
    if (!read_id(text_cut_while(&text, text_is_digit), &event->tid) || !text_cut(&text, "-"))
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
    if (!read_id(text_take_while(&text, text_is_digit), &line->event.cpu) || !text_skip(&text, "]"))
        return false;
    for (int word = 0; word < 2; word++) { /* the flags, then the time */
        text_take_while(&text, text_is_blank);
        if (read_time(text_take_while(&text, is_not_blank), line)) {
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

/* Some editors end lines with a carriage return alone. */
static char line_end_of(struct bytes bytes)
{
    size_t size = bytes.left < SNIFF_SIZE ? bytes.left : SNIFF_SIZE;

    return !memchr(bytes.at, '\n', size) && memchr(bytes.at, '\r', size) ? '\r' : '\n';
}

static struct text take_line(struct text *text, char line_end)
{
    const char *found = memchr(text->at, line_end, text_size(*text));
    struct text line = { text->at, found ? found : text->end };

    text->at = line.end + (found != NULL);
    text_skip(&line, BYTE_ORDER_MARK);
    return text_trim(line);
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
    struct text text = { bytes.at, bytes.at + (bytes.left < SNIFF_SIZE ? bytes.left : SNIFF_SIZE) };
    char line_end = line_end_of(bytes), plain[PASTED_MAX];
    struct line line;

    while (text.at < text.end) {
        struct text next = take_line(&text, line_end);
        if (memchr(next.at, '\0', text_size(next)))
            return false;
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

static bool add_event(struct ftrace_text *reader, struct line *line)
{
    struct text whole = line->rest, name = text_take_while(&line->rest, text_is_word);

    if (text_equals(name, "tracing_mark_write"))
        return text_events_add(reader->events, TEXT("print"), whole, false, &line->event);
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
    reader->nsec = line.event.nsec;
    reader->has_counter_clock |= line.is_counter;
    add_losses(reader);
    return add_event(reader, &line);
}

static int conclude(struct ftrace_text *reader, struct why *why)
{
    int shown = text_size(reader->first_bad) < SHOWN_MAX ? text_size(reader->first_bad) : SHOWN_MAX;

    if (reader->has_counter_clock)
        import_note(reader->file, "its clock does not count seconds; a tick is taken as 1 ns");
    if (import_newest(reader->file) > IMPORT_UPTIME_MAX)
        import_set_origin(reader->file, 0);
    if (reader->bad_lines == 0)
        return 0;
    why_set(why, -EINVAL, "%" PRIu64 " line%s did not parse; the first is line %" PRIu64 ": %.*s",
            reader->bad_lines, reader->bad_lines == 1 ? "" : "s", reader->first_bad_line, shown,
            reader->first_bad.at);
    if (reader->nsec == 0)
        return -EINVAL;
    import_note(reader->file, "%s", why->text);
    return 0;
}

static int read_file(struct import_file *file, struct bytes bytes, struct why *why)
{
    struct ftrace_text reader = { .file = file, .events = text_events_new(file) };
    struct text text = { bytes.at, bytes.at + bytes.left };
    char line_end = line_end_of(bytes);

    if (!reader.events)
        return why_no_memory(why);
    while (text.at < text.end && import_reached(file, text.at)) {
        struct text line = take_line(&text, line_end);

        reader.line++;
        if (read_line(&reader, line))
            continue;
        if (text.at[-1] != line_end) {
            import_stopped(file, line.at, "the file ends inside a line");
        } else if (reader.bad_lines++ == 0) {
            reader.first_bad = line;
            reader.first_bad_line = reader.line;
        }
    }
    add_losses(&reader);
    text_events_finish(reader.events);
    return conclude(&reader, why);
}

const struct reader ftrace_text_reader = { "ftrace or trace-cmd report text", recognises, read_file,
                                           false };
