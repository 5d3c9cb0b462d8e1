/* state.h - the inside of an importer, for importer.c, reader.c and placing.c. */
#ifndef KTRACE_IMPORT_STATE_H
#define KTRACE_IMPORT_STATE_H

#include "base/sorter.h"
#include "import/reader.h"

#define IMPORT_CPUS_MAX 8192

enum entry_kind {
    ENTRY_EVENT,
    ENTRY_GAP,
    ENTRY_RENAME,
    ENTRY_FORK,
    ENTRY_THREAD,
    ENTRY_TASK,
    ENTRY_RUNNING,
};

/* An event's data follows it. */
struct entry {
    union {
        struct import_probe *probe;
        uint64_t missed;
    };
    int32_t kind, cpu, pid, tid; /* the pid of a fork or a thread is the parent's tid */
    char comm[PMEV_COMM_SIZE];
};

struct import_file {
    struct importer *importer;
    struct import_file *next;
    const struct reader *reader;
    const struct import_input *input; /* while it is being read */
    size_t reported;
    uint64_t origin, mtime, first, last;
    uint64_t events, unsized_gaps, refused, bad_lines;
    struct why first_bad_line;
    bool dated;
    enum syscall_abi abi;
    struct kept {
        void *object;
        void (*release)(void *object);
    } kept[IMPORT_KEPT_MAX];
    size_t kept_count;
};

struct importer {
    struct importer_host host;
    int error; /* the first; it ends the import */
    struct why reason;
    struct sorter *sorter;
    struct tasks *tasks;
    struct rows *rows;
    int32_t running[IMPORT_CPUS_MAX]; /* each CPU's tid, plus one */
    struct import_file *files;
    struct import_probe *probes; /* newest first; those in the summary have been moved there */
    size_t probe_count;
    struct import_summary summary;
    char host_name[MAXHOSTNAMELEN];
    struct entry entry; /* on its way to the sorter */
    char data[IMPORT_EVENT_MAX];
};

#endif
