/* snapshot_writer.h - a thread that writes a flight recorder's snapshot to an archive when it is
 * triggered, no more often than the recorder allows. */
#ifndef KTRACE_PMDA_DEFINITIONS_SNAPSHOT_WRITER_H
#define KTRACE_PMDA_DEFINITIONS_SNAPSHOT_WRITER_H

#include "pmdas/trace/definitions/definitions.h"

struct saver_counts {
    uint64_t saved, skipped, failed;
};

/* These two are called without the tracer's lock, and the rest with it. */
int saver_new(struct agent *agent, struct saver **out, struct why *why);
void saver_free(struct saver *saver); /* accepts NULL; finishes the archive that it is writing */

/* Call when the definitions have changed. */
void saver_wake(struct saver *saver);
/* Asks for a snapshot, which is written soon after. */
int saver_request(struct saver *saver, const char *name, struct why *why);
const char *saver_latest(const struct saver *saver); /* the last archive, or "" */
struct saver_counts saver_counts(const struct saver *saver);

#endif
