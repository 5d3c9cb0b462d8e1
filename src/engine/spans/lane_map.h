/* lane_map.h - the lanes of a chart, which follow from a spec's text alone.  The last lane is for
 * what finds no room in the others. */
#ifndef KTRACE_ENGINE_SPANS_LANE_MAP_H
#define KTRACE_ENGINE_SPANS_LANE_MAP_H

#include "spec/spec.h"

#define LANE_NAME_SIZE 16
#define LANE_GROUPS_MAX 4

struct lane_map {
    unsigned count; /* of all the lanes; 0 where there is no chart */
    unsigned cpus;  /* not 0 if a span's CPU chooses its lane */
    /* Then each kind of start has a group of lanes, named for its probe. */
    unsigned groups;
    char group_names[LANE_GROUPS_MAX][sizeof("soft")];
};

/* The spec has been through named_expand(). */
struct lane_map lane_map_of(const struct spec *spec, unsigned cpus);
/* The first lane of the group for a start's probe, as it was written. */
unsigned lane_map_group(const struct lane_map *map, const char *probe);
void lane_map_name(const struct lane_map *map, unsigned lane, char name[LANE_NAME_SIZE]);

#endif
