#include "pmdas/trace/shelf.h"

#include "engine/names.h"
#include "kernel/clock.h"
#include "kernel/tracepoints.h"
#include "recorder/recorder.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

/* Nothing else in the directory is counted or removed. */
#define NAME_PATTERN "[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]T*Z.*"

enum { METADATA_ROOM = 256 * 1024 };

void shelf_init(struct shelf *shelf, const struct agent *agent, const char *name, uint64_t limit)
{
    const char *configured = agent->config.snapshots;

    *shelf = (struct shelf){ .pmids = agent->pmids, .limit = limit };
    snprintf(shelf->directory, sizeof(shelf->directory), "%s%s/%s",
             configured ? configured : agent->state, configured ? "" : "/snapshots", name);
}

static int is_snapshot_file(const struct dirent *entry)
{
    return fnmatch(NAME_PATTERN, entry->d_name, 0) == 0;
}

/* Keeps the newest of the older snapshots that fit whole in room, and removes the rest. */
static void prune(struct shelf *shelf, uint64_t room)
{
    const char *own = strrchr(shelf->archive, '/') + 1;
    struct dirent **files = NULL;
    int count = scandir(shelf->directory, &files, is_snapshot_file, alphasort);
    char path[2 * PATH_MAX];
    uint64_t total = 0;
    struct stat status;

    shelf->others = 0;
    for (int end = count, start = count; end > 0; end = start) {
        const char *name = files[end - 1]->d_name;
        size_t length = strcspn(name, ".") + 1;

        while (start > 0 && strncmp(files[start - 1]->d_name, name, length) == 0)
            start--;
        for (int pass = 0; pass < 2 && strncmp(own, name, length - 1) != 0; pass++) {
            for (int i = start; i < end; i++) {
                snprintf(path, sizeof(path), "%s/%s", shelf->directory, files[i]->d_name);
                if (pass == 0 && lstat(path, &status) == 0)
                    total += (uint64_t)status.st_size;
                else if (pass == 1 && total > room)
                    unlink(path);
            }
        }
        shelf->others = total > room ? shelf->others : total;
    }
    for (int i = 0; i < count; i++)
        free(files[i]);
    free(files);
}

static int make_directories(char *path)
{
    char *slash = strrchr(path, '/');

    *slash = '\0';
    mkdir(path, 0700);
    *slash = '/';
    return mkdir(path, 0700) < 0 && errno != EEXIST ? -errno : 0;
}

static int open_archive(struct shelf *shelf, struct why *why)
{
    time_t seconds = (time_t)(shelf->time / CLOCK_SEC);
    char stamp[24];
    struct tm utc;

    if (shelf->recorder)
        return 0;
    int code = make_directories(shelf->directory);
    if (code < 0)
        return why_set(why, code, "%s", strerror(-code));
    strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &utc));
    snprintf(shelf->archive, sizeof(shelf->archive), "%s/%s_%03uZ", shelf->directory, stamp,
             (unsigned)(shelf->time % CLOCK_SEC / CLOCK_MSEC));
    prune(shelf, shelf->limit - METADATA_ROOM);
    return recorder_new(shelf->archive, NULL, &shelf->recorder, why);
}

static int describe_field(void *context, pmID pmid, struct pmev_writer *writer, struct why *why)
{
    const struct shelf *shelf = context;
    char summary[2 * NAMES_SIZE];
    char help[2 * NAMES_SIZE];
    struct pmev_metric metric = { pmids_name(shelf->pmids, pmid),
                                  { .pmid = pmid, .indom = PM_INDOM_NULL, .sem = PM_SEM_INSTANT },
                                  summary,
                                  help };

    if (!metric.name)
        return why_set(why, PM_ERR_PMID, "a parameter has no name");
    names_describe_field(metric.name, &metric.desc);
    names_field_help(metric.name, true, summary, sizeof(summary));
    names_field_help(metric.name, false, help, sizeof(help));
    return pmev_writer_metric(writer, &metric, why_text(why));
}

static char *read_format(void *context, const char *probe)
{
    (void)context;
    return tracepoints_read(probe, "format");
}

int shelf_add(struct shelf *shelf, pmValueBlock *batch, uint64_t left, struct why *why)
{
    const struct recorder_source source = { shelf, describe_field, read_format };
    pmValueSet events = { 0, 1, PM_VAL_SPTR, { { PM_IN_NULL, { .pval = batch } } } };
    int code = open_archive(shelf, why);

    if (code < 0)
        return code;
    uint64_t size =
        pmev_writer_size(recorder_writer(shelf->recorder)) + batch->vlen + METADATA_ROOM;
    if (size > shelf->limit) {
        recorder_gap(shelf->recorder, shelf->time,
                     left + (uint64_t)((const pmEventArray *)batch)->ea_nrecords, why);
        return why_set(why, -ENOSPC, "it was cut short, being larger than all of its disk setting");
    }
    if (size + shelf->others > shelf->limit)
        prune(shelf, shelf->limit - size);
    return recorder_batch(shelf->recorder, &events, &source, why);
}

int shelf_finish(struct shelf *shelf, int code, struct why *why)
{
    struct why later;

    if (code >= 0 && (code = open_archive(shelf, why)) >= 0)
        code = recorder_start(shelf->recorder, shelf->time, why);
    int closed = recorder_finish(shelf->recorder, NULL, code < 0 ? &later : why);
    return code < 0 ? code : closed;
}
