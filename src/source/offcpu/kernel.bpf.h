/* kernel.bpf.h - the kernel's own types, with only the members that session.bpf.c reads. */
#ifndef KTRACE_SOURCE_OFFCPU_KERNEL_BPF_H
#define KTRACE_SOURCE_OFFCPU_KERNEL_BPF_H

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct list_head {
    struct list_head *next;
};
struct kernfs_node {
    const char *name;
};
struct cgroup_subsys_state {
    struct cgroup *cgroup;
};
struct cgroup {
    struct kernfs_node *kn;
};
struct hrtimer {
    __s64 _softexpires;
};
struct cfs_bandwidth {
    __s64 period;
    __u64 quota;
    struct hrtimer period_timer;
    int nr_throttled;
};
struct task_group {
    struct cgroup_subsys_state css;
    struct task_group *parent;
    struct cfs_bandwidth cfs_bandwidth;
};
struct qstr {
    const unsigned char *name;
};
struct file_system_type {
    const char *name;
};
struct super_block {
    unsigned long s_magic;
    struct file_system_type *s_type;
};
struct file_lock_context {
    struct list_head flc_flock, flc_posix;
};
struct file_lock_core {
    struct list_head flc_list;
    int flc_pid;
};
struct file_lock___before_6_9 {
    struct list_head fl_list;
    int fl_pid;
};
struct inode {
    unsigned long i_ino;
    struct super_block *i_sb;
    struct file_lock_context *i_flctx;
};
struct dentry_operations {
    void *d_dname;
};
struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
    const struct dentry_operations *d_op;
};
struct vfsmount {
    struct dentry *mnt_root;
};
struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};
struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};
struct file {
    struct path f_path;
    struct inode *f_inode;
    void *private_data;
};
struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};
struct files_struct {
    struct fdtable *fdt;
};
struct in6_addr {
    char in6_u[16];
};
struct sock_common {
    __u32 skc_daddr, skc_rcv_saddr;
    __u16 skc_dport, skc_num;
    unsigned short skc_family;
    struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};
struct sock {
    struct sock_common __sk_common;
    __u16 sk_type, sk_protocol;
};
struct socket {
    struct sock *sk;
};
struct sockaddr_un {
    unsigned short sun_family;
};
struct unix_address {
    int len;
    struct sockaddr_un name[];
};
struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
};
struct irqaction {
    const char *name;
};
struct sched_entity {
    __u64 sum_exec_runtime;
};
struct thread_struct {
    unsigned long sp;
};

struct task_struct {
    struct thread_struct thread;
    struct sched_entity se;
    unsigned int __state, flags;
    void *stack;
    int pid, tgid;
    unsigned int in_iowait : 1, in_memstall : 1;
    struct task_group *sched_task_group;
    struct task_struct *real_parent;
    struct files_struct *files;
    char comm[16];
};
struct bpf_iter__task {
    struct task_struct *task;
};
#pragma clang attribute pop

#define PF_EXITING 0x4
#define PF_MEMALLOC 0x800
#define PF_KTHREAD 0x200000

#endif
