#include "import/formats/perf_maps.h"

#include "base/hashes.h"

#define ANCESTORS_MAX 64

struct change {
    uint64_t nsec, serial;
    struct perf_mapping mapping; /* with no file for a restart */
    int parent;
};

struct perf_process {
    int pid;
    struct change *changes;
    size_t count;
    bool is_sorted;
    UT_hash_handle hh;
};

struct moment {
    const struct perf_process *process;
    uint64_t nsec;
};

static void process_free(struct perf_process *process)
{
    free(process->changes);
    free(process);
}

static void file_free(struct perf_file *file)
{
    free(file->found);
    free(file);
}

void perf_maps_clear(struct perf_maps *maps)
{
    HASH_RELEASE(maps->processes, process_free);
    HASH_RELEASE(maps->files, file_free);
}

struct perf_file *perf_maps_file(struct perf_maps *maps, const char *path)
{
    struct perf_file *file;

    HASH_FIND_STR(maps->files, path, file);
    if (!file && (file = calloc(1, sizeof(*file) + strlen(path) + 1))) {
        memcpy(file->path, path, strlen(path));
        HASH_ADD_STR(maps->files, path, file);
    }
    return file;
}

static bool add_change(struct perf_maps *maps, int pid, struct change change)
{
    struct perf_process *process;

    HASH_FIND_INT(maps->processes, &pid, process);
    if (!process && (process = calloc(1, sizeof(*process)))) {
        process->pid = pid;
        HASH_ADD_INT(maps->processes, pid, process);
    }
    struct change *changes =
        process ? grow(process->changes, process->count, sizeof(change)) : NULL;
    if (!changes)
        return false;
    change.serial = ++maps->changes;
    changes[process->count++] = change;
    process->changes = changes;
    return true;
}

bool perf_maps_add(struct perf_maps *maps, int pid, uint64_t nsec, struct perf_mapping mapping)
{
    return add_change(maps, pid, (struct change){ nsec, .mapping = mapping });
}

bool perf_maps_restart(struct perf_maps *maps, int pid, uint64_t nsec, int parent)
{
    return add_change(maps, pid, (struct change){ nsec, .parent = parent });
}

static int by_time(const void *left, const void *right)
{
    const struct change *a = left, *b = right;

    if (a->nsec != b->nsec)
        return a->nsec < b->nsec ? -1 : 1;
    return a->serial < b->serial ? -1 : 1;
}

static bool has_happened(const void *sought, size_t index)
{
    const struct moment *moment = sought;

    return moment->process->changes[index].nsec <= moment->nsec;
}

/* Returns how many of the process's changes had happened by then. */
static size_t find_changes(struct perf_maps *maps, int pid, uint64_t nsec,
                           const struct change **changes)
{
    struct perf_process *process;

    HASH_FIND_INT(maps->processes, &pid, process);
    if (!process || process->count == 0)
        return 0;
    if (!process->is_sorted)
        qsort(process->changes, process->count, sizeof(*process->changes), by_time);
    process->is_sorted = true;
    *changes = process->changes;
    return bisect(0, process->count, has_happened, &(struct moment){ process, nsec });
}

uint64_t perf_maps_version(struct perf_maps *maps, int pid, uint64_t nsec)
{
    const struct change *changes;
    size_t count = find_changes(maps, pid, nsec, &changes);

    return count ? changes[count - 1].serial : 0;
}

void perf_maps_walk(struct perf_maps *maps, int pid, uint64_t nsec,
                    void (*visit)(void *context, const struct perf_mapping *mapping), void *context)
{
    struct {
        const struct change *first, *end;
    } lives[ANCESTORS_MAX];
    size_t depth = 0;

    for (size_t count; pid >= 0 && depth < ANCESTORS_MAX &&
                       (count = find_changes(maps, pid, nsec, &lives[depth].end)) > 0;
         depth++) {
        const struct change *oldest = lives[depth].end, *first = lives[depth].end += count;

        while (first > oldest && first[-1].mapping.file)
            first--;
        lives[depth].first = first;
        pid = first > oldest ? first[-1].parent : -1;
        nsec = first > oldest ? first[-1].nsec : 0;
    }
    while (depth-- > 0)
        for (const struct change *each = lives[depth].first; each < lives[depth].end; each++)
            visit(context, &each->mapping);
}
