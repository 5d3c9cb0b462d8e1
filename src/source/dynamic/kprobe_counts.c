#include "source/dynamic/kprobe_counts.h"

#include "base/hashes.h"
#include "source/tracefs/mount.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <tracefs.h>

/* A reading can skip a line while other events are being removed. */
#define ABSENCES_MAX 3

struct event {
    struct kprobe_count count;
    struct kprobe_count reading; /* the sum of its sites so far */
    unsigned absences;           /* from successive readings */
    UT_hash_handle hh;
    char name[];
};

struct kprobe_counts {
    pthread_mutex_t lock;
    _Atomic uint64_t *all_missed;
    struct event *events;
};

struct kprobe_counts *kprobe_counts_new(_Atomic uint64_t *all_missed)
{
    struct kprobe_counts *counts = malloc(sizeof(*counts));

    if (counts)
        *counts =
            (struct kprobe_counts){ .lock = PTHREAD_MUTEX_INITIALIZER, .all_missed = all_missed };
    return counts;
}

void kprobe_counts_free(struct kprobe_counts *counts)
{
    if (counts)
        HASH_RELEASE(counts->events, free);
    free(counts);
}

static struct event *find(const struct kprobe_counts *counts, const char *name)
{
    struct event *event;

    HASH_FIND_STR(counts->events, name, event);
    return event;
}

/* A line is "event hits misses", and an event has one for each of its sites. */
static void add_line(struct kprobe_counts *counts, char *line)
{
    const char *name = strsep(&line, " ");
    struct event *event = find(counts, name);

    if (!event && (event = calloc(1, sizeof(*event) + strlen(name) + 1))) {
        memcpy(event->name, name, strlen(name));
        HASH_ADD_STR(counts->events, name, event);
    }
    if (event && line) {
        event->absences = 0;
        event->reading.hits += strtoull(line, &line, 10);
        event->reading.missed += strtoull(line, NULL, 10);
    }
}

static void end_reading(struct kprobe_counts *counts)
{
    struct event *event, *next;

    HASH_ITER (hh, counts->events, event, next) {
        uint64_t missed = MAX(event->count.missed, event->reading.missed);

        *counts->all_missed += missed - event->count.missed;
        event->count = (struct kprobe_count){ MAX(event->count.hits, event->reading.hits), missed };
        event->reading = (struct kprobe_count){ 0 };
        if (event->absences++ == ABSENCES_MAX) {
            HASH_DEL(counts->events, event); // NOLINT(clang-analyzer-*): it cannot follow uthash
            free(event);
        }
    }
}

void kprobe_counts_update(struct kprobe_counts *counts)
{
    char *profile = tracefs_instance_file_read(NULL, "kprobe_profile", NULL);
    char ours[MOUNT_NAME_SIZE];

    if (!profile)
        return;
    mount_owned_name("", ours);
    pthread_mutex_lock(&counts->lock);
    for (char *rest = profile, *line; (line = strsep(&rest, "\n"));) {
        line += strspn(line, " ");
        if (strncmp(line, ours, strlen(ours)) == 0)
            add_line(counts, line);
    }
    end_reading(counts);
    pthread_mutex_unlock(&counts->lock);
    free(profile);
}

struct kprobe_count kprobe_counts_of(struct kprobe_counts *counts, const char *event)
{
    const char *slash = strchr(event, '/');

    pthread_mutex_lock(&counts->lock);
    const struct event *found = find(counts, slash ? slash + 1 : event);
    struct kprobe_count count = found ? found->count : (struct kprobe_count){ 0 };
    pthread_mutex_unlock(&counts->lock);
    return count;
}
