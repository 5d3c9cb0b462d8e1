/* join.h - lays out the spans between two probes, and puts their bytes together. */
#ifndef KTRACE_ENGINE_SPANS_JOIN_H
#define KTRACE_ENGINE_SPANS_JOIN_H

#include "engine/spans/span.h"
#include "schema/record.h"

struct builder;

/* start and end are the rules of two halves; end may be NULL.  The join's own rule is left with
 * every field and no filter.  On success the caller owns *out. */
int join_new(const struct builder *builder, const struct rule *start, const struct rule *end,
             struct join **out, struct why *why);
void join_free(struct join *join); /* accepts NULL */

/* Finds where a span has a field of its end, or of the task that ran then. */
bool join_end_field(const struct join *join, const char *name, struct pmev_field *out);

/* Writes all but the head's own members.  Returns the size, or 0 if a half is malformed. */
uint32_t join_bytes(const struct join *join, const struct pmev_event *start,
                    const struct pmev_event *end, struct span_head *bytes);

/* The layout of a bar that stands for several spans.  On success the caller owns *out. */
int join_merged_layout(const struct probe_source *source, struct pmev_layout **out,
                       struct why *why);

#endif
