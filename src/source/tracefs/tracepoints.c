#include "source/tracefs/tracepoints.h"

#include "base/clock.h"
#include "base/nearest.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <pcp/pmapi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tracefs.h>
#include <unistd.h>

static bool event_path(const char *name, const char *file, char path[PATH_MAX])
{
    const char *colon = strchr(name, ':');

    if (!colon || colon == name || !colon[1] || name[0] == '.' || colon[1] == '.' ||
        strchr(name, '/') || strlen(name) > NAME_MAX)
        return false;
    snprintf(path, PATH_MAX, "events/%.*s/%s/%s", (int)(colon - name), name, colon + 1, file);
    return true;
}

bool tracepoints_exists(const char *name)
{
    char path[PATH_MAX];

    /* The kernel's own record types have a format too, but cannot be turned on. */
    return event_path(name, "enable", path) && tracefs_file_exists(NULL, path);
}

char *tracepoints_read(const char *name, const char *file)
{
    char path[PATH_MAX];

    return event_path(name, file, path) ? tracefs_instance_file_read(NULL, path, NULL) : NULL;
}

static char *read_dynamic(void)
{
    static const char file[] = "dynamic_events";

    return tracefs_file_exists(NULL, file) ? tracefs_instance_file_read(NULL, file, NULL) : NULL;
}

/* Each line starts "p:system/event ". */
static bool listed_as_dynamic(const char *listing, const char *name)
{
    char word[2 * NAME_MAX];
    int system = (int)strcspn(name, ":");

    if (!listing)
        return false;
    snprintf(word, sizeof(word), ":%.*s/%s", system, name, name + system + 1);
    for (const char *at = listing; (at = strstr(at, word)); at++)
        if (strchr(" \t\n", at[strlen(word)]))
            return true;
    return false;
}

bool tracepoints_is_dynamic(const char *name)
{
    char *listing = read_dynamic();
    bool dynamic = listed_as_dynamic(listing, name);

    free(listing);
    return dynamic;
}

static const char *compared_part(const char *pattern, const char *name)
{
    return strchr(pattern, ':') ? name : strchr(name, ':') + 1;
}

/* A system of dynamic events may go at any moment. */
static int is_fatal(const char *path, int error)
{
    (void)path;
    return error != ENOENT && error != ENOTDIR;
}

/* Not from available_events, which skips or repeats lines if a dynamic probe comes or goes. */
static char *list_names(size_t *size)
{
    char *pattern = tracefs_get_tracing_file("events/*/*");
    char *names = NULL;
    glob_t found = { 0 };
    bool listed = pattern && glob(pattern, GLOB_ONLYDIR, is_fatal, &found) == 0;
    FILE *out = listed ? open_memstream(&names, size) : NULL;

    for (size_t i = 0; out && i < found.gl_pathc; i++) {
        *strrchr(found.gl_pathv[i], '/') = ':';
        fprintf(out, "%s%c", strrchr(found.gl_pathv[i], '/') + 1, '\0');
    }
    if (out && fclose(out) != 0)
        *size = 0;
    globfree(&found);
    tracefs_put_tracing_file(pattern);
    return names;
}

/* Gives each "system:event" and its NUL, and then an empty one, for the caller to free.
 * Listing takes 10 ms, and a spec may have thousands of globs, so a list is used again for a
 * second.  A module brings more names, and the kernel counts its loading as a device event. */
static char *copy_names(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct {
        char *names;
        size_t size;
        uint64_t expires;
        char device_events[24];
    } kept;
    char device_events[sizeof(kept.device_events)] = "";
    int fd = open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC);
    bool counted = fd >= 0 && read(fd, device_events, sizeof(device_events) - 1) > 0;

    if (fd >= 0)
        close(fd);
    pthread_mutex_lock(&lock);
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (!kept.names || now >= kept.expires || strcmp(device_events, kept.device_events) != 0) {
        free(kept.names);
        kept.names = list_names(&kept.size);
        kept.expires = now + (counted ? CLOCK_SEC : 50 * CLOCK_MSEC);
        memcpy(kept.device_events, device_events, sizeof(device_events));
    }
    char *copy = kept.names && kept.size ? malloc(kept.size + 1) : NULL;
    if (copy)
        memcpy(copy, kept.names, kept.size + 1);
    pthread_mutex_unlock(&lock);
    return copy;
}

/* Text that every match holds.  Looking for it is ten times as quick as fnmatch(). */
static void longest_literal(const char *pattern, char literal[NAME_MAX])
{
    *literal = '\0';
    while (*pattern && !strchr("[\\", *pattern)) {
        size_t length = strcspn(pattern, "*?[\\");

        if (length > strlen(literal))
            snprintf(literal, NAME_MAX, "%.*s", (int)length, pattern);
        pattern += length + strspn(pattern + length, "*?");
    }
}

static int refuse(const char *pattern, const char *names, const char *dynamic, struct why *why)
{
    struct nearest nearest;

    nearest_init(&nearest, pattern);
    for (const char *name = names; *name; name += strlen(name) + 1)
        if (fnmatch(pattern, compared_part(pattern, name), 0) && !listed_as_dynamic(dynamic, name))
            nearest_offer(&nearest, compared_part(pattern, name));
    int code = why_set(why, PM_ERR_NAME, "this kernel has no tracepoint %s \"%.100s\"",
                       strpbrk(pattern, "*?[") ? "that matches" : "named", pattern);
    nearest_suggest(&nearest, why);
    return code;
}

int tracepoints_match(const char *pattern, tracepoints_found_fn *found, void *context,
                      struct why *why)
{
    if (tracepoints_exists(pattern))
        return found(context, pattern, why);

    char *names = copy_names();
    if (!names)
        return why_set(why, -EIO, "cannot read the kernel's list of tracepoints");
    char *dynamic = read_dynamic();
    char literal[NAME_MAX];
    bool matched = false;
    int code = 0;

    longest_literal(pattern, literal);
    for (const char *name = names; code >= 0 && *name; name += strlen(name) + 1) {
        if (!strstr(name, literal) || fnmatch(pattern, compared_part(pattern, name), 0) != 0)
            continue;
        /* Removing a dynamic event empties the buffers it has been in, so no glob takes one. */
        if (!listed_as_dynamic(dynamic, name) && tracepoints_exists(name)) {
            matched = true;
            code = found(context, name, why);
        }
    }
    if (!matched)
        code = refuse(pattern, names, dynamic, why);
    free(names);
    free(dynamic);
    return code;
}

uint64_t tracepoints_id(const char *system, const char *event)
{
    char name[512];

    snprintf(name, sizeof(name), "%s:%s", system, event);
    char *text = tracepoints_read(name, "id");
    uint64_t id = text ? strtoull(text, NULL, 10) : 0;
    free(text);
    return id;
}
