/* probes.h - the probes that are events in tracefs: tracepoints, and those that we make there. */
#ifndef KTRACE_SOURCE_TRACEFS_PROBES_H
#define KTRACE_SOURCE_TRACEFS_PROBES_H

#include "engine/router.h"
#include "source/catalog.h"
#include "source/dynamic/unread_values.h"
#include "source/source.h"

struct tracefs_probe {
    struct catalog_entry entry;
    char *event;                  /* "system/event" */
    struct dynamic_probe *user;   /* if it is in a program or a library */
    struct dynamic_probe *kprobe; /* if it is one of ours in the kernel */
    struct unread_values *unread; /* if it is ours, and follows pointers */
    bool dynamic;    /* it will be removed, which empties every buffer that it has been in */
    bool can_miss;   /* the kernel can skip it, and says how often */
    uint64_t missed; /* as last read */
    /* While a run has it, if oversize.h can serve it. */
    struct oversize *oversize;
    struct tracefs_probe *next_measured;
};

/* NULL if the probe, which is from the catalog, is of another kind. */
struct tracefs_probe *tracefs_probe(const struct probe *probe);

/* Calls unread_values_mark(), if the router wants the probe and that needs it. */
void tracefs_mark_unread(const struct router *router, uint32_t probe, struct pmev_event *event,
                         char room[UNREAD_VALUES_ROOM]);

/* These are a source's operations. */
int tracefs_resolve(struct source *source, const char *text, struct viewpoint from,
                    probe_found_fn *found, void *context, struct why *why);
int tracefs_list(struct source *source, const char *pattern, int viewer, FILE *out,
                 struct why *why);

#endif
