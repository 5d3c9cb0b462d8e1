#include "source/tasks/namespaces.h"

#include "base/array.h"
#include "base/clock.h"
#include "source/tasks/namespaces.skel.h"

#include <bpf/bpf.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel fixes these. */
#define ROOT_PID_NAMESPACE 0xeffffffcUL
#define ROOT_CGROUP_NAMESPACE 0xeffffffbUL

/* A process keeps its namespaces for life, and so this is never freed. */
static struct {
    bool own_pids, own_cgroups;
    pthread_mutex_t lock;
    struct namespaces_bpf *program; /* NULL if it is not needed, or cannot be had */
    int error;
} translator = { .lock = PTHREAD_MUTEX_INITIALIZER };

unsigned long namespaces_pid_inode(void)
{
    struct stat status;

    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : ROOT_PID_NAMESPACE;
}

bool namespaces_have_host_pids(void)
{
    return namespaces_pid_inode() == ROOT_PID_NAMESPACE;
}

static bool ask(struct host_question question, struct host_task *task, char *cgroup)
{
    struct namespaces_bpf *program = translator.program;
    LIBBPF_OPTS(bpf_test_run_opts, options);

    *task = (struct host_task){ 0 };
    if (!program)
        return false;
    pthread_mutex_lock(&translator.lock);
    program->bss->question = question;
    program->bss->answer = *task;
    bpf_prog_test_run_opts(bpf_program__fd(program->progs.look_up), &options);
    *task = program->bss->answer;
    if (cgroup)
        stpcpy(cgroup, "/");
    for (size_t at = 0, depth = task->depth; cgroup && depth > 0 && at < PROCFS_CGROUP_SIZE;)
        at += (size_t)snprintf(cgroup + at, PROCFS_CGROUP_SIZE - at, "/%s",
                               program->bss->cgroup_names[--depth]);
    pthread_mutex_unlock(&translator.lock);
    return task->tid != 0;
}

static void prepare(void)
{
    struct host_question self = { (unsigned)getpid(), true, HOST_ITS_NAMESPACE_ROOT };
    char root[PROCFS_CGROUP_SIZE];
    struct host_task task;
    struct stat status;

    clock_learn_offsets();
    translator.own_pids = !namespaces_have_host_pids();
    translator.own_cgroups =
        stat("/proc/self/ns/cgroup", &status) == 0 && status.st_ino != ROOT_CGROUP_NAMESPACE;
    if (!translator.own_pids && !translator.own_cgroups)
        return;
    if (!(translator.program = namespaces_bpf__open_and_load()))
        translator.error = errno;
    else if (!ask(self, &task, root) || task.our_tid != getpid())
        translator.error = ENOTSUP;
    else if (translator.own_cgroups)
        procfs_set_cgroup_root(root);
    if (translator.error) {
        namespaces_bpf__destroy(translator.program);
        translator.program = NULL;
    }
}

void namespaces_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, prepare);
}

static int check(bool is_own, const char *kind, const char *option, struct why *why)
{
    if (!is_own || translator.program)
        return 0;
    return why_set(why, -ENOTSUP,
                   "inside a %s namespace this needs BPF and BTF, on Linux 5.10 or later (%s); run "
                   "the agent in the host's (%s=host)",
                   kind, strerror(translator.error), option);
}

int namespaces_check_pids(struct why *why)
{
    char self[16] = "";

    if (translator.own_pids &&
        (readlink("/proc/self", self, sizeof(self) - 1) < 0 || strtol(self, NULL, 10) != getpid()))
        return why_set(why, -ENOTSUP, "/proc is another PID namespace's; mount one for this");
    return check(translator.own_pids, "PID", "--pid", why);
}

int namespaces_check_cgroups(struct why *why)
{
    return check(translator.own_cgroups, "cgroup", "--cgroupns", why);
}

int pid_to_host(int ours)
{
    struct host_task task;

    if (!translator.own_pids)
        return ours;
    ask((struct host_question){ .id = (unsigned)ours, .id_is_ours = true }, &task, NULL);
    return task.tid;
}

int pid_to_ours(int host)
{
    struct host_task task;

    if (!translator.own_pids)
        return host;
    /* A task's last events are read after it has gone. */
    static _Atomic uint64_t recent[256];
    _Atomic uint64_t *slot = &recent[(unsigned)host % ARRAY_COUNT(recent)];
    if (host_task_read(host, &task, NULL))
        *slot = (uint64_t)host << 32 | (unsigned)task.our_tid;
    uint64_t pair = *slot;
    return pair >> 32 == (unsigned)host ? (int)(uint32_t)pair : task.our_tid;
}

struct seeding {
    struct process_tree *tree;
    FILE *added;
    int count;
};

static void seed_thread(void *context, int ours)
{
    struct seeding *seeding = context;
    int host = pid_to_host(ours);

    if (!host || !process_tree_put(seeding->tree, host, true))
        return;
    seeding->count++;
    if (seeding->added)
        fprintf(seeding->added, "%d\n", host);
}

int tree_seed_once(struct process_tree *tree, int root, FILE *added)
{
    struct seeding seeding = { tree, added, 0 };
    int code = procfs_walk_tree(root, seed_thread, &seeding);

    return code < 0 ? code : seeding.count;
}

int tree_seed(struct process_tree *tree, int root)
{
    int code;

    while ((code = tree_seed_once(tree, root, NULL)) > 0)
        continue;
    return code;
}

bool host_task_read(int tid, struct host_task *task, char cgroup[PROCFS_CGROUP_SIZE])
{
    struct host_question question = { .id = (unsigned)tid,
                                      .cgroup = cgroup ? HOST_ITS_CGROUP : HOST_NO_CGROUP };

    return ask(question, task, cgroup);
}
