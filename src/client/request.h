/* request.h - the user's spec, as a metric and the text to store in it.  Each byte of the spec
 * keeps its place in that text, so the agent's error positions point into what the user wrote. */
#ifndef KTRACE_CLIENT_REQUEST_H
#define KTRACE_CLIENT_REQUEST_H

#include "spec/spec.h"

#include <sys/types.h>

#define REQUEST_METRIC_MAX 256

struct request {
    char metric[REQUEST_METRIC_MAX];
    const char *stream;                      /* in metric: the NAME of stream:NAME, or NULL */
    enum spec_kind kind;                     /* a table too if that was written stats:NAME */
    bool has_objects;                        /* perhaps in a table */
    char collection[REQUEST_METRIC_MAX / 2]; /* then, the NAME of objects:NAME */
    bool has_period, names_period;           /* the latter in its own text, and not a tool's */
    bool is_paced; /* it has only samples of a clock, which cannot come in a burst */
    int length;    /* of the user's part of the text */
    char text[SPEC_TEXT_MAX + 1];
    struct spec_setting settings[SPEC_OPTIONS]; /* the user's own */
};

/* Checks the syntax too, so that what is appended later cannot be blamed for a mistake. */
int request_init(struct request *request, const char *spec, struct why *why);
/* Has a table that names no period start afresh after that long, unless it is 0. */
void request_add_period(struct request *request, uint64_t nsec);
/* Asks for tables that can be added to those of other hosts. */
void request_add_partial(struct request *request);
/* Appends the settings that watching needs.  tree is a process id, or 0.  roomy asks for a
 * buffer that outlasts a stall of the disk, unless the user chose one. */
int request_add_settings(struct request *request, pid_t tree, bool roomy, struct why *why);
/* Stores it in the current context. */
int request_store(const struct request *request, struct why *why);

#endif
