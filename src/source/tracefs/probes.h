/* probes.h - the probes that are events in tracefs: tracepoints, and those that we make there. */
#ifndef KTRACE_SOURCE_TRACEFS_PROBES_H
#define KTRACE_SOURCE_TRACEFS_PROBES_H

#include "source/catalog.h"
#include "source/source.h"

struct tracefs_probe {
    struct catalog_entry entry;
    char *event;                  /* "system/event" */
    struct dynamic_probe *user;   /* if it is in a program or a library */
    struct dynamic_probe *kprobe; /* if it is one of ours in the kernel */
    bool dynamic;    /* it will be removed, which empties every buffer that it has been in */
    bool can_miss;   /* the kernel can skip it, and says how often */
    uint64_t missed; /* as last read */
};

/* NULL if the probe, which is from the catalog, is of another kind. */
struct tracefs_probe *tracefs_probe(const struct probe *probe);

/* These are a source's operations. */
int tracefs_resolve(struct source *source, const char *text, struct viewpoint from,
                    probe_found_fn *found, void *context, struct why *why);
int tracefs_list(struct source *source, const char *pattern, int viewer, FILE *out,
                 struct why *why);

#endif
