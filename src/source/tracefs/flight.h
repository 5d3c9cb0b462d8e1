/* flight.h - flight recorders: instances that overwrite themselves until someone asks. */
#ifndef KTRACE_SOURCE_TRACEFS_FLIGHT_H
#define KTRACE_SOURCE_TRACEFS_FLIGHT_H

#include "service/tracer.h"

/* Sets demand->flight, once the kernel is serving the demand. */
int flight_start(struct demand *demand, struct why *why);
void flight_free(struct flight *flight); /* accepts NULL */

/* The kernel has missed hits of a probe.  Does nothing unless the demand is a recorder of it. */
void flight_note_misses(const struct demand *demand, const struct probe *probe, uint64_t count);
/* An instance was off for a while.  Does nothing unless the demand is a recorder that uses it. */
void flight_note_outage(const struct demand *demand, const struct tap *tap);

/* Carries out an ORDER_SNAPSHOT that has its plan, and leaves the recorder as it was.  Needs the
 * capture's lock, and lets go of it often. */
int flight_read(struct capture *capture, struct order *order);

#endif
