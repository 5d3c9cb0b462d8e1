#include "engine/spans/lane_map.h"

#include "spec/named.h"

#include <stdio.h>
#include <string.h>

enum { DEFAULT_LANES = 16, GROUP_NAME_SIZE = sizeof(((struct lane_map *)0)->group_names[0]) };

/* pmchart shows only eight characters, which must leave room for the CPU. */
static void name_group(const char *probe, char name[GROUP_NAME_SIZE])
{
    const char *colon = memrchr(probe, ':', strcspn(probe, "("));
    const char *event = colon ? colon + 1 : probe;

    snprintf(name, GROUP_NAME_SIZE, "%.*s", (int)strspn(event, "abcdefghijklmnopqrstuvwxyz"),
             event);
}

static unsigned find_group(const struct lane_map *map, const char *probe)
{
    char name[GROUP_NAME_SIZE];
    unsigned group = 0;

    name_group(probe, name);
    while (group < map->groups && strcmp(map->group_names[group], name) != 0)
        group++;
    return group;
}

static void add_groups(struct lane_map *map, const struct spec *spec)
{
    for (size_t i = 0; i < spec->nclauses; i++) {
        const struct spec_clause *clause = &spec->clauses[i];

        if (clause->named)
            add_groups(map, clause->named);
        else if (map->groups < LANE_GROUPS_MAX &&
                 find_group(map, clause->probe.text) == map->groups)
            name_group(clause->probe.text, map->group_names[map->groups++]);
    }
}

struct lane_map lane_map_of(const struct spec *spec, unsigned cpus)
{
    struct spec_setting number = named_setting(spec, SPEC_LANES);
    struct lane_map map = { .count = (number.given ? (unsigned)number.value : DEFAULT_LANES) + 1 };

    if (number.given && number.value == 0) {
        add_groups(&map, spec);
        map.cpus = cpus;
        map.count = map.groups * cpus + 1;
    }
    return map;
}

unsigned lane_map_group(const struct lane_map *map, const char *probe)
{
    unsigned group = find_group(map, probe);

    return group < map->groups ? group * map->cpus : 0;
}

void lane_map_name(const struct lane_map *map, unsigned lane, char name[LANE_NAME_SIZE])
{
    if (lane + 1 >= map->count)
        snprintf(name, LANE_NAME_SIZE, "excess");
    else if (!map->cpus)
        snprintf(name, LANE_NAME_SIZE, "lane%u", lane);
    else
        snprintf(name, LANE_NAME_SIZE, "%s%u",
                 map->groups > 1 ? map->group_names[lane / map->cpus] : "cpu", lane % map->cpus);
}
