/* recorder.h - writes events to an archive as trace.events, under the agent's names and PMIDs, in
 * batches that stock clients can take.  Call recorder_finish() after any error too. */
#ifndef KTRACE_RECORDER_H
#define KTRACE_RECORDER_H

#include "base/why.h"

#include <pcp/event_archive.h>

struct recorder;
struct recorder_probe;

struct recorder_counts {
    uint64_t events, missed;
    uint64_t notes; /* which are not among the events */
    uint64_t late;  /* of the events: out of order, and given the time of the one before */
};

/* label may be NULL.  Never overwrites.  On success the caller owns *out. */
int recorder_new(const char *archive, const struct pmev_label *label, struct recorder **out,
                 struct why *why);
/* Has it write the blocks of ktrace-compact(5).  Call it before anything is recorded. */
int recorder_compact(struct recorder *recorder, struct why *why);
/* Writes all that it has been given so far. */
int recorder_flush(struct recorder *recorder, struct why *why);
/* Says that there has been nothing more up to nsec, which lets a volume end. */
int recorder_idle(struct recorder *recorder, uint64_t nsec, struct why *why);
/* Writes what is left, and frees even if it fails.  An archive that was given nothing is removed,
 * unless recorder_start() was called.  Accepts NULL; counts may be NULL. */
int recorder_finish(struct recorder *recorder, struct recorder_counts *counts, struct why *why);
/* Makes the archive begin now, at nsec, rather than with its first event. */
int recorder_start(struct recorder *recorder, uint64_t nsec, struct why *why);
struct recorder_counts recorder_counts(const struct recorder *recorder);
uint64_t recorder_latest(const struct recorder *recorder); /* the time of the last event */
/* Keeps the spec that the events come by. */
int recorder_spec(struct recorder *recorder, const char *spec, struct why *why);
/* Keeps the time at which the clock of an imported file read 0, which may be before 1970. */
int recorder_origin(struct recorder *recorder, int64_t nsec, struct why *why);
/* Keeps the names that this machine's block devices have now. */
int recorder_devices(struct recorder *recorder, struct why *why);

/* Copies the fields, and ignores their PMIDs.  format is the text of a tracefs format file, by
 * which replay names flags and enums, or NULL.  *out is lent for the life of the recorder. */
int recorder_probe(struct recorder *recorder, const char *name, const struct pmev_field *fields,
                   size_t count, const char *format, const struct recorder_probe **out,
                   struct why *why);
/* The same for spans, whose first field is RECORD_DURATION, of 8 bytes.  The time of each is that
 * of its start, and they come in the order of their ends.  If the next field is hidden it is the
 * span's id, and if the one after is too, that is its parent's. */
int recorder_span_probe(struct recorder *recorder, const char *name,
                        const struct pmev_field *fields, size_t count, const char *format,
                        const struct recorder_probe **out, struct why *why);
/* These two come in order of time.  An event that does not fit its fields becomes a gap. */
int recorder_event(struct recorder *recorder, const struct recorder_probe *probe,
                   const struct pmev_event *event, struct why *why);
int recorder_gap(struct recorder *recorder, uint64_t nsec, uint64_t count, struct why *why);

/* What knows about records that are packed already: an agent, or another archive. */
struct recorder_source {
    void *context;
    /* Describes a parameter to the writer. */
    int (*describe)(void *context, pmID pmid, struct pmev_writer *writer, struct why *why);
    /* The text of the probe's format file, which the caller frees, or NULL. */
    char *(*format)(void *context, const char *probe);
};

/* For a source that knows only a parameter's name, which may be NULL.  type is used unless the
 * name implies one. */
int recorder_describe_field(struct pmev_writer *writer, pmID pmid, int type, const char *name,
                            struct why *why);

/* Writes the first array of events as one batch, or as several if it is dense, unless it is empty.
 */
int recorder_batch(struct recorder *recorder, const pmValueSet *events,
                   const struct recorder_source *source, struct why *why);

/* These two choose a PMID as the agent does, and describe it: for a field of records that the
 * caller packs, and for a metric that has instances of its own. */
int recorder_name_field(struct recorder *recorder, struct pmev_field *field, struct why *why);
int recorder_name_plural(struct recorder *recorder, struct pmev_metric *metric, struct why *why);
/* For describing sampled metrics, and for rotation and flushing. */
struct pmev_writer *recorder_writer(struct recorder *recorder);
/* Writes sampled values or a mark after the events so far, and no earlier than the last. */
int recorder_sample(struct recorder *recorder, const struct pmev_result *result, struct why *why);

/* Removes the files of an archive that has been closed. */
void recorder_remove(const char *archive);

#endif
