/* tracks.h - lays an archive out as Perfetto's threads, slices and counters, for either of its
 * formats to write. */
#ifndef KTRACE_EXPORT_PERFETTO_TRACKS_H
#define KTRACE_EXPORT_PERFETTO_TRACKS_H

#include "export/writer.h"
#include "schema/hosts.h"
#include "schema/names.h"

struct task {
    int32_t tid, pid;
    unsigned host;
    char comm[PMEV_COMM_SIZE];
};

struct counter {
    const struct task *task; /* of our own making */
    char name[2 * NAMES_SIZE], units[64];
    uint64_t number; /* from 1, and the same for all the values of one instance */
    bool is_new;
    uint64_t nsec;
    double value;
};

enum drawing { AS_INSTANT, AS_SLICE, AS_OWN_TRACK };

struct perfetto { /* set the first two, and leave the rest zero */
    struct export *export;
    const struct track_format *format;
    uint64_t origin; /* the format's own, as is the next */
    bool started;
    uint64_t async_spans; /* those so far that have a track of their own */
    struct thread *threads;
    struct series *series;
    struct hosts hosts;
};

struct track_format {
    void (*put_name)(struct perfetto *perfetto, bool of_process, const struct task *task,
                     const char *name);
    void (*put_record)(struct perfetto *perfetto, const struct shaped *record,
                       struct export_shape *shape, const struct task *task, enum drawing drawing);
    void (*put_gap)(struct perfetto *perfetto, const struct shaped *record);
    void (*put_counter)(struct perfetto *perfetto, const struct counter *counter);
    bool orders_ties; /* of two slices that start together, the longer is known to be outside */
};

int perfetto_write_tracks(struct perfetto *perfetto, struct why *why);

#endif
