/* history.h - the event records of an archive, once each and in order of time, all in the agent's
 * form.  A mark is a gap of 0 records.  A record of another agent's has the probe "metric:NAME",
 * its instance as comm, and any flag but POINT as a field. */
#ifndef KTRACE_SOURCE_ARCHIVE_HISTORY_H
#define KTRACE_SOURCE_ARCHIVE_HISTORY_H

#include "base/why.h"
#include "source/archive/notes.h"

#define HISTORY_FOREVER UINT64_MAX

struct history;
struct block_scan;

struct history_window {
    uint64_t start, finish; /* both are within it */
};

static inline bool history_has(struct history_window window, uint64_t nsec)
{
    return nsec >= window.start && nsec <= window.finish;
}

static inline bool history_is_events(const struct pmev_metric *metric)
{
    return metric->desc.type == PM_TYPE_EVENT || metric->desc.type == PM_TYPE_HIGHRES_EVENT;
}

/* It is no stream of events, nor anything that describes one. */
bool history_is_sampled(const struct pmev_metric *metric);

/* As pmev_reader_next(), for a reader that wants only samples: no compact event is expanded. */
int history_next_sample(struct pmev_reader *reader, struct pmev_result *result,
                        char error[PMEV_ERROR_SIZE]);

/* metric is the one event metric to read, or NULL for all.  Borrows the reader, and moves it.
 * On success the caller owns *out. */
int history_new(struct pmev_reader *reader, const char *metric, struct history **out,
                struct why *why);
void history_free(struct history *history); /* accepts NULL */
struct shapes *history_shapes(struct history *history);
const struct notes *history_notes(const struct history *history);
/* Starts again. */
void history_start(struct history *history, struct history_window window);
/* Whether it is one stream of compact events, so that a scan can read it. */
bool history_has_blocks(const struct history *history);
/* Borrows the scan until the next start.  history_record() then returns how many records each one
 * stands for, and history_batch() is of no use. */
void history_use_scan(struct history *history, struct block_scan *scan);

/* Use one of these.  Each returns 1 and lends something until the next call, or 0 at the end.
 * Damage to the archive is returned after all that is whole. */
int history_record(struct history *history, const struct shaped **record, struct why *why);
int history_batch(struct history *history, const pmValueSet **batch, struct why *why);

#endif
