/* volumes.h - which volume of its archive a pmlogger is writing, which it does not say itself.
 * It changes volume only between one fetch and the next. */
#ifndef KTRACE_VOLUMES_H
#define KTRACE_VOLUMES_H

#include <stdint.h>

/* A number that changes with the volume; 0 if that process is no pmlogger that can be seen. */
uint64_t volumes_current(int pid);

#endif
