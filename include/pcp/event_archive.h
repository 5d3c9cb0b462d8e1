/* event_archive.h - write and read PCP archives that hold event records.  See pmev_archive(3).
 *
 * A call that fails returns a negative errno or PM_ERR_* code, and puts one line that names the
 * file and the place in error.  Times are nanoseconds since the epoch. */
#ifndef PCP_EVENT_ARCHIVE_H
#define PCP_EVENT_ARCHIVE_H

#include <pcp/event.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PMEV_ERROR_SIZE 512

struct pmev_label {
    const char *host, *zone, *zoneinfo; /* to a writer, NULL means this machine's */
};

struct pmev_metric {
    const char *name;
    pmDesc desc;
    const char *summary, *help; /* NULL if there is none */
};

struct pmev_result {
    uint64_t nsec;
    int count; /* of sets; 0 is a mark, which says that logging was interrupted */
    pmValueSet *const *sets;
};

/* Writer: makes a version 3 archive that only its owner can read.  A result that is refused
 * leaves no trace.  After an I/O error the files end with a whole record, and every call fails. */

struct pmev_writer;

/* -EEXIST: some file of an archive has this name.  On success the caller owns *out. */
int pmev_writer_create(const char *name, const struct pmev_label *label, struct pmev_writer **out,
                       char error[PMEV_ERROR_SIZE]);
/* Flushes and frees, even if it fails.  Removes an archive with no result.  Accepts NULL. */
int pmev_writer_close(struct pmev_writer *writer, char error[PMEV_ERROR_SIZE]);

/* Describes a metric or a parameter.  Doing so again is harmless, if both times agree. */
int pmev_writer_metric(struct pmev_writer *writer, const struct pmev_metric *metric,
                       char error[PMEV_ERROR_SIZE]);
/* Lends what was described, for the life of the writer; NULL if nothing was. */
const struct pmev_metric *pmev_writer_find(const struct pmev_writer *writer, pmID pmid);
/* Gives the whole of an instance domain, as it is from nsec on. */
int pmev_writer_instances(struct pmev_writer *writer, uint64_t nsec, pmInDom indom, int count,
                          const int *instances, char *const *names, char error[PMEV_ERROR_SIZE]);
/* Buffers a result, which may not be earlier than the last.  Its metrics and parameters have been
 * described.  Each parameter is added as a metric with no values, so that pmlogextract keeps it. */
int pmev_writer_result(struct pmev_writer *writer, const struct pmev_result *result,
                       char error[PMEV_ERROR_SIZE]);
int pmev_writer_flush(struct pmev_writer *writer, char error[PMEV_ERROR_SIZE]);
/* Starts a new volume whenever one reaches either limit.  0 is no limit. */
void pmev_writer_rotate(struct pmev_writer *writer, uint64_t bytes, uint64_t nsec);
/* Stores each stack of one event metric once in each volume, or with PM_ID_NULL of none.  The
 * reader gives them whole again; see pmev_stacks(3). */
int pmev_writer_stacks_once(struct pmev_writer *writer, pmID events);
/* The bytes in all volumes, with those that are buffered. */
uint64_t pmev_writer_size(const struct pmev_writer *writer);

/* Reader: gives the results of archives of versions 2 and 3 in order, trusting no length in them.
 * What the reader lends lives as long as it does, but for a result. */

struct pmev_reader;

/* names is a list, with commas, of archives and directories.  On success the caller owns *out. */
int pmev_reader_open(const char *names, struct pmev_reader **out, char error[PMEV_ERROR_SIZE]);
void pmev_reader_close(struct pmev_reader *reader); /* accepts NULL */

const struct pmev_label *pmev_reader_label(const struct pmev_reader *reader);
/* The times of the first result and of the last whole one.  Goes back to the start. */
void pmev_reader_bounds(struct pmev_reader *reader, uint64_t *first, uint64_t *last);
/* The metric after previous, or the first if that is NULL.  NULL after the last. */
const struct pmev_metric *pmev_reader_metrics(const struct pmev_reader *reader,
                                              const struct pmev_metric *previous);
const struct pmev_metric *pmev_reader_find(const struct pmev_reader *reader, pmID pmid);
/* Whether each of the archives describes the metric. */
bool pmev_reader_everywhere(const struct pmev_reader *reader, pmID pmid);
/* The name that an instance had at a time, or NULL. */
const char *pmev_reader_instance(const struct pmev_reader *reader, pmInDom indom, int instance,
                                 uint64_t nsec);
/* Gives writer the instance domains, the labels, and the metrics that wanted accepts. */
int pmev_reader_copy_metadata(const struct pmev_reader *reader, struct pmev_writer *writer,
                              bool (*wanted)(const struct pmev_metric *metric),
                              char error[PMEV_ERROR_SIZE]);

/* Uses the index to go to the first result that is not before nsec. */
void pmev_reader_seek(struct pmev_reader *reader, uint64_t nsec);
/* Returns 1 and lends a result until the next call, or 0 at the end.  A mark stands between two
 * archives, and where damage was passed over; the end is then as pmev_reader_damage(). */
int pmev_reader_next(struct pmev_reader *reader, struct pmev_result *result,
                     char error[PMEV_ERROR_SIZE]);
/* Returns the first damage met since the last seek, or 0. */
int pmev_reader_damage(const struct pmev_reader *reader, char error[PMEV_ERROR_SIZE]);
/* The records left out since the last seek, because a restarted logger was given them again. */
uint64_t pmev_reader_repeats(const struct pmev_reader *reader);

#ifdef __cplusplus
}
#endif

#endif
