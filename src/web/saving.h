/* saving.h - makes a file of a range for the page to download.  A child process does the work on
 * its own copy of the timeline, so tracing and drawing go on. */
#ifndef KTRACE_WEB_SAVING_H
#define KTRACE_WEB_SAVING_H

#include "web/session.h"

#include <limits.h>

struct saving { /* starts as all zeros */
    pid_t pid;  /* 0 unless it is at work */
    int messages;
    const struct saving_format *format;
    char directory[PATH_MAX]; /* empty if there is none */
    char stem[32], file[64];  /* the second is the name for the user */
    struct why failure;
};

/* format is "archive" or "perfetto".  Takes the place of an earlier file, once that is made. */
int saving_start(struct saving *saving, struct session *session, const char *format,
                 struct period period, struct why *why);
/* Returns 1 if the file is ready, 0 if not yet, or an error. */
int saving_poll(struct saving *saving, struct why *why);
/* Returns a descriptor of the file, which is then gone from the disk. */
int saving_take(struct saving *saving, struct why *why);
void saving_clear(struct saving *saving);

#endif
