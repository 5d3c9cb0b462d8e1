/* call_probes.h - the probes of system calls as BPF serves them, by name.  Thread-safe. */
#ifndef KTRACE_SOURCE_BPF_SYSCALLS_CALL_PROBES_H
#define KTRACE_SOURCE_BPF_SYSCALLS_CALL_PROBES_H

#include "source/source.h"

/* A pattern is as for tracepoints_match(). */
bool call_probes_match(const char *pattern);
int call_probes_resolve(struct catalog *catalog, const char *pattern, probe_found_fn *found,
                        void *context, struct why *why);
int call_probes_list(const char *pattern, FILE *out, struct why *why);

#endif
