/* perf_maps.h - what each process of a perf recording had mapped, and when.  Changes may be told
 * in any order, but all come before the first question. */
#ifndef KTRACE_IMPORT_FORMATS_PERF_MAPS_H
#define KTRACE_IMPORT_FORMATS_PERF_MAPS_H

#include "import/reader.h"

#include <uthash.h>

#define PERF_BUILD_ID_MAX 20

struct perf_file {
    uint8_t build_id[PERF_BUILD_ID_MAX];
    size_t build_id_size; /* 0 if the recording has none */
    bool was_sought, was_noted;
    char *found; /* where that very file is on this machine, or NULL; freed with the maps */
    UT_hash_handle hh;
    char path[];
};

struct perf_mapping {
    uint64_t start, size, offset;
    struct perf_file *file;
};

struct perf_maps { /* starts as all zeros */
    struct perf_process *processes;
    struct perf_file *files;
    uint64_t changes;
};

void perf_maps_clear(struct perf_maps *maps);

/* Finds or adds one.  This gives NULL, and the next two false, if there is no memory. */
struct perf_file *perf_maps_file(struct perf_maps *maps, const char *path);
bool perf_maps_add(struct perf_maps *maps, int pid, uint64_t nsec, struct perf_mapping mapping);
/* The process starts again with its parent's mappings, or with none if parent is -1. */
bool perf_maps_restart(struct perf_maps *maps, int pid, uint64_t nsec, int parent);

/* Equal for two moments only if the same addresses then meant the same. */
uint64_t perf_maps_version(struct perf_maps *maps, int pid, uint64_t nsec);
/* Where two mappings overlap, the later one holds. */
void perf_maps_walk(struct perf_maps *maps, int pid, uint64_t nsec,
                    void (*visit)(void *context, const struct perf_mapping *mapping),
                    void *context);

#endif
