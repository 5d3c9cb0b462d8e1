/* jobs.h - work whose time grows with the range: a file to download, or an answer for the page.
 * A child process does it on its own copy of the trace, so tracing and drawing go on. */
#ifndef KTRACE_WEB_JOBS_H
#define KTRACE_WEB_JOBS_H

#include "web/excerpt.h"
#include "web/session.h"

#include <limits.h>

#define JOBS_MAX 16
#define JOB_FILE_SIZE 64

struct job_request {
    struct session *session;
    struct trace *trace;
    struct excerpt excerpt;
    const char *text;   /* a table's stages, or words to search for */
    const char *choice; /* a column to sort by, or which stacks */
    uint32_t event;     /* to explain, unless the next is set */
    const struct open_span *open;
    uint64_t least, most; /* of the durations to list */
    FILE *result;         /* for what is too large for the buffer */
    const char *stem;     /* a path at which the child may make an archive */
};

struct job {
    unsigned id; /* 0 if there is none */
    pid_t pid;   /* 0 unless it is at work */
    int messages;
    const struct job_kind *kind;
    char directory[PATH_MAX];
    char stem[32], file[JOB_FILE_SIZE]; /* the second is the name for the user */
};

struct jobs { /* starts as all zeros */
    struct job list[JOBS_MAX];
    unsigned last_id;
};

/* Returns its id.  With no room, it takes the place of the oldest that is no download. */
int jobs_start(struct jobs *jobs, const char *kind, struct job_request *request, struct why *why);
int jobs_find(struct jobs *jobs, unsigned id, struct job **out, struct why *why);
void jobs_clear(struct jobs *jobs);

/* Returns 1 if the file is ready and 0 if not yet.  After an error the job is gone. */
int job_poll(struct job *job, struct why *why);
/* Returns a descriptor of the file, which the caller closes. */
int job_open(struct job *job, struct why *why);
void job_clear(struct job *job);

/* These run in the child.  The first writes the ids of a list of events, and the rest give JSON. */
int job_order(struct job_request *request, struct output *out, struct why *why);
int job_table(struct job_request *request, struct output *out, struct why *why);
int job_flame(struct job_request *request, struct output *out, struct why *why);
int job_why(struct job_request *request, struct output *out, struct why *why);

#endif
