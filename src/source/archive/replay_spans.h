/* replay_spans.h - a spec that asks for the very spans that an archive was recorded with. */
#ifndef KTRACE_SOURCE_ARCHIVE_REPLAY_SPANS_H
#define KTRACE_SOURCE_ARCHIVE_REPLAY_SPANS_H

#include <pcp/event_archive.h>

/* If the archives were recorded with just one clause that is a span, and spec has that too,
 * returns a copy of spec with REPLAY_EVERY_SPAN in its place, for the caller to free; else NULL.
 * All other bytes keep their places. */
char *replay_spans_rewrite(const struct pmev_reader *reader, const char *spec);

#endif
