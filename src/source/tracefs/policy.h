/* policy.h - SELinux and kernel lockdown, which refuse even root, and do not say that they did. */
#ifndef KTRACE_SOURCE_TRACEFS_POLICY_H
#define KTRACE_SOURCE_TRACEFS_POLICY_H

#include "base/why.h"

#include <stdbool.h>

/* Fails if the kernel is locked down against tracing.  tracefs has to be mounted. */
int policy_check_lockdown(struct why *why);
/* Fails if SELinux would keep an agent of the machine's pmcd from tracing. */
int policy_check_selinux(struct why *why);
/* If the reason is a denial that SELinux may have made, adds that, and returns true. */
bool policy_explain(struct why *why);

#endif
