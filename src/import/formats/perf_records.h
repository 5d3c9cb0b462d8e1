/* perf_records.h - the kernel's perf records: samples, losses and the names of tasks.
 * Calls that return a string return NULL, or what is wrong. */
#ifndef KTRACE_IMPORT_FORMATS_PERF_RECORDS_H
#define KTRACE_IMPORT_FORMATS_PERF_RECORDS_H

#include "import/formats/perf_stacks.h"
#include "import/formats/tracing_data.h"

struct perf_records { /* set file and stacks, and leave the rest zero */
    struct import_file *file;
    struct perf_stacks *stacks;
    struct tracing_data *tracing; /* the caller sets it, if the file has any */
    struct perf_counter *counters;
    struct perf_id *ids;
    uint64_t lost, lost_in_all, undecoded;
    bool tracepoints_have_stacks, has_samples;
};

/* attr is a struct perf_event_attr, and ids are those that its records carry. */
const char *perf_records_declare(struct perf_records *records, struct bytes attr, struct bytes ids);
void perf_records_name(struct perf_records *records, uint64_t id, struct bytes name);
const char *perf_records_add(struct perf_records *records, uint32_t type, uint16_t misc,
                             struct bytes body);
/* Frees what it holds. */
void perf_records_finish(struct perf_records *records);

#endif
