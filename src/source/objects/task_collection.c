/* objects:tasks - every thread. */
#include "source/objects/cgroups.h"
#include "source/objects/iterators.h"
#include "source/objects/walk.h"

#include <unistd.h>

struct row {
    uint64_t cpu_ns, rss_bytes, vsize_bytes;
    int32_t pid, tid, ppid, cpu, nice;
    uint32_t uid, wchan, cgroup;
    char comm[PMEV_COMM_SIZE], state[2];
};

enum { PID, TID, PPID, COMM, STATE, UID, CPU, NICE, CPU_NS, RSS, VSIZE, WCHAN, CGROUP, FIELDS };

/* Running, then a letter for each of the kernel's bits, then idle. */
static const char *const states[] = { "R", "S", "D", "T", "t", "X", "Z", "P", "I", NULL };
enum { STATE_BITS = 0x7f, UNINTERRUPTIBLE = 0x2, IDLE = 0x402, FROZEN_OR_ON_RTLOCK = 0x9000 };

static const struct collection_field fields[FIELDS] = {
    [PID] = { ROW_S32(pid), "the process" },
    [TID] = { ROW_S32(tid), "the thread" },
    [PPID] = { ROW_S32(ppid), "the parent process" },
    [COMM] = { ROW_WORD(comm), "the thread's name" },
    [STATE] = { ROW_WORD(state), "as ps shows it", BREAKDOWN_WORDS, states },
    [UID] = { ROW_U32(uid), "the real user" },
    [CPU] = { ROW_S32(cpu), "where it last ran" },
    [NICE] = { ROW_S32(nice), "from -20 to 19" },
    [CPU_NS] = { ROW_U64(cpu_ns), "the thread's CPU time", BREAKDOWN_RANGES, .unit = 100000000 },
    [RSS] = { ROW_U64(rss_bytes), "the process's resident memory", BREAKDOWN_RANGES,
              .unit = 1 << 20 },
    [VSIZE] = { ROW_U64(vsize_bytes), "the process's address space" },
    [WCHAN] = { ROW_TEXT(wchan), "the kernel function that it waits in" },
    [CGROUP] = { ROW_TEXT(cgroup), "its path in the unified hierarchy" },
};

static const struct collection_event events[] = {
    { "sched:sched_switch", "prev_pid == $tid || next_pid == $tid" },
    { "sched:sched_wakeup", "pid == $tid" },
    { "sched:sched_process_fork", "parent_pid == $tid" },
    { "sched:sched_process_exec", "pid == $tid" },
    { "sched:sched_process_exit", "pid == $tid" },
    { "signal:signal_generate", "pid == $tid" },
    { 0 },
};

struct task_scan {
    struct object_walk *walk;
    struct cgroups cgroups;
    uint64_t page_size;
};

static char state_letter(uint32_t state)
{
    if ((state & IDLE) == IDLE)
        return 'I';
    state = state & FROZEN_OR_ON_RTLOCK ? UNINTERRUPTIBLE : state & STATE_BITS;
    return *states[state ? 32 - __builtin_clz(state) : 0];
}

static int offer_task(void *context, const struct iterated_head *head)
{
    struct task_scan *scan = context;
    struct object_walk *walk = scan->walk;
    const struct iterated_task *task = (const void *)head;
    const char *cgroup = walk->wanted & (WALK_BIT(CGROUP) | WALK_OWNER)
                             ? cgroups_path(&scan->cgroups, head->cgroup, head->tid)
                             : "";
    struct row *row = walk_begin(walk, sizeof(*row));

    walk_set_owner(walk, head->pid, head->comm, head->uid, cgroup ? cgroup : "");
    walk->event.tid = row->tid = head->tid;
    walk->event.cpu = row->cpu = task->cpu;
    memcpy(row->comm, walk->event.comm, sizeof(row->comm));
    row->pid = head->pid;
    row->ppid = task->ppid;
    row->uid = head->uid;
    row->nice = task->nice;
    row->state[0] = state_letter(task->state);
    row->cpu_ns = task->cpu_ns;
    row->rss_bytes = task->rss_pages * scan->page_size;
    row->vsize_bytes = task->vsize_pages * scan->page_size;
    row->wchan = walk_append(walk, task->wchan, strcspn(task->wchan, " ")); /* not its module */
    row->cgroup = walk_append_text(walk, walk->event.cgroup);
    return cgroup ? walk_offer(walk, 1) : 0;
}

static int scan_tasks(struct object_walk *walk)
{
    struct task_scan scan = { .walk = walk, .page_size = (uint64_t)getpagesize() };
    enum iterator which =
        walk->wanted & WALK_BIT(WCHAN) ? ITERATOR_TASKS_WITH_WCHAN : ITERATOR_TASKS;
    int code = iterators_walk(walk->iterators, which, offer_task, &scan, &walk->why);

    cgroups_clear(&scan.cgroups);
    return code;
}

const struct collection task_collection = {
    "tasks", "threads", fields, FIELDS, events, scan_tasks, .owned = true,
};
