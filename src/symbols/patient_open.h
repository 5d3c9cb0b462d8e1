/* patient_open.h - opens a file on a thread of its own, so that a file system that hangs can be
 * left behind. */
#ifndef KTRACE_SYMBOLS_PATIENT_OPEN_H
#define KTRACE_SYMBOLS_PATIENT_OPEN_H

#include "base/clock.h"

#define PATIENT_OPEN_NSEC (2 * CLOCK_SEC)

/* Calls opener with a copy of the request, and returns its descriptor or error, or -ETIME. */
int patient_open(int (*opener)(const void *request), const void *request, size_t size);

#endif
