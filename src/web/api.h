/* api.h - the questions that the page asks.  docs/web.md lists them. */
#ifndef KTRACE_WEB_API_H
#define KTRACE_WEB_API_H

#include "web/saving.h"

struct call {
    struct session *session;
    struct saving *saving;
    /* Lends an argument of the URL, or returns NULL. */
    const char *(*argument)(void *context, const char *name);
    void *context;
    const char *body;

    struct output out; /* the members of the answer */
    int file;          /* or else this, if it is not left at -1; the caller closes it */
    struct why why;
};

struct endpoint {
    const char *name, *method;
    int (*answer)(struct call *call);
};

const struct endpoint *api_find(const char *name); /* or NULL */

#endif
