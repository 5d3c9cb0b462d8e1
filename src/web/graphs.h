/* graphs.h - sampled metrics, as a line for each instance.  A counter is shown as its rate. */
#ifndef KTRACE_WEB_GRAPHS_H
#define KTRACE_WEB_GRAPHS_H

#include "web/picture.h"

#define GRAPHS_MAX 8
#define GRAPH_LINES_MAX 1024
#define GRAPH_LINES_SHOWN 10

struct point {
    uint64_t nsec;
    double value; /* a counter's rate since the point before; NAN breaks the line */
    pmAtomValue read;
    bool was_read; /* otherwise it is only a break */
};

struct line {
    int instance;
    char *name;      /* NULL if the metric has no instances */
    bool is_chosen;  /* if none is, the highest are shown */
    double previous; /* the last value, in plain units */
    struct point *points;
    size_t count, capacity;
    size_t next, past; /* for samples.c */
};

struct graph {
    char *metric;
    pmDesc desc;
    struct line *lines;
    size_t nlines;
    int instances; /* the most that it has had */
    int error;     /* of the last sample, or 0 */
};

struct graphs { /* set the first three, and leave the rest zero */
    /* Returns text that the caller frees, or NULL. */
    char *(*instance_name)(void *context, pmInDom indom, int instance, uint64_t nsec);
    void *context;
    size_t points_max; /* a line that reaches this loses its older half; many lines share ten times
                          it */
    struct graph list[GRAPHS_MAX];
    size_t count;
};

/* Adding one that is there, or removing one that is not, does nothing. */
int graphs_add(struct graphs *graphs, const char *metric, const pmDesc *desc, struct why *why);
void graphs_remove(struct graphs *graphs, const char *metric);
struct graph *graphs_find(struct graphs *graphs, const char *metric); /* or NULL */
void graphs_clear(struct graphs *graphs);

/* Takes what a result has for any graph, unless that has had later values.  No sets is a break. */
int graphs_take(struct graphs *graphs, uint64_t nsec, pmValueSet *const *sets, int count);
/* The last point before that time, or else the first. */
size_t line_first_point(const struct line *line, uint64_t nsec);
/* Writes the member "charts".  A point is [place, least, most], or null for a break. */
void graphs_write(const struct graphs *graphs, const struct view *view, struct output *out);

#endif
