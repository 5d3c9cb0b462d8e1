/* format_probe.h - what our own dynamic probes mean by the names of their hidden fields. */
#ifndef KTRACE_SCHEMA_FORMAT_FORMAT_PROBE_H
#define KTRACE_SCHEMA_FORMAT_FORMAT_PROBE_H

#include "schema/format/format.h"

#define FORMAT_PROBE_ALIAS "__probe_as_"  /* it goes by the rest of its name */
#define FORMAT_PROBE_LENGTH "__probe_len" /* of the text in the array that follows it */
#define FORMAT_PROBE_HEAD "__probe_head"  /* the first bytes of the string that follows it */
/* The next two count the visible fields from 0.  The first ends in the number of a string, whose
 * address it is.  The second is a pointer on the way to other fields, and goes on with a bit for
 * each of them, in hexadecimal. */
#define FORMAT_PROBE_ADDRESS "__probe_at"
#define FORMAT_PROBE_POINTER "__probe_via"
/* Fills a kprobe's fixed part to a size that neither tracefs nor perf rounds up. */
#define FORMAT_PROBE_PAD "__probe_fill"
#define FORMAT_PROBE_PAD_TO 8
#define FORMAT_PROBE_PAD_REST 4
#define FORMAT_PROBE_HEAD_BYTES 32
#define FORMAT_PROBE_TEXT_MAX 256
#define FORMAT_PROBE_CUT "..." /* ends a text of which there was more */
#define FORMAT_PROBE_NULL "NULL"

/* Returns 0, or -ENOMEM. */
int format_probe_refine(struct format *format);

#endif
