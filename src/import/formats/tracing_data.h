/* tracing_data.h - the description of a kernel's tracepoints that trace.dat and perf.data both
 * carry, and the events that it describes.  They get the fields that live ones have. */
#ifndef KTRACE_IMPORT_FORMATS_TRACING_DATA_H
#define KTRACE_IMPORT_FORMATS_TRACING_DATA_H

#include "import/reader.h"

#define TRACING_DATA_MAGIC "\027\010Dtracing"

/* In the order in which they are stored. */
enum tracing_part {
    TRACING_HEADERS,
    TRACING_FTRACE_FORMATS,
    TRACING_FORMATS,
    TRACING_SYMBOLS,
    TRACING_STRINGS,
    TRACING_TASKS,
    TRACING_PARTS,
};

struct tracing_start {
    const char *version;
    uint32_t page_size;
};

struct tracing_data;

/* The file owns the result.  NULL if there is no memory. */
struct tracing_data *tracing_data_new(struct import_file *file);
/* These two take from bytes, and leave it failed if something is missing.  The first sets its
 * byte order. */
struct tracing_start tracing_data_start(struct tracing_data *data, struct bytes *bytes);
void tracing_data_read(struct tracing_data *data, enum tracing_part part, struct bytes *bytes);

/* Gives every tracepoint one more field.  Call it before the first event. */
void tracing_data_extend(struct tracing_data *data, struct pmev_field field);
/* Adds the kernel's record that event holds.  Returns false if nothing describes it. */
bool tracing_data_add(struct tracing_data *data, const struct pmev_event *event);

#endif
