/* charts.h - writes trace.spans.NAME to an archive, as a logger of the agent would have, for each
 * of the ready-made spans that a stream of events has the probes for.  Not thread-safe. */
#ifndef KTRACE_RECORDER_CHARTS_H
#define KTRACE_RECORDER_CHARTS_H

#include "recorder/recorder.h"

struct charts;

/* Borrows recorder.  Returns NULL if there is no memory. */
struct charts *charts_new(struct recorder *recorder);
void charts_free(struct charts *charts); /* accepts NULL */

/* Borrows layout.  Probes are numbered from 0 in the order in which they are added. */
int charts_add_probe(struct charts *charts, const struct pmev_layout *layout, struct why *why);
/* After the probes.  Bars too short to see, when a chart shows a hundred intervals, are merged.
 * Returns how many charts there are. */
int charts_start(struct charts *charts, uint64_t nsec, uint64_t interval, unsigned cpus,
                 struct why *why);
const char *charts_metric(const struct charts *charts, size_t index); /* NULL after the last */

/* These three come in order of time. */
void charts_event(struct charts *charts, uint32_t probe, const struct pmev_event *event);
void charts_gap(struct charts *charts, uint64_t nsec, uint64_t count);
/* Writes a result at nsec, with the bars up to horizon. */
int charts_write(struct charts *charts, uint64_t nsec, uint64_t horizon, struct why *why);

#endif
