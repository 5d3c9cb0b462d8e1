/* kernel.h - what generated code needs to know about the running kernel, from its BTF: where the
 * members of its structs are, and the cheapest way to read them.  It never changes once made. */
#ifndef KTRACE_SOURCE_BPF_CODE_KERNEL_H
#define KTRACE_SOURCE_BPF_CODE_KERNEL_H

#include "base/why.h"
#include "source/bpf/code/code.h"

/* kernel_read() and kernel_open() use this many bytes of the stack, from FP + KERNEL_WINDOW. */
enum { KERNEL_WINDOW_BYTES = 64, KERNEL_WINDOW = -112 };

/* ROW(name, struct, member), where a member has other spellings after "|", and may be missing if
 * the last is empty. */
/* clang-format off */
#define KERNEL_MEMBERS(ROW)                                                                        \
    ROW(TASK_TID, "task_struct", "pid"), ROW(TASK_PID, "task_struct", "tgid"),                     \
    ROW(TASK_COMM, "task_struct", "comm"), ROW(TASK_CRED, "task_struct", "real_cred"),             \
    ROW(TASK_CGROUPS, "task_struct", "cgroups"), ROW(TASK_FILES, "task_struct", "files"),          \
    ROW(TASK_FS, "task_struct", "fs"), ROW(TASK_MM, "task_struct", "mm"),                          \
    ROW(TASK_PRIO, "task_struct", "prio"), ROW(TASK_STATE, "task_struct", "__state|state"),        \
    ROW(TASK_EXIT_STATE, "task_struct", "exit_state"),                                             \
    ROW(TASK_CPU, "task_struct", "thread_info.cpu|cpu|"),                                          \
    ROW(TASK_ABI, "task_struct", "thread_info.status|thread_info.flags|"),                         \
    ROW(CRED_UID, "cred", "uid"), ROW(CSS_SET_CGROUP, "css_set", "dfl_cgrp"),                      \
    ROW(CGROUP_NODE, "cgroup", "kn"), ROW(CGROUP_PARENT, "cgroup", "self.parent"),                 \
    ROW(CSS_CGROUP, "cgroup_subsys_state", "cgroup"), ROW(NODE_ID, "kernfs_node", "id"),           \
    ROW(NODE_NAME, "kernfs_node", "name"), ROW(CGROUP_ROOT, "cgroup", "root"),                     \
    ROW(ROOT_HIERARCHY, "cgroup_root", "hierarchy_id"),                                            \
    ROW(MM_ARG_START, "mm_struct", "arg_start"), ROW(MM_ARG_END, "mm_struct", "arg_end"),          \
    ROW(MM_ENV_START, "mm_struct", "env_start"), ROW(MM_ENV_END, "mm_struct", "env_end"),          \
    ROW(FILES_TABLE, "files_struct", "fdt"), ROW(TABLE_SIZE, "fdtable", "max_fds"),                \
    ROW(TABLE_FILES, "fdtable", "fd"), ROW(FS_ROOT, "fs_struct", "root.dentry"),                   \
    ROW(FS_ROOT_MOUNT, "fs_struct", "root.mnt"), ROW(FS_CWD, "fs_struct", "pwd.dentry"),           \
    ROW(FS_CWD_MOUNT, "fs_struct", "pwd.mnt"), ROW(FILE_DENTRY, "file", "f_path.dentry"),          \
    ROW(FILE_MOUNT, "file", "f_path.mnt"), ROW(FILE_PRIVATE, "file", "private_data"),              \
    ROW(DENTRY_HASHED, "dentry", "d_hash.pprev"), ROW(DENTRY_PARENT, "dentry", "d_parent"),        \
    ROW(DENTRY_LENGTH, "dentry", "d_name.len"), ROW(DENTRY_NAME, "dentry", "d_name.name"),         \
    ROW(DENTRY_INODE, "dentry", "d_inode"), ROW(DENTRY_OPERATIONS, "dentry", "d_op"),              \
    ROW(DENTRY_SUPER, "dentry", "d_sb"), ROW(OPERATIONS_NAMER, "dentry_operations", "d_dname"),    \
    ROW(INODE_NUMBER, "inode", "i_ino"), ROW(SUPER_MAGIC, "super_block", "s_magic"),               \
    ROW(SUPER_TYPE, "super_block", "s_type"), ROW(TYPE_NAME, "file_system_type", "name"),          \
    ROW(MOUNT_PUBLIC, "mount", "mnt"), ROW(MOUNT_ROOT, "mount", "mnt.mnt_root"),                   \
    ROW(MOUNT_PARENT, "mount", "mnt_parent"), ROW(MOUNT_POINT, "mount", "mnt_mountpoint"),         \
    ROW(SOCKET_SOCK, "socket", "sk"), ROW(SOCK_TYPE, "sock", "sk_type"),                           \
    ROW(SOCK_PROTOCOL, "sock", "sk_protocol"), ROW(SOCK_FAMILY, "sock_common", "skc_family"),      \
    ROW(SOCK_PORT, "sock_common", "skc_num"), ROW(SOCK_PEER_PORT, "sock_common", "skc_dport"),     \
    ROW(SOCK_IPV4, "sock_common", "skc_rcv_saddr"),                                                \
    ROW(SOCK_PEER_IPV4, "sock_common", "skc_daddr"),                                               \
    ROW(SOCK_IPV6, "sock_common", "skc_v6_rcv_saddr|"),                                            \
    ROW(SOCK_PEER_IPV6, "sock_common", "skc_v6_daddr|"),                                           \
    ROW(UNIX_ADDRESS, "unix_sock", "addr|"), ROW(UNIX_PEER, "unix_sock", "peer|"),                 \
    ROW(UNIX_LENGTH, "unix_address", "len|"), ROW(UNIX_NAME, "unix_address", "name|"),             \
    ROW(REGS_NUMBER, "pt_regs", "orig_ax|syscallno|"), ROW(REGS_0, "pt_regs", "di|orig_x0|"),      \
    ROW(REGS_1, "pt_regs", "si|"), ROW(REGS_2, "pt_regs", "dx|"), ROW(REGS_3, "pt_regs", "r10|"),  \
    ROW(REGS_4, "pt_regs", "r8|"), ROW(REGS_5, "pt_regs", "r9|"), ROW(REGS_BX, "pt_regs", "bx|"),  \
    ROW(REGS_CX, "pt_regs", "cx|"), ROW(REGS_BP, "pt_regs", "bp|"),                                \
    ROW(REGS_ALL, "pt_regs", "regs|")
/* clang-format on */

#define KERNEL_ENUMERATOR(name, type, member) KERNEL_##name
enum kernel_member { KERNEL_MEMBERS(KERNEL_ENUMERATOR), KERNEL_MEMBER_COUNT };

enum kernel_tracepoint {
    KERNEL_SYS_ENTER,
    KERNEL_SYS_EXIT,
    KERNEL_SCHED_SWITCH,
    KERNEL_SCHED_WAKEUP,
    KERNEL_SCHED_WAKEUP_NEW,
    KERNEL_SCHED_WAKING,
    KERNEL_TASK_NEWTASK,
    KERNEL_CGROUP_MKDIR,
    KERNEL_TRACEPOINTS,
};

struct kernel {
    struct kernel_place {
        int32_t offset;
        uint32_t size; /* 0 if the member is missing */
    } members[KERNEL_MEMBER_COUNT];
    struct {
        uint32_t btf_id, arguments; /* 0 if it is missing */
    } tracepoints[KERNEL_TRACEPOINTS];
    int cast, word_type;                 /* ids that allow a direct load from any address, or 0 */
    int task_type;                       /* the id of struct task_struct */
    int preempt_disable, preempt_enable; /* ids, if tracepoints can be preempted; or else 0 */
    bool counts_skipped; /* whether it counts the events for which perf did not run a program */
    unsigned frames;     /* of a run's functions: one for each CPU, and some to spare */
    unsigned cpus;       /* one more than the highest number of a CPU that there can be */
};

/* Fails with the reason if generated programs cannot run here. */
int kernel_init(struct kernel *kernel, struct why *why);

/* Reads a member through a pointer whose type the verifier knows. */
void kernel_load(struct code *code, const struct kernel *kernel, enum reg to, enum reg base,
                 enum kernel_member member);

/* Moves a task to R0, ready for loading the pointers in it.  Changes R1 to R5. */
void kernel_open_task(struct code *code, const struct kernel *kernel, enum reg task);

/* The rest take any address, give 0 for a bad one, and change R0 to R5. */
void kernel_read_at(struct code *code, const struct kernel *kernel, enum reg to, enum reg base,
                    struct kernel_place place);
void kernel_read(struct code *code, const struct kernel *kernel, enum reg to, enum reg base,
                 enum kernel_member member);

/* Members that lie close together, for kernels where each read is a costly call. */
struct kernel_window {
    enum reg base; /* R6 to R9 */
    int32_t first, end;
};

/* The window lasts until the next kernel_open().  Members outside it are read one by one. */
struct kernel_window kernel_open(struct code *code, const struct kernel *kernel, enum reg base,
                                 enum kernel_member first, enum kernel_member last);
void kernel_get(struct code *code, const struct kernel *kernel, enum reg to,
                struct kernel_window window, enum kernel_member member);

#endif
