/* session.h - the BPF programs of one run, and a ring for each CPU.  A thread of its own looks for
 * long waits, since that can wait for another process's memory, and takes it all down at the end.
 */
#ifndef KTRACE_SOURCE_OFFCPU_SESSION_H
#define KTRACE_SOURCE_OFFCPU_SESSION_H

#include "source/capture/capture.h"
#include "source/offcpu/record.h"

struct offcpu_session;

struct offcpu_options {
    struct offcpu_settings settings;
    bool finds_long_waits;
    struct ring_account *account;
    atomic_uint *sessions; /* counts this one until it has gone */
};

/* On success the caller ends *out. */
int offcpu_session_start(const struct offcpu_options *options, struct offcpu_session **out,
                         struct why *why);
void offcpu_session_end(struct offcpu_session *session); /* accepts NULL; does not wait */
/* Lends them until the end. */
size_t offcpu_session_rings(const struct offcpu_session *session, const struct tap_ring **rings);

#endif
