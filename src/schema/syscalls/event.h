/* event.h - the bytes of a system call's events.  BPF programs include this too.
 *
 * An event is a struct syscall_head, 8 bytes for each argument (or for the result), and a location
 * word for each capture: length << 16 | start, or 0 if it was not taken.  The captures follow, in
 * any order and at any alignment.  Each is a struct syscall_captured and then its bytes. */
#ifndef KTRACE_SCHEMA_SYSCALLS_EVENT_H
#define KTRACE_SCHEMA_SYSCALLS_EVENT_H

#include <linux/types.h>

#define SYSCALL_ARGS 6
#define SYSCALL_CAPTURES_MAX 5  /* in one event */
#define SYSCALL_STRING_MAX 4096 /* PATH_MAX, with the NUL */
#define SYSCALL_STRINGS_MAX 8192
#define SYSCALL_BUFFER_MAX 256
/* A call that no table has is this plus the low 15 bits of its number. */
#define SYSCALL_UNKNOWN 0x8000

/* A numbering of the calls, with its sizes and its values of flags. */
enum syscall_abi {
    SYSCALL_ABI_X86_64,
    SYSCALL_ABI_I386,
    SYSCALL_ABI_X32, /* numbers are without bit 30 */
    SYSCALL_ABI_ARM64,
    SYSCALL_ABI_ARM,
    SYSCALL_ABI_GENERIC, /* riscv64 */
    SYSCALL_ABI_PPC64,
    SYSCALL_ABI_S390X,
    SYSCALL_ABIS,
};

/* Up to nr, this is what tracefs writes. */
struct syscall_head {
    __u16 common_type;
    __u8 common_flags, common_preempt_count;
    __s32 common_pid;
    __s32 nr;
    __u16 call; /* the index of the call, which is the same in every ABI */
    __u8 abi;
    __u8 abi_index; /* among the machine's ABIs: its own, its 32-bit programs' and x32 */
};

/* The events of raw_syscalls have no captures, and their registers are as they came. */
struct syscall_raw_enter {
    struct syscall_head head;
    __s64 id;
    __u64 args[SYSCALL_ARGS];
};

struct syscall_raw_exit {
    struct syscall_head head;
    __s64 id, ret;
};

enum syscall_state {
    SYSCALL_WHOLE,
    SYSCALL_CUT,        /* there was more than the capture's limit */
    SYSCALL_UNREADABLE, /* the bytes are the pointer, as 8 bytes; it may be NULL */
};

struct syscall_captured {
    __u8 state, abi;
};

enum syscall_file_kind {
    SYSCALL_FILE_PATH,    /* names follow, the file's own first, each with its NUL; none for "/" */
    SYSCALL_FILE_DELETED, /* the same */
    SYSCALL_FILE_PIPE,
    SYSCALL_FILE_SOCKET, /* a struct syscall_socket follows */
    /* The file system's name and the dentry's follow, each with its NUL.  For any other dentry that
     * has a d_dname: "anon_inodefs" and "[eventfd]", or "tmpfs" and "memfd:x". */
    SYSCALL_FILE_PSEUDO,
};

/* What a descriptor's capture starts with.  A descriptor that is not open has no capture. */
struct syscall_file {
    __u8 kind;
    __u64 inode; /* not needed for a path */
} __attribute__((packed));

/* For AF_UNIX the bound sun_path follows: the socket's own, or else its peer's. */
struct syscall_socket {
    __u16 family, type, protocol;
    __u16 local_port, peer_port; /* in the host's order */
    __u8 local[16], peer[16];    /* AF_INET uses the first 4 */
} __attribute__((packed));

#endif
