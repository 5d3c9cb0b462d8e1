/* reader.h - what the reader of a format is given.  It may add events in any order, with times
 * on the file's own clock.  A failure to keep them is remembered, and ends import_reached(). */
#ifndef KTRACE_IMPORT_READER_H
#define KTRACE_IMPORT_READER_H

#include "import/bytes.h"
#include "import/importer.h"
#include "spec/number.h"

#define IMPORT_EVENT_MAX 65535
/* A time past these 31 years is a date: from trace-cmd record --date, or the TAI clock. */
#define IMPORT_UPTIME_MAX (1000000000 * NUMBER_SEC)

/* An integer, or any other kind of field, that is a member of a struct. */
#define IMPORT_FIELD(type, member, ...)                                                            \
    {                                                                                              \
        .name = #member, .offset = offsetof(type, member), .size = sizeof(((type *)0)->member),    \
        __VA_ARGS__                                                                                \
    }
#define IMPORT_INTEGER(type, member, sign)                                                         \
    IMPORT_FIELD(type, member, .width = sizeof(((type *)0)->member), .is_signed = (sign))

struct import_file;

struct reader {
    const char *name;
    bool (*recognises)(struct bytes file);
    /* Fails only if nothing can be had from the file. */
    int (*read)(struct import_file *file, struct bytes bytes, struct why *why);
    bool shares_clock; /* one recording is several files, of which only some give the date */
};

extern const struct reader blktrace_reader, ftrace_text_reader, pcap_reader, pcapng_reader,
    perf_data_reader, trace_dat_reader;

/* Returns NULL if there are too many, or no memory; events of such a probe end the import. */
struct import_probe *import_probe(struct import_file *file, const char *name);
/* Copies the fields.  May come after the probe's events, but before the file's end. */
void import_describe(struct import_file *file, struct import_probe *probe,
                     const struct pmev_field *fields, size_t count);

/* Copies the event.  An empty comm is looked up. */
void import_event(struct import_file *file, struct import_probe *probe,
                  const struct pmev_event *event);
/* A count of 0 stands for a loss of unknown size. */
void import_gap(struct import_file *file, uint64_t nsec, uint64_t count);
void import_rename(struct import_file *file, uint64_t nsec, int tid, const char *comm, size_t size);
void import_fork(struct import_file *file, uint64_t nsec, int parent, int tid);

/* The wall-clock time at which the file's clock read 0. */
void import_set_origin(struct import_file *file, uint64_t nsec);
void import_set_host(struct import_file *file, const char *name, size_t size);
/* The time of the newest event so far, or 0. */
uint64_t import_newest(const struct import_file *file);

/* Call it for each record, with a place in the file.  Returns whether to go on. */
bool import_reached(struct import_file *file, const char *at);
__attribute__((format(printf, 2, 3))) void import_note(struct import_file *file, const char *fmt,
                                                       ...);
/* Says that reading stopped at that place, and why.  Returns 0. */
int import_stopped(struct import_file *file, const char *at, const char *reason);

int import_fd(const struct import_file *file);
/* As sorter_scratch(). */
int import_scratch(struct import_file *file);
/* Keeps what the fields of probes refer to, until the importer is freed.  Once for each file. */
void import_keep(struct import_file *file, void *object, void (*release)(void *object));

#endif
