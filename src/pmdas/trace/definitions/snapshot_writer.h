/* snapshot_writer.h - a thread that writes a flight recorder's snapshot to an archive when it is
 * triggered, no more often than the recorder allows. */
#ifndef KTRACE_PMDA_DEFINITIONS_SNAPSHOT_WRITER_H
#define KTRACE_PMDA_DEFINITIONS_SNAPSHOT_WRITER_H

#include "pmdas/trace/definitions/definitions.h"

struct snapshot_writer_counts {
    uint64_t saved, skipped, failed;
};

int snapshot_writer_new(struct agent *agent, struct snapshot_writer **out, struct why *why);
void snapshot_writer_free(
    struct snapshot_writer *writer); /* accepts NULL; finishes the archive that it is writing */

/* Call when the definitions have changed. */
void snapshot_writer_wake(struct snapshot_writer *writer);
/* Asks for a snapshot, which is written soon after. */
int snapshot_writer_request(struct snapshot_writer *writer, const char *name, struct why *why);
/* The last archive, or "", for the caller to free. */
char *snapshot_writer_latest(const struct snapshot_writer *writer);
struct snapshot_writer_counts snapshot_writer_counts(const struct snapshot_writer *writer);

#endif
