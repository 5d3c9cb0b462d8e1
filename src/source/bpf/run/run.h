/* run.h - the BPF source and its runs, for the files that make it up.
 *
 * Locks are taken in this order: a recorder's snapshot_lock, the source's, the capture's, a run's,
 * a pipeline's. */
#ifndef KTRACE_SOURCE_BPF_RUN_RUN_H
#define KTRACE_SOURCE_BPF_RUN_RUN_H

#include "source/bpf/functions/function_hooks.h"
#include "source/bpf/hooks/shared_hook.h"
#include "source/bpf/run/cgroup_names.h"
#include "source/bpf/run/mailbox.h"
#include "source/bpf/syscalls/call_hooks.h"
#include "source/capture/capture.h"
#include "source/source.h"

struct retired_hooks {
    struct function_hooks *hooks;
    struct retired_hooks *next;
};

struct bpf_source {
    struct source source;
    pthread_mutex_t examining; /* guards the next four, which never change once examined */
    bool is_examined, is_usable;
    struct kernel kernel;
    struct why lack;

    struct fair_lock lock; /* guards all that is in the kernel */
    _Atomic uint32_t last_id;
    struct bpf_run *runs; /* changed under the capture's lock too */
    struct call_group *groups;
    struct shared_hook *hooks;
    struct retired_hooks *retired; /* of runs that have stopped */
    struct cgroup_names cgroups;
    uint64_t probes; /* its share of the count of those that are on */

    struct mailbox mailbox;
    struct tap tap;
    struct tap_ring ring;
    uint64_t last_message_at;
};

/* What has been taken from one of a table's areas. */
struct taken_rows {
    uint64_t *words; /* for each row in the order that they came: its count, and each sum */
    size_t count;
};

struct run_site {
    struct shared_array areas;
    struct taken_rows *taken; /* for each area */
    struct shared_hook *hook; /* NULL for the system calls' and the functions' */
};

struct sweep {
    uint64_t key[SPEC_KEYS_MAX + 2];
    bool has_key;
    uint64_t before; /* starts before this boot time are being given up; 0 if none are */
    uint64_t began, unheld;
};

struct bpf_run {
    struct source_run run;
    struct compiled *compiled;
    struct run_site *sites; /* as in compiled */
    struct shared_array control;
    int spans;                                /* a map, or -1 */
    size_t reserved;                          /* of the kernel's memory */
    struct function_hooks *_Atomic functions; /* NULL until they are all attached */
    struct retired_hooks *retirement;         /* made in advance, as stopping cannot fail */
    struct call_group *group;
    unsigned slot;
    struct capture_needs needs;
    uint64_t started_at; /* on the boot clock */
    struct sweep sweep;
    _Atomic uint64_t given_up; /* by that, and not yet reported */
    bool is_listed;
    struct bpf_run *next;

    pthread_mutex_t lock;        /* guards what follows, and what has been taken */
    struct pipeline **pipelines; /* changed under the capture's lock too */
    size_t npipelines;
    _Atomic uint64_t harvested_to;                      /* a wall time */
    uint64_t counters[AREA_COUNTERS], skipped, crowded; /* the totals when last reported */
};

static inline struct bpf_source *run_source(const struct bpf_run *run)
{
    return (struct bpf_source *)run->run.source;
}

static inline struct control *run_control(const struct bpf_run *run)
{
    return shared_array_at(&run->control, 0);
}

/* run.c.  These need the source's lock. */
int run_start(struct bpf_run *run, struct why *why);
void run_stop(struct bpf_run *run); /* undoes as much as was done */
struct piece run_piece(const struct bpf_run *run, size_t site);
/* Learns what the kernel has missed of all the runs' kprobes.  Returns whether they have any. */
bool run_count_misses(struct bpf_source *source);
/* The rest do not.  This comes after run_start(), and can take seconds. */
int run_attach_functions(struct bpf_run *run, const atomic_bool *cancelled, struct why *why);
/* For the service's thread.  Returns false if no run has left anything to take down. */
bool run_close_some_retired(struct bpf_source *source);
int run_reserve(struct bpf_source *source, size_t bytes, size_t *reserved, struct why *why);
uint64_t run_skipped(const struct bpf_run *run);

/* sweep.c.  Needs the source's lock.  Returns whether it has more to do. */
bool sweep_spans(struct bpf_run *run);

/* messages.c.  The first two need the source's lock. */
int messages_open(struct bpf_source *source, struct why *why);
void messages_close(struct bpf_source *source);
/* The task and bytes of an image, but not its time.  Leaves the kernel a verdict on the cgroup. */
void messages_describe(const struct bpf_run *run, const struct image *image,
                       char cgroup[PROCFS_CGROUP_SIZE], struct pmev_event *event);
void messages_judge_cgroup(void *run, uint64_t id, const char *path);

/* The event or span that a message stands for.  It points into itself. */
struct rebuilt {
    const struct rule *rule;
    struct pmev_event event, end;
    char cgroups[2][PROCFS_CGROUP_SIZE];
    union {
        struct span_head head;
        char bytes[SPAN_BYTES_MAX];
    };
};

/* Adds offset to its times, and may change the message.  Returns false if it is malformed. */
bool messages_rebuild(const struct bpf_run *run, const struct outcome *outcome,
                      struct message *message, uint64_t offset, struct rebuilt *out);

/* harvest.c.  These need the run's lock. */
/* Gives the pipelines all that the kernel has counted since the last time. */
void harvest(struct bpf_run *run);
/* Has the least and greatest of each row start afresh, for a pipeline that is new. */
void harvest_forget_extremes(struct bpf_run *run);
/* Needs no lock. */
uint64_t harvest_total(const struct bpf_run *run, enum area_counter counter);
/* The rest take the lock themselves.  This is for the capture, before it offers an event. */
void harvest_before_event(struct bpf_run *run, uint64_t wall);
/* Keeps a window's steps up to date, and empties a table that has
 * had no room, which may take 30 ms. */
void harvest_tend(struct bpf_run *run);

#endif
