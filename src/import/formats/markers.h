/* markers.h - what atrace writes to trace_marker: B|PID|NAME, E|PID, C|PID|NAME|VALUE and so on. */
#ifndef KTRACE_IMPORT_FORMATS_MARKERS_H
#define KTRACE_IMPORT_FORMATS_MARKERS_H

#include "import/formats/slices.h"

/* Adds the slice or counter that the text stands for, if any. */
void markers_add(struct slices *slices, struct text text, const struct pmev_event *event);

#endif
