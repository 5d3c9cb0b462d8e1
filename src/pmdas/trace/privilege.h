/* privilege.h - gives up what root can do and the agent has no use for. */
#ifndef KTRACE_PRIVILEGE_H
#define KTRACE_PRIVILEGE_H

#include "base/why.h"

/* For good.  Call it before any thread starts, as each has capabilities of its own. */
int privilege_drop(struct why *why);

#endif
