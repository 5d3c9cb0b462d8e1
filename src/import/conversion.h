/* conversion.h - writes what an importer has read as an archive: its events, lanes for pmchart at
 * a steady interval, and the sampled metrics of another archive, all in order of time. */
#ifndef KTRACE_IMPORT_CONVERSION_H
#define KTRACE_IMPORT_CONVERSION_H

#include "import/importer.h"
#include "recorder/recorder.h"

struct conversion {
    struct importer *importer;
    const struct import_summary *summary;
    const struct importer_host *host; /* its progress is in events */
    const char *archive;
    bool compact;
    struct pmev_reader *sampled; /* or NULL */
    uint64_t interval;           /* of the lanes; if 0, one is chosen and left here */

    struct recorder_counts counts;
    char charts[256]; /* the names of the metrics that have lanes */
};

/* Leaves no archive if it fails. */
int conversion_run(struct conversion *conversion, struct why *why);

#endif
