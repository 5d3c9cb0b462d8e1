/* user_stacks.h - whether tracefs can take them.  Its option is there even where it cannot, as on
 * arm64 in Linux 6.1, and then does nothing. */
#ifndef KTRACE_SOURCE_TRACEFS_USER_STACKS_H
#define KTRACE_SOURCE_TRACEFS_USER_STACKS_H

#include <stdbool.h>

/* The first call can take tens of milliseconds. */
bool tracefs_has_user_stacks(void);

#endif
