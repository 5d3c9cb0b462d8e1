/* config.h - the configuration file. */
#ifndef KTRACE_CONFIG_H
#define KTRACE_CONFIG_H

#include "base/why.h"

#include <stdbool.h>
#include <stdint.h>

struct config_stream {
    char *name, *spec;
    int line;
    struct config_stream *next;
};

struct config {
    uint64_t memory;                      /* bytes, for all rings together */
    uint64_t user_memory;                 /* and for those of one user */
    uint64_t backlog;                     /* bytes, for each always-on definition */
    uint64_t all_contexts, user_contexts; /* the most that may read events at once */
    uint64_t all_streams, user_streams;   /* the most that they may read */
    uint64_t all_probes, user_probes;     /* the most that those may have, summed */
    char *snapshots;                      /* a directory, or NULL for one in the state directory */
    struct config_stream *streams;
};

/* Checks each spec's syntax, but not its probes.  Clear *config whatever this returns. */
int config_read(const char *path, bool optional, struct config *config, struct why *why);
void config_clear(struct config *config);

#endif
