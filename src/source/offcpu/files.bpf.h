/* files.bpf.h - writes what a task's descriptor stands for, as schema/syscalls/event.h has it. */
#ifndef KTRACE_SOURCE_OFFCPU_FILES_BPF_H
#define KTRACE_SOURCE_OFFCPU_FILES_BPF_H

#include "schema/syscalls/event.h"
#include "source/kernel.bpf.h"
#include "source/offcpu/record.h"

#include <bpf/bpf_endian.h>
#include <linux/magic.h>

enum { NAME_BYTES = 256, PATH_STEPS = 40, AF_UNIX = 1, AF_INET = 2, AF_INET6 = 10 };
enum { SCRATCH_BYTES = 32000, TEXT_MASK = 4095 };

/* A record that is being made.  The verifier forgets what it knew of used whenever that is read
 * back, which keeps it from following each loop through every length. */
struct scratch {
    volatile __u32 used;
    __u32 pending; /* it only lacks its user stack */
    union {
        struct offcpu_record record;
        char bytes[SCRATCH_BYTES];
        __u64 words[SCRATCH_BYTES / sizeof(__u64)];
    };
};

struct file_head {
    struct syscall_captured captured;
    struct syscall_file file;
    struct syscall_socket socket;
} __attribute__((packed));

static __always_inline void put_name(struct scratch *scratch, const void *name)
{
    long size =
        bpf_probe_read_kernel_str(scratch->bytes + (scratch->used & TEXT_MASK), NAME_BYTES, name);

    scratch->used += size > 0 ? size : 0;
}

static __always_inline struct file *file_of(struct task_struct *task, __u32 fd)
{
    struct fdtable *table = task->files->fdt;
    struct file *file = NULL;

    if (fd < table->max_fds)
        bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
    return file;
}

/* Returns whether it reached the root. */
static __always_inline int put_path(struct scratch *scratch, struct file *file)
{
    struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
    struct mount *mount =
        (void *)BPF_CORE_READ(file, f_path.mnt) - bpf_core_field_offset(((struct mount *)0)->mnt);
    struct dentry *root = BPF_CORE_READ(mount, mnt.mnt_root);

    for (int i = 0; i < PATH_STEPS && scratch->used < OFFCPU_FILE_BYTES - NAME_BYTES; i++) {
        struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
        if (dentry != root && dentry != parent) {
            put_name(scratch, BPF_CORE_READ(dentry, d_name.name));
            dentry = parent;
            continue;
        }
        struct mount *above = BPF_CORE_READ(mount, mnt_parent);
        if (above == mount)
            return 1;
        dentry = BPF_CORE_READ(mount, mnt_mountpoint);
        mount = above;
        root = BPF_CORE_READ(mount, mnt.mnt_root);
    }
    return 0;
}

static __always_inline void put_unix_name(struct scratch *scratch, struct unix_sock *sock)
{
    struct unix_address *address = BPF_CORE_READ(sock, addr);
    struct unix_sock *peer = (void *)BPF_CORE_READ(sock, peer);

    if (!address)
        address = BPF_CORE_READ(peer, addr);
    __u32 size = (BPF_CORE_READ(address, len) - sizeof(short)) & 127;
    if (address && !bpf_probe_read_kernel(scratch->bytes + (scratch->used & TEXT_MASK), size,
                                          (char *)address + bpf_core_field_offset(address->name) +
                                              sizeof(short)))
        scratch->used += size;
}

static __always_inline void put_socket(struct scratch *scratch, struct syscall_socket *to,
                                       struct sock *sock)
{
    __u16 family = BPF_CORE_READ(sock, __sk_common.skc_family);

    *to = (struct syscall_socket){ family, BPF_CORE_READ(sock, sk_type),
                                   BPF_CORE_READ(sock, sk_protocol) };
    scratch->used += sizeof(*to);
    if (family == AF_INET || family == AF_INET6) {
        to->local_port = BPF_CORE_READ(sock, __sk_common.skc_num);
        to->peer_port = bpf_ntohs(BPF_CORE_READ(sock, __sk_common.skc_dport));
    }
    if (family == AF_INET) {
        bpf_core_read(to->local, 4, &sock->__sk_common.skc_rcv_saddr);
        bpf_core_read(to->peer, 4, &sock->__sk_common.skc_daddr);
    } else if (family == AF_INET6 && bpf_core_field_exists(sock->__sk_common.skc_v6_daddr)) {
        bpf_core_read(to->local, 16, &sock->__sk_common.skc_v6_rcv_saddr);
        bpf_core_read(to->peer, 16, &sock->__sk_common.skc_v6_daddr);
    } else if (family == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
        put_unix_name(scratch, (struct unix_sock *)sock);
    }
}

/* It is the first thing after the record. */
static __always_inline void put_file(struct scratch *scratch, struct file *file)
{
    struct file_head *head = (void *)(&scratch->record + 1);
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    struct super_block *super = BPF_CORE_READ(inode, i_sb);
    unsigned long magic = BPF_CORE_READ(super, s_magic);

    head->captured = (struct syscall_captured){ SYSCALL_WHOLE };
    head->file = (struct syscall_file){ SYSCALL_FILE_PATH, BPF_CORE_READ(inode, i_ino) };
    scratch->used += sizeof(head->captured) + sizeof(head->file);
    if (magic == PIPEFS_MAGIC) {
        head->file.kind = SYSCALL_FILE_PIPE;
    } else if (magic == SOCKFS_MAGIC) {
        head->file.kind = SYSCALL_FILE_SOCKET;
        struct socket *socket = BPF_CORE_READ(file, private_data);
        put_socket(scratch, &head->socket, BPF_CORE_READ(socket, sk));
    } else if (BPF_CORE_READ(file, f_path.dentry, d_op, d_dname)) {
        head->file.kind = SYSCALL_FILE_PSEUDO;
        put_name(scratch, BPF_CORE_READ(super, s_type, name));
        put_name(scratch, BPF_CORE_READ(file, f_path.dentry, d_name.name));
    } else if (!put_path(scratch, file)) {
        head->captured.state = SYSCALL_CUT;
    }
    scratch->record.file_bytes = scratch->used - sizeof(scratch->record);
}

/* The process whose lock is the only one on a list, or else 0. */
static __always_inline int sole_locker(struct list_head *list)
{
    struct list_head *first = BPF_CORE_READ(list, next);

    if (first == list || BPF_CORE_READ(first, next) != list)
        return 0;
    if (bpf_core_type_exists(struct file_lock_core)) {
        struct file_lock_core *lock = NULL;
        lock = (void *)first - bpf_core_field_offset(lock->flc_list);
        return BPF_CORE_READ(lock, flc_pid);
    }
    struct file_lock___before_6_9 *lock = NULL;
    lock = (void *)first - bpf_core_field_offset(lock->fl_list);
    return BPF_CORE_READ(lock, fl_pid);
}

static __always_inline int file_locker(struct file *file)
{
    struct file_lock_context *locks = BPF_CORE_READ(file, f_inode, i_flctx);

    return locks ? sole_locker(&locks->flc_flock) ?: sole_locker(&locks->flc_posix) : 0;
}

#endif
