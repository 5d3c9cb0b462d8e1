/* archive.h - an archive as a source.  It has one run, whose poll gives the pipeline the next of
 * the archive's events, as fast as they are taken. */
#ifndef KTRACE_SOURCE_ARCHIVE_ARCHIVE_H
#define KTRACE_SOURCE_ARCHIVE_ARCHIVE_H

#include "engine/producer.h"
#include "source/archive/history.h"
#include "source/archive/replay_probes.h"
#include "source/source.h"

struct replay_tasks;

extern const struct source_ops archive_source_ops;

struct archive_source { /* set the reader, the metric and the window before init */
    struct source source;
    struct pmev_reader *reader;
    const char *metric; /* the one event metric to read, or NULL for all */
    struct history_window window;

    struct history *history;
    struct replay_probes probes;
};

struct archive_run {
    struct source_run run;
    struct pipeline *pipeline; /* its only one, which has the plan; set this before prepare */
    /* What a pipeline cannot carry: a mark, or a note on whose gap comes next.  It follows what the
     * pipeline holds, and polls do nothing until the reader has set this to NULL. */
    const struct shaped *aside;
    bool has_ended; /* the poll that sets this returns any damage */

    const struct rule **rules;  /* by the probe's id */
    struct replay_tasks *tasks; /* may be NULL, as may the next */
    struct block_scan *scan;
    struct producer producer;
    unsigned nshapes; /* that the plan knows of */
    uint64_t latest;
    char data[REPLAY_EVENT_MAX];
};

/* Reads a window through, to find the shapes that the archive does not list, and for tasks unless
 * that is NULL. */
void archive_source_preview(struct archive_source *archive, struct history_window window,
                            struct replay_tasks *tasks);

#endif
