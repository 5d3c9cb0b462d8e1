/* sightings.h - whether the files that are probed are the ones that processes map.
 * Not thread-safe. */
#ifndef KTRACE_SOURCE_PERF_SIGHTINGS_H
#define KTRACE_SOURCE_PERF_SIGHTINGS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct sightings { /* all zero to start with */
    struct sighting *files;
    size_t count, unseen;
};

void sightings_clear(struct sightings *sightings);
/* name is the probe's; a file may come many times. */
int sightings_expect(struct sightings *sightings, int file, const char *name);

/* Both return whether it is, or it has, one of the files. */
bool sightings_note(struct sightings *sightings, int pid, uint64_t inode, const char *path);
bool sightings_scan(struct sightings *sightings, int pid);
/* Whether a scan of the process might find one that has not been seen. */
bool sightings_might_gain(const struct sightings *sightings, int pid);

/* Writes a line for each file that nothing has mapped.  Within a tree, another copy of a file is
 * worth a line by itself. */
void sightings_report(const struct sightings *sightings, bool of_tree, FILE *out);

#endif
