#include "pmdas/trace/definitions/snapshot_dir.h"

#include "base/clock.h"
#include "recorder/recorder.h"
#include "schema/names.h"
#include "source/tracefs/tracepoints.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

/* Nothing else in the directory is counted or removed. */
#define NAME_PATTERN "[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]T*Z.*"

enum { METADATA_ROOM = 256 * 1024 };

static char *read_running_format(void *context, const char *probe)
{
    (void)context;
    return tracepoints_read(probe, "format");
}

void snapshot_dir_init(struct snapshot_dir *dir, const struct agent *agent, const char *name,
                       uint64_t limit)
{
    const char *configured = agent->config.snapshots;

    *dir = (struct snapshot_dir){ .pmids = agent->pmids,
                                  .limit = limit,
                                  .read_format = read_running_format };
    snprintf(dir->directory, sizeof(dir->directory), "%s%s/%s",
             configured ? configured : agent->state, configured ? "" : "/snapshots", name);
}

static int is_snapshot_file(const struct dirent *entry)
{
    return fnmatch(NAME_PATTERN, entry->d_name, 0) == 0;
}

/* Keeps the newest of the older snapshots that fit whole in room, and removes the rest. */
static void prune(struct snapshot_dir *dir, uint64_t room)
{
    const char *own = strrchr(dir->archive, '/') + 1;
    struct dirent **files = NULL;
    int count = scandir(dir->directory, &files, is_snapshot_file, alphasort);
    char path[2 * PATH_MAX];
    uint64_t total = 0;
    struct stat status;

    dir->others = 0;
    for (int end = count, start = count; end > 0; end = start) {
        const char *name = files[end - 1]->d_name;
        size_t length = strcspn(name, ".") + 1;

        while (start > 0 && strncmp(files[start - 1]->d_name, name, length) == 0)
            start--;
        for (int pass = 0; pass < 2 && strncmp(own, name, length - 1) != 0; pass++) {
            for (int i = start; i < end; i++) {
                snprintf(path, sizeof(path), "%s/%s", dir->directory, files[i]->d_name);
                if (pass == 0 && lstat(path, &status) == 0)
                    total += (uint64_t)status.st_size;
                else if (pass == 1 && total > room)
                    unlink(path);
            }
        }
        dir->others = total > room ? dir->others : total;
    }
    for (int i = 0; i < count; i++)
        free(files[i]);
    free(files);
}

int snapshot_dir_make(struct snapshot_dir *dir, struct why *why)
{
    char *path = dir->directory;
    char *slash = strrchr(path, '/');

    *slash = '\0';
    mkdir(path, 0700);
    *slash = '/';
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return why_set(why, -errno, "%s", strerror(errno));
    return 0;
}

static int open_archive(struct snapshot_dir *dir, struct why *why)
{
    time_t seconds = (time_t)(dir->time / CLOCK_SEC);
    char stamp[24];
    struct tm utc;

    if (dir->recorder)
        return 0;
    int code = snapshot_dir_make(dir, why);
    if (code < 0)
        return code;
    strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &utc));
    snprintf(dir->archive, sizeof(dir->archive), "%s/%s_%03uZ", dir->directory, stamp,
             (unsigned)(dir->time % CLOCK_SEC / CLOCK_MSEC));
    prune(dir, dir->limit - METADATA_ROOM);
    code = recorder_new(dir->archive, NULL, &dir->recorder, why);
    return code < 0 || !dir->spec ? code : recorder_spec(dir->recorder, dir->spec, why);
}

static int describe_field(void *context, pmID pmid, struct pmev_writer *writer, struct why *why)
{
    const struct snapshot_dir *dir = context;

    return recorder_describe_field(writer, pmid, PM_TYPE_U32, pmids_name(dir->pmids, pmid), why);
}

static char *read_format(void *context, const char *probe)
{
    const struct snapshot_dir *dir = context;

    return dir->read_format(dir->context, probe);
}

int snapshot_dir_add(struct snapshot_dir *dir, pmValueBlock *batch, uint64_t left, struct why *why)
{
    const struct recorder_source source = { dir, describe_field, read_format };
    pmValueSet events = { 0, 1, PM_VAL_SPTR, { { PM_IN_NULL, { .pval = batch } } } };
    int code = open_archive(dir, why);

    if (code < 0)
        return code;
    uint64_t size = pmev_writer_size(recorder_writer(dir->recorder)) + batch->vlen + METADATA_ROOM;
    if (size > dir->limit) {
        recorder_gap(dir->recorder, dir->time,
                     left + (uint64_t)((const pmEventArray *)batch)->ea_nrecords, why);
        return why_set(why, -ENOSPC, "it was cut short, being larger than all of its disk setting");
    }
    if (size + dir->others > dir->limit)
        prune(dir, dir->limit - size);
    return recorder_batch(dir->recorder, &events, &source, why);
}

int snapshot_dir_finish(struct snapshot_dir *dir, int code, struct why *why)
{
    struct why later;

    if (code >= 0 && (code = open_archive(dir, why)) >= 0)
        code = recorder_start(dir->recorder, dir->time, why);
    int closed = recorder_finish(dir->recorder, NULL, code < 0 ? &later : why);
    return code < 0 ? code : closed;
}
