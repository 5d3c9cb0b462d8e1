#include "recorder/retention.h"

#include "base/clock.h"
#include "recorder/parts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <utlist.h>

#define IDENTITY_SIZE 24 /* of a label: its length, version, process and time */

struct kept {
    struct kept *next;
    char identity[IDENTITY_SIZE];
    int oldest, newest; /* of its volumes */
    uint64_t size;      /* of those before the newest */
    char name[];
};

struct retention {
    struct retention_limits limits;
    struct kept *archives;  /* oldest first */
    struct kept *own;       /* the last of those, which is being written */
    uint64_t finished_size; /* of the others' newest volumes, metadata and indexes */
};

/* Returns a descriptor, or -1 unless it is a regular file of our user's with a label. */
static int open_own(const char *path, char identity[IDENTITY_SIZE], struct stat *status)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

    if (fd >= 0 && fstat(fd, status) == 0 && S_ISREG(status->st_mode) &&
        status->st_uid == geteuid() && read(fd, identity, IDENTITY_SIZE) == IDENTITY_SIZE)
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

/* Returns whether the file with that ending is the archive's. */
static bool find_file(const struct kept *kept, const char *ending, char path[PATH_MAX],
                      struct stat *status)
{
    char identity[IDENTITY_SIZE];

    snprintf(path, PATH_MAX, "%s.%s", kept->name, ending);
    int fd = open_own(path, identity, status);
    if (fd >= 0)
        close(fd);
    return fd >= 0 && memcmp(identity, kept->identity, IDENTITY_SIZE) == 0;
}

static bool find_volume(const struct kept *kept, int volume, char path[PATH_MAX],
                        struct stat *status)
{
    char number[sizeof("-2147483648")];

    snprintf(number, sizeof(number), "%d", volume);
    return find_file(kept, number, path, status);
}

static uint64_t size_of_volume(const struct kept *kept, int volume)
{
    char path[PATH_MAX];
    struct stat status;

    return find_volume(kept, volume, path, &status) ? (uint64_t)status.st_size : 0;
}

/* Of its newest volume, its metadata and its index. */
static uint64_t size_of_rest(const struct kept *kept)
{
    uint64_t size = size_of_volume(kept, kept->newest);
    char path[PATH_MAX];
    struct stat status;

    size += find_file(kept, "meta", path, &status) ? (uint64_t)status.st_size : 0;
    return size + (find_file(kept, "index", path, &status) ? (uint64_t)status.st_size : 0);
}

static bool has_mark(const char *archive)
{
    const struct pmev_metric *metric = NULL;
    struct pmev_reader *reader;
    struct why ignored;

    if (pmev_reader_open(archive, &reader, ignored.text) < 0)
        return false;
    while ((metric = pmev_reader_metrics(reader, metric)) &&
           strcmp(metric->name, SHAPES_LIMITED) != 0)
        continue;
    pmev_reader_close(reader);
    return metric;
}

/* Returns NULL if it is another user's, or if is_finished is wrong about it. */
static struct kept *kept_new(const char *archive, bool is_finished)
{
    struct kept *kept = calloc(1, sizeof(*kept) + strlen(archive) + 1);
    char path[PATH_MAX];
    struct stat status;

    snprintf(path, sizeof(path), "%s.meta", archive);
    int fd = kept ? open_own(path, kept->identity, &status) : -1;
    bool usable = fd >= 0 && (!is_finished || flock(fd, LOCK_SH | LOCK_NB) == 0);
    if (fd >= 0)
        close(fd);
    if (!usable) {
        free(kept);
        return NULL;
    }
    stpcpy(kept->name, archive);
    return kept;
}

static void find_volumes(struct kept *kept, const char *base, struct dirent **entries, int count)
{
    kept->oldest = INT_MAX;
    for (int i = 0; i < count; i++) {
        const char *dot = names_after(entries[i]->d_name, base);

        if (!dot || *dot != '.' || !dot[1] || strlen(dot) > 10 ||
            dot[1 + strspn(dot + 1, "0123456789")])
            continue;
        int volume = (int)strtol(dot + 1, NULL, 10);
        uint64_t size = size_of_volume(kept, volume);
        kept->size += size;
        kept->oldest = size && volume < kept->oldest ? volume : kept->oldest;
        kept->newest = size && volume > kept->newest ? volume : kept->newest;
    }
    kept->size -= size_of_volume(kept, kept->newest);
}

/* Their names start with the time when they began. */
static int add_finished(struct retention *retention, const char *folder, struct why *why)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, versionsort);

    if (count < 0)
        return why_set(why, -errno, "cannot list %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        const char *dot = strrchr(entries[i]->d_name, '.');
        char archive[PATH_MAX];
        struct kept *kept;

        if (!dot || strcmp(dot, ".meta") != 0)
            continue;
        pmsprintf(archive, sizeof(archive), "%s/%.*s", folder, (int)(dot - entries[i]->d_name),
                  entries[i]->d_name);
        if (!has_mark(archive) || !(kept = kept_new(archive, true)))
            continue;
        find_volumes(kept, strrchr(archive, '/') + 1, entries, count);
        retention->finished_size += size_of_rest(kept);
        LL_APPEND(retention->archives, kept);
    }
    while (count > 0)
        free(entries[--count]);
    free((void *)entries);
    return 0;
}

int retention_new(struct recorder *recorder, const char *archive, const char *folder,
                  struct retention_limits limits, struct retention **out, struct why *why)
{
    struct pmev_metric mark = { SHAPES_LIMITED,
                                .summary = "says that its oldest volumes may be removed" };
    struct retention *retention = calloc(1, sizeof(*retention));
    struct kept *own = NULL;

    if (!retention)
        return why_no_memory(why);
    retention->limits = limits;
    int code = describe_note(recorder, &mark, why);
    if (code >= 0 && (code = recorder_flush(recorder, why)) >= 0 && folder)
        code = add_finished(retention, folder, why);
    if (code >= 0 && !(own = kept_new(archive, false)))
        code = why_set(why, -EIO, "cannot read %s.meta back", archive);
    if (!own) {
        retention_free(retention);
        return code;
    }
    retention->own = own;
    LL_APPEND(retention->archives, own);
    *out = retention;
    return 0;
}

void retention_free(struct retention *retention)
{
    for (struct kept *kept = retention ? retention->archives : NULL, *next; kept; kept = next) {
        next = kept->next;
        free(kept);
    }
    free(retention);
}

static uint64_t total_size(struct retention *retention)
{
    struct kept *own = retention->own;
    uint64_t size = retention->finished_size;

    while (size_of_volume(own, own->newest + 1))
        own->size += size_of_volume(own, own->newest++);
    for (const struct kept *kept = retention->archives; kept; kept = kept->next)
        size += kept->size;
    return size + size_of_rest(own);
}

static void reduce(uint64_t *size, uint64_t by)
{
    *size -= by < *size ? by : *size;
}

/* The metadata goes last, so that what is left can always be recognised. */
static void remove_rest(struct retention *retention, struct kept *kept)
{
    char path[PATH_MAX];
    struct stat status;

    reduce(&retention->finished_size, size_of_rest(kept));
    if (find_volume(kept, kept->newest, path, &status))
        unlink(path);
    if (find_file(kept, "index", path, &status))
        unlink(path);
    if (find_file(kept, "meta", path, &status))
        unlink(path);
    retention->archives = kept->next;
    free(kept);
}

int retention_enforce(struct retention *retention, struct why *why)
{
    const struct retention_limits *limits = &retention->limits;
    char path[PATH_MAX];
    struct stat status;

    for (;;) {
        bool too_large = total_size(retention) > limits->bytes && limits->bytes;
        struct kept *kept = retention->archives;
        bool exists = find_volume(kept, kept->oldest, path, &status);
        bool too_old = exists && limits->nsec &&
                       (uint64_t)status.st_mtim.tv_sec * CLOCK_SEC +
                               (uint64_t)status.st_mtim.tv_nsec + limits->nsec <
                           clock_now(CLOCK_REALTIME);

        if ((exists && !too_large && !too_old) || (!kept->next && kept->oldest >= kept->newest))
            return 0;
        if (kept->oldest >= kept->newest) {
            remove_rest(retention, kept);
            continue;
        }
        if (exists && unlink(path) < 0)
            return why_set(why, -errno, "cannot remove %s: %s", path, strerror(errno));
        reduce(&kept->size, exists ? (uint64_t)status.st_size : 0);
        if (++kept->oldest == kept->newest) /* in case someone else has removed some */
            kept->size = 0;
    }
}
