/* kernel.bpf.h - the kernel's own types, with only the members that our BPF programs read.
 * A member that a kernel lacks matters only to a program that reads it. */
#ifndef KTRACE_SOURCE_KERNEL_BPF_H
#define KTRACE_SOURCE_KERNEL_BPF_H

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define XA_SLOTS 64

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct list_head {
    struct list_head *next;
};
struct kernfs_node {
    const char *name;
    struct kernfs_node *__parent;
    __u64 id;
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
    __u32 s_dev;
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
    unsigned short i_mode;
    long long i_size;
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
    struct address_space *f_mapping;
};
struct fdtable {
    unsigned int max_fds;
    struct file **fd;
    unsigned long *open_fds;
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
typedef struct {
    __u32 val;
} kuid_t;
struct cred {
    kuid_t uid;
};
struct css_set {
    struct cgroup *dfl_cgrp;
};
struct percpu_counter {
    __s64 count;
    __s32 *counters;
};
struct bpf_array {
    void *pptrs[1];
};
struct mm_struct {
    unsigned long total_vm, arg_start, arg_end;
    struct percpu_counter rss_stat[4];
};
struct mm_rss_stat {
    long count[4];
};
struct mm_struct___before_6_2 {
    struct mm_rss_stat rss_stat;
};
struct thread_info {
    __u32 cpu;
};
struct address_space {
    unsigned long nrpages;
};
struct vm_area_struct {
    unsigned long vm_start, vm_end;
    struct file *vm_file;
};
struct xa_node {
    unsigned char shift;
    void *slots[XA_SLOTS];
};
struct xarray {
    void *xa_head;
};
struct idr {
    struct xarray idr_rt;
};
struct pid_namespace {
    struct idr idr;
};
struct upid {
    int nr;
    struct pid_namespace *ns;
};
struct hlist_node {
    struct hlist_node *next;
};
struct hlist_head {
    struct hlist_node *first;
};
struct pid {
    unsigned int level;
    struct hlist_head tasks[1];
    struct upid numbers[];
};
struct kernfs_node___before_6_15 {
    struct kernfs_node *parent;
};
struct cgroup_namespace {
    struct css_set *root_cset;
};
struct nsproxy {
    struct cgroup_namespace *cgroup_ns;
};
typedef struct {
    int counter;
} atomic_t;
struct signal_struct {
    atomic_t live;
    int nr_threads, group_exit_code;
    unsigned int flags;
};
struct linux_binprm {
    const char *filename;
};

struct task_struct {
    struct thread_struct thread;
    struct sched_entity se;
    unsigned int __state, flags;
    void *stack;
    int pid, tgid;
    unsigned int in_iowait : 1, in_memstall : 1;
    struct task_group *sched_task_group;
    struct task_struct *real_parent, *group_leader;
    struct files_struct *files;
    char comm[16];
    struct thread_info thread_info;
    int exit_state, exit_code, static_prio;
    __u64 start_boottime;
    struct mm_struct *mm;
    struct signal_struct *signal;
    const struct cred *real_cred;
    struct pid *thread_pid;
    struct hlist_node pid_links[1];
    struct nsproxy *nsproxy;
    struct css_set *cgroups;
};
struct bpf_iter_meta {
    struct seq_file *seq;
    __u64 session_id;
};
struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};
struct task_struct___before_5_16 {
    long state; /* until 5.14 */
    unsigned int cpu;
};
struct bpf_iter__task_file {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
    struct file *file;
};
struct bpf_iter__task_vma {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
    struct vm_area_struct *vma;
};
#pragma clang attribute pop

#define PF_EXITING 0x4
#define PF_MEMALLOC 0x800
#define PF_KTHREAD 0x200000

#endif
