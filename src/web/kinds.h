/* kinds.h - what the page needs to know about each shape of record, found out when it is first
 * seen.  A kind lasts for as long as the server does. */
#ifndef KTRACE_WEB_KINDS_H
#define KTRACE_WEB_KINDS_H

#include "schema/format/naming.h"
#include "schema/glossary.h"
#include "schema/hosts.h"
#include "schema/shapes.h"

#define KIND_NO_FIELD SIZE_MAX

struct kind_field {
    char *metric, *name;
    const struct naming_style *style;
};

/* What a record says of the states of threads. */
enum kind_role { ROLE_NONE, ROLE_WAIT, ROLE_LONG_WAIT, ROLE_SWITCH, ROLE_WAKING };

/* clang-format off */
#define KIND_PLACES(ROW)                                                                           \
    ROW(age_ns) ROW(duration_ns) ROW(blocked_ns) ROW(throttled_ns) ROW(ran_ns) ROW(pid) ROW(comm)  \
    ROW(prev_pid) ROW(prev_comm) ROW(prev_state) ROW(next_pid) ROW(next_comm) ROW(next_prio)
/* clang-format on */
#define KIND_AS_PLACE(name) PLACE_##name,
enum kind_place { KIND_PLACES(KIND_AS_PLACE) PLACES };

struct kind {
    const struct shape *shape;
    uint16_t number, probe_number; /* the second is that of the first kind with this probe */
    const char *title;             /* the probe's name, shortened */
    bool is_run;                   /* it is of spans:cpu, so a CPU has one at a time */
    bool is_task;                  /* its spans are better known by their task than their probe */
    enum kind_role role;
    size_t host, stack, places[PLACES]; /* which field each is, or KIND_NO_FIELD */
    char *format_text;                  /* this and the next two may be NULL */
    struct format *format;
    struct naming *naming;
    struct kind_field fields[];
};

struct kinds {
    struct glossary glossary; /* of the records that come next */
    struct hosts hosts;
    struct shapes shapes;
    struct kind *list[SHAPES_MAX];
    size_t count;
};

/* Zero it beforehand. */
void kinds_init(struct kinds *kinds);
void kinds_clear(struct kinds *kinds);
/* shape is one of kinds->shapes.  Returns NULL if there is no memory. */
const struct kind *kinds_of(struct kinds *kinds, struct shape *shape);

/* Lends the name of a parameter that has been seen, or gives NULL and PM_TYPE_UNKNOWN. */
const char *kinds_metric(const struct kinds *kinds, pmID pmid, int *type);
/* Knows the records that have been seen, and asks nobody. */
struct glossary kinds_glossary(struct kinds *kinds);

/* The number of a record's host, or 0 unless there are several. */
static inline unsigned kinds_host(struct kinds *kinds, const struct kind *kind,
                                  const struct shaped *record)
{
    return kind->host == KIND_NO_FIELD ? 0
                                       : hosts_number(&kinds->hosts, &record->fields[kind->host]);
}

#endif
