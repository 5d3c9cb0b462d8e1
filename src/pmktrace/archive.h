/* archive.h - what the subcommands that read archives share. */
#ifndef KTRACE_CLIENT_ARCHIVE_H
#define KTRACE_CLIENT_ARCHIVE_H

#include "formats/replay.h"
#include "pmktrace/options.h"
#include "pmktrace/plans.h"

struct archive {
    struct pmev_reader *reader;
    struct history_window window; /* of -S and -T */
    struct replay *replay;
};

/* Opens -a, and sets the time zone.  Call archive_close() afterwards even if this fails. */
int archive_open(struct archive *archive, const struct options *options, struct why *why);
/* Sets replay.  spec may start with stream:NAME, and why->at refers to it. */
int archive_replay(struct archive *archive, const char *spec, struct why *why);
struct plans_source archive_plans_source(struct archive *archive);
void archive_close(struct archive *archive);

#endif
