/* counters.h - the probes "profile:99hz" and "profile:COUNTER[:PERIOD]", which sample the running
 * task each time that a clock or a counter has moved on by its period.  Thread-safe. */
#ifndef KTRACE_SOURCE_PERF_COUNTERS_H
#define KTRACE_SOURCE_PERF_COUNTERS_H

#include "base/perf/event.h"
#include "source/catalog.h"

#include <stdio.h>

struct counter_probe {
    struct catalog_entry entry;
    struct perf_event_attr attributes;
    uint64_t rate; /* samples a second on a busy CPU, roughly */
};

/* The bytes of its events. */
struct counter_event {
    uint64_t period;
    uint8_t in_kernel;
};

bool counters_know(const char *text);
int counters_resolve(struct catalog *catalog, const char *text, probe_found_fn *found,
                     void *context, struct why *why);
int counters_list(const char *pattern, FILE *out, struct why *why);
/* NULL if the probe, which is from the catalog, is of another kind. */
const struct counter_probe *counter_probe(const struct probe *probe);

#endif
