/* fixed.h - the metrics that always exist.  Archives freeze their numbers: add, never renumber. */
#ifndef KTRACE_FIXED_H
#define KTRACE_FIXED_H

#include "pmdas/trace/client.h"
#include "schema/names.h"

enum cluster {
    CLUSTER_TOP,
    CLUSTER_CLIENT,
    CLUSTER_AGENT,
    CLUSTER_COMMON = NAMES_COMMON_CLUSTER,
    CLUSTER_PROBE,
    CLUSTER_FUNCTION = 13,
    CLUSTER_STATS = 16,
};

/* The numbers that one fetch reports, all taken at one instant. */
struct figures {
    uint64_t error_at, pending, held, horizon, since, matched, delivered, missed;
    uint64_t pid, clients, contexts, definitions, instances, probes, tasks;
    uint64_t memory, table_memory, kernel_memory;
    uint64_t read, sent, refused, late, overruns, probe_misses;
    uint64_t saved, skipped, failed;
    uint64_t functions;
    uint64_t lost[RING_LOSSES];
    uint64_t open_spans, all_open_spans;
    struct span_faults spans, all_spans;
};

enum fixed_value {
    FIXED_PARAMETER, /* has values only inside records */
    FIXED_FIGURE,
    FIXED_EVENTS,
    FIXED_DEFINE,
    FIXED_DEFINE_ERROR,
    FIXED_SNAPSHOT,
    FIXED_LAST_BOOT,
    FIXED_FILTER,
    FIXED_ERROR,
    FIXED_CHECK,
    FIXED_PLAN,
    FIXED_CATALOG,
    FIXED_NOTES,
    FIXED_USAGE, /* its summary; such a leaf keeps a subtree with no other from looking broken */
    FIXED_VALUES
};

struct fixed {
    const char *name;
    enum cluster cluster;
    unsigned item;
    enum access_role reader;
    int type, sem;
    pmUnits units;
    enum fixed_value value;
    size_t figure; /* an offset in struct figures */
    const char *summary, *detail;
};

/* NULL after the last. */
const struct fixed *fixed_at(size_t index);

#endif
