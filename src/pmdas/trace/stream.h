/* stream.h - one event metric as one context reads it. */
#ifndef KTRACE_STREAM_H
#define KTRACE_STREAM_H

#include "pmdas/trace/client.h"
#include "pmdas/trace/metrics.h"

/* A text that has been stored in a stream, and what it was found to be. */
struct stream_spec {
    char *text; /* NULL if there is none */
    enum spec_kind kind;
    bool has_probes, has_tree, is_functions;
};

struct stream {
    pmID pmid;
    char *name; /* the metric's, once it has been admitted */
    struct subscription *subscription;
    struct stream_spec spec;    /* the last store that was accepted */
    struct stream_spec storing; /* one that is being applied */
    bool changing;              /* the outcome of a start has yet to be collected */
    bool journaled;             /* whether the journal has been asked about it, or told */
    bool has_volume;            /* its reader is a pmlogger that is sent each stack once */
    int error;                  /* for the next fetch */
    struct stream *next;
};

/* Leaves out the text.  One that does not parse is taken for an empty one. */
struct stream_spec stream_classify(const char *text);

struct stream *stream_find(const struct client *client, pmID pmid);
/* Finds it, or makes one that has not been started.  Returns NULL if there is no memory. */
struct stream *stream_open(struct agent *agent, struct client *client, pmID pmid);
void stream_close(struct agent *agent, struct client *client, struct stream *stream);

/* These take an event metric that the client may use.  A fetch starts it if it is not running. */
int stream_store(const struct request *request, const struct metric *metric, const char *spec,
                 struct why *why);
int stream_fetch(const struct request *request, const struct metric *metric, struct values *values);
/* The first part of a fetch: if it succeeds, take from the subscription. */
int stream_run(const struct request *request, const struct metric *metric, struct stream *stream);

/* Collects the outcome of a change.  Returns whether that is still pending. */
bool stream_settle(struct agent *agent, struct client *client, struct stream *stream);
/* Brings every reader of a definition into line with its new self. */
void stream_redefined(struct agent *agent, const char *name);

#endif
