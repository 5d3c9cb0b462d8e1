/* log.h - who did what, a line each.  What an administrator did is always written; refusals and
 * others' deeds are rationed, so that no client without rights can fill the disk. */
#ifndef KTRACE_LOG_H
#define KTRACE_LOG_H

#include "pmdas/trace/access.h"

#include <stdint.h>

struct log { /* all zero to start with */
    uint64_t minute_ends;
    unsigned lines; /* of the rationed kind, in this minute */
};

/* From now on pmNotifyErr() only queues its line for a worker.  The others are as in worker.h. */
void log_in_background(void);
bool log_await(uint64_t deadline);
bool log_is_full(void);

/* Writes "WHO: DEED SUBJECT: TEXT", with all of the text. */
void log_deed(struct log *log, struct identity *who, const char *deed, const char *subject,
              const char *text);
void log_refusal(struct log *log, const struct identity *who, const char *reason);

#endif
