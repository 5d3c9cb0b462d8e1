/* host_worker.h - a process that follows one host, and sends what it fetches down a pipe.  It is no
 * thread, because libpcp waits for some replies with a lock held that all contexts share. */
#ifndef KTRACE_CLIENT_HOST_WORKER_H
#define KTRACE_CLIENT_HOST_WORKER_H

#include "client/options.h"
#include "client/request.h"

#include <pcp/pmapi.h>

/* A parameter and a probe are described before the events that have them. */
enum letter_kind {
    LETTER_EVENTS,      /* an array */
    LETTER_LOST,        /* nothing; events are missing from the horizon on */
    LETTER_METRIC,      /* three strings: the name, summary and help */
    LETTER_FORMAT,      /* two strings: the probe, and the text of its format file */
    LETTER_SUBSCRIBED,  /* nothing.  This or one of the next two comes first */
    LETTER_UNREACHABLE, /* a struct why.  It goes on trying */
    LETTER_FAILED,      /* a struct why.  It is the last */
    LETTER_FINISHED,    /* a struct agent_halves.  It is the last */
};

struct letter {
    uint32_t kind, size;     /* of the body */
    uint64_t horizon, limit; /* of events, as in struct merge_fetch */
    pmDesc desc;             /* of a metric */
};

struct host_worker { /* starts as all zeros */
    pid_t pid;       /* 0 once it has been ended */
    int pipe;
    struct letter letter;
    char *body;
    size_t received; /* of the letter and its body */
};

int host_worker_start(struct host_worker *host_worker, const char *host,
                      const struct options *options, const struct request *request,
                      struct why *why);
/* Never waits.  Returns 1 if letter and body have been replaced, 0 if not, or -EPIPE. */
int host_worker_receive(struct host_worker *host_worker);
/* Asks it to send what its host holds from before now, and finish. */
void host_worker_recall(const struct host_worker *host_worker);
void host_worker_end(struct host_worker *host_worker); /* accepts one that has not started */

#endif
