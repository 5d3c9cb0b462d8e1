#include "pmdas/trace/log.h"

#include "base/clock.h"

#include <pcp/pmapi.h>

enum { LINES_A_MINUTE = 100 };

static bool has_ration(struct log *log)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);

    if (now >= log->minute_ends)
        *log = (struct log){ .minute_ends = now + 60 * CLOCK_SEC };
    if (log->lines > LINES_A_MINUTE)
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
