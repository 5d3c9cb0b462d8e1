/* replay_probes.h - an archive's shapes as the engine's probes, and its records as their events. */
#ifndef KTRACE_SOURCE_ARCHIVE_REPLAY_PROBES_H
#define KTRACE_SOURCE_ARCHIVE_REPLAY_PROBES_H

#include "engine/spans/span.h"
#include "schema/key_names.h"
#include "source/archive/notes.h"

#define REPLAY_EVERY_PROBE "*:*"
#define REPLAY_EVENT_MAX UINT16_MAX /* a location word has 16 bits for a start */

struct replay_probes { /* set the first three, and leave the rest zero */
    const struct pmev_reader *reader;
    const struct notes *notes;
    struct shapes *shapes; /* the user of one is its struct probe, once it has been resolved */
    uint32_t count;
    struct made_field *made;
    struct device_names devices;
    struct key_namer namers[KEY_NAMERS];
    struct pairing spans; /* how recorded ones are packed again */
};

struct probe_source replay_probes_source(struct replay_probes *probes);
void replay_probes_clear(struct replay_probes *probes);
/* Lends the name of a parameter, which the engine may have made up; NULL if it has none. */
const char *replay_probes_name(const struct replay_probes *probes, pmID pmid);
/* The record's probe has been resolved.  The event's bytes go in data.  Returns false if the record
 * is too large. */
bool replay_probes_event(const struct shaped *record, char data[REPLAY_EVENT_MAX],
                         struct pmev_event *event);
/* Which of its shape's fields one of a probe's stored fields is, or else SIZE_MAX. */
size_t replay_probes_slot(const struct pmev_field *field);

#endif
