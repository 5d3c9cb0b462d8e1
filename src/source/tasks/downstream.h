/* downstream.h - finds the processes that a process's standard output passes through. */
#ifndef KTRACE_SOURCE_TASKS_DOWNSTREAM_H
#define KTRACE_SOURCE_TASKS_DOWNSTREAM_H

#include "engine/relay.h"

/* Follows pipes and terminals, and returns how many it found.  If the output goes to either, this
 * looks at the descriptors of every process. */
size_t downstream_find(int pid, struct relay relays[RELAYS_MAX]);

#endif
