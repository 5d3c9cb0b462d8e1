/* span_record.h - a span on the wire: a START record with its fields, then an END record.
 * ktrace-spans(7) describes them. */
#ifndef KTRACE_ENGINE_SPANS_SPAN_RECORD_H
#define KTRACE_ENGINE_SPANS_SPAN_RECORD_H

#include "engine/spans/span.h"

/* Adds both records or neither, and fails as pmev_layout_pack(). */
int span_record_pack(const struct pairing *pairing, const struct pmev_layout *layout,
                     const struct pmev_event *span, struct pmev_packer *packer);

#endif
