/* enabled_probes.h - the probes of one instance: what is wanted of each, and what the kernel has.
 */
#ifndef KTRACE_SOURCE_TRACEFS_ENABLED_PROBES_H
#define KTRACE_SOURCE_TRACEFS_ENABLED_PROBES_H

#include "engine/plan/plan.h"
#include "source/tracefs/instance.h"

struct enabled_probe;

struct enabled_probes { /* all zero to start with */
    struct enabled_probe *by_probe;
    size_t wanted, on;
};

/* Forgets the probes, and leaves the kernel as it is. */
void enabled_probes_clear(struct enabled_probes *enabled);

void enabled_probes_want_none(struct enabled_probes *enabled);
/* Wants the events that a plan's rules for one probe accept. */
int enabled_probes_want(struct enabled_probes *enabled, const struct rule *rules);
bool enabled_probes_wants(const struct enabled_probes *enabled, const struct probe *probe);
/* Whether a probe that is wanted has the number of another in the plan, as the kernel gives out
 * those of probes that have gone.  Their events could not be told apart. */
bool enabled_probes_clash(const struct enabled_probes *enabled, const struct plan *plan);
/* These write the difference to the kernel.  The first does so for one probe that is wanted, and
 * returns whether that took a write, or why it failed. */
int enabled_probes_serve(struct enabled_probes *enabled, const struct probe *probe,
                         struct instance *instance, struct why *why);
void enabled_probes_serve_all(struct enabled_probes *enabled, struct instance *instance);
/* Turns off what is not wanted, too.  Returns false if it stopped at the monotonic deadline. */
bool enabled_probes_settle(struct enabled_probes *enabled, struct instance *instance,
                           uint64_t deadline);
/* Finds probes that another tool has turned off, to be served again, and those
 * that have left the kernel.  Returns whether there is a new one of either. */
bool enabled_probes_audit(struct enabled_probes *enabled, struct instance *instance);
/* Forgets one probe that is off, taking its filter out.  False if there is none. */
bool enabled_probes_drop_one(struct enabled_probes *enabled, struct instance *instance);

#endif
