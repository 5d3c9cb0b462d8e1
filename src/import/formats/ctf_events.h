/* ctf_events.h - libbabeltrace2's messages as events and gaps. */
#ifndef KTRACE_IMPORT_FORMATS_CTF_EVENTS_H
#define KTRACE_IMPORT_FORMATS_CTF_EVENTS_H

#include "import/reader.h"

#include <babeltrace2/babeltrace.h>

struct ctf_events;

struct ctf_events *ctf_events_new(struct import_file *file); /* NULL if there is no memory */
void ctf_events_free(struct ctf_events *events);
/* Takes the messages of one stream after another. */
void ctf_events_add(struct ctf_events *events, const bt_message *message);

#endif
