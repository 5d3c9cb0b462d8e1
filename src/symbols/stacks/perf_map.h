/* perf_map.h - the names that a JIT compiler gives its code, in lines of "START SIZE NAME".
 * Where lines overlap the last one holds.  Use it in a confined child. */
#ifndef KTRACE_SYMBOLS_STACKS_PERF_MAP_H
#define KTRACE_SYMBOLS_STACKS_PERF_MAP_H

#include <stdint.h>

#define PERF_MAP_BYTES_MAX (128L << 20) /* the rest of a longer file is not read */

struct perf_map;

/* Takes over fd.  NULL if there is no memory. */
struct perf_map *perf_map_new(int fd);
void perf_map_free(struct perf_map *map); /* accepts NULL */
/* Reads the lines that have been added since the last call. */
void perf_map_update(struct perf_map *map);
/* Lends the name until the next update, or gives NULL. */
const char *perf_map_name(const struct perf_map *map, uint64_t address, uint64_t *start);

#endif
