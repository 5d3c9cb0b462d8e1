/* api.h - the questions that the page asks.  docs/web.md lists them. */
#ifndef KTRACE_WEB_API_H
#define KTRACE_WEB_API_H

#include "web/jobs.h"

struct call {
    struct session *session;
    struct jobs *jobs;
    /* Lends an argument of the URL, or returns NULL. */
    const char *(*argument)(void *context, const char *name);
    void *context;
    const char *body;

    struct trace *trace; /* that the question is about */
    struct output out;   /* the members of the answer */
    int file;            /* or else this, if it is not left at -1; the caller closes it */
    char file_name[JOB_FILE_SIZE];
    struct why why;
};

struct endpoint {
    const char *name, *method;
    int (*answer)(struct call *call);
};

const struct endpoint *api_find(const char *name); /* or NULL */
int api_answer(const struct endpoint *endpoint, struct call *call);

#endif
