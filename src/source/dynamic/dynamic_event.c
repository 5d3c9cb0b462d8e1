/* dynamic_event.c - the kernel's list of dynamic events, which other tools share.
 * It is only ever appended to: opening it with O_TRUNC would remove everyone's events. */
#include "source/dynamic/dynamic_probe.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <tracefs.h>
#include <unistd.h>

#define COMMAND_MAX 4094 /* the kernel's limits */
#define EVENT_NAME_MAX 63
/* How many callers may be inside a function at once.  The default is about two for each CPU,
 * which any function that sleeps soon passes. */
#define RETURN_SLOTS "2048"

static int open_tracefs(const char *name, int flags)
{
    const char *directory = tracefs_tracing_dir();
    char path[PATH_MAX];

    if (!directory)
        return -ENOENT;
    snprintf(path, sizeof(path), "%s/%s", directory, name);
    int fd = open(path, flags | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

__attribute__((format(printf, 1, 2))) static int command(const char *fmt, ...)
{
    char line[COMMAND_MAX];
    va_list args;

    va_start(args, fmt);
    int length = vsnprintf(line, sizeof(line), fmt, args);
    va_end(args);
    if (length >= COMMAND_MAX)
        return -E2BIG;
    int fd = open_tracefs("dynamic_events", O_WRONLY | O_APPEND);
    if (fd < 0)
        return fd;
    int result = write(fd, line, length) < 0 ? -errno : 0;
    close(fd);
    return result;
}

static bool is_event_name(const char *name)
{
    size_t length = fetch_identifier_length(name);

    return length && !name[length] && length <= EVENT_NAME_MAX;
}

/* A definition under a name that is in use would add a site to that event. */
static bool event_exists(const char *group, const char *event)
{
    char name[PATH_MAX];

    snprintf(name, sizeof(name), "events/%s/%s", group, event);
    int fd = open_tracefs(name, O_PATH);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

/* The log is shared, so its last entry counts only if it quotes our command:
 * "[12.3] trace_uprobe: error: REASON\n  Command: p:group/event ..." */
static void append_logged_reason(const char *group, const char *event, struct why *why)
{
    char name[2 * EVENT_NAME_MAX + 4];
    char *entry = tracefs_error_last(NULL);
    const char *reason = entry ? strstr(entry, "error: ") : NULL;

    snprintf(name, sizeof(name), ":%s/%s ", group, event);
    if (reason && strstr(reason, name)) {
        reason += strlen("error: ");
        why_set(why, 0, "%s (%.*s)", why->text, (int)strcspn(reason, "\n"), reason);
    }
    free(entry);
}

int dynamic_check_uprobes(struct why *why)
{
    if (!tracefs_file_exists(NULL, "uprobe_events"))
        return why_set(why, -ENOTSUP, "this kernel has no uprobes (CONFIG_UPROBE_EVENTS)");
    return 0;
}

static int explain(const struct dynamic_probe *probe, const char *group, const char *event,
                   int code, struct why *why)
{
    if (probe->file && dynamic_check_uprobes(why) < 0)
        return -ENOTSUP;
    why_set(why, code, "the kernel refused %s: %s", probe->name, strerror(-code));
    append_logged_reason(group, event, why);
    if (!probe->file && code == -EINVAL)
        kprobe_explain(probe, why);
    return code;
}

int dynamic_probe_create(const struct dynamic_probe *probe, const char *group, const char *event,
                         struct why *why)
{
    enum dynamic_end end = probe->kind->returns ? DYNAMIC_RETURN : DYNAMIC_ENTRY;

    return dynamic_probe_create_sites(probe, dynamic_probe_sites(probe, end), group, event, why);
}

struct dynamic_sites dynamic_probe_sites(const struct dynamic_probe *probe, enum dynamic_end end)
{
    if (end == DYNAMIC_JUMP)
        return (struct dynamic_sites){ probe->jumps, true };
    return (struct dynamic_sites){ probe->key + probe->facts.sites_at,
                                   end == DYNAMIC_RETURN && !probe->facts.probes_exits };
}

int dynamic_probe_create_sites(const struct dynamic_probe *probe, struct dynamic_sites sites,
                               const char *group, const char *event, struct why *why)
{
    const char *type = "p";
    char path[32] = "";

    if (sites.returns)
        type = probe->file ? "r" : "r" RETURN_SLOTS;
    if (!is_event_name(group) || !is_event_name(event))
        return why_set(why, -EINVAL, "\"%s/%s\" cannot name an event", group, event);
    if (event_exists(group, event))
        return why_set(why, -EEXIST, "the event %s/%s exists already", group, event);
    if (probe->file)
        snprintf(path, sizeof(path), "/proc/self/fd/%d", probe->file->fd);
    for (const char *site = sites.lines; *site; site = strchr(site, '\n') + 1) {
        int result =
            command("%s:%s/%s %s%.*s\n", type, group, event, path, (int)strcspn(site, "\n"), site);
        if (result < 0) {
            result = explain(probe, group, event, result, why);
            dynamic_event_remove(group, event);
            return result;
        }
    }
    return 0;
}

int dynamic_event_remove(const char *group, const char *event)
{
    if (!is_event_name(group) || !is_event_name(event))
        return -EINVAL;
    return command("-:%s/%s\n", group, event);
}

/* The whole list is read first, as each removal shifts the lines that follow it. */
void dynamic_event_sweep(bool (*is_stale)(const char *group))
{
    char *list = tracefs_instance_file_read(NULL, "dynamic_events", NULL);

    for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":"); /* "p:group/event place values" */
        const char *group = strsep(&line, "/"), *event = strsep(&line, " ");
        if (event && is_stale(group))
            dynamic_event_remove(group, event);
    }
    free(list);
}
