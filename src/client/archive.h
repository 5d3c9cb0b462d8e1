/* archive.h - what the subcommands that read archives share. */
#ifndef KTRACE_CLIENT_ARCHIVE_H
#define KTRACE_CLIENT_ARCHIVE_H

#include "client/options.h"
#include "client/request.h"
#include "source/archive/replay.h"

struct archive {
    struct pmev_reader *reader;
    struct history_window window; /* of -S and -T */
    struct replay *replay;
};

/* Opens -a, and sets the time zone.  Call archive_close() afterwards even if this fails. */
int archive_open(struct archive *archive, const struct options *options, struct why *why);
bool archive_holds(const struct archive *archive, const char *metric);
/* spec may start with stream:NAME, and why->at refers to it.  *out borrows from both. */
int archive_request(const struct archive *archive, const char *spec, struct request *request,
                    struct replay_request *out, struct why *why);
/* Sets replay, to the same. */
int archive_replay(struct archive *archive, const char *spec, struct why *why);
void archive_close(struct archive *archive);

#endif
