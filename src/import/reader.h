/* reader.h - what the reader of a format is given.  It may add events in any order, with times
 * on the file's own clock.  A failure to keep them is remembered, and ends import_reached(). */
#ifndef KTRACE_IMPORT_READER_H
#define KTRACE_IMPORT_READER_H

#include "import/bytes.h"
#include "import/importer.h"
#include "schema/syscalls/syscalls.h"
#include "spec/number.h"

#define IMPORT_EVENT_MAX 65535
#define IMPORT_KEPT_MAX 2 /* calls of import_keep() for one file */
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

struct rows;

/* In place of an event's tid: whichever task import_running() last put on its CPU. */
#define IMPORT_ON_CPU (-2)

struct reader {
    const char *name; /* for the list of formats; NULL leaves it out */
    bool (*recognises)(struct bytes file);
    /* Fails only if nothing can be had from the file. */
    int (*read)(struct import_file *file, struct bytes bytes, struct why *why);
    /* In place of read: writes what the file holds to another, which is then imported. */
    int (*unwrap)(struct import_file *file, struct bytes bytes, int to, struct why *why);
    /* For a format that is, or can be, a directory. */
    bool (*recognises_directory)(const char *path);
    int (*read_directory)(struct import_file *file, const char *path, struct why *why);
    bool shares_clock; /* one recording is several files, of which only some give the date */
};

/* Every reader, in the order in which they are asked.  Those with no signature come last. */
#define IMPORT_READERS(ROW)                                                                        \
    ROW(compressed)                                                                                \
    ROW(trace_dat)                                                                                 \
    ROW(perf_data)                                                                                 \
    ROW(blktrace)                                                                                  \
    ROW(pcap)                                                                                      \
    ROW(pcapng)                                                                                    \
    ROW(ctf)                                                                                       \
    ROW(argus)                                                                                     \
    ROW(etl)                                                                                       \
    ROW(systrace)                                                                                  \
    ROW(xperf)                                                                                     \
    ROW(trace_event)                                                                               \
    ROW(json_lines)                                                                                \
    ROW(ftrace_text)                                                                               \
    ROW(strace)                                                                                    \
    ROW(argus_text)                                                                                \
    ROW(csv)

#define IMPORT_DECLARE_READER(name) extern const struct reader name##_reader;
IMPORT_READERS(IMPORT_DECLARE_READER)

/* Returns NULL if there are too many, or no memory; events of such a probe end the import. */
struct import_probe *import_probe(struct import_file *file, const char *name);
/* Copies the fields.  May come after the probe's events, but before the file's end. */
void import_describe(struct import_file *file, struct import_probe *probe,
                     const struct pmev_field *fields, size_t count);

/* Copies the event.  An empty comm, and a pid of -1 with it, are looked up. */
void import_event(struct import_file *file, struct import_probe *probe,
                  const struct pmev_event *event);
/* A count of 0 stands for a loss of unknown size. */
void import_gap(struct import_file *file, uint64_t nsec, uint64_t count);
void import_rename(struct import_file *file, uint64_t nsec, int tid, const char *comm, size_t size);
void import_fork(struct import_file *file, uint64_t nsec, int parent, int tid, bool is_thread);
/* Says which process a task is in, and its name. */
void import_task(struct import_file *file, uint64_t nsec, int tid, int pid, const char *comm,
                 size_t size);
void import_running(struct import_file *file, uint64_t nsec, int cpu, int tid);
/* Counts an event that is too large as missed. */
void import_refuse(struct import_file *file);
void import_no_memory(struct import_file *file);
/* For a format whose events have no fixed layout. */
struct rows *import_rows(struct import_file *file);

/* The wall-clock time at which the file's clock read 0. */
void import_set_origin(struct import_file *file, uint64_t nsec);
void import_set_host(struct import_file *file, const char *name, size_t size);
/* By uname's name for it.  The other gives SYSCALL_ABIS if it is not known. */
void import_set_machine(struct import_file *file, const char *name);
enum syscall_abi import_abi(const struct import_file *file);
/* The time of the newest event so far, or 0. */
uint64_t import_newest(const struct import_file *file);

/* Call it for each record, with a place in the file.  Returns whether to go on. */
bool import_reached(struct import_file *file, const char *at);
/* The same, for a reader that has no such place. */
bool import_progress(struct import_file *file, size_t done, size_t size);
/* Notes that part of the file is lost, which makes the import's status a failure. */
__attribute__((format(printf, 2, 3))) void import_damaged(struct import_file *file, const char *fmt,
                                                          ...);
/* Counts a line that means nothing.  If all are such, the file is refused. */
void import_bad_line(struct import_file *file, const char *at);
__attribute__((format(printf, 2, 3))) void import_note(struct import_file *file, const char *fmt,
                                                       ...);
/* Says that reading stopped at that place, and why.  Returns 0. */
int import_stopped(struct import_file *file, const char *at, const char *reason);

const struct import_choices *import_choices(const struct import_file *file);
/* Gives the length of a tick in nanoseconds from --clock-rate, or fails and asks for that. */
int import_tick(const struct import_file *file, const char *clock, long double *nsec,
                struct why *why);
/* A result that is out of range is a time that import_event() refuses. */
static inline uint64_t import_ticks(uint64_t count, long double tick)
{
    return count * tick < INT64_MAX ? (uint64_t)(count * tick + 0.5L) : UINT64_MAX;
}

/* Calls read on one file of a directory, and returns what that does. */
int import_part(struct import_file *file, const char *path,
                int (*read)(void *context, struct bytes bytes, struct why *why), void *context,
                struct why *why);
const char *import_name(const struct import_file *file);
uint64_t import_mtime(const struct import_file *file);
const char *import_folder(const struct import_file *file); /* for scratch files */
int import_fd(const struct import_file *file);
/* As sorter_scratch(). */
int import_scratch(struct import_file *file);
/* Keeps what the fields of probes refer to, until the importer is freed. */
void import_keep(struct import_file *file, void *object, void (*release)(void *object));

#endif
