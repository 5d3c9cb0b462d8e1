/* iterated.h - the records that the BPF iterators write.  Each starts with its size. */
#ifndef KTRACE_SOURCE_OBJECTS_ITERATED_H
#define KTRACE_SOURCE_OBJECTS_ITERATED_H

#include <linux/types.h>

#define ITERATED_PATH_SIZE 4096
#define ITERATED_WCHAN_SIZE 64

struct iterated_head {
    __u32 size; /* of the whole record: a multiple of 8 */
    __u32 uid;
    __s32 pid, tid;
    __u64 cgroup; /* its id in the unified hierarchy */
    char comm[16];
};

struct iterated_task {
    struct iterated_head head;
    __u64 cpu_ns, rss_pages, vsize_pages;
    __s32 ppid, cpu, nice;
    __u32 state; /* the kernel's bits, with those of exit_state */
    char wchan[ITERATED_WCHAN_SIZE];
};

/* One descriptor or mapping of a file. */
struct iterated_file {
    struct iterated_head head;
    __u64 address, inode, size, cached_pages;
    __u64 name[2];    /* the kernel's struct path: where that is the same, so is the text */
    __u64 start, end; /* of a mapping */
    __u32 dev, mode;
    /* Cut short after its NUL.  Newer kernels will not name a mapping's file here. */
    char path[ITERATED_PATH_SIZE];
};

#endif
