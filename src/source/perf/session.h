/* session.h - all that one run of the perf source has in the kernel and in the capture.
 * It outlives its run, as taking it down can take a minute. */
#ifndef KTRACE_SOURCE_PERF_SESSION_H
#define KTRACE_SOURCE_PERF_SESSION_H

#include "source/source.h"

struct perf_session;

/* Serves either one counter of the run's, or else all its other probes, and sets their taps.  Stop
 * and free *out whatever this returns, unless it is NULL. */
int perf_session_start(struct source_run *run, const struct probe *counter,
                       const atomic_bool *cancelled, struct perf_session **out, struct why *why);
void perf_session_notes(struct perf_session *session, uint64_t deadline, FILE *out);
/* Whether the kernel can skip hits of its probes.  The second makes a gap of those that the host's
 * kprobe_counts has newly read. */
bool perf_session_can_miss(const struct perf_session *session);
void perf_session_pass_on_misses(struct perf_session *session);
/* A CPU has come online that its events may not be on, which is a gap. */
void perf_session_lack_cpu(struct perf_session *session);

/* These take it down, in this order.  The first is quick.  The second takes the events off the
 * tasks until a monotonic deadline, and the third removes one probe; each returns whether more is
 * left. */
void perf_session_stop(struct perf_session *session);
bool perf_session_close_some(struct perf_session *session, uint64_t deadline);
bool perf_session_remove_one(struct perf_session *session);
void perf_session_free(struct perf_session *session);

#endif
