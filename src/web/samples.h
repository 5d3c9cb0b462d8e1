/* samples.h - writes the graphs' values to an archive, as they were read. */
#ifndef KTRACE_WEB_SAMPLES_H
#define KTRACE_WEB_SAMPLES_H

#include "recorder/recorder.h"
#include "web/graphs.h"

/* Chooses those in the period, and the one on each side that a rate needs. */
int samples_start(struct graphs *graphs, struct period period, struct recorder *recorder,
                  struct why *why);
/* The time of the next to be written, or UINT64_MAX. */
uint64_t samples_next(const struct graphs *graphs);
int samples_write_next(struct graphs *graphs, struct recorder *recorder, struct why *why);

#endif
