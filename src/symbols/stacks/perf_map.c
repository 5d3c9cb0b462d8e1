#include "symbols/stacks/perf_map.h"

#include "base/by_address.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINE_MAX_BYTES 1024
#define UNSORTED_MAX 512
#define OVERLAPS_MAX 16

struct entry {
    uint64_t start, size;
    size_t order;
    char *name;
};

struct perf_map {
    FILE *file;
    off_t read_to;
    struct entry *entries;
    size_t count, sorted;
};

struct perf_map *perf_map_new(int fd)
{
    struct perf_map *map = calloc(1, sizeof(*map));

    if (map && (map->file = fdopen(fd, "r")))
        return map;
    close(fd);
    free(map);
    return NULL;
}

static void clear(struct perf_map *map)
{
    while (map->count)
        free(map->entries[--map->count].name);
    map->sorted = 0;
    map->read_to = 0;
}

void perf_map_free(struct perf_map *map)
{
    if (!map)
        return;
    clear(map);
    fclose(map->file);
    free(map->entries);
    free(map);
}

static void add_line(struct perf_map *map, char *line)
{
    struct entry entry = { .start = strtoull(line, &line, 16), .order = map->count };

    entry.size = strtoull(line, &line, 16);
    line[strcspn(line, "\r\n")] = '\0';
    if (!entry.size || *line != ' ' || !line[1])
        return;
    struct entry *entries = grow(map->entries, map->count, sizeof(entry));
    if (!entries)
        return;
    map->entries = entries;
    if ((entry.name = strdup(line + 1)))
        entries[map->count++] = entry;
}

/* Keeps the start of a long line.  Returns false at one that is still being written. */
static bool read_line(struct perf_map *map, char line[LINE_MAX_BYTES])
{
    size_t length = 0;
    off_t taken = 0;
    int byte;

    while (map->read_to + taken++ < PERF_MAP_BYTES_MAX && (byte = getc_unlocked(map->file)) >= 0) {
        if (length < LINE_MAX_BYTES - 1)
            line[length++] = (char)byte;
        if (byte == '\n') {
            line[length] = '\0';
            map->read_to += taken;
            return true;
        }
    }
    if (map->read_to + taken > PERF_MAP_BYTES_MAX)
        map->read_to = PERF_MAP_BYTES_MAX;
    return false;
}

static int by_start(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

void perf_map_update(struct perf_map *map)
{
    char line[LINE_MAX_BYTES];
    struct stat status;

    if (fstat(fileno(map->file), &status) < 0 || status.st_size == map->read_to)
        return;
    if (status.st_size < map->read_to) /* it has been started afresh */
        clear(map);
    fflush(map->file);
    fseeko(map->file, map->read_to, SEEK_SET);
    while (read_line(map, line))
        add_line(map, line);
    if (map->count - map->sorted > UNSORTED_MAX) {
        qsort(map->entries, map->count, sizeof(*map->entries), by_start);
        map->sorted = map->count;
    }
}

static const struct entry *newest_holding(const struct perf_map *map, size_t first, size_t end,
                                          uint64_t address)
{
    const struct entry *best = NULL;

    for (size_t i = first; i < end; i++) {
        const struct entry *entry = &map->entries[i];
        if (address - entry->start < entry->size && (!best || entry->order > best->order))
            best = entry;
    }
    return best;
}

const char *perf_map_name(const struct perf_map *map, uint64_t address, uint64_t *start)
{
    size_t end = count_up_to(address, map->entries, map->sorted, sizeof(*map->entries),
                             offsetof(struct entry, start));
    const struct entry *entry =
        newest_holding(map, map->sorted, map->count, address)
            ?: newest_holding(map, end > OVERLAPS_MAX ? end - OVERLAPS_MAX : 0, end, address);

    if (!entry)
        return NULL;
    *start = entry->start;
    return entry->name;
}
