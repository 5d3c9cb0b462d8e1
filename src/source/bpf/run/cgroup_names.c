#include "source/bpf/run/cgroup_names.h"

#include "source/bpf/compile/frame.h"
#include "source/objects/cgroups.h"
#include "source/tasks/namespaces.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>

enum { ROOT_ID = 1, SPARE_NAMES = 4096 };

struct known_cgroup {
    uint64_t id;
    bool seen, was_seen; /* by the latest scan and the one before it, or born since */
    UT_hash_handle hh;
    char path[];
};

struct birth {
    uint32_t kind, unused;
    uint64_t id, parent;
    char name[NAME_MAX + 1];
};

static void add(struct cgroup_names *names, uint64_t id, const char *path)
{
    struct known_cgroup *name;

    pthread_mutex_lock(&names->lock);
    HASH_FIND(hh, names->names, &id, sizeof(id), name);
    if (!name && (name = calloc(1, sizeof(*name) + strlen(path) + 1))) {
        name->id = id;
        stpcpy(name->path, path);
        HASH_ADD(hh, names->names, id, sizeof(id), name);
    }
    if (name)
        name->seen = true;
    pthread_mutex_unlock(&names->lock);
}

static bool append(char path[PROCFS_CGROUP_SIZE], const char *name)
{
    size_t length = strcmp(path, "/") == 0 ? 0 : strlen(path);

    if (length + 1 + strlen(name) >= PROCFS_CGROUP_SIZE)
        return false;
    path[length] = '/';
    stpcpy(path + length + 1, name);
    return true;
}

/* Takes over the descriptor of a directory, whose inode is the cgroup's id. */
static void scan(struct cgroup_names *names, int fd, char path[PROCFS_CGROUP_SIZE])
{
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    size_t length = strlen(path);
    struct stat status;

    if (!directory) {
        if (fd >= 0)
            close(fd);
        return;
    }
    if (fstat(fd, &status) == 0)
        add(names, status.st_ino, path);
    for (const struct dirent *entry; (entry = readdir(directory)); path[length] = '\0')
        if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
            strcmp(entry->d_name, "..") != 0 && append(path, entry->d_name))
            scan(names, openat(fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), path);
    closedir(directory);
}

static void scan_all(struct cgroup_names *names)
{
    char path[PROCFS_CGROUP_SIZE] = "/";
    const char *mount = cgroups_mount();

    if (mount && *cgroups_top(mount))
        snprintf(path, sizeof(path), "%s", cgroups_top(mount));
    if (mount)
        scan(names, open(mount, O_RDONLY | O_DIRECTORY | O_CLOEXEC), path);
    add(names, ROOT_ID, "/");
}

static void write_birth(struct code *code, const struct kernel *kernel, int mailbox)
{
    const int32_t birth = -(int32_t)sizeof(struct birth);

    for (int32_t at = birth; at < 0; at += WORD)
        code_put(code, WORD, FP, at, 0);
    code_put(code, sizeof(uint32_t), FP, birth, MESSAGE_CGROUP);
    code_load(code, WORD, R6, R1, 0);
    kernel_load(code, kernel, R1, R6, KERNEL_CGROUP_PARENT);
    kernel_load(code, kernel, R1, R1, KERNEL_CSS_CGROUP);
    kernel_load(code, kernel, R1, R1, KERNEL_CGROUP_NODE);
    kernel_load(code, kernel, R1, R1, KERNEL_NODE_ID);
    code_store(code, WORD, FP, birth + (int32_t)offsetof(struct birth, parent), R1);
    kernel_load(code, kernel, R2, R6, KERNEL_CGROUP_NODE);
    kernel_load(code, kernel, R1, R2, KERNEL_NODE_ID);
    code_store(code, WORD, FP, birth + (int32_t)offsetof(struct birth, id), R1);
    kernel_load(code, kernel, R3, R2, KERNEL_NODE_NAME);
    code_address(code, R1, FP, birth + (int32_t)offsetof(struct birth, name));
    code_set(code, R2, CODE_MEMBER(struct birth, name));
    code_helper(code, BPF_FUNC_probe_read_kernel_str);
    code_map(code, R1, mailbox);
    code_address(code, R2, FP, birth);
    code_set(code, R3, sizeof(struct birth));
    code_set(code, R4, BPF_RB_FORCE_WAKEUP);
    code_helper(code, BPF_FUNC_ringbuf_output);
}

/* The hierarchies of version 1 have ids of their own, so they are left out. */
static void write_program(struct code *code, const struct kernel *kernel, int mailbox)
{
    int done = code_label(code);

    code_load(code, WORD, R2, R1, 0);
    kernel_load(code, kernel, R2, R2, KERNEL_CGROUP_ROOT);
    kernel_load(code, kernel, R2, R2, KERNEL_ROOT_HIERARCHY);
    code_if(code, R2, BPF_JNE, 0, done);
    write_birth(code, kernel, mailbox);
    code_place(code, done);
    code_return(code, 0);
}

int cgroup_names_start(struct cgroup_names *names, const struct kernel *kernel, int mailbox,
                       struct why *why)
{
    struct code code = { 0 };

    if (names->births.is_attached)
        return 0;
    names->births.kind =
        (struct program_kind){ BPF_PROG_TYPE_TRACING,
                               .btf_id = kernel->tracepoints[KERNEL_CGROUP_MKDIR].btf_id };
    write_program(&code, kernel, mailbox);
    int result = hook_run(&names->births, &code, NULL, why);
    if (result == 0)
        scan_all(names);
    names->prune_at = 0;
    return result;
}

/* A name outlasts its cgroup by one scan, for the sake of events that are still on their way. */
static void forget(struct cgroup_names *names, bool all)
{
    struct known_cgroup *name, *next;

    pthread_mutex_lock(&names->lock);
    names->prune_at = HASH_COUNT(names->names);
    HASH_ITER (hh, names->names, name, next) {
        bool is_stale = all || (!name->seen && !name->was_seen);

        name->was_seen = name->seen;
        name->seen = false;
        if (is_stale) {
            HASH_DEL(names->names, name); // NOLINT(clang-analyzer-*): it cannot follow uthash
            free(name);
            names->prune_at--;
        }
    }
    pthread_mutex_unlock(&names->lock);
}

void cgroup_names_stop(struct cgroup_names *names)
{
    hook_close(&names->births);
    forget(names, true);
}

void cgroup_names_prune(struct cgroup_names *names)
{
    pthread_mutex_lock(&names->lock);
    bool is_due = HASH_COUNT(names->names) > names->prune_at + SPARE_NAMES;
    pthread_mutex_unlock(&names->lock);
    if (is_due) {
        scan_all(names);
        forget(names, false);
    }
}

void cgroup_names_learn(struct cgroup_names *names, const void *message)
{
    const struct birth *birth = message;
    char path[PROCFS_CGROUP_SIZE];

    if (cgroup_names_find(names, birth->parent, 0, path) && append(path, birth->name))
        add(names, birth->id, path);
}

static bool ask_thread(int tid, char path[PROCFS_CGROUP_SIZE])
{
    int ours = pid_to_ours(tid);

    if (ours ? procfs_read_cgroup(ours, path) : host_task_read(tid, &(struct host_task){ 0 }, path))
        return true;
    *path = '\0';
    return false;
}

bool cgroup_names_find(struct cgroup_names *names, uint64_t id, int tid,
                       char path[PROCFS_CGROUP_SIZE])
{
    struct known_cgroup *name;

    pthread_mutex_lock(&names->lock);
    HASH_FIND(hh, names->names, &id, sizeof(id), name);
    stpcpy(path, name ? name->path : "");
    pthread_mutex_unlock(&names->lock);
    if (!name && tid > 0 && ask_thread(tid, path)) /* it is outside our view of the hierarchy */
        add(names, id, path);
    return *path;
}

void cgroup_names_walk(struct cgroup_names *names, cgroup_visit_fn *visit, void *context)
{
    pthread_mutex_lock(&names->lock);
    for (const struct known_cgroup *name = names->names; name; name = name->hh.next)
        visit(context, name->id, name->path);
    pthread_mutex_unlock(&names->lock);
}
