/* scope.c - finds the threads of a tree, and follows it. */
#include "source/perf/roots.h"

#include "base/array.h"
#include "base/procfs.h"
#include "base/threads.h"
#include "source/dynamic/dynamic_probe.h"
#include "source/source.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define CHANGES_RING_BYTES (256 << 10) /* for each CPU, where there is room */
#define CHASE_NSEC (2 * CLOCK_SEC) /* after threads that are born while others are being opened */

/* A quarter of the descriptors are kept for the rest of the agent. */
static int raise_descriptor_limit(void)
{
    struct rlimit limit = { 0 };

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur > INT32_MAX ? INT32_MAX : (int)(limit.rlim_cur - limit.rlim_cur / 4);
}

struct perf_scope *perf_scope_new(int tree, struct ring_account *account)
{
    struct perf_scope *scope = calloc(1, sizeof(*scope));
    struct why ignored;

    if (!scope)
        return NULL;
    scope->tree = tree;
    scope->account = account;
    scope->ncpus = (int)procfs_cpus();
    scope->most_fds = raise_descriptor_limit();
    scope->lost = calloc((size_t)scope->ncpus, sizeof(uint64_t));
    if (scope->lost &&
        perf_scope_add(scope, &(struct perf_scope_event){ .name = "following the tasks" },
                       &ignored) >= 0)
        return scope;
    perf_scope_free(scope);
    return NULL;
}

static int add_user_probe(struct perf_scope *scope, const struct perf_scope_event *event)
{
    const struct dynamic_probe *probe = event->user;

    if (probe->left_out && !scope->left_out && !(scope->left_out = strdup(probe->left_out)))
        return -ENOMEM;
    return sightings_expect(&scope->sightings, probe->file->fd, probe->name)
               ?: anchors_add_event(&scope->anchors, event->attributes.config);
}

int perf_scope_add(struct perf_scope *scope, const struct perf_scope_event *event, struct why *why)
{
    struct perf_scope_event *events = grow(scope->events, scope->nevents, sizeof(*events));

    if (!events)
        return why_no_memory(why);
    scope->events = events;
    struct perf_scope_event *copy = &events[scope->nevents++];
    *copy = *event;
    copy->name = strdup(event->name);
    copy->filter = event->filter && *event->filter ? strdup(event->filter) : NULL;
    if (!copy->name || (event->user && add_user_probe(scope, event) < 0))
        return why_no_memory(why);
    return 0;
}

static void adopt_process(struct perf_scope *scope, int pid)
{
    bool has_file = !procfs_is_held_command(pid) && sightings_scan(&scope->sightings, pid);

    if (scope->swaps)
        anchors_adopt(&scope->anchors, pid, has_file);
}

static void apply(void *context, const struct change *change);

static void note_heir(void *context, const struct change *change)
{
    if (change->kind == CHANGE_FORK && !roots_find(context, change->tid))
        roots_add(context, change->tid);
    apply(context, change);
}

static bool is_covered(struct perf_scope *scope, int tid)
{
    if (scope->is_starting && scope->roots && !roots_find(scope, tid)) {
        scope->is_starting = false; /* as a change can have more threads opened */
        changes_take(&scope->changes, perf_now(), note_heir, scope);
        scope->is_starting = true;
    }
    return roots_find(scope, tid) != NULL;
}

static void open_if_new(void *context, int tid)
{
    struct perf_scope *scope = context;
    struct procfs_task task;

    if (scope->failure || is_covered(scope, tid))
        return;
    if (scope->roots)
        scope->has_doubles = true;
    scope->new_roots++; /* even if it has ended, as it may have left a successor */
    int code = roots_open(scope, tid);
    if (code < 0 && code != -ESRCH)
        scope->failure = code;
    if (code >= 0 && scope->sightings.count && procfs_read_task(tid, &task)) {
        const struct root *first = roots_find(scope, task.pid);
        if (task.pid == tid || !first || !first->count) /* or its first thread has ended */
            adopt_process(scope, task.pid);
    }
}

/* A thread that is born to one that is still to be opened inherits nothing, so this looks again
 * until it finds none.  A listing can skip a thread as others end, so where any have come it takes
 * three such looks.  Returns 1 if there was no time for that. */
static int open_tree(struct perf_scope *scope, int tree, uint64_t patience)
{
    uint64_t deadline = NEVER;

    for (int round = 0, looks = 1; looks > 0; round++) {
        scope->new_roots = 0;
        int code = procfs_walk_tree(tree, open_if_new, scope);
        if (code < 0 || scope->failure)
            return code < 0 ? code : scope->failure;
        if (!round)
            deadline = clock_now(CLOCK_MONOTONIC) + patience;
        else if (!scope->new_roots)
            looks--;
        else if (clock_now(CLOCK_MONOTONIC) < deadline)
            looks = 3;
        else
            return 1;
    }
    return 0;
}

static void adopt_if_process(void *scope, int tid)
{
    struct procfs_task task;

    if (procfs_read_task(tid, &task) && task.pid == tid)
        adopt_process(scope, tid);
}

static void scan_if_needed(void *context, int pid)
{
    struct perf_scope *scope = context;

    if (sightings_might_gain(&scope->sightings, pid) && pid != getpid())
        sightings_scan(&scope->sightings, pid);
}

static void note_lapse(struct perf_scope *scope, int pid)
{
    scope->lapsed_pid = pid;
    scope->lapses++;
}

/* perf takes its events off a task that runs a set-user-ID program, and calls that an exit. */
static void mend_if_alive(struct perf_scope *scope, const struct change *end)
{
    struct perf_event_attr test = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

    test.disabled = 1;
    int fd = perf_open(&test, end->tid, PERF_EVERY);
    if (fd < 0)
        return;
    close(fd);
    roots_close_ended(scope);
    struct root *root = roots_find(scope, end->tid);
    if (root) {                       /* its heirs still use it */
        HASH_DEL(scope->roots, root); // NOLINT(clang-analyzer-*): it cannot follow uthash
        root->tid = -root->descriptors->fd;
        HASH_ADD_INT(scope->roots, tid, root);
    }
    scope->failure = 0;
    open_tree(scope, end->pid, 0);
    note_lapse(scope, end->pid);
}

static void apply(void *context, const struct change *change)
{
    struct perf_scope *scope = context;

    if (change->kind == CHANGE_MAP && !change->inode)
        return;
    bool is_file = change->kind == CHANGE_MAP && (scope->tree || change->pid != getpid()) &&
                   sightings_note(&scope->sightings, change->pid, change->inode, change->path);
    int harmed = scope->swaps ? anchors_apply(&scope->anchors, change, is_file) : 0;

    if (harmed)
        note_lapse(scope, harmed);
    if (change->kind == CHANGE_EXIT && scope->tree)
        mend_if_alive(scope, change);
    if (change->kind == CHANGE_LOSS) {
        scope->is_blind = true;
        if (scope->swaps) {
            procfs_walk_tree(scope->tree, adopt_if_process, scope);
            note_lapse(scope, scope->tree);
        }
    }
}

/* On the whole machine there is nothing to follow once each file has been seen. */
static bool take_changes(struct perf_scope *scope)
{
    pthread_mutex_lock(&scope->lock);
    bool more = changes_take(&scope->changes, perf_now(), apply, scope);
    for (size_t i = 0; !scope->tree && !scope->sightings.unseen && i < scope->roots->count; i++)
        if (scope->roots->descriptors[i].event == CHANGES)
            ioctl(scope->roots->descriptors[i].fd, PERF_EVENT_IOC_DISABLE, 0);
    pthread_mutex_unlock(&scope->lock);
    return more;
}

static void note_progress(struct perf_scope *scope, uint64_t until)
{
    pthread_mutex_lock(&scope->progress_lock);
    scope->followed_to = until;
    pthread_cond_broadcast(&scope->progress);
    pthread_mutex_unlock(&scope->progress_lock);
}

static void *follow(void *context)
{
    struct perf_scope *scope = context;
    struct pollfd waits[scope->ncpus + 1], *wake = &waits[scope->ncpus];

    for (int cpu = 0; cpu < scope->ncpus; cpu++)
        waits[cpu] = (struct pollfd){ scope->changes.rings[cpu].fd, POLLIN, 0 };
    *wake = (struct pollfd){ scope->wake, POLLIN, 0 };
    while (!scope->is_stopping) {
        uint64_t now = clock_now(CLOCK_MONOTONIC);
        bool more = take_changes(scope);

        note_progress(scope, now);
        if (poll(waits, (nfds_t)scope->ncpus + 1, more ? 0 : -1) > 0 && wake->revents)
            eventfd_read(scope->wake, &(eventfd_t){ 0 });
    }
    return NULL;
}

/* It is tried on a CPU where that will do, as an event on a thread can take a grace period. */
static bool is_accepted(const struct perf_scope *scope, struct perf_event_attr attributes)
{
    attributes.disabled = 1;
    int fd = scope->tree ? -ENODEV : perf_open(&attributes, PERF_EVERY, sched_getcpu());
    if (fd == -ENODEV)
        fd = perf_open(&attributes, 0, PERF_EVERY);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

/* From Linux 6.12 an inherited event may ask for its count in samples, and that stops the swaps
 * that anchors.h describes. */
static int prepare_changes(struct perf_scope *scope)
{
    struct perf_scope_event *event = &scope->events[CHANGES];
    struct perf_event_attr steady = changes_attributes(scope->tree, scope->sightings.count);

    event->attributes = steady;
    steady.inherit = 1;
    steady.sample_type |= PERF_SAMPLE_READ;
    if (scope->tree && scope->sightings.count && !(scope->swaps = !is_accepted(scope, steady)))
        event->attributes = steady;
    int code = changes_open(&scope->changes, (size_t)scope->ncpus, scope->ring_bytes, !scope->tree);
    event->rings = scope->changes.rings;
    return code;
}

static int start_follower(struct perf_scope *scope)
{
    int wake = eventfd(0, EFD_CLOEXEC);

    if (wake < 0)
        return -errno;
    scope->wake = wake;
    if (thread_start(&scope->follower, follow, scope))
        return 0;
    close(wake);
    scope->wake = 0;
    return -EAGAIN;
}

static int reserve_changes(struct perf_scope *scope, struct why *why)
{
    size_t bytes = CHANGES_RING_BYTES;
    int code = source_reserve_buffers(scope->account, (size_t)scope->ncpus, PERF_RING_LEAST,
                                      SIZE_MAX, &bytes, why);

    if (code >= 0)
        scope->ring_bytes = bytes;
    return code;
}

int perf_scope_start(struct perf_scope *scope, const atomic_bool *cancelled, struct why *why)
{
    struct perf_event_attr counting = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    bool follows = scope->tree || scope->sightings.count;
    int code = follows ? reserve_changes(scope, why) : 0;

    if (code < 0)
        return code;
    if (follows)
        code = prepare_changes(scope);
    counting.read_format = FORMAT_LOST;
    scope->counts_lost = is_accepted(scope, counting);
    scope->cancelled = cancelled;
    scope->is_starting = true;
    if (code >= 0)
        code =
            scope->tree ? open_tree(scope, scope->tree, CHASE_NSEC) : roots_open(scope, PERF_EVERY);
    scope->cancelled = NULL;
    scope->is_starting = false;
    scope->is_outrun = code > 0;
    if (code >= 0 && !scope->tree && follows)
        procfs_walk_processes(scan_if_needed, scope);
    if (code >= 0 && follows)
        code = start_follower(scope);
    if (code >= 0)
        return 0;
    if (scope->failed_event == CHANGES)
        scope->failed_event = scope->nevents - 1;
    return perf_explain(code, scope->events[scope->failed_event].name, why);
}

bool perf_scope_close_some(struct perf_scope *scope, uint64_t deadline)
{
    if (scope->wake) {
        scope->is_stopping = true;
        eventfd_write(scope->wake, 1);
        pthread_join(scope->follower, NULL);
        close(scope->wake);
        scope->wake = 0;
        anchors_clear(&scope->anchors);
    }
    while (scope->roots && clock_now(CLOCK_MONOTONIC) < deadline) {
        struct root *root = scope->roots;
        if (root->count) // NOLINT(clang-analyzer-*): it cannot follow uthash
            close(root->descriptors[--root->count].fd);
        else
            roots_close(scope, root);
    }
    return scope->roots != NULL;
}

void perf_scope_free(struct perf_scope *scope)
{
    if (!scope)
        return;
    perf_scope_close_some(scope, NEVER);
    anchors_clear(&scope->anchors);
    changes_close(&scope->changes);
    ring_release_kernel(scope->account, scope->ring_bytes * (size_t)scope->ncpus);
    sightings_clear(&scope->sightings);
    for (size_t i = 0; i < scope->nevents; i++) {
        free((char *)scope->events[i].name);
        free((char *)scope->events[i].filter);
    }
    free(scope->events);
    free(scope->lost);
    free(scope->left_out);
    free(scope);
}

bool perf_scope_has_doubles(const struct perf_scope *scope)
{
    return scope->has_doubles;
}

uint64_t perf_scope_lapses(const struct perf_scope *scope)
{
    return scope->lapses + scope->is_outrun;
}

int64_t perf_scope_lost(struct perf_scope *scope, int cpu)
{
    if (!scope->counts_lost)
        return -ENOTSUP;
    if (pthread_mutex_trylock(&scope->lock) != 0)
        return -EAGAIN;
    uint64_t lost = roots_lost(scope, cpu);
    pthread_mutex_unlock(&scope->lock);
    return (int64_t)lost;
}

static void await_follower(struct perf_scope *scope, uint64_t deadline)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);

    eventfd_write(scope->wake, 1);
    pthread_mutex_lock(&scope->progress_lock);
    while (scope->followed_to < now &&
           thread_wait(&scope->progress, &scope->progress_lock, deadline))
        continue;
    pthread_mutex_unlock(&scope->progress_lock);
}

static void report_sightings(struct perf_scope *scope, uint64_t deadline, FILE *out)
{
    struct timespec until = clock_timespec(deadline);

    if (pthread_mutex_clocklock(&scope->lock, CLOCK_MONOTONIC, &until) != 0) {
        if (scope->sightings.count)
            fputs("the agent is too busy following processes to say whether they have mapped the "
                  "files that are probed\n",
                  out);
        return;
    }
    if (!scope->is_blind)
        sightings_report(&scope->sightings, scope->tree != 0, out);
    pthread_mutex_unlock(&scope->lock);
}

/* This is pmcd's thread, so it leaves the changes, which can take any time, to the follower. */
void perf_scope_report(struct perf_scope *scope, uint64_t deadline, FILE *out)
{
    if (!scope->wake)
        return;
    await_follower(scope, deadline);
    if (scope->left_out)
        fprintf(out, "%s\n", scope->left_out);
    report_sightings(scope, deadline, out);
    if (scope->is_outrun)
        fprintf(out,
                "threads of process %d came and went faster than they could be probed, so some "
                "of their successors may have no probes\n",
                scope->tree);
    if (scope->lapses)
        fprintf(out,
                "the kernel may have taken the probes off process %d for a moment, as it does at "
                "a set-user-ID exec%s; each such lapse counts as one missed\n",
                scope->lapsed_pid, scope->swaps ? " or in a quick double fork" : "");
}
