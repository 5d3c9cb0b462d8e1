#include "source/tasks/tasks.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "source/tasks/namespaces.h"
#include "source/tasks/past_tasks.h"
#include "spec/filter.h"

#include <linux/sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Thread ids are dense, and so hash well as they are. */
#define HASH_FUNCTION(key, length, hash) ((hash) = *(const unsigned *)(key))
#include <sys/param.h>
#include <uthash.h>

#define UNKNOWN_COMM "<...>"
#define UNKNOWN_UID UINT32_MAX

enum { TASKS_AT_ONCE = 128 };

struct task {
    int tid, pid;
    char comm[PMEV_COMM_SIZE];
    uint32_t uid;
    char *cgroup;
    unsigned seen_in; /* the last seeding that it was alive for */
    bool exited;
    bool had_threads;  /* of a process: others than this one */
    uint64_t known_at; /* the wall time of its birth, or of the last look at /proc */
    unsigned unsure;   /* FILTER_USES_* for what /proc showed, and was perhaps not so before that */
    UT_hash_handle hh;
};

struct tasks {
    struct task *by_tid;
    struct task *recent;
    struct task spare; /* stands in when there is no memory */
    unsigned seedings;
    struct procfs_cursor seeding;
    unsigned next_host_tid;     /* the same for when /proc is a container's; 0 between seedings */
    struct task *last_detailed; /* new tasks join the end of the table, and so come after it */
    bool proc_is_whole, detailed, is_past;
    uint64_t now, doubt_until; /* wall times: of the last event, and of the end of the last loss */
    tasks_visit_fn *watcher;
    void *watcher_context;
};

struct tasks *tasks_new(bool proc_is_whole)
{
    struct tasks *tasks = calloc(1, sizeof(*tasks));

    if (tasks)
        tasks->proc_is_whole = proc_is_whole;
    return tasks;
}

struct tasks *tasks_new_past(void)
{
    struct tasks *tasks = tasks_new(false);

    if (tasks)
        tasks->is_past = true;
    return tasks;
}

void tasks_watch(struct tasks *tasks, tasks_visit_fn *watcher, void *context)
{
    tasks->watcher = watcher;
    tasks->watcher_context = context;
}

void tasks_walk(const struct tasks *tasks, tasks_visit_fn *visit, void *context)
{
    for (const struct task *task = tasks->by_tid; task; task = task->hh.next)
        visit(context, task->tid, task->pid, task->comm);
}

static void before_change(const struct tasks *tasks, const struct task *task)
{
    if (tasks->watcher)
        tasks->watcher(tasks->watcher_context, task->tid, task->pid, task->comm);
}

static void forget(struct tasks *tasks, struct task *task)
{
    before_change(tasks, task);
    if (tasks->recent == task)
        tasks->recent = NULL;
    if (tasks->last_detailed == task)
        tasks->last_detailed = task->hh.prev;
    HASH_DEL(tasks->by_tid, task); // NOLINT(clang-analyzer-*): it cannot follow uthash
    free(task->cgroup);
    free(task);
}

void tasks_free(struct tasks *tasks)
{
    if (!tasks)
        return;
    while (tasks->by_tid)
        forget(tasks, tasks->by_tid); // NOLINT(clang-analyzer-*): as above
    procfs_end_cursor(&tasks->seeding);
    free(tasks->spare.cgroup);
    free(tasks);
}

size_t tasks_count(const struct tasks *tasks)
{
    return HASH_COUNT(tasks->by_tid);
}

static void set_comm(struct task *task, const char *comm, size_t length)
{
    memset(task->comm, 0, sizeof(task->comm));
    memcpy(task->comm, comm, length < sizeof(task->comm) ? length : sizeof(task->comm) - 1);
}

static void set_cgroup(struct task *task, const char *cgroup, size_t length)
{
    char *copy = cgroup ? strndup(cgroup, length) : NULL;

    free(task->cgroup);
    task->cgroup = copy;
}

/* For when /proc is a container's.  Its name is left as the stream has it, unless comm is given. */
static bool read_from_kernel(const struct tasks *tasks, struct task *task, char *comm)
{
    char cgroup[PROCFS_CGROUP_SIZE];
    struct host_task facts;

    if (!host_task_read(task->tid, &facts, tasks->detailed ? cgroup : NULL))
        return false;
    task->pid = facts.pid;
    task->uid = facts.uid;
    if (comm)
        strncpy(comm, facts.comm, PMEV_COMM_SIZE);
    if (tasks->detailed)
        set_cgroup(task, cgroup, sizeof(cgroup));
    return true;
}

static void read_cgroup(const struct tasks *tasks, struct task *task)
{
    char cgroup[PROCFS_CGROUP_SIZE];

    if (tasks->proc_is_whole ? procfs_read_cgroup(task->tid, cgroup)
                             : host_task_read(task->tid, &(struct host_task){ 0 }, cgroup))
        set_cgroup(task, cgroup, sizeof(cgroup));
}

static void read_details(const struct tasks *tasks, struct task *task)
{
    struct procfs_task facts;

    if (!tasks->proc_is_whole) {
        read_from_kernel(tasks, task, NULL);
    } else if (procfs_read_task(task->tid, &facts)) {
        task->pid = facts.pid;
        task->uid = facts.uid;
        if (tasks->detailed)
            read_cgroup(tasks, task);
    }
}

static struct task *find(const struct tasks *tasks, int tid)
{
    struct task *task;

    HASH_FIND_INT(tasks->by_tid, &tid, task);
    return task;
}

static void set_unknown(struct task *task)
{
    task->pid = -1;
    task->uid = UNKNOWN_UID;
    set_comm(task, UNKNOWN_COMM, strlen(UNKNOWN_COMM));
    set_cgroup(task, NULL, 0);
}

static struct task *add(struct tasks *tasks, int tid)
{
    struct task *task = calloc(1, sizeof(*task));

    if (!task)
        task = &tasks->spare;
    task->tid = tid;
    task->seen_in = tasks->seedings;
    set_unknown(task);
    if (task != &tasks->spare)
        HASH_ADD_INT(tasks->by_tid, tid, task);
    return task;
}

static struct task *find_or_add(struct tasks *tasks, int tid)
{
    struct task *task = find(tasks, tid);

    return task ? task : add(tasks, tid);
}

/* /proc is ahead of the stream.  After a loss, what it shows to have changed may have done so at
 * any time until now. */
static void read_task(struct tasks *tasks, struct task *task, int pid)
{
    struct task old = *task;

    task->cgroup = NULL;
    if (tasks->proc_is_whole ? !procfs_read_comm(task->tid, task->comm)
                             : tasks->is_past || !read_from_kernel(tasks, task, task->comm))
        set_unknown(task);
    else if (pid && !tasks->detailed)
        task->pid = pid;
    else if (tasks->proc_is_whole)
        read_details(tasks, task);
    task->known_at = MAX(clock_now(CLOCK_REALTIME), tasks->doubt_until);
    if (tasks->doubt_until && strcmp(old.comm, task->comm) != 0)
        task->unsure |= FILTER_USES_COMM;
    if (tasks->doubt_until && tasks->detailed && old.uid != task->uid)
        task->unsure |= FILTER_USES_UID;
    if (tasks->doubt_until && strcmp(old.cgroup ?: "", task->cgroup ?: "") != 0)
        task->unsure |= FILTER_USES_CGROUP;
    free(old.cgroup);
}

static struct task *look_up(struct tasks *tasks, int tid)
{
    struct task *task = find(tasks, tid);

    if (!task)
        read_task(tasks, task = add(tasks, tid), 0);
    else if (task->known_at < tasks->doubt_until)
        read_task(tasks, task, 0);
    return task;
}

static void note_thread(const struct tasks *tasks, const struct task *task)
{
    struct task *leader = task->pid != task->tid ? find(tasks, task->pid) : NULL;

    if (leader)
        leader->had_threads = true;
}

static void seed_task(struct tasks *tasks, int pid, int tid)
{
    struct task *task = find_or_add(tasks, tid);

    task->seen_in = tasks->seedings;
    if (!tasks->doubt_until || task->known_at < tasks->doubt_until)
        read_task(tasks, task, pid);
    note_thread(tasks, task);
}

static bool seed_from_kernel(struct tasks *tasks)
{
    struct host_task facts;

    for (int count = 0; count < 16 * TASKS_AT_ONCE; count++) {
        if (host_task_read((int)tasks->next_host_tid, &facts, NULL))
            seed_task(tasks, facts.pid, facts.tid);
        if (!(tasks->next_host_tid = facts.next))
            return false;
    }
    return true;
}

void tasks_doubt(struct tasks *tasks, uint64_t until)
{
    tasks->doubt_until = MAX(tasks->doubt_until, until);
    tasks->recent = NULL;
}

bool tasks_seed_some(struct tasks *tasks)
{
    struct task *task;
    struct task *next;

    if (!tasks->seeding.processes && !tasks->next_host_tid)
        tasks->seedings++;
    for (int count = 1, tid; tasks->proc_is_whole && (tid = procfs_next_task(&tasks->seeding));) {
        seed_task(tasks, tasks->seeding.pid, tid);
        if (count++ == TASKS_AT_ONCE)
            return true;
    }
    if (!tasks->proc_is_whole && seed_from_kernel(tasks))
        return true;
    /* The stream is behind /proc, so a task that has just gone may still have events in it. */
    HASH_ITER (hh, tasks->by_tid, task, next)
        if (tasks->seedings - task->seen_in > 1)
            forget(tasks, task);
    return false;
}

bool tasks_detail_some(struct tasks *tasks)
{
    struct task *task = tasks->last_detailed ? tasks->last_detailed->hh.next : tasks->by_tid;

    for (int count = 0; task && count < TASKS_AT_ONCE; count++, task = task->hh.next) {
        read_details(tasks, task);
        tasks->last_detailed = task;
    }
    return task != NULL;
}

void tasks_set_detailed(struct tasks *tasks, bool detailed)
{
    tasks->detailed = detailed;
    tasks->last_detailed = NULL;
    for (struct task *task = tasks->by_tid; task && !detailed; task = task->hh.next)
        set_cgroup(task, NULL, 0);
}

static void describe_idle(struct pmev_event *event)
{
    char digits[8];
    size_t count = 0;
    size_t length = strlen("swapper/");

    memset(event->comm, 0, sizeof(event->comm));
    memcpy(event->comm, "swapper/", length);
    for (unsigned cpu = (unsigned)event->cpu; count == 0 || (cpu && count < 7); cpu /= 10)
        digits[count++] = (char)('0' + cpu % 10);
    while (count)
        event->comm[length++] = digits[--count];
    event->pid = 0;
    event->uid = 0;
    event->cgroup = "/";
}

void tasks_describe_unlisted(struct pmev_event *event)
{
    if (event->tid == 0) {
        describe_idle(event);
        return;
    }
    event->pid = -1;
    event->uid = UNKNOWN_UID;
    event->cgroup = "";
    strncpy(event->comm, UNKNOWN_COMM, sizeof(event->comm));
}

static unsigned unsure_of(const struct tasks *tasks, const struct task *task)
{
    unsigned unsure = tasks->now < task->known_at ? task->unsure : 0;

    if (task->pid < 0)
        unsure |= FILTER_USES_PID;
    if (memcmp(task->comm, UNKNOWN_COMM, sizeof(UNKNOWN_COMM)) == 0)
        unsure |= FILTER_USES_COMM;
    if (tasks->detailed && task->uid == UNKNOWN_UID)
        unsure |= FILTER_USES_UID | FILTER_USES_CGROUP;
    return unsure;
}

unsigned tasks_describe(struct tasks *tasks, struct pmev_event *event)
{
    tasks->now = event->nsec;
    if (event->tid == 0) {
        describe_idle(event);
        return 0;
    }
    if (!tasks->recent || tasks->recent->tid != event->tid)
        tasks->recent = look_up(tasks, event->tid);

    const struct task *task = tasks->recent;
    unsigned unsure = unsure_of(tasks, task);
    event->pid = task->pid;
    event->uid = task->uid;
    event->cgroup = task->cgroup ? task->cgroup : "";
    memcpy(event->comm, task->comm, sizeof(event->comm));
    if (unsure & FILTER_USES_COMM)
        strncpy(event->comm, UNKNOWN_COMM, sizeof(event->comm));
    return unsure;
}

void tasks_born(struct tasks *tasks, int parent, int tid, uint64_t clone_flags, const char *comm,
                size_t length)
{
    const struct task *old = find(tasks, tid);

    if (old)
        before_change(tasks, old);
    const struct task *from = look_up(tasks, parent);
    struct task *task = find_or_add(tasks, tid);

    task->pid = clone_flags & CLONE_THREAD ? from->pid : tid;
    task->uid = from->uid;
    task->exited = task->had_threads = false;
    note_thread(tasks, task);
    task->seen_in = tasks->seedings;
    task->unsure = unsure_of(tasks, from) & (FILTER_USES_UID | FILTER_USES_CGROUP);
    task->known_at = task->unsure ? 0 : tasks->now;
    set_comm(task, comm, length);
    set_cgroup(task, from->cgroup, PROCFS_CGROUP_SIZE);
    if (tasks->detailed && (clone_flags & CLONE_INTO_CGROUP))
        read_cgroup(tasks, task); /* no event says into which */
}

void tasks_renamed(struct tasks *tasks, int tid, const char *comm, size_t length)
{
    struct task *task = look_up(tasks, tid);

    before_change(tasks, task);
    set_comm(task, comm, length);
    if (tasks->now >= tasks->doubt_until) /* or a later one may have been lost */
        task->unsure &= ~FILTER_USES_COMM;
    else
        task->known_at = 0;
}

static bool is_named(const struct task *task, int pid, const char *comm)
{
    return task->pid == pid && !task->exited && strcmp(task->comm, comm) == 0;
}

/* It is a thread of the caller's process that had the old name.  Among several, /proc tells which:
 * one that has the new name, or else the only one that does not still have the old. */
int tasks_find_renamed(struct tasks *tasks, int caller, const char *old, const char *comm)
{
    const struct task *own = look_up(tasks, caller);
    int changed = 0, nchanged = 0, count = 0, last = caller;
    char now[PMEV_COMM_SIZE];

    /* One that has exited has had its id taken over by a thread that executes a program. */
    if (own->exited || own->pid < 0 || (own->pid == caller && !own->had_threads))
        return caller;
    for (const struct task *task = tasks->by_tid; task; task = task->hh.next) {
        if (!is_named(task, own->pid, old))
            continue;
        bool alive = tasks->proc_is_whole && procfs_read_comm(task->tid, now);
        if (alive && strcmp(now, comm) == 0)
            return task->tid;
        count++;
        last = task->tid;
        if (!alive || strcmp(now, old) != 0) {
            changed = task->tid;
            nchanged++;
        }
    }
    if (count <= 1 || nchanged == 1)
        return count <= 1 ? last : changed;
    for (struct task *task = tasks->by_tid; task; task = task->hh.next) {
        if (is_named(task, own->pid, old)) {
            before_change(tasks, task);
            set_comm(task, UNKNOWN_COMM, strlen(UNKNOWN_COMM));
            if (tasks->proc_is_whole)
                procfs_read_comm(task->tid, task->comm);
        }
    }
    return 0;
}

void tasks_executed(struct tasks *tasks, int pid, int old_tid)
{
    struct task *task = look_up(tasks, pid);
    struct task *old = old_tid != pid ? find(tasks, old_tid) : NULL;

    task->pid = pid;
    task->exited = false;
    if (old) {
        task->uid = old->uid;
        forget(tasks, old);
    }
}

void tasks_changed_uid(struct tasks *tasks, int tid, uint32_t uid)
{
    struct task *task = find(tasks, tid);

    if (task)
        task->uid = uid;
}

/* The kernel names only the leader when it moves a whole process, as it nearly always does. */
void tasks_moved(struct tasks *tasks, int tid, const char *cgroup, size_t length)
{
    for (struct task *task = tasks->by_tid; task && tasks->detailed; task = task->hh.next)
        if (task->tid == tid || task->pid == tid)
            set_cgroup(task, cgroup, length);
}

void tasks_exited(struct tasks *tasks, int tid)
{
    look_up(tasks, tid)->exited = true;
}

void tasks_freed(struct tasks *tasks, int tid)
{
    struct task *task = find(tasks, tid);

    /* Otherwise the id has been given out again already. */
    if (task && (task->exited || task->pid < 0))
        forget(tasks, task);
}
