#include "pmdas/trace/definitions/salvage.h"

#include "pmdas/trace/definitions/definition_text.h"
#include "pmdas/trace/definitions/snapshot_dir.h"
#include "pmdas/trace/state/state.h"
#include "source/tracefs/boot_notes.h"
#include "source/tracefs/last_boot.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

struct salvage {
    struct agent *agent;
    struct catalog_namer namer;
    pthread_t thread;
    char *outcomes;
    atomic_bool has_finished;
};

const char *salvage_notes(const struct agent *agent, const char *name, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/persistent/%s", agent->state, name);
    return path;
}

static char *read_format(void *last, const char *probe)
{
    return last_boot_format(last, probe);
}

/* Reading empties the buffer, so there is no second try. */
static int check_room(struct snapshot_dir *dir, uint64_t needed, struct why *why)
{
    struct statvfs disk;
    int code = snapshot_dir_make(dir, why);

    if (code < 0)
        return code;
    if (access(dir->directory, W_OK) < 0 || statvfs(dir->directory, &disk) < 0)
        return why_set(why, -errno, "cannot write in %s: %s", dir->directory, strerror(errno));
    if ((uint64_t)disk.f_bfree * disk.f_frsize < needed)
        return why_set(why, -ENOSPC, "%s needs %llu KiB free; make room, and restart pmcd",
                       dir->directory, (unsigned long long)needed / 1024);
    return 0;
}

static int write_archive(struct last_boot *last, struct snapshot_dir *dir, struct why *why)
{
    struct pipeline *pipeline;
    int code = check_room(dir, SNAPSHOT_DIR_GROWTH * last_boot_size(last), why);

    if (code < 0 || (code = last_boot_read(last, dir->limit / SNAPSHOT_DIR_GROWTH, &pipeline,
                                           &dir->time, why)) < 0)
        return code;
    dir->read_format = read_format;
    dir->context = last;
    dir->spec = last_boot_spec(last);
    while (code >= 0 && pipeline_counts(pipeline).held) {
        pmValueBlock *batch = pipeline_take(pipeline);
        code = batch ? snapshot_dir_add(dir, batch, pipeline_counts(pipeline).held, why)
                     : why_no_memory(why);
        free(batch);
    }
    code = snapshot_dir_finish(dir, code, why);
    int fd = open(dir->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0) { /* a machine that has crashed may soon do so again */
        syncfs(fd);
        close(fd);
    }
    return code;
}

/* They have a directory of their own, so that no trigger's snapshots push them out. */
static int save(struct salvage *salvage, const char *name, const char *notes,
                struct snapshot_dir *dir, struct why *why)
{
    struct last_boot *last = NULL;
    struct definition_traits traits;
    char folder[2 * NAME_MAX];
    int code = last_boot_open(notes, &salvage->namer, &last, why);

    if (code >= 0 &&
        (code = definition_text_check(name, last_boot_spec(last), &traits, why)) >= 0) {
        snprintf(folder, sizeof(folder), "%s.last-boot", name);
        snapshot_dir_init(dir, salvage->agent, folder, traits.disk);
        code = write_archive(last, dir, why);
    }
    last_boot_free(last);
    return code;
}

/* The file "saved" names the newest archive, until a later crash leaves none. */
static void attend_to(struct salvage *salvage, const char *name, FILE *out)
{
    char notes[PATH_MAX], saved[PATH_MAX + sizeof("/saved")];
    struct snapshot_dir dir;
    struct why why;

    snprintf(saved, sizeof(saved), "%s/saved", salvage_notes(salvage->agent, name, notes));
    if (boot_notes_age(notes) != BOOT_NOTES_EARLIER) {
        char *archive = state_read(saved);
        if (archive)
            fprintf(out, "%s saved %s\n", name, archive);
        free(archive);
        return;
    }
    unlink(saved);
    int code = save(salvage, name, notes, &dir, &why);
    if (code == -ENODATA)
        boot_notes_remove(notes);
    if (code < 0) {
        pmNotifyErr(LOG_ERR, "cannot save the last boot's events of %s: %s", name, why.text);
        fprintf(out, "%s failed %s\n", name, why.text);
        return;
    }
    pmNotifyErr(LOG_INFO, "saved the last boot's events of %s as %s", name, dir.archive);
    fprintf(out, "%s saved %s\n", name, dir.archive);
    state_replace(saved, dir.archive);
    boot_notes_remove(notes);
}

static void *run(void *context)
{
    struct salvage *salvage = context;
    struct dirent **entries = NULL;
    char path[PATH_MAX];
    size_t size;
    int count = scandir(salvage_notes(salvage->agent, "", path), &entries, NULL, alphasort);
    FILE *out = open_memstream(&salvage->outcomes, &size);

    for (int i = 0; i < count; i++) {
        if (out && entries[i]->d_name[0] != '.')
            attend_to(salvage, entries[i]->d_name, out);
        free(entries[i]);
    }
    free(entries);
    if (out)
        fclose(out);
    salvage->has_finished = true;
    boot_notes_let_go();
    return NULL;
}

int salvage_new(struct agent *agent, const struct catalog_namer *namer, struct salvage **out,
                struct why *why)
{
    struct salvage *salvage = calloc(1, sizeof(*salvage));

    if (!salvage)
        return why_no_memory(why);
    salvage->agent = agent;
    salvage->namer = *namer;
    boot_notes_hold();
    if (!thread_start(&salvage->thread, run, salvage)) {
        boot_notes_let_go();
        free(salvage);
        return why_set(why, -EAGAIN, "cannot start a thread");
    }
    *out = salvage;
    return 0;
}

void salvage_free(struct salvage *salvage)
{
    if (!salvage)
        return;
    pthread_join(salvage->thread, NULL);
    free(salvage->outcomes);
    free(salvage);
}

const char *salvage_outcomes(const struct salvage *salvage)
{
    if (!salvage->has_finished)
        return NULL;
    return salvage->outcomes ?: "";
}
