/* state.h - the inside of an importer, for importer.c, reader.c and placing.c. */
#ifndef KTRACE_IMPORT_STATE_H
#define KTRACE_IMPORT_STATE_H

#include "base/sorter.h"
#include "import/reader.h"

enum record_kind { RECORD_EVENT, RECORD_GAP, RECORD_RENAME, RECORD_FORK };

/* An event's data follows it. */
struct record {
    union {
        struct import_probe *probe;
        uint64_t missed;
    };
    int32_t kind, cpu, pid, tid; /* the pid of a fork is the parent's tid */
    char comm[PMEV_COMM_SIZE];
};

struct import_file {
    struct importer *importer;
    struct import_file *next;
    const struct reader *reader;
    const struct import_input *input; /* while it is being read */
    size_t reported;
    uint64_t origin, mtime, first, last;
    uint64_t events, unsized_gaps, refused;
    bool dated;
    void *kept;
    void (*release)(void *kept);
};

struct importer {
    struct importer_host host;
    int error; /* the first; it ends the import */
    struct why reason;
    struct sorter *sorter;
    struct tasks *tasks;
    struct import_file *files;
    struct import_probe *probes; /* newest first; those in the summary have been moved there */
    size_t probe_count;
    struct import_summary summary;
    char host_name[MAXHOSTNAMELEN];
    struct record record; /* on its way to the sorter */
    char data[IMPORT_EVENT_MAX];
};

#endif
