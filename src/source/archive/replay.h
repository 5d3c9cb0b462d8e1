/* replay.h - a spec applied to an archive, by the engine that serves live clients.  What comes out
 * is what a fetch of trace.events would give, and a gap of 0 records where logging was interrupted.
 * For sampled values, open a second reader. */
#ifndef KTRACE_SOURCE_ARCHIVE_REPLAY_H
#define KTRACE_SOURCE_ARCHIVE_REPLAY_H

#include "engine/pipeline.h"
#include "schema/glossary.h"
#include "source/archive/history.h"
#include "source/offcpu/omissions.h"

struct replay;

struct replay_request {
    const char *spec;   /* NULL or blank: every record, untouched */
    const char *metric; /* the one event metric to read, or NULL for all */
    struct history_window window;
};

/* Borrows the reader, and moves it.  why->at refers to the spec.  The caller owns *out. */
int replay_new(struct pmev_reader *reader, const struct replay_request *request,
               struct replay **out, struct why *why);
void replay_free(struct replay *replay); /* accepts NULL */

/* Returns 1 and lends an array of records until the next call, or 0 at the end.  Damage to the
 * archive is returned after all that is whole. */
int replay_next(struct replay *replay, const pmValueSet **batch, struct why *why);

/* These lend what they return for the life of the replay. */
struct glossary replay_glossary(struct replay *replay);
const pmID *replay_common(const struct replay *replay);        /* PMEV_COMMONS of them */
const char *replay_recorded_spec(const struct replay *replay); /* or NULL */
struct pipeline *replay_pipeline(struct replay *replay);       /* NULL with no spec */

/* What the recording left out, before any spec of the replay's own. */
struct omissions replay_omissions(const struct replay *replay);

#endif
