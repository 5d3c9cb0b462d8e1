/* files.c - the function that says what a descriptor is: a path, a pipe or a socket.
 *
 * A path is walked each time, up to the process's own root.  To prove that a remembered one was
 * still right would take the same walk, since any of its directories may have been renamed. */
#include "source/bpf/compile/task.h"
#include "source/bpf/syscalls/captures.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { SHORT_NAME = 3 * WORD, SLOT_FILE = -8 };

#define SOCKET_AT(member)                                                                          \
    (int32_t)(sizeof(struct syscall_file) + offsetof(struct syscall_socket, member))
#define SUN_PATH_BYTES CODE_MEMBER(struct sockaddr_un, sun_path)

static void write_advance_by(struct code *code, size_t bytes)
{
    code_set(code, R1, (int64_t)bytes);
    captures_write_advance(code, R1);
}

/* Takes the address of a struct mount in R9. */
static void write_enter_mount(struct code *code, const struct kernel *kernel)
{
    CALLS_STORE(code, mount, R9);
    kernel_read(code, kernel, R1, R9, KERNEL_MOUNT_ROOT);
    CALLS_STORE(code, mount_root, R1);
}

static void write_leave_mount(struct code *code, const struct kernel *kernel, int whole)
{
    CALLS_LOAD(code, R8, mount);
    struct kernel_window window =
        kernel_open(code, kernel, R8, KERNEL_MOUNT_PARENT, KERNEL_MOUNT_POINT);
    kernel_get(code, kernel, R9, window, KERNEL_MOUNT_PARENT);
    code_if_reg(code, R9, BPF_JEQ, R8, whole);
    kernel_get(code, kernel, R1, window, KERNEL_MOUNT_POINT);
    CALLS_STORE(code, dentry, R1);
    write_enter_mount(code, kernel);
}

/* Takes a name in R8 and its length in R9. */
static void write_name(struct code *code, const struct kernel *kernel)
{
    int is_long = code_label(code), copied = code_label(code);

    if (kernel->cast) {
        code_if(code, R9, BPF_JGT, SHORT_NAME, is_long);
        for (int32_t at = 0; at < SHORT_NAME; at += WORD) {
            kernel_read_at(code, kernel, R1, R8, (struct kernel_place){ at, WORD });
            captures_write_next(code, R2);
            code_store(code, WORD, R2, at, R1);
            code_if(code, R9, BPF_JLE, at + WORD, copied);
        }
        code_goto(code, copied);
    }
    code_place(code, is_long);
    captures_write_next(code, R1);
    code_move(code, R2, R9);
    code_move(code, R3, R8);
    code_helper(code, BPF_FUNC_probe_read_kernel);
    code_place(code, copied);
    captures_write_advance(code, R9);
    captures_write_next(code, R1);
    code_put(code, 1, R1, 0, 0);
    write_advance_by(code, 1);
}

static void write_step(struct code *code, const void *context)
{
    const struct kernel *kernel = ((const struct call_context *)context)->kernel;
    int whole = code_label(code), cut = code_label(code);
    int below_root = code_label(code), within_mount = code_label(code);

    CALLS_LOAD(code, R8, dentry);
    CALLS_LOAD(code, R1, root);
    code_if_reg(code, R8, BPF_JNE, R1, below_root);
    CALLS_LOAD(code, R1, mount);
    CALLS_LOAD(code, R2, root_mount);
    code_if_reg(code, R1, BPF_JEQ, R2, whole);
    code_place(code, below_root);
    CALLS_LOAD(code, R1, mount_root);
    code_if_reg(code, R8, BPF_JNE, R1, within_mount);
    write_leave_mount(code, kernel, whole);
    code_return(code, CAPTURE_GOES_ON);

    code_place(code, within_mount);
    struct kernel_window window =
        kernel_open(code, kernel, R8, KERNEL_DENTRY_PARENT, KERNEL_DENTRY_NAME);
    kernel_get(code, kernel, R1, window, KERNEL_DENTRY_PARENT);
    code_if_reg(code, R1, BPF_JEQ, R8, whole);
    CALLS_STORE(code, dentry, R1);
    kernel_get(code, kernel, R9, window, KERNEL_DENTRY_LENGTH);
    code_if(code, R9, BPF_JGT, PATH_MAX, cut);
    kernel_get(code, kernel, R8, window, KERNEL_DENTRY_NAME);
    CALLS_LOAD(code, R1, at);
    code_op_reg(code, R1, BPF_ADD, R9);
    CALLS_LOAD(code, R2, end);
    code_if_reg(code, R1, BPF_JGE, R2, cut);
    write_name(code, kernel);
    code_return(code, CAPTURE_GOES_ON);
    code_place(code, whole);
    code_return(code, SYSCALL_WHOLE);
    code_place(code, cut);
    code_return(code, SYSCALL_CUT);
}

static const struct code_function step = { "path_step", CAPTURE_ARGUMENTS, write_step };

static void write_steps(struct code *code, const void *context)
{
    (void)context;
    captures_write_loop(code, &step);
    code_exit(code);
}

static const struct code_function steps = { "path_steps", CAPTURE_ARGUMENTS, write_steps };

static void write_kind(struct code *code, enum syscall_file_kind kind)
{
    captures_write_next(code, R1);
    CODE_PUT(code, R1, struct syscall_file, kind, kind);
}

/* Takes the dentry in R9. */
static void write_path(struct code *code, const struct kernel *kernel)
{
    int linked = code_label(code);

    write_kind(code, SYSCALL_FILE_PATH);
    kernel_read(code, kernel, R1, R9, KERNEL_DENTRY_HASHED);
    code_if(code, R1, BPF_JNE, 0, linked);
    kernel_read(code, kernel, R1, R9, KERNEL_DENTRY_PARENT);
    code_if_reg(code, R1, BPF_JEQ, R9, linked);
    write_kind(code, SYSCALL_FILE_DELETED);
    code_place(code, linked);
    write_advance_by(code, sizeof(struct syscall_file));
    task_write_pointer(code, kernel, R2, KERNEL_TASK_FS);
    kernel_load(code, kernel, R1, R2, KERNEL_FS_ROOT);
    CALLS_STORE(code, root, R1);
    kernel_load(code, kernel, R1, R2, KERNEL_FS_ROOT_MOUNT);
    CALLS_STORE(code, root_mount, R1);
    CALLS_LOAD(code, R1, root_mount);
    code_op(code, R1, BPF_SUB, kernel->members[KERNEL_MOUNT_PUBLIC].offset);
    CALLS_STORE(code, root_mount, R1);
    captures_write_loop(code, &steps);
    captures_write_loop_result(code);
}

/* Copies a member of the sock in R9. */
static void write_socket_member(struct code *code, const struct kernel *kernel, int32_t offset,
                                enum kernel_member member)
{
    struct kernel_place place = kernel->members[member];

    for (uint32_t at = 0; at < place.size; at += WORD) {
        uint32_t size = place.size < WORD ? place.size : WORD;

        kernel_read_at(code, kernel, R1, R9, (struct kernel_place){ place.offset + (int)at, size });
        if (member == KERNEL_SOCK_PEER_PORT)
            code_from_network(code, R1, size);
        captures_write_next(code, R2);
        code_store(code, size, R2, offset + (int32_t)at, R1);
    }
}

/* Takes the sock in R9, after its struct syscall_socket has been written. */
static void write_unix_name(struct code *code, const struct kernel *kernel, int done)
{
    int bound = code_label(code);

    kernel_read(code, kernel, R8, R9, KERNEL_UNIX_ADDRESS);
    code_if(code, R8, BPF_JNE, 0, bound);
    kernel_read(code, kernel, R8, R9, KERNEL_UNIX_PEER);
    code_if(code, R8, BPF_JEQ, 0, done);
    kernel_read(code, kernel, R8, R8, KERNEL_UNIX_ADDRESS);
    code_if(code, R8, BPF_JEQ, 0, done);
    code_place(code, bound);
    kernel_read(code, kernel, R9, R8, KERNEL_UNIX_LENGTH);
    code_op(code, R9, BPF_SUB, offsetof(struct sockaddr_un, sun_path));
    code_if(code, R9, BPF_JGT, SUN_PATH_BYTES + 1, done);
    captures_write_next(code, R1);
    code_move(code, R2, R9);
    code_address(code, R3, R8,
                 kernel->members[KERNEL_UNIX_NAME].offset +
                     (int32_t)offsetof(struct sockaddr_un, sun_path));
    code_helper(code, BPF_FUNC_probe_read_kernel);
    captures_write_advance(code, R9);
}

static void write_socket(struct code *code, const struct kernel *kernel)
{
    int is_unix = code_label(code), is_ipv4 = code_label(code), done = code_label(code);
    const size_t bytes = sizeof(struct syscall_file) + sizeof(struct syscall_socket);

    write_kind(code, SYSCALL_FILE_SOCKET);
    code_load(code, WORD, R9, FP, SLOT_FILE);
    kernel_read(code, kernel, R9, R9, KERNEL_FILE_PRIVATE);
    kernel_read(code, kernel, R9, R9, KERNEL_SOCKET_SOCK);
    write_socket_member(code, kernel, SOCKET_AT(family), KERNEL_SOCK_FAMILY);
    code_move(code, R8, R1);
    write_socket_member(code, kernel, SOCKET_AT(type), KERNEL_SOCK_TYPE);
    write_socket_member(code, kernel, SOCKET_AT(protocol), KERNEL_SOCK_PROTOCOL);
    if (kernel->members[KERNEL_UNIX_ADDRESS].size)
        code_if(code, R8, BPF_JEQ, AF_UNIX, is_unix);
    write_socket_member(code, kernel, SOCKET_AT(local_port), KERNEL_SOCK_PORT);
    write_socket_member(code, kernel, SOCKET_AT(peer_port), KERNEL_SOCK_PEER_PORT);
    code_if(code, R8, BPF_JNE, AF_INET6, is_ipv4);
    write_socket_member(code, kernel, SOCKET_AT(local), KERNEL_SOCK_IPV6);
    write_socket_member(code, kernel, SOCKET_AT(peer), KERNEL_SOCK_PEER_IPV6);
    write_advance_by(code, bytes);
    code_goto(code, done);
    code_place(code, is_ipv4);
    write_socket_member(code, kernel, SOCKET_AT(local), KERNEL_SOCK_IPV4);
    write_socket_member(code, kernel, SOCKET_AT(peer), KERNEL_SOCK_PEER_IPV4);
    write_advance_by(code, bytes);
    code_goto(code, done);
    code_place(code, is_unix);
    write_advance_by(code, bytes);
    if (kernel->members[KERNEL_UNIX_ADDRESS].size)
        write_unix_name(code, kernel, done);
    code_place(code, done);
    code_return(code, SYSCALL_WHOLE);
}

/* Takes the address of a string in R3. */
static void write_kernel_string(struct code *code)
{
    int failed = code_label(code);

    captures_write_next(code, R1);
    code_set(code, R2, NAME_MAX + 1);
    code_helper(code, BPF_FUNC_probe_read_kernel_str);
    code_if(code, R0, BPF_JSLE, 0, failed);
    code_move(code, R1, R0);
    captures_write_advance(code, R1);
    code_place(code, failed);
}

/* Takes the dentry in R9, of a file system that makes up its own names. */
static void write_pathless(struct code *code, const struct kernel *kernel)
{
    int is_socket = code_label(code), is_pipe = code_label(code);

    kernel_read(code, kernel, R1, R9, KERNEL_DENTRY_INODE);
    kernel_read(code, kernel, R1, R1, KERNEL_INODE_NUMBER);
    captures_write_next(code, R2);
    CODE_STORE(code, R2, struct syscall_file, inode, R1);
    kernel_read(code, kernel, R8, R9, KERNEL_DENTRY_SUPER);
    kernel_read(code, kernel, R1, R8, KERNEL_SUPER_MAGIC);
    code_if(code, R1, BPF_JEQ, SOCKFS_MAGIC, is_socket);
    code_if(code, R1, BPF_JEQ, PIPEFS_MAGIC, is_pipe);
    write_kind(code, SYSCALL_FILE_PSEUDO);
    write_advance_by(code, sizeof(struct syscall_file));
    kernel_read(code, kernel, R1, R8, KERNEL_SUPER_TYPE);
    kernel_read(code, kernel, R3, R1, KERNEL_TYPE_NAME);
    write_kernel_string(code);
    kernel_read(code, kernel, R3, R9, KERNEL_DENTRY_NAME);
    write_kernel_string(code);
    code_return(code, SYSCALL_WHOLE);
    code_place(code, is_pipe);
    write_kind(code, SYSCALL_FILE_PIPE);
    write_advance_by(code, sizeof(struct syscall_file));
    code_return(code, SYSCALL_WHOLE);
    code_place(code, is_socket);
    write_socket(code, kernel);
}

/* Sets the frame's dentry, and its mount to the struct vfsmount. */
static void write_find(struct code *code, const struct kernel *kernel, int closed)
{
    int is_descriptor = code_label(code), look_up = code_label(code);
    int is_open = code_label(code), found = code_label(code);

    CALLS_LOAD(code, R9, pointer);
    code_extend(code, R9, sizeof(int), true);
    code_if(code, R9, BPF_JNE, AT_FDCWD, is_descriptor);
    CODE_LOAD(code, R1, TAKE, struct take, method);
    code_if(code, R1, BPF_JNE, SYSCALL_TAKE_DIRECTORY, closed);
    code_put(code, WORD, FP, SLOT_FILE, 0);
    task_write_pointer(code, kernel, R2, KERNEL_TASK_FS);
    kernel_load(code, kernel, R1, R2, KERNEL_FS_CWD);
    CALLS_STORE(code, dentry, R1);
    kernel_load(code, kernel, R1, R2, KERNEL_FS_CWD_MOUNT);
    CALLS_STORE(code, mount, R1);
    code_goto(code, found);

    code_place(code, is_descriptor);
    CODE_LOAD(code, R1, TAKE, struct take, is_first);
    code_if(code, R1, BPF_JEQ, 0, look_up);
    CALLS_LOAD(code, R1, kept_file);
    code_if(code, R1, BPF_JEQ, 0, look_up);
    code_move(code, R9, R1);
    code_goto(code, is_open);
    code_place(code, look_up);
    task_write_file(code, kernel, R9);
    code_if(code, R9, BPF_JEQ, 0, closed);
    code_place(code, is_open);
    code_store(code, WORD, FP, SLOT_FILE, R9);
    struct kernel_window window =
        kernel_open(code, kernel, R9, KERNEL_FILE_MOUNT, KERNEL_FILE_DENTRY);
    kernel_get(code, kernel, R1, window, KERNEL_FILE_DENTRY);
    CALLS_STORE(code, dentry, R1);
    kernel_get(code, kernel, R1, window, KERNEL_FILE_MOUNT);
    CALLS_STORE(code, mount, R1);
    code_place(code, found);
}

/* The tests are those of the kernel's d_path(). */
static void write_file(struct code *code, const void *context)
{
    const struct kernel *kernel = ((const struct call_context *)context)->kernel;
    int closed = code_label(code), has_path = code_label(code);

    write_find(code, kernel, closed);
    CALLS_LOAD(code, R9, mount);
    code_op(code, R9, BPF_SUB, kernel->members[KERNEL_MOUNT_PUBLIC].offset);
    write_enter_mount(code, kernel);
    CALLS_LOAD(code, R9, dentry);
    code_if_reg(code, R9, BPF_JEQ, R1, has_path);
    kernel_read(code, kernel, R1, R9, KERNEL_DENTRY_OPERATIONS);
    code_if(code, R1, BPF_JEQ, 0, has_path);
    kernel_read(code, kernel, R1, R1, KERNEL_OPERATIONS_NAMER);
    code_if(code, R1, BPF_JEQ, 0, has_path);
    write_pathless(code, kernel);
    code_place(code, has_path);
    write_path(code, kernel);
    code_place(code, closed);
    code_return(code, CAPTURE_ABSENT);
}

const struct code_function captures_file = { "take_file", CAPTURE_ARGUMENTS, write_file };
