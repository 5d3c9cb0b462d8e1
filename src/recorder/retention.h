/* retention.h - removes the oldest volumes of a recording that goes on for ever.  It touches only
 * regular files of this user's that have the label of an archive which was recorded with a limit.
 */
#ifndef KTRACE_RECORDER_RETENTION_H
#define KTRACE_RECORDER_RETENTION_H

#include "recorder/recorder.h"

struct retention;

struct retention_limits {
    uint64_t bytes, nsec; /* 0 is no limit */
};

/* Borrows the recorder, which writes archive, and marks that as having a limit.  If folder is not
 * NULL, the finished archives there that have the mark count too.  The caller owns *out. */
int retention_new(struct recorder *recorder, const char *archive, const char *folder,
                  struct retention_limits limits, struct retention **out, struct why *why);
void retention_free(struct retention *retention); /* accepts NULL */
/* Call it after each flush.  The volume that is being written always stays. */
int retention_enforce(struct retention *retention, struct why *why);

#endif
