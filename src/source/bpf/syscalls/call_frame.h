/* call_frame.h - the memory that the programs on system calls work on, and their records. */
#ifndef KTRACE_SOURCE_BPF_SYSCALLS_CALL_FRAME_H
#define KTRACE_SOURCE_BPF_SYSCALLS_CALL_FRAME_H

#include "schema/syscalls/syscalls.h"
#include "source/bpf/code/kernel.h"
#include "source/bpf/code/maps.h"
#include "source/bpf/compile/frame.h"

enum {
    CALL_SLOTS = 32, /* plans that share the hooks; a set of them is an audience */
    CALL_ABIS = 3,   /* the machine's own, its 32-bit programs' and x32, in that order */
    RECORD_MAX = 32768,
    /* The verifier knows only that a capture starts within a record, and how long one can be. */
    RECORD_ROOM = RECORD_MAX + SYSCALL_STRINGS_MAX + 256,
};

struct call_record {
    uint16_t words; /* its size */
    union {
        uint16_t previous_words; /* in a flight recorder, the size of the record before it */
        uint16_t stacks_at;      /* in words, where the plan has stacks */
    };
    uint32_t audience; /* 0 in a loss; in a flight recorder, the record's number */
    uint64_t nsec;     /* later than the image's, if that had to wait */
    union {
        struct image image;        /* the captures run on past its end */
        uint32_t lost[CALL_SLOTS]; /* by each plan, since the start */
    };
};

#define RECORD_EVENT_AT offsetof(struct call_record, image.event)
/* In an image of a return, the arguments follow the result. */
#define IMAGE_OPERANDS_AT (offsetof(struct image, event) + sizeof(struct syscall_head))

/* One CPU's.  Positions are bytes since the start. */
struct ring_state {
    uint64_t head;
    uint64_t last, previous_words, records; /* in a flight recorder; last is 1 past a start */
    uint64_t troubled;   /* it has been nearly full, and rations are being kept */
    uint64_t unreported; /* no record tells of the latest losses yet */
    uint64_t last_lost_at;
    uint32_t lost[CALL_SLOTS], rations[CALL_SLOTS];
    _Alignas(128) uint64_t tail; /* the agent's */
};

/* A copy of the user's stack follows this in a record.  A size is negative after a failure. */
struct call_stacks {
    int64_t kernel_bytes, user_bytes;
    uint64_t kernel[32], user[127];
    uint64_t registers[34];
};

struct call_frame {
    struct frame frame;
    uint64_t registers[SYSCALL_NONE + 1]; /* the last is always 0 */

    /* Of the record that is being written. */
    uint64_t sending, may_postpone, is_incomplete, after_exec, kept_file;
    uint64_t at, end; /* in bytes from its start: the next one, and the limit of the capture */
    uint64_t pointer, count, result, cursor, word;
    uint64_t dentry, mount, mount_root, root, root_mount;
    struct call_stacks stacks;

    _Alignas(128) struct ring_state ring;
};

/* An entry whose strings were not in memory, until the kernel has brought them in. */
struct postponed {
    uint64_t audience, mm;
    struct image image;
    struct call_stacks stacks; /* absent unless they are wanted */
};

enum exec_part { EXEC_NOTHING, EXEC_FILENAME, EXEC_ARGUMENTS, EXEC_ENVIRONMENT };

/* A struct syscall_capture, for one ABI. */
struct take {
    uint8_t method, abi, pointer_size, exec_part;
    uint8_t is_first, is_at_exit;
    uint8_t pointer_at, count_at, command_at; /* in the image; 0 for none */
    uint8_t location_at;                      /* in the record */
    uint16_t unit, limit;
    uint32_t command_mask, commands[SYSCALL_COMMANDS_MAX];
};

struct call_side {
    uint8_t variants[CALL_SLOTS]; /* of each plan's code; 0 if it does not want the call */
    uint8_t is_wanted, ntakes;
    uint8_t locations_at, captures_at; /* in the record */
    struct take takes[SYSCALL_CAPTURES_MAX];
};

struct call_binding {
    uint16_t number; /* of the probes, which is the call's index unless that is unknown */
    uint8_t has_no_result, may_be_postponed;
    uint8_t low[SYSCALL_ARGS], high[SYSCALL_ARGS];
    uint64_t masks[SYSCALL_ARGS], signs[SYSCALL_ARGS];
    struct call_side sides[SYSCALL_SIDES];
};

struct call_number {
    uint16_t call; /* this and the next two are as in struct syscall_head */
    uint8_t abi, abi_index;
    uint32_t binding;
};

/* What the plans want of each call.  The first binding is of all those that nobody wants. */
struct call_table {
    struct call_number numbers[CALL_ABIS][SYSCALL_NUMBERS + 1]; /* the last is for any other */
    struct call_side raw[SYSCALL_SIDES];
    struct call_binding bindings[];
};

/* Each CPU has size bytes, in segments.  A record may run past the end of its segment, into room
 * that is kept for that, so it is never in two parts. */
struct ring_shape {
    size_t size, segment;
    bool overwrites;
};

/* What the functions of those programs are written with. */
struct call_context {
    const struct kernel *kernel;
    struct ring_shape shape;
    const struct shared_array *frames;
    const struct shared_array *lone_frames; /* for each side's program, while it sends nothing */
    int rings, postponed, mailbox, table;   /* maps */
    size_t nbindings;
    unsigned stacks;   /* as in struct plan; one that has any shares its hooks with no other */
    size_t stack_copy; /* about how many bytes of the user's stack */
    unsigned methods;  /* a bit for each enum syscall_method that is in the table */
};

/* In functions, whose first three arguments these are. */
#define CALLS R6
#define RECORD R7
#define TAKE R8

#define CALLS_LOAD(code, to, member) CODE_LOAD(code, to, CALLS, struct call_frame, member)
#define CALLS_STORE(code, member, from) CODE_STORE(code, CALLS, struct call_frame, member, from)
#define CALLS_PUT(code, member, constant) CODE_PUT(code, CALLS, struct call_frame, member, constant)

#endif
