/* slots.h - the probes of one instance: what is wanted of each, and what the kernel has. */
#ifndef KTRACE_SLOTS_H
#define KTRACE_SLOTS_H

#include "engine/plan.h"
#include "kernel/instance.h"

struct slot;

struct slots { /* all zero to start with */
    struct slot *by_probe;
    size_t wanted, on;
};

/* Forgets the slots, and leaves the kernel as it is. */
void slots_clear(struct slots *slots);

void slots_want_none(struct slots *slots);
/* Wants the events that a plan's rules for one probe accept. */
int slots_want(struct slots *slots, const struct rule *rules);
bool slots_wants(const struct slots *slots, const struct probe *probe);
/* Whether a probe that is wanted has the number of another in the plan, as the kernel gives out
 * those of probes that have gone.  Their events could not be told apart. */
bool slots_clash(const struct slots *slots, const struct plan *plan);
/* These write the difference to the kernel.  The first does so for one probe that is wanted, and
 * returns whether that took a write, or why it failed. */
int slots_serve(struct slots *slots, const struct probe *probe, struct instance *instance,
                struct why *why);
void slots_serve_all(struct slots *slots, struct instance *instance);
/* Turns off what is not wanted, too.  Returns false if it stopped at the monotonic deadline. */
bool slots_settle(struct slots *slots, struct instance *instance, uint64_t deadline);
/* Finds probes that another tool has turned off, to be served again, and those
 * that have left the kernel.  Returns whether there is a new one of either. */
bool slots_audit(struct slots *slots, struct instance *instance);
/* Forgets one slot that is off, taking its filter out.  False if there is none. */
bool slots_drop_one(struct slots *slots, struct instance *instance);

#endif
