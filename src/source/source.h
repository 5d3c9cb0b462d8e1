/* source.h - where records come from: tracefs, BPF, a scan of objects or an archive.
 *
 * A source resolves names to probes, and serves some or all of a plan as a run.  A run is prepared,
 * started, connected to any number of pipelines, polled, and stopped.  A source keeps its own
 * locks.  The comment on each group of operations says which thread calls it, and any operation
 * that a source has no use for is NULL. */
#ifndef KTRACE_SOURCE_SOURCE_H
#define KTRACE_SOURCE_SOURCE_H

#include "engine/pipeline.h"
#include "source/dynamic/kprobe_counts.h"
#include "source/resolved_probes.h"
#include "symbols/view.h"

#include <stdio.h>

/* Slow work on the kernel is done in turns of this length, so that other work comes between. */
#define SOURCE_TURN_NSEC (20 * CLOCK_MSEC)

/* Each source adds its own part to these. */
struct source_counts {
    _Atomic uint64_t instances, probes, probe_misses, functions;
};

/* What the live sources share. */
struct source_host {
    struct capture *capture;
    struct catalog *catalog;
    struct ring_account *account; /* reserve the kernel's buffers here */
    struct kprobe_counts *kprobes;
    struct source_counts counts;
};

struct source { /* the first member of a source's own struct */
    const struct source_ops *ops;
    struct source_host *host;
    /* A source that learns of losses late lowers this wall time to the last that it is sure of. */
    _Atomic uint64_t horizon;
};

struct source_request {
    struct plan *plan;
    int viewer;         /* the process whose paths the spec means, or 0 */
    int tree;           /* a process, by our id for it, or 0 */
    bool definition;    /* the spec has a name */
    bool checking;      /* it will only be prepared */
    bool is_humbled;    /* a run that may_yield has failed to start */
    bool is_counted;    /* its probes are from resolve_counted, so no other source can serve it */
    bool recording;     /* it is a flight recorder, which gives events only in snapshots */
    char *notes, *spec; /* if it persists: a directory that is named for it, and its text */
};

struct source_probe {
    const struct rule *rules; /* the plan's, for one probe */
    /* Set by start, if the events come through the capture; it then needs the capture's lock. */
    struct tap *tap;
};

struct source_run { /* the first member of a source's own struct */
    struct source *source;
    struct source_request request;
    struct source_probe *probes; /* the part of the plan that is this run's */
    size_t nprobes;
    size_t stages;      /* how many of the plan's first stages it runs itself; set by prepare */
    unsigned sifts;     /* STAGE_BITs of later ones that it uses to drop some events early */
    bool is_whole;      /* the source has said that it serves the whole plan by itself */
    bool may_yield;     /* set by prepare: if it fails to start, the plan is shared out again */
    atomic_bool broken; /* set it when a probe has left the kernel, to be started afresh */
};

/* How far one reader has got in a flight recorder; all zero to start with. */
struct source_position {
    uint64_t until;                          /* on the source's own clock */
    uint64_t complete_since, complete_until; /* wall times */
};

struct source_snapshot {
    const struct plan *plan; /* the reader's, which the pipeline has */
    struct pipeline *pipeline;
    struct source_position position;
    const atomic_bool *cancelled;

    /* A recorder may have two runs.  The first sets the rest of these, and calls the other's
     * operation, which has the first's events played before each of its own. */
    struct source_run *other;
    uint64_t until; /* on the boot clock */
    void (*play_until)(void *context, struct producer *producer, uint64_t nsec);
    void *context;
};

struct source_ops {
    const char *name;
    size_t size, run_size; /* of its own structs, which are given to it zeroed */
    bool knows_tasks;      /* its records need no task table */

    int (*init)(struct source *source, struct why *why);
    void (*clear)(struct source *source); /* also after init has failed; all runs have stopped */

    /* Any number of jobs call these at once.  They may be slow, and hold up only their own job. */

    /* Starts to feed the task table, unless it has already. */
    int (*follow_tasks)(struct source *source, struct why *why);
    /* Why it can serve nothing on this machine, or NULL. */
    const char *(*lacks)(struct source *source);
    /* The first source that knows a text resolves and lists it. */
    bool (*knows)(const char *text);
    int (*resolve)(struct source *source, const char *text, struct viewpoint from,
                   probe_found_fn *found, void *context, struct why *why);
    /* The same for the functions of a spec that is_functions, which it must then serve whole.
     * earlier has what the same spec has resolved so far. */
    int (*resolve_counted)(struct source *source, const char *text, struct viewpoint from,
                           const struct resolved_probes *earlier, probe_found_fn *found,
                           void *context, struct why *why);
    /* Calls source_describe() for each match. */
    int (*list)(struct source *source, const char *pattern, int viewer, FILE *out, struct why *why);
    /* Each source is asked in turn with no probe, for whether it serves the whole plan by itself.
     * If none does, each probe goes to the first that serves it. */
    bool (*serves)(const struct source *source, const struct source_request *request,
                   const struct probe *probe);
    /* Fails, with the reason, where it would not serve the whole plan. */
    int (*explain)(struct source *source, const struct source_request *request, struct why *why);
    /* Refuses what it cannot do, and changes nothing in the kernel.  A check ends here. */
    int (*prepare)(struct source_run *run, struct why *why);
    /* Does ahead of start() what is slow and needs no task table, while that is first made. */
    void (*warm_up)(struct source_run *run);
    /* Once this returns, no event is missed.  It may give up once *cancelled is set. */
    int (*start)(struct source_run *run, const atomic_bool *cancelled, struct why *why);
    /* Gives the pipeline what a recorder has had since the position, and moves that on. */
    int (*snapshot)(struct source_run *run, struct source_snapshot *snapshot, struct why *why);

    /* For records that do not come through a tap.  Each must be quick.  The pipeline has the plan
     * from before the first until after the second, and is not locked. */
    int (*connect)(struct source_run *run, struct pipeline *pipeline);
    void (*disconnect)(struct source_run *run, struct pipeline *pipeline);

    /* The reader's thread calls this before each take.  It may wait until a monotonic deadline. */
    int (*poll)(struct source_run *run, struct pipeline *pipeline, uint64_t deadline,
                struct why *why);
    /* It calls this to learn why the events may not be all that was meant, a line for each reason.
     * It may wait likewise. */
    void (*notes)(struct source_run *run, uint64_t deadline, FILE *out);

    /* The service's own thread calls these, so each does a few tens of milliseconds at most. */

    /* Undoes as much of prepare and start as was done.  The run is freed afterwards. */
    void (*stop)(struct source_run *run);
    /* Returns the monotonic time at which to call it again; it is also called after each change. */
    uint64_t (*tend)(struct source *source);
    /* Does one slow thing that could wait for a quiet moment.  Returns false if none was left. */
    bool (*tidy)(struct source *source);
};

/* The most that one stream's buffers may take: a quarter of the room that is left, so that later
 * ones have some.  held is what they have reserved already. */
size_t source_buffer_share(const struct ring_account *account, size_t held);
/* Halves *bytes, the size of each CPU's buffer, until all of them fit within most and that share,
 * or it is the least.  Then it reserves them. */
int source_reserve_buffers(struct ring_account *account, size_t cpus, size_t least, size_t most,
                           size_t *bytes, struct why *why);
/* As plan_stacks_of(), for all the probes of a run. */
unsigned source_run_stacks(const struct source_run *run);
/* Refuses a plan that asks about the running task, where its ids would not be ours. */
int source_check_uses(const struct plan *plan, struct why *why);
/* The boot time after which a snapshot's events are, for a recorder that started at another. */
uint64_t source_snapshot_after(const struct source_snapshot *snapshot, uint64_t started);

/* Writes "probe: NAME" and a description, which it frees.  NULL means that there is none. */
void source_describe(FILE *out, const char *name, char *description);
/* The same for probes that are not described, whose names are each on a line. */
void source_name_all(FILE *out, const char *names);

#endif
