/* parts.h - the inside of a recorder, for the files of this folder. */
#ifndef KTRACE_RECORDER_PARTS_H
#define KTRACE_RECORDER_PARTS_H

#include "base/hashes.h"
#include "recorder/recorder.h"
#include "schema/names.h"
#include "schema/shapes.h"

/* What the archive has been told of a probe.  It is the user of each of the probe's shapes. */
struct entry {
    pmValueSet format; /* has no values; it is logged so that pmlogextract keeps the help text */
    uint64_t batch;    /* the last that it was in */
    UT_hash_handle hh;
};

struct recorder {
    struct pmev_writer *writer;
    struct shapes shapes;
    char *spec; /* or NULL */
    struct entry *entries;
    struct recorder_probe *probes;
    struct recorder_counts counts;
    pmValueSet events;
    pmValueSet *sets[SHAPES_MAX + 1]; /* of the batch: events, then formats */
    int nsets;
    uint64_t batch;
    struct pmev_packer packer;
    void *buffer;
    bool packing, started;
    size_t room;            /* of this batch */
    uint64_t first, latest; /* the times of this batch's first record, and of the last of all */
    uint64_t written;       /* the time of the last result */
    struct shaped record;

    struct pmev_encoder *encoder;   /* if it is compact; a batch is then a whole block */
    uint32_t noted;                 /* of the block's shapes */
    struct recorder_counts counted; /* of the block's rows */
};

/* The time and the sets for the batch that has ended.  Starts the next. */
struct pmev_result recorder_next_result(struct recorder *recorder);

int describe_fixed(struct recorder *recorder, struct why *why);
/* Chooses its PMID. */
int describe_note(struct recorder *recorder, struct pmev_metric *note, struct why *why);
int describe_shape(struct recorder *recorder, struct shape *shape, const char *format,
                   struct why *why);
/* Says that the batch has the shape.  source describes one that is new. */
int describe_in_batch(struct recorder *recorder, struct shape *shape,
                      const struct recorder_source *source, struct why *why);

int blocks_add(struct recorder *recorder, const pmValueSet *events,
               const struct recorder_source *source, struct why *why);
int blocks_write(struct recorder *recorder, bool is_last, struct why *why);

#endif
