/* probe.h - a kind of event, and where the engine learns of them: the kernel or a recording. */
#ifndef KTRACE_SCHEMA_PROBE_H
#define KTRACE_SCHEMA_PROBE_H

#include "spec/named.h"

#include <pcp/event.h>
#include <stdatomic.h>

/* Tracing system calls sees those that carry the events, and would feed on itself. */
enum probe_echo {
    PROBE_NO_ECHO,
    PROBE_ECHOES_SERVERS, /* a system call: left out for the agent and pmcd */
    PROBE_ECHOES_ALL,     /* one that moves data or waits: left out for the subscriber too */
};

struct probe {
    struct pmev_layout *layout;
    uint32_t id; /* small, and unique among the probes in use */
    enum probe_echo echo;
    const struct collection *collection; /* if its events are the objects that a scan finds */
    const struct pairing
        *spans;          /* if they are spans that were finished before they were recorded */
    atomic_uint holders; /* its source may free it once this is 0 */
};

/* The probe is lent until the call that it is part of returns; hold it to keep it. */
typedef int probe_found_fn(void *context, struct probe *probe, struct why *why);

/* The field of recorded events that came from several hosts.  A probe may have a "host" too. */
#define PROBE_HOST "HOST"

/* A field that says whether an event ran in an interrupt, and its text if it did not. */
#define PROBE_INTERRUPT "interrupt"
#define PROBE_NO_INTERRUPT "none"
/* A field with the running task's name, or else the kind of interrupt: "<softirq>". */
#define PROBE_ORIGIN "ORIGIN"

/* Whether a probe always sends PROBE_INTERRUPT, as it says that one task has acted on another. */
bool probe_tells_of_interrupts(const char *probe);

#define KEY_NAME_SIZE 64

/* A key for statistics that is the name of what an integer field stands for. */
struct key_namer {
    const char *key;
    const char *needs; /* which probes have it, for people */
    /* Returns false if the number has no name.  It is called once for each row. */
    bool (*write)(const void *context, uint64_t number, char text[KEY_NAME_SIZE]);
    struct key_origin {
        const char *probes, *field; /* a glob, and the field that those probes have it in */
    } origins[3];                   /* up to an empty one */
    const void *context;
    bool (*read)(const char *text, uint64_t *number); /* the reverse of write; may be NULL */
};

struct probe_source {
    void *context;
    const pmID *common; /* PMEV_COMMONS of them */
    /* Calls found for each match and fails if there is none.  why->at counts from text. */
    int (*resolve)(void *source, const char *text, probe_found_fn *found, void *context,
                   struct why *why);
    /* Gives the field that holds an event's stack. */
    int (*stack_field)(void *source, enum spec_stack stack, struct pmev_field *field,
                       struct why *why);
    /* Sets the PMID of a field that the engine has made up, such as a span's duration.  Without
     * this, such fields are anonymous. */
    int (*name_field)(void *source, struct pmev_field *field, struct why *why);
    /* Gives a probe's format file, for the caller to free, or NULL.  It may be NULL itself. */
    char *(*format_text)(void *source, const char *probe);
    named_find_fn *find_spans;      /* without this, spans:NAME means only the ready-made ones */
    const struct key_namer *namers; /* up to an empty one; may be NULL */
};

/* Gives a field that the engine has made up its PMID. */
int probe_name_field(const struct probe_source *source, struct pmev_field *field, struct why *why);
/* As pmev_layout_new(), with the source's common parameters. */
int probe_lay_out(const struct probe_source *source, const char *probe,
                  const struct pmev_field *fields, size_t count, struct pmev_layout **out,
                  struct why *why);

static inline void probe_hold(struct probe *probe)
{
    atomic_fetch_add(&probe->holders, 1);
}

static inline void probe_release(struct probe *probe)
{
    atomic_fetch_sub(&probe->holders, 1);
}

#endif
