/* export.h - what the formats that an archive can be exported in are given. */
#ifndef KTRACE_EXPORT_H
#define KTRACE_EXPORT_H

#include "pmktrace/archive.h"
#include "pmktrace/printer.h"

#define EXPORT_NO_DURATION SIZE_MAX
#define EXPORT_ROOM 512 /* for all of a record's fixed text and leading numbers */

/* The user of a shape. */
struct export_shape {
    size_t duration; /* which field of a span that is */
    void *user;      /* the format's own, which is freed with free() */
    size_t count;
    char *names[]; /* of the fields */
};

struct export
{
    const struct options *options;
    struct archive archive;
    struct shapes shapes;
    struct shaped record;
    struct output output;
    int fd;
    uint64_t first; /* the time at which the archive starts */
    uint64_t events, missed, samples;
};

/* Gets a gap too, which has no shape, but not the second record of a span. */
typedef int export_visit_fn(void *context, const struct shaped *record, struct export_shape *shape,
                            struct why *why);

/* Replays the archive from the start, and writes the output as it grows. */
int export_walk(struct export *export, export_visit_fn *visit, void *context, struct why *why);
/* Writes the output if there is much of it. */
int export_spill(struct export *export, struct why *why);

/* As JSON.  Needs ESCAPE_ROOM() of the parameter and PUT_NUMBER_MAX, and returns the new end. */
static inline char *export_put_value(char *to, const struct pmev_param *param)
{
    return printer_put_value(to, &(struct column){ 0 }, param, true);
}

/* Each leaves the end of its output to be written. */
int export_csv(struct export *export, struct why *why);
int export_perfetto(struct export *export, struct why *why);

#endif
