/* writer.h - what the writer of a format is given. */
#ifndef KTRACE_EXPORT_WRITER_H
#define KTRACE_EXPORT_WRITER_H

#include "base/output.h"
#include "export/exporter.h"
#include "schema/value.h"

#define EXPORT_NO_STATISTICS "export takes events and spans; watch -a prints statistics"
#define EXPORT_NO_FIELD SIZE_MAX
#define EXPORT_ROOM 512 /* for all of a record's fixed text and leading numbers */

/* The user of a shape. */
struct export_shape {
    size_t host;           /* which field that is, if it has one */
    void *user;            /* the format's own, which is freed with free() */
    struct format *format; /* may be NULL */
    struct naming *naming;
    const struct naming_style **styles; /* of each field, if its values have names */
    size_t count;
    char *names[]; /* of the fields */
};

struct export
{
    struct export_job *job;
    struct glossary glossary;
    struct shapes shapes;
    struct shaped record;
    struct output output;
    bool is_damaged; /* reading the archive failed, after all that is whole */
};

/* Gets a gap too, which has no shape, but not the second record of a span. */
typedef int export_visit_fn(void *context, const struct shaped *record, struct export_shape *shape,
                            struct why *why);

/* Replays the archive from the start, and writes the output as it grows. */
int export_walk(struct export *export, export_visit_fn *visit, void *context, struct why *why);
/* Writes the output if there is much of it. */
int export_spill(struct export *export, struct why *why);

/* Each leaves the end of its output to be written. */
int export_csv(struct export *export, struct why *why);
int export_perfetto(struct export *export, struct why *why);
int export_pftrace(struct export *export, struct why *why);

#endif
