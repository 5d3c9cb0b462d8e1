/* The input is written to a perf map in two halves, as a running program might. */
#include "symbols/stacks/perf_map.h"

#include <assert.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("map", 0);
    struct perf_map *map = perf_map_new(fd);
    uint64_t start;

    for (size_t at = 0, half = size / 2 + 1; at < size; at += half) {
        if (pwrite(fd, data + at, half < size - at ? half : size - at, (off_t)at) < 0)
            break;
        perf_map_update(map);
        for (uint64_t address = 0; address < 64; address++) {
            const char *name = perf_map_name(map, address, &start);
            assert(!name || (strlen(name) < size && !strchr(name, '\n')));
        }
    }
    perf_map_free(map);
    return 0;
}
