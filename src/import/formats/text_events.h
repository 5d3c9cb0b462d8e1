/* text_events.h - events in text, with typed fields.  Each value is kept both as a number and as
 * text, so that a field's type can be chosen once the whole file has been seen. */
#ifndef KTRACE_IMPORT_FORMATS_TEXT_EVENTS_H
#define KTRACE_IMPORT_FORMATS_TEXT_EVENTS_H

#include "import/reader.h"
#include "import/text.h"

#define TEXT_BODY_MAX 32768

struct text_events;

struct text_events *text_events_new(struct import_file *file); /* NULL if there is no memory */
/* Describes the probes, and frees. */
void text_events_finish(struct text_events *events);

/* event has all but its data.  bare_hex: numbers are hexadecimal even without 0x.
 * Returns false if the name or the body is too long, or there is no memory. */
bool text_events_add(struct text_events *events, struct text name, struct text body, bool bare_hex,
                     struct pmev_event *event);

#endif
