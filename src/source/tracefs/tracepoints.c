#include "source/tracefs/tracepoints.h"

#include "base/nearest.h"

#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <pcp/pmapi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tracefs.h>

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

/* Not from available_events, which skips or repeats lines if a dynamic probe comes or goes. */
static bool find_directories(glob_t *directories)
{
    char *pattern = tracefs_get_tracing_file("events/*/*");
    bool found = pattern && glob(pattern, GLOB_ONLYDIR, NULL, directories) == 0;

    tracefs_put_tracing_file(pattern);
    return found;
}

/* Turns ".../system/event" into "system:event", in place. */
static const char *name_of(char *directory)
{
    *strrchr(directory, '/') = ':';
    return strrchr(directory, '/') + 1;
}

int tracepoints_match(const char *pattern, tracepoints_found_fn *found, void *context,
                      struct why *why)
{
    if (tracepoints_exists(pattern))
        return found(context, pattern, why);

    glob_t directories;
    if (!find_directories(&directories))
        return why_set(why, -EIO, "cannot read the kernel's list of tracepoints");
    char *dynamic = read_dynamic();
    struct nearest nearest;
    bool matched = false;
    int code = 0;

    nearest_init(&nearest, pattern);
    for (size_t i = 0; code >= 0 && i < directories.gl_pathc; i++) {
        const char *name = name_of(directories.gl_pathv[i]);

        /* Removing a dynamic event empties the buffers it has been in, so no glob takes one. */
        if (listed_as_dynamic(dynamic, name))
            continue;
        if (fnmatch(pattern, compared_part(pattern, name), 0) == 0) {
            if (!tracepoints_exists(name)) /* the kernel's own, or a dynamic one that has gone */
                continue;
            matched = true;
            code = found(context, name, why);
        } else if (!matched) {
            nearest_offer(&nearest, compared_part(pattern, name));
        }
    }
    globfree(&directories);
    free(dynamic);
    if (matched)
        return code;
    why_set(why, PM_ERR_NAME, "this kernel has no tracepoint %s \"%.100s\"",
            strpbrk(pattern, "*?[") ? "that matches" : "named", pattern);
    nearest_suggest(&nearest, why);
    return PM_ERR_NAME;
}
