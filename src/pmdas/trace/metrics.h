/* metrics.h - the namespace as one client may see it: the fixed metrics, and families of names
 * that are made on demand. */
#ifndef KTRACE_METRICS_H
#define KTRACE_METRICS_H

#include "pmdas/trace/fixed.h"
#include "pmdas/trace/values.h"

struct metric {
    const char *name;
    pmDesc desc;
    const struct fixed *fixed; /* one of these two is set */
    const struct family *family;
    const struct definition *definition; /* what it shows, if it shows one */
    const char *base; /* if not, the spec of its events, unless its name is a tracepoint's */
    bool readable;    /* some names are there for all to see, read or not */
};

/* One client's request. */
struct request {
    struct agent *agent;
    struct client *client;
    uint64_t deadline; /* monotonic: wait no longer for anything to start */
};

/* As service_refresh(), but only once for a request. */
void request_refresh(const struct request *request);

typedef void metrics_name_fn(void *context, const char *name);
typedef int metrics_instance_fn(void *context, int instance, const char *name);

/* The names below one prefix.  All but the first three members may be NULL. */
struct family {
    const char *prefix;
    /* Fills in what metric->name implies; desc starts as a singular instant value.  A client that
     * may not see the name gets PM_ERR_PERMISSION, and so does not learn whether it exists. */
    int (*describe)(const struct request *request, struct metric *metric);
    void (*help)(const struct metric *metric, bool one_line, char *text, size_t size);
    /* Whether a name that can be described is real, and so may be given a PMID. */
    bool (*exists)(const struct request *request, const char *name);
    /* Visits the names that are listed, which can be fewer than those that resolve. */
    void (*walk)(const struct request *request, metrics_name_fn *visit, void *context);
    /* Visits the names below one that has nothing listed below it. */
    void (*walk_unlisted)(const struct request *request, const char *parent, metrics_name_fn *visit,
                          void *context);

    /* These get only a metric that the client may read, and store only an administrator. */
    /* With this, a fetch comes in two parts, of which only the first may wait. */
    int (*ready)(const struct request *request, const struct metric *metric);
    int (*fetch)(const struct request *request, const struct metric *metric, struct values *values);
    int (*store)(const struct request *request, const struct metric *metric, const char *text,
                 struct why *why);
    int (*instances)(const struct request *request, const struct metric *metric,
                     metrics_instance_fn *visit, void *context);
    /* As instances, with each one's labels as a JSON object in place of its name. */
    int (*labels)(const struct request *request, const struct metric *metric,
                  metrics_instance_fn *visit, void *context);
    /* Whether it shows a client in a container only what is that container's. */
    bool narrows;
};

extern const struct family field_family, probe_family, spans_family, stats_family, stream_family;
extern const struct family function_family, objects_family;

const struct family *metrics_family(size_t index); /* NULL after the last */
pmID metrics_events(const struct agent *agent);    /* of trace.events */
/* Whether the client may read a definition, which may be NULL. */
bool metrics_may_read(struct client *client, const struct definition *definition);

/* Refuses the values of a family that does not narrow, to a client in a container. */
int metrics_confine(const struct request *request, const struct metric *metric);

/* Lends what is in *metric until the definitions next change. */
int metrics_find(const struct request *request, pmID pmid, struct metric *metric);
int metrics_resolve(const struct request *request, const char *name, pmID *pmid);
void metrics_walk(const struct request *request, metrics_name_fn *visit, void *context);
/* Lends the text until the next call. */
const char *metrics_help(struct agent *agent, const struct metric *metric, bool one_line);

/* An instance domain is numbered after one of the metrics that have it, whose family lists it. */
int metrics_indom(const struct request *request, const char *owner, pmInDom *indom);
int metrics_instances(const struct request *request, pmInDom indom, metrics_instance_fn *visit,
                      void *context);
int metrics_labels(const struct request *request, pmInDom indom, metrics_instance_fn *visit,
                   void *context);

#endif
