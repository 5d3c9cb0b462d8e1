/* syscalls.h - every system call: its arguments, and its number in each ABI.  Thread-safe.
 * What these calls lend lives as long as the program. */
#ifndef KTRACE_SCHEMA_SYSCALLS_SYSCALLS_H
#define KTRACE_SCHEMA_SYSCALLS_SYSCALLS_H

#include "schema/syscalls/event.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SYSCALL_NAME_SIZE 32
#define SYSCALL_NUMBERS 1024 /* every number that a table has is below this, but for arm's own */
#define SYSCALL_COMMANDS_MAX 8
#define SYSCALL_CUT_MARK "..."

/* In place of an argument's index. */
enum { SYSCALL_RESULT = SYSCALL_ARGS, SYSCALL_NONE };

/* How to take a capture.  "The pointer" is the argument numbered arg. */
enum syscall_method {
    SYSCALL_TAKE_FILE,      /* what the descriptor is: a struct syscall_file */
    SYSCALL_TAKE_DIRECTORY, /* the same, but AT_FDCWD is the working directory */
    SYSCALL_TAKE_STRING,    /* with or without its NUL */
    SYSCALL_TAKE_STRINGS,   /* those of an array that NULL ends, each with its NUL */
    SYSCALL_TAKE_BYTES,     /* count * unit bytes; count is 1 if it is SYSCALL_NONE */
    SYSCALL_TAKE_SIZED,     /* as many bytes as the int says that the argument count points to */
    SYSCALL_TAKE_VECTOR,    /* the bytes of count iovecs, joined; at an exit, at most the result */
    SYSCALL_TAKE_MESSAGE,   /* the same, of a msghdr's iovecs */
    SYSCALL_TAKE_PEER,      /* the msg_namelen bytes at a msghdr's msg_name */
    SYSCALL_TAKE_LENGTHS,   /* the sum of the msg_len of count mmsghdrs, as 8 bytes */
};

/* Who is given a capture without naming it. */
enum syscall_secrecy {
    SYSCALL_PLAIN,
    SYSCALL_PRIVATE, /* not a definition that is open to pcp */
    SYSCALL_SECRET,  /* nobody: its field is hidden */
};

struct syscall_shape;
struct value_set;

/* Something beyond the registers that an event has, as a field of text. */
struct syscall_capture {
    char field[SYSCALL_NAME_SIZE];
    enum syscall_method method;
    enum syscall_secrecy secrecy;
    uint8_t arg, count;          /* indexes of arguments */
    uint16_t unit[SYSCALL_ABIS]; /* in bytes */
    uint16_t limit;              /* in bytes */
    /* If there are commands, it is taken only if the second argument, masked, is one of them. */
    uint32_t command_mask, ncommands, commands[SYSCALL_COMMANDS_MAX];
    const struct syscall_shape *shape; /* how its bytes become text */
};

struct syscall_arg {
    char name[SYSCALL_NAME_SIZE];  /* the kernel's */
    char field[SYSCALL_NAME_SIZE]; /* the same, or NAME_ptr if a capture has the name */
    uint8_t width;                 /* the bytes that a 64-bit kernel uses */
    bool is_signed, is_address;
    bool is_wide;                  /* a 32-bit program passes it in two registers */
    const struct value_set *names; /* or NULL */
};

enum syscall_side { SYSCALL_ENTER, SYSCALL_EXIT, SYSCALL_SIDES };

struct syscall {
    char name[SYSCALL_NAME_SIZE];  /* as programmers and strace know it: fstat */
    char probe[SYSCALL_NAME_SIZE]; /* what follows sys_enter_: newfstat */
    uint16_t index;
    uint8_t nargs;
    bool never_returns; /* exit and exit_group */
    bool has_no_result; /* sigreturn leaves the interrupted code's register: its ret is 0 */
    bool returns_address;
    struct syscall_arg args[SYSCALL_ARGS];
    /* Those of the exit use the arguments of the entry, and are taken only if the call succeeds. */
    struct syscall_capture captures[SYSCALL_SIDES][SYSCALL_CAPTURES_MAX];
    uint8_t ncaptures[SYSCALL_SIDES];
};

/* Where one ABI passes a call's arguments. */
struct syscall_binding {
    const struct syscall *call;
    enum syscall_abi abi;
    int nr;
    uint8_t low[SYSCALL_ARGS];  /* the register of each argument */
    uint8_t high[SYSCALL_ARGS]; /* that of its upper half, or SYSCALL_NONE */
};

size_t syscall_count(void);
const struct syscall *syscall_at(size_t index);            /* NULL past the end */
const struct syscall *syscall_by_name(const char *name);   /* these two return NULL for none */
const struct syscall *syscall_by_probe(const char *probe); /* "newfstat" */
/* Stands for every call that no table has, with the six registers as its arguments. */
const struct syscall *syscall_unknown(void);

/* These return false if the ABI has no such call. */
bool syscall_by_number(enum syscall_abi abi, int64_t nr, struct syscall_binding *binding);
bool syscall_bind(enum syscall_abi abi, const struct syscall *call,
                  struct syscall_binding *binding);
/* Makes the arguments that an event holds: cut to what the kernel uses, then extended to 64 bits
 * by their sign. */
void syscall_arrange(const struct syscall_binding *binding, const uint64_t registers[SYSCALL_ARGS],
                     uint64_t args[SYSCALL_ARGS]);
/* The name for a struct syscall_head's call: "syscall_451" if it is not known. */
void syscall_name(uint16_t call, char name[SYSCALL_NAME_SIZE]);

/* This machine's, or SYSCALL_ABIS if there is no table for it. */
enum syscall_abi syscall_native_abi(void);
/* The ABI of the 32-bit programs that a kernel runs too, or SYSCALL_ABIS. */
enum syscall_abi syscall_compat_abi(enum syscall_abi native);
const char *syscall_abi_name(enum syscall_abi abi);
/* Takes those names and uname's.  Returns SYSCALL_ABIS for any other. */
enum syscall_abi syscall_abi_by_name(const char *name);

static inline size_t syscall_pointer_size(enum syscall_abi abi)
{
    return abi == SYSCALL_ABI_I386 || abi == SYSCALL_ABI_X32 || abi == SYSCALL_ABI_ARM ? 4 : 8;
}

/* Where an event's location words start. */
static inline size_t syscall_locations_at(const struct syscall *call, enum syscall_side side)
{
    return sizeof(struct syscall_head) +
           sizeof(uint64_t) * (side == SYSCALL_EXIT ? 1 : call->nargs);
}

#endif
