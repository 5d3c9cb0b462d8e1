/* replay_spans.h - a spec that asks for the very spans that an archive was recorded with. */
#ifndef KTRACE_SOURCE_ARCHIVE_REPLAY_SPANS_H
#define KTRACE_SOURCE_ARCHIVE_REPLAY_SPANS_H

#include "spec/spec.h"

#include <pcp/event.h>

/* With a number, the probe that stands for the spans of that clause of the recorded spec. */
#define REPLAY_SPANS_PREFIX "span:"

/* Returns a copy of text with such a probe for each span that is written as it was recorded, for
 * the caller to free, or NULL if there is none.  All other bytes keep their places. */
char *replay_spans_rewrite(const char *recorded, const char *text);
/* The caller frees the spec.  Gives NULL for NULL, and for a mistake. */
struct spec *replay_spans_parse(const char *text);
/* Returns whether recorded spans with that layout are among those of such a probe. */
int replay_spans_match(const struct spec *recorded, const char *name,
                       const struct pmev_layout *layout, struct why *why);

#endif
