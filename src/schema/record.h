/* record.h - what a record is.  Its flags and its probe say so, and its fields never do. */
#ifndef KTRACE_SCHEMA_RECORD_H
#define KTRACE_SCHEMA_RECORD_H

#include "spec/spec.h"

#include <pcp/event.h>
#include <string.h>

#define RECORD_ROW_PREFIX "table:"
#define RECORD_DUMP_END SPEC_OBJECTS_PREFIX "end"
#define RECORD_HOST_NOTE "pmktrace:host"
#define RECORD_HOST_GAP "gap"     /* the state in such a note, when that host's gap comes next */
#define RECORD_HOST_ENDED "ended" /* and when it has sent all that it has of its last period */
#define RECORD_DURATION "duration_ns"
#define RECORD_AGE "age_ns" /* in its place, in the event that stands for a span that is open */
#define RECORD_SPAN_ID "span_id"
#define RECORD_SPAN_PARENT "span_parent"

enum record_kind {
    RECORD_EVENT,
    /* Any identifiers stand before the common parameters, and the duration is the first after
     * them.  An END record follows. */
    RECORD_SPAN,
    RECORD_ROW, /* of a table, or its head */
    RECORD_OBJECT,
    RECORD_NOTE, /* about the stream itself, and never counted */
    RECORD_KINDS
};

static inline bool record_probe_starts(const char *probe, size_t length, const char *prefix)
{
    return length >= strlen(prefix) && memcmp(probe, prefix, strlen(prefix)) == 0;
}

static inline bool record_text_is(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && memcmp(text, word, length) == 0;
}

static inline enum record_kind record_kind(uint32_t flags, const char *probe, size_t length)
{
    if (flags & PM_EVENT_FLAG_START)
        return RECORD_SPAN;
    if (record_probe_starts(probe, length, RECORD_ROW_PREFIX))
        return RECORD_ROW;
    if (record_text_is(probe, length, RECORD_DUMP_END) ||
        record_text_is(probe, length, RECORD_HOST_NOTE))
        return RECORD_NOTE;
    return record_probe_starts(probe, length, SPEC_OBJECTS_PREFIX) ? RECORD_OBJECT : RECORD_EVENT;
}

#endif
