/* sources.h - the sources of the running kernel. */
#ifndef KTRACE_SOURCE_SOURCES_H
#define KTRACE_SOURCE_SOURCES_H

#include "source/source.h"

extern const struct source_ops bpf_source, objects_source, offcpu_source, perf_source,
    tracefs_source;

/* All of them, the cheapest first, up to a NULL.  Call mount_tracefs() before any is used. */
extern const struct source_ops *const live_sources[];

#endif
