/* shapes.h - the things that arguments point to: how each is taken, and how it reads as text. */
#ifndef KTRACE_SCHEMA_SYSCALLS_SHAPES_H
#define KTRACE_SCHEMA_SYSCALLS_SHAPES_H

#include "schema/syscalls/syscalls.h"

#define SHAPE_MEMBERS_MAX 4
#define UTS_TEXT_SIZE 65

/* What was taken of one capture. */
struct taken {
    const struct syscall_shape *shape;
    const char *bytes;
    size_t size; /* no more than the capture's limit */
    enum syscall_abi abi;
    bool cut, is_array;
};

/* Has PMEV_TEXT_MAX bytes at to, and returns the new end. */
typedef char *shape_write_fn(char *to, const struct taken *taken);

struct shape_member {
    uint8_t at[SYSCALL_ABIS], size[SYSCALL_ABIS];
    const char *names; /* a set of values, or NULL */
};

struct syscall_shape {
    const char *name;
    shape_write_fn *write;
    uint16_t unit[SYSCALL_ABIS];
    /* For a struct.  Each member in turn stands in for a %d, a %u, a %m (a mask of signals) or a
     * %w (the status from a wait). */
    const char *pattern;
    struct shape_member members[SHAPE_MEMBERS_MAX];
    uint16_t limit; /* in bytes; without one, a struct's is that of a few */
    enum syscall_method method;
    enum syscall_secrecy secrecy;
    bool takes_name; /* its field has the argument's name, and not NAME_val */
    uint32_t command_mask, ncommands, commands[SYSCALL_COMMANDS_MAX];
    const char *at_exit; /* the shape that it has then, if that is another */
};

const struct syscall_shape *syscall_shape_find(const char *name); /* NULL for none */

shape_write_fn shape_write_string, shape_write_strings, shape_write_buffer, shape_write_sockaddr,
    shape_write_file, shape_write_struct, shape_write_option, shape_write_total,
    shape_write_utsname;

#endif
