#include "source/perf/sightings.h"

#include "base/array.h"
#include "symbols/view.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

/* Only inodes are compared, as overlays and btrfs give a mapping another device than its file. */
struct sighting {
    uint64_t inode;
    char *path, *probe;
    bool is_seen;
    char *namesake; /* the path of the first other copy */
    int namesake_pid;
};

void sightings_clear(struct sightings *sightings)
{
    for (size_t i = 0; i < sightings->count; i++) {
        free(sightings->files[i].path);
        free(sightings->files[i].probe);
        free(sightings->files[i].namesake);
    }
    free(sightings->files);
    *sightings = (struct sightings){ 0 };
}

static struct sighting *find(const struct sightings *sightings, uint64_t inode)
{
    for (size_t i = 0; i < sightings->count; i++)
        if (sightings->files[i].inode == inode)
            return &sightings->files[i];
    return NULL;
}

int sightings_expect(struct sightings *sightings, int file, const char *name)
{
    char path[PATH_MAX];
    struct stat status;

    if (fstat(file, &status) < 0 || !view_path_of(file, path))
        return -errno;
    if (find(sightings, status.st_ino))
        return 0;
    struct sighting *files = grow(sightings->files, sightings->count, sizeof(*files));
    if (!files)
        return -ENOMEM;
    sightings->files = files;
    struct sighting *added = &files[sightings->count++];
    *added = (struct sighting){ status.st_ino, strdup(path), strdup(name), false, NULL, 0 };
    sightings->unseen++;
    return added->path && added->probe ? 0 : -ENOMEM;
}

bool sightings_note(struct sightings *sightings, int pid, uint64_t inode, const char *path)
{
    struct sighting *file = find(sightings, inode);

    if (file) {
        sightings->unseen -= !file->is_seen;
        file->is_seen = true;
        return true;
    }
    for (file = sightings->files; file < sightings->files + sightings->count; file++) {
        if (!file->namesake && view_are_namesakes(file->path, path)) {
            file->namesake = strdup(path);
            file->namesake_pid = pid;
        }
    }
    return false;
}

struct scan {
    struct sightings *sightings;
    int pid;
    bool found;
};

static int scan_mapping(void *context, const struct view_mapping *mapping)
{
    struct scan *scan = context;

    scan->found |= sightings_note(scan->sightings, scan->pid, mapping->inode, mapping->path);
    return 0;
}

bool sightings_scan(struct sightings *sightings, int pid)
{
    struct scan scan = { sightings, pid, false };

    if (sightings->count)
        view_walk_mappings(pid, scan_mapping, &scan);
    return scan.found;
}

bool sightings_might_gain(const struct sightings *sightings, int pid)
{
    for (size_t i = 0; i < sightings->count; i++)
        if (!sightings->files[i].is_seen && view_may_map(pid, sightings->files[i].path))
            return true;
    return false;
}

static void report(const struct sighting *file, bool of_tree, FILE *out)
{
    struct why line;

    if (!of_tree || !file->namesake)
        why_set(&line, 0, "%s could not fire: no traced process has mapped %s", file->probe,
                file->path);
    else
        why_set(&line, 0, "%s is in %s, but process %d mapped another file, %s, which has no probe",
                file->probe, file->path, file->namesake_pid, file->namesake);
    fprintf(out, "%s\n", line.text);
}

/* Of the copies of one file, it is enough that one is in use, and the first speaks for all. */
static bool is_worth_a_line(const struct sightings *sightings, const struct sighting *file,
                            bool of_tree)
{
    bool is_seen = false;

    for (const struct sighting *each = sightings->files; each < sightings->files + sightings->count;
         each++) {
        if (strcmp(each->probe, file->probe) != 0)
            continue;
        if (each < file)
            return false;
        is_seen |= each->is_seen;
    }
    return !is_seen || (of_tree && file->namesake);
}

void sightings_report(const struct sightings *sightings, bool of_tree, FILE *out)
{
    for (size_t i = 0; i < sightings->count; i++)
        if (is_worth_a_line(sightings, &sightings->files[i], of_tree))
            report(&sightings->files[i], of_tree, out);
}
