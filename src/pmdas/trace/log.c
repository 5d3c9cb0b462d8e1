#include "pmdas/trace/log.h"

#include "base/clock.h"
#include "pmdas/trace/state/worker.h"

#include <pcp/pmapi.h>
#include <stdarg.h>
#include <stdatomic.h>

enum { LINES_A_MINUTE = 100 };

static struct worker writer;
static atomic_bool in_background;

struct line {
    struct chore chore;
    char text[];
};

/* Not through stderr, whose lock would then hang too. */
static void write_out(struct chore *chore)
{
    dprintf(STDERR_FILENO, "%s", ((struct line *)chore)->text);
    free(chore);
}

/* This stands in for libpcp's, so that no caller in the process waits for the log's disk. */
void pmNotifyErr(int priority, const char *fmt, ...)
{
    static const char *const levels[] = { "Emergency", "Alert",  "Critical", "Error",
                                          "Warning",   "Notice", "Info",     "Debug" };
    enum { HEAD_SIZE = 128 };
    time_t now = time(NULL);
    char date[26], *message;
    va_list args;

    va_start(args, fmt);
    int length = vasprintf(&message, fmt, args);
    va_end(args);
    if (length < 0)
        return;
    size_t size = HEAD_SIZE + (size_t)length;
    struct line *line = malloc(sizeof(*line) + size);
    if (line) {
        line->chore = (struct chore){ .run = write_out, .size = size };
        snprintf(line->text, size, "[%.19s] %.40s(%d) %s: %.*s\n", ctime_r(&now, date),
                 pmGetProgname(), getpid(), levels[LOG_PRI(priority)],
                 length - (length > 0 && message[length - 1] == '\n'), message);
        if (in_background)
            worker_add(&writer, &line->chore);
        else
            write_out(&line->chore);
    }
    free(message);
}

void log_in_background(void)
{
    in_background = true;
}

bool log_await(uint64_t deadline)
{
    return worker_await(&writer, deadline);
}

bool log_is_full(void)
{
    return worker_is_full(&writer);
}

static bool has_ration(struct log *log)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);

    if (now >= log->minute_ends)
        *log = (struct log){ .minute_ends = now + 60 * CLOCK_SEC };
    if (log->lines > LINES_A_MINUTE || log_is_full())
        return false;
    if (++log->lines > LINES_A_MINUTE)
        pmNotifyErr(LOG_WARNING, "for up to a minute, only what administrators do is logged; "
                                 "trace.agent.refused counts the refusals");
    return log->lines <= LINES_A_MINUTE;
}

/* One line of ASCII, from which the text can be had again. */
static void put_escaped(FILE *out, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at == '\n' || *at == '\\')
            fputs(*at == '\n' ? "\\n" : "\\\\", out);
        else if (*at < ' ' || *at > '~')
            fprintf(out, "\\x%02x", *at);
        else
            putc(*at, out);
    }
}

static void write_line(const struct identity *who, const char *deed, const char *subject,
                       const char *text)
{
    char *line = NULL;
    size_t size;
    FILE *out = open_memstream(&line, &size);

    if (!out)
        return;
    if (who->has_uid)
        fprintf(out, "uid %u, pid %d", who->uid, who->pid);
    else
        fputs("an unidentified client", out);
    fprintf(out, ": %s%s%s%s", deed, *subject ? " " : "", subject, *text ? ": " : "");
    put_escaped(out, text);
    if (fclose(out) == 0)
        pmNotifyErr(LOG_INFO, "%s", line);
    free(line);
}

void log_deed(struct log *log, struct identity *who, const char *deed, const char *subject,
              const char *text)
{
    if (access_role(who) == ACCESS_ADMIN || has_ration(log))
        write_line(who, deed, subject, text);
}

void log_refusal(struct log *log, const struct identity *who, const char *reason)
{
    if (has_ration(log))
        write_line(who, "refused", "", reason);
}
