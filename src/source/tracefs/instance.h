/* instance.h - one private tracefs instance.  If this process dies it stops recording and gives
 * back its memory.  The calls that change it can take tens of milliseconds; reading never waits,
 * and may go on in another thread meanwhile. */
#ifndef KTRACE_SOURCE_TRACEFS_INSTANCE_H
#define KTRACE_SOURCE_TRACEFS_INSTANCE_H

#include "base/why.h"
#include "source/capture/merge.h"

struct instance;

/* On success the caller owns *out, which records nothing and has the kernel's default buffers. */
int instance_new(const char *suffix, struct instance **out, struct why *why);
/* Opens one that the kernel made at boot, and changes nothing in it.  It outlasts us. */
int instance_open(const char *name, struct instance **out, struct why *why);
/* Turns off such a one's probes, empties it, and gives it our options. */
int instance_reset(struct instance *instance, struct why *why);
void instance_free(struct instance *instance); /* accepts NULL */

/* The CPUs that can ever be online. */
size_t instance_cpus(const struct instance *instance, const int **cpus);
/* A descriptor that polls readable when that CPU's buffer is filling up. */
int instance_fd(const struct instance *instance, int cpu);
struct merge_source instance_source(struct instance *instance);
bool instance_is_empty(struct instance *instance);
uint64_t instance_cpu_bytes(struct instance *instance); /* the size of each buffer */

/* Gives each CPU a buffer of that size, or of the least there can be. */
int instance_resize(struct instance *instance, size_t kib, struct why *why);
/* Writes a control file, named from the top of the instance. */
int instance_write(struct instance *instance, const char *file, const char *text);
/* The same for a file of an event, which is named "system/event". */
int instance_write_event(struct instance *instance, const char *event, const char *file,
                         const char *text);
/* Whether a control file has that text in it: 1 or 0, or -ENOENT if the file has gone. */
int instance_holds(struct instance *instance, const char *file, const char *text);
size_t instance_events_on(struct instance *instance);
/* Puts back the switch and the clock, if another tool has changed them.  Returns whether it had. */
bool instance_repair(struct instance *instance);
/* From now on records only that process and its descendants, present and future. */
int instance_follow_tree(struct instance *instance, int pid, struct why *why);

#endif
