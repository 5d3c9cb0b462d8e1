/* dynamic.h - probes that the kernel makes on request: kprobes, uprobes and USDT markers.
 * Resolving changes nothing in the kernel.  All that is written to tracefs is rendered from
 * parsed numbers and checked names, never copied from a spec.  Any number of threads may resolve.
 * Call mount_tracefs() first, or libtracefs may mount it for the whole system. */
#ifndef KTRACE_SOURCE_DYNAMIC_DYNAMIC_H
#define KTRACE_SOURCE_DYNAMIC_DYNAMIC_H

#include "symbols/view.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define DYNAMIC_GLOB_MAX 512

struct dynamic_probe;

/* Each fails if this kernel was built without that kind of probe. */
int dynamic_check_kprobes(struct why *why);
int dynamic_check_uprobes(struct why *why);

/* Whether text starts with "kprobe:", "uprobe:", "usdt:" and so on. */
bool dynamic_names_probe(const char *text);

/* For that much of what follows "function:", which may name a module or a file. */
bool dynamic_function_is_in_kernel(const char *function, size_t length);

/* Takes over probe, whatever it returns.  An error ends the walk. */
typedef int dynamic_found_fn(void *context, struct dynamic_probe *probe, struct why *why);

/* Calls found for each probe that text names, and fails if there is none.  why->at counts from
 * the start of text.  A listing may pass DYNAMIC_GLOB_MAX.  Several probes have one name if their
 * file has several copies, or a marker's sites differ in type. */
int dynamic_resolve(const char *text, struct viewpoint from, bool listing, dynamic_found_fn *found,
                    void *context, struct why *why);

/* It lasts until each hold, and its making, has been matched by a free. */
struct dynamic_probe *dynamic_probe_hold(struct dynamic_probe *probe);
void dynamic_probe_free(struct dynamic_probe *probe); /* accepts NULL */
/* What events call it: "kprobe:vfs_read". */
const char *dynamic_probe_name(const struct dynamic_probe *probe);
/* A listing of too many user functions to probe gives one probe, of which only this is of use: the
 * name of each, on a line.  For any other it is NULL. */
const char *dynamic_probe_names(const struct dynamic_probe *probe);
/* Equal for two probes only if one kernel event can serve both. */
const char *dynamic_probe_key(const struct dynamic_probe *probe);
/* Its fields in the form of a format file, for listings.  The caller frees the
 * text. */
char *dynamic_probe_describe(const struct dynamic_probe *probe);

/* Makes the tracefs event group/event, with all of its sites or none. */
int dynamic_probe_create(const struct dynamic_probe *probe, const char *group, const char *event,
                         struct why *why);
enum dynamic_end {
    DYNAMIC_ENTRY,
    DYNAMIC_RETURN,
    DYNAMIC_JUMP, /* the returns that follow some of its jumps, which need an event of their own */
};

struct dynamic_sites {
    const char *lines; /* one for each; NULL if there are none */
    bool returns;      /* they are the kernel's return probes */
};

/* Lends those of one end of a function's calls. */
struct dynamic_sites dynamic_probe_sites(const struct dynamic_probe *probe, enum dynamic_end end);
/* As dynamic_probe_create(), with only some of its sites. */
int dynamic_probe_create_sites(const struct dynamic_probe *probe, struct dynamic_sites sites,
                               const char *group, const char *event, struct why *why);
/* The event must not be enabled.  This empties every instance in which it once was. */
int dynamic_event_remove(const char *group, const char *event);
/* Removes the events of each group for which is_stale says so. */
void dynamic_event_sweep(bool (*is_stale)(const char *group));

#endif
