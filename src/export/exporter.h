/* exporter.h - writes an archive's events and spans in another tool's format. */
#ifndef KTRACE_EXPORT_EXPORTER_H
#define KTRACE_EXPORT_EXPORTER_H

#include "source/archive/replay.h"

struct exporter;

struct export_job { /* set the first three, and leave the rest zero */
    struct pmev_reader *reader;
    struct replay_request request;
    int fd;

    uint64_t events, missed, samples;
    bool is_whole; /* the file is well formed, as it is after damage to the archive too */
};

/* By the format's name or, if that is NULL, the path's suffix.  Returns NULL if there is none. */
const struct exporter *exporter_find(const char *name, const char *path);
/* why->at refers to the spec. */
int exporter_run(const struct exporter *exporter, struct export_job *job, struct why *why);

#endif
