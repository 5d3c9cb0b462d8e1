/* graphs.h - sampled metrics, as a line for each instance.  A counter is kept as its rate. */
#ifndef KTRACE_WEB_GRAPHS_H
#define KTRACE_WEB_GRAPHS_H

#include "web/picture.h"

#define GRAPHS_MAX 8
#define GRAPH_LINES_MAX 10

struct point {
    uint64_t nsec;
    double value; /* NAN breaks the line */
};

struct line {
    int instance;
    char *name;            /* NULL if the metric has no instances */
    struct point previous; /* as it was read; its time is 0 after a break */
    struct point *points;
    size_t count, capacity;
};

struct graph {
    char *metric;
    pmDesc desc;
    struct line lines[GRAPH_LINES_MAX];
    size_t nlines;
    int instances; /* the most that it has had */
};

struct graphs { /* set the first three, and leave the rest zero */
    /* Returns text that the caller frees, or NULL. */
    char *(*instance_name)(void *context, pmInDom indom, int instance, uint64_t nsec);
    void *context;
    size_t points_max; /* a line that reaches this loses its older half */
    struct graph list[GRAPHS_MAX];
    size_t count;
};

/* Adding one that is there, or removing one that is not, does nothing. */
int graphs_add(struct graphs *graphs, const char *metric, const pmDesc *desc, struct why *why);
void graphs_remove(struct graphs *graphs, const char *metric);
void graphs_clear(struct graphs *graphs);

/* Takes what a result has for any graph, unless that has had later values.  No sets is a break. */
int graphs_take(struct graphs *graphs, uint64_t nsec, pmValueSet *const *sets, int count);
/* Writes the member "charts".  A point is [place, least, most], or null for a break. */
void graphs_write(const struct graphs *graphs, const struct view *view, struct output *out);

#endif
