#include "source/bpf/syscalls/captures.h"

#include "base/array.h"
#include "source/bpf/compile/task.h"

enum { TURNS = 48, MMSGHDR_WORDS = 8, ERRNO_MAX = 4095, SLOT_START = -8, SLOT_WORD = -16 };

#define TAKE_LOAD(code, to, member) CODE_LOAD(code, to, TAKE, struct take, member)
#define APPEND_ARGUMENTS                                                                           \
    {                                                                                              \
        sizeof(struct call_frame), RECORD_ROOM, CODE_SCALAR, CODE_SCALAR                           \
    }

static void write_call(struct code *code, const struct code_function *function)
{
    code_move(code, R1, CALLS);
    code_move(code, R2, RECORD);
    code_move(code, R3, TAKE);
    code_call(code, function);
}

void captures_write_loop(struct code *code, const struct code_function *function)
{
    int again = code_label(code), done = code_label(code);

    code_set(code, R9, TURNS);
    code_place(code, again);
    write_call(code, function);
    code_if(code, R0, BPF_JNE, CAPTURE_GOES_ON, done);
    code_op(code, R9, BPF_SUB, 1);
    code_if(code, R9, BPF_JNE, 0, again);
    code_place(code, done);
}

void captures_write_loop_result(struct code *code)
{
    int done = code_label(code);

    code_if(code, R0, BPF_JNE, CAPTURE_GOES_ON, done);
    code_set(code, R0, SYSCALL_CUT);
    code_place(code, done);
    code_exit(code);
}

void captures_write_next(struct code *code, enum reg to)
{
    CALLS_LOAD(code, R0, at);
    code_op(code, R0, BPF_AND, RECORD_MAX - 1);
    code_move(code, to, RECORD);
    code_op_reg(code, to, BPF_ADD, R0);
}

void captures_write_advance(struct code *code, enum reg bytes)
{
    CALLS_LOAD(code, R0, at);
    code_op_reg(code, R0, BPF_ADD, bytes);
    CALLS_STORE(code, at, R0);
}

/* Leaves in R2 the bytes that the capture has left. */
static void write_room(struct code *code, int impossible)
{
    CALLS_LOAD(code, R2, end);
    CALLS_LOAD(code, R1, at);
    code_op_reg(code, R2, BPF_SUB, R1);
    code_if(code, R2, BPF_JGT, SYSCALL_STRINGS_MAX, impossible);
}

/* Takes an address in R8 and a length in R9. */
static void write_append_bytes(struct code *code, const void *context)
{
    int fits = code_label(code), unreadable = code_label(code), cut = code_label(code);

    (void)context;
    write_room(code, unreadable);
    code_if_reg(code, R9, BPF_JGT, R2, fits);
    code_move(code, R2, R9);
    code_place(code, fits);
    code_if(code, R2, BPF_JGT, SYSCALL_STRINGS_MAX, unreadable);
    code_move(code, R3, R8);
    code_move(code, R8, R2);
    captures_write_next(code, R1);
    code_helper(code, BPF_FUNC_probe_read_user);
    code_if(code, R0, BPF_JNE, 0, unreadable);
    captures_write_advance(code, R8);
    code_if_reg(code, R8, BPF_JNE, R9, cut);
    code_return(code, SYSCALL_WHOLE);
    code_place(code, cut);
    code_return(code, SYSCALL_CUT);
    code_place(code, unreadable);
    code_return(code, SYSCALL_UNREADABLE);
}

/* Takes an address in R8.  Asks for a byte more than fits, to learn whether that was all. */
static void write_append_string(struct code *code, const void *context)
{
    int unreadable = code_label(code), cut = code_label(code), counted = code_label(code);

    (void)context;
    write_room(code, unreadable);
    code_move(code, R9, R2);
    code_op(code, R2, BPF_ADD, 1);
    captures_write_next(code, R1);
    code_move(code, R3, R8);
    code_helper(code, BPF_FUNC_probe_read_user_str);
    code_if(code, R0, BPF_JSLT, 0, unreadable);
    code_if(code, R0, BPF_JNE, 0, counted);
    code_set(code, R0, 1); /* older kernels do not count the NUL of an empty string */
    code_place(code, counted);
    code_if_reg(code, R0, BPF_JGT, R9, cut);
    code_move(code, R9, R0);
    captures_write_advance(code, R9);
    code_return(code, SYSCALL_WHOLE);
    code_place(code, cut);
    captures_write_advance(code, R9);
    code_return(code, SYSCALL_CUT);
    code_place(code, unreadable);
    code_return(code, SYSCALL_UNREADABLE);
}

/* Takes an address in R7 and a size in R8, and sets the frame's word.  Returns 0 if it could. */
static void write_read_word(struct code *code, const void *context)
{
    int narrow = code_label(code);

    (void)context;
    code_put(code, WORD, FP, SLOT_WORD, 0);
    code_address(code, R1, FP, SLOT_WORD);
    code_set(code, R2, sizeof(uint32_t));
    code_if(code, R8, BPF_JNE, WORD, narrow);
    code_set(code, R2, WORD);
    code_place(code, narrow);
    code_move(code, R3, R7);
    code_helper(code, BPF_FUNC_probe_read_user);
    code_load(code, WORD, R1, FP, SLOT_WORD);
    CALLS_STORE(code, word, R1);
    code_exit(code);
}

static const struct code_function append_bytes = { "append_bytes", APPEND_ARGUMENTS,
                                                   write_append_bytes },
                                  append_string = { "append_string", APPEND_ARGUMENTS,
                                                    write_append_string },
                                  read_word = { "read_word",
                                                { sizeof(struct call_frame), CODE_SCALAR,
                                                  CODE_SCALAR },
                                                write_read_word };

/* Takes an address in R3 and a length in R4. */
static void write_append(struct code *code, const struct code_function *function)
{
    code_move(code, R1, CALLS);
    code_move(code, R2, RECORD);
    code_call(code, function);
}

/* Reads the int at the address in R2. */
static void write_read_int(struct code *code, enum reg to, int unreadable)
{
    code_move(code, R1, CALLS);
    code_set(code, R3, sizeof(uint32_t));
    code_call(code, &read_word);
    code_if(code, R0, BPF_JNE, 0, unreadable);
    CALLS_LOAD(code, to, word);
}

/* Reads the word of the program's own size at the frame's cursor, and moves that on. */
static void write_read_next(struct code *code, enum reg to, int unreadable)
{
    CALLS_LOAD(code, R2, cursor);
    TAKE_LOAD(code, R3, pointer_size);
    code_move(code, R1, R2);
    code_op_reg(code, R1, BPF_ADD, R3);
    CALLS_STORE(code, cursor, R1);
    code_move(code, R1, CALLS);
    code_call(code, &read_word);
    code_if(code, R0, BPF_JNE, 0, unreadable);
    CALLS_LOAD(code, to, word);
}

/* Ends a step whose result is in R0. */
static void write_step_result(struct code *code, int whole, int unreadable)
{
    int done = code_label(code);

    code_if(code, R0, BPF_JNE, SYSCALL_WHOLE, done);
    code_set(code, R0, CAPTURE_GOES_ON);
    code_place(code, done);
    code_exit(code);
    code_place(code, whole);
    code_return(code, SYSCALL_WHOLE);
    code_place(code, unreadable);
    code_return(code, SYSCALL_UNREADABLE);
}

static void write_next_string(struct code *code, const void *context)
{
    int whole = code_label(code), unreadable = code_label(code);

    (void)context;
    write_read_next(code, R3, unreadable);
    code_if(code, R3, BPF_JEQ, 0, whole);
    code_set(code, R4, 0);
    write_append(code, &append_string);
    write_step_result(code, whole, unreadable);
}

/* The frame's count is of the iovecs that are left, and its result of the bytes. */
static void write_next_iovec(struct code *code, const void *context)
{
    int whole = code_label(code), unreadable = code_label(code), all = code_label(code);

    (void)context;
    CALLS_LOAD(code, R1, count);
    code_if(code, R1, BPF_JEQ, 0, whole);
    code_op(code, R1, BPF_SUB, 1);
    CALLS_STORE(code, count, R1);
    write_read_next(code, R9, unreadable);
    write_read_next(code, R4, unreadable);
    CALLS_LOAD(code, R1, result);
    code_if(code, R1, BPF_JEQ, 0, whole);
    code_if_reg(code, R4, BPF_JLE, R1, all);
    code_move(code, R4, R1);
    code_place(code, all);
    code_op_reg(code, R1, BPF_SUB, R4);
    CALLS_STORE(code, result, R1);
    code_move(code, R3, R9);
    write_append(code, &append_bytes);
    write_step_result(code, whole, unreadable);
}

static const struct code_function next_string = { "next_string", CAPTURE_ARGUMENTS,
                                                  write_next_string },
                                  next_iovec = { "next_iovec", CAPTURE_ARGUMENTS,
                                                 write_next_iovec };

static void write_some_strings(struct code *code, const void *context)
{
    (void)context;
    captures_write_loop(code, &next_string);
    code_exit(code);
}

static const struct code_function some_strings = { "some_strings", CAPTURE_ARGUMENTS,
                                                   write_some_strings };

static void write_string(struct code *code, int unreadable)
{
    (void)unreadable;
    CALLS_LOAD(code, R3, pointer);
    code_set(code, R4, 0);
    write_append(code, &append_string);
    code_exit(code);
}

static void write_strings(struct code *code, int unreadable)
{
    (void)unreadable;
    captures_write_loop(code, &some_strings);
    captures_write_loop_result(code);
}

static void write_bytes(struct code *code, int unreadable)
{
    int modest = code_label(code);

    (void)unreadable;
    CALLS_LOAD(code, R4, count);
    code_if(code, R4, BPF_JLE, INT32_MAX, modest);
    code_set(code, R4, INT32_MAX);
    code_place(code, modest);
    TAKE_LOAD(code, R1, unit);
    code_op_reg(code, R4, BPF_MUL, R1);
    CALLS_LOAD(code, R3, pointer);
    write_append(code, &append_bytes);
    code_exit(code);
}

static void write_sized(struct code *code, int unreadable)
{
    CALLS_LOAD(code, R2, count);
    write_read_int(code, R4, unreadable);
    CALLS_LOAD(code, R3, pointer);
    write_append(code, &append_bytes);
    code_exit(code);
}

static void write_vector(struct code *code, int unreadable)
{
    (void)unreadable;
    captures_write_loop(code, &next_iovec);
    captures_write_loop_result(code);
}

/* A msghdr starts with the name, its length, the iovecs and their count, in a word each. */
static void write_message(struct code *code, int unreadable)
{
    write_read_next(code, R9, unreadable);
    write_read_next(code, R9, unreadable);
    write_read_next(code, R9, unreadable);
    write_read_next(code, R1, unreadable);
    CALLS_STORE(code, count, R1);
    CALLS_STORE(code, cursor, R9);
    write_vector(code, unreadable);
}

static void write_peer(struct code *code, int unreadable)
{
    write_read_next(code, R9, unreadable);
    CALLS_STORE(code, pointer, R9);
    code_if(code, R9, BPF_JEQ, 0, unreadable);
    CALLS_LOAD(code, R2, cursor);
    write_read_int(code, R4, unreadable);
    code_move(code, R3, R9);
    write_append(code, &append_bytes);
    code_exit(code);
}

/* An mmsghdr is the seven words of a msghdr, and one that starts with msg_len.  The frame's count
 * is of those that are left, and its result is their sum so far. */
static void write_next_length(struct code *code, const void *context)
{
    int whole = code_label(code), unreadable = code_label(code);

    (void)context;
    CALLS_LOAD(code, R1, count);
    code_if(code, R1, BPF_JEQ, 0, whole);
    code_op(code, R1, BPF_SUB, 1);
    CALLS_STORE(code, count, R1);
    TAKE_LOAD(code, R3, pointer_size);
    code_move(code, R1, R3);
    code_op(code, R1, BPF_MUL, MMSGHDR_WORDS);
    CALLS_LOAD(code, R2, cursor);
    code_op_reg(code, R2, BPF_ADD, R1);
    CALLS_STORE(code, cursor, R2);
    code_op_reg(code, R2, BPF_SUB, R3);
    write_read_int(code, R2, unreadable);
    CALLS_LOAD(code, R1, result);
    code_op_reg(code, R1, BPF_ADD, R2);
    CALLS_STORE(code, result, R1);
    code_return(code, CAPTURE_GOES_ON);
    code_place(code, whole);
    code_return(code, SYSCALL_WHOLE);
    code_place(code, unreadable);
    code_return(code, CAPTURE_ABSENT); /* as the pointer would be taken for the sum */
}

static const struct code_function next_length = { "next_length", CAPTURE_ARGUMENTS,
                                                  write_next_length };

static void write_some_lengths(struct code *code, const void *context)
{
    (void)context;
    captures_write_loop(code, &next_length);
    code_exit(code);
}

static const struct code_function some_lengths = { "some_lengths", CAPTURE_ARGUMENTS,
                                                   write_some_lengths };

static void write_lengths(struct code *code, int unreadable)
{
    int unfinished = code_label(code);

    (void)unreadable;
    CALLS_PUT(code, result, 0);
    captures_write_loop(code, &some_lengths);
    code_if(code, R0, BPF_JNE, SYSCALL_WHOLE, unfinished);
    captures_write_next(code, R1);
    CALLS_LOAD(code, R2, result);
    code_store(code, WORD, R1, 0, R2);
    code_set(code, R2, WORD);
    captures_write_advance(code, R2);
    code_set(code, R0, SYSCALL_WHOLE);
    code_place(code, unfinished);
    captures_write_loop_result(code);
}

static void write_range_of_mm(struct code *code, const struct kernel *kernel,
                              enum kernel_member start, enum kernel_member end)
{
    kernel_load(code, kernel, R3, R0, start);
    kernel_load(code, kernel, R4, R0, end);
    code_op_reg(code, R4, BPF_SUB, R3);
    write_append(code, &append_bytes);
    code_exit(code);
}

/* The old program's memory has gone, but the kernel has copied these to the new one's stack. */
static void write_after_exec(struct code *code, const struct kernel *kernel, int unreadable)
{
    int environment = code_label(code), filename = code_label(code);

    task_write_pointer(code, kernel, R0, KERNEL_TASK_MM);
    TAKE_LOAD(code, R1, exec_part);
    code_if(code, R1, BPF_JEQ, EXEC_FILENAME, filename);
    code_if(code, R1, BPF_JEQ, EXEC_ENVIRONMENT, environment);
    code_if(code, R1, BPF_JNE, EXEC_ARGUMENTS, unreadable);
    write_range_of_mm(code, kernel, KERNEL_MM_ARG_START, KERNEL_MM_ARG_END);
    code_place(code, environment);
    write_range_of_mm(code, kernel, KERNEL_MM_ENV_START, KERNEL_MM_ENV_END);
    code_place(code, filename);
    kernel_load(code, kernel, R3, R0, KERNEL_MM_ENV_END);
    code_set(code, R4, 0);
    write_append(code, &append_string);
    code_exit(code);
}

static void write_memory(struct code *code, const void *opaque)
{
    static void (*const writers[])(struct code *, int) = {
        [SYSCALL_TAKE_STRING] = write_string, [SYSCALL_TAKE_STRINGS] = write_strings,
        [SYSCALL_TAKE_BYTES] = write_bytes,   [SYSCALL_TAKE_SIZED] = write_sized,
        [SYSCALL_TAKE_VECTOR] = write_vector, [SYSCALL_TAKE_MESSAGE] = write_message,
        [SYSCALL_TAKE_PEER] = write_peer,     [SYSCALL_TAKE_LENGTHS] = write_lengths,
    };
    const struct call_context *context = opaque;
    int unreadable = code_label(code), same_program = code_label(code);

    CALLS_LOAD(code, R1, pointer);
    CALLS_STORE(code, cursor, R1);
    code_if(code, R1, BPF_JEQ, 0, unreadable);
    CALLS_LOAD(code, R1, after_exec);
    code_if(code, R1, BPF_JEQ, 0, same_program);
    write_after_exec(code, context->kernel, unreadable);
    code_place(code, same_program);
    for (unsigned method = 0; method < ARRAY_COUNT(writers); method++) {
        if (!writers[method] || !(context->methods >> method & 1))
            continue;
        int other = code_label(code);
        TAKE_LOAD(code, R1, method);
        code_if(code, R1, BPF_JNE, method, other);
        writers[method](code, unreadable);
        code_place(code, other);
    }
    code_place(code, unreadable);
    code_return(code, SYSCALL_UNREADABLE);
}

static const struct code_function take_memory = { "take_memory", CAPTURE_ARGUMENTS, write_memory };

/* Takes a place in the image in R1, and loads the word there.  Goes to none if the place is 0. */
static void write_operand(struct code *code, int none)
{
    code_if(code, R1, BPF_JEQ, 0, none);
    code_if(code, R1, BPF_JGT, sizeof(struct image) - WORD, none);
    code_op_reg(code, R1, BPF_ADD, R9);
    code_load(code, WORD, R1, R1, 0);
}

/* Takes the image in R9.  Goes to unwanted for another command, or a call that failed. */
static void write_operands(struct code *code, int unwanted)
{
    int commanded = code_label(code), counted = code_label(code), at_entry = code_label(code);

    TAKE_LOAD(code, R1, command_at);
    write_operand(code, commanded);
    TAKE_LOAD(code, R2, command_mask);
    code_op_reg(code, R1, BPF_AND, R2);
    for (size_t i = 0; i < SYSCALL_COMMANDS_MAX; i++) {
        TAKE_LOAD(code, R2, commands[i]);
        code_if_reg(code, R1, BPF_JEQ, R2, commanded);
    }
    code_goto(code, unwanted);
    code_place(code, commanded);
    TAKE_LOAD(code, R1, pointer_at);
    write_operand(code, unwanted);
    CALLS_STORE(code, pointer, R1);
    CALLS_PUT(code, count, 1);
    TAKE_LOAD(code, R1, count_at);
    write_operand(code, counted);
    CALLS_STORE(code, count, R1);
    code_place(code, counted);
    CALLS_PUT(code, result, -1);
    TAKE_LOAD(code, R1, is_at_exit);
    code_if(code, R1, BPF_JEQ, 0, at_entry);
    code_load(code, WORD, R1, R9, IMAGE_OPERANDS_AT);
    code_if(code, R1, BPF_JGE, -ERRNO_MAX, unwanted);
    CALLS_STORE(code, result, R1);
    code_place(code, at_entry);
}

/* Leaves the state in R9. */
static void write_method(struct code *code, const struct call_context *context)
{
    const unsigned files = 1U << SYSCALL_TAKE_FILE | 1U << SYSCALL_TAKE_DIRECTORY;
    int memory = code_label(code), done = code_label(code);

    if (context->methods & files) {
        TAKE_LOAD(code, R1, method);
        code_if(code, R1, BPF_JGT, SYSCALL_TAKE_DIRECTORY, memory);
        write_call(code, &captures_file);
        code_goto(code, done);
    }
    code_place(code, memory);
    if (context->methods & ~files)
        write_call(code, &take_memory);
    else
        code_set(code, R0, CAPTURE_ABSENT);
    code_place(code, done);
    code_move(code, R9, R0);
}

/* Takes the capture's start in R5, and puts the pointer in place of what was read of it. */
static void write_unreadable(struct code *code)
{
    int is_null = code_label(code);

    code_address(code, R1, R5, sizeof(struct syscall_captured) + WORD);
    CALLS_STORE(code, at, R1);
    CALLS_LOAD(code, R1, pointer);
    code_store(code, WORD, R4, sizeof(struct syscall_captured), R1);
    code_if(code, R1, BPF_JEQ, 0, is_null);
    CALLS_PUT(code, is_incomplete, 1);
    code_place(code, is_null);
}

static void write_take(struct code *code, const void *context)
{
    int done = code_label(code), absent = code_label(code), readable = code_label(code);

    write_operands(code, done);
    CALLS_LOAD(code, R1, at);
    code_store(code, WORD, FP, SLOT_START, R1);
    code_op(code, R1, BPF_ADD, sizeof(struct syscall_captured));
    TAKE_LOAD(code, R2, limit);
    code_op_reg(code, R2, BPF_ADD, R1);
    code_if(code, R2, BPF_JGE, RECORD_MAX - 2 * WORD - sizeof(struct call_stacks), done);
    CALLS_STORE(code, at, R1);
    CALLS_STORE(code, end, R2);
    write_method(code, context);
    code_load(code, WORD, R5, FP, SLOT_START);
    code_if(code, R9, BPF_JEQ, CAPTURE_ABSENT, absent);
    code_op(code, R5, BPF_AND, RECORD_MAX - 1);
    code_move(code, R4, RECORD);
    code_op_reg(code, R4, BPF_ADD, R5);
    CODE_STORE(code, R4, struct syscall_captured, state, R9);
    TAKE_LOAD(code, R1, abi);
    CODE_STORE(code, R4, struct syscall_captured, abi, R1);
    code_if(code, R9, BPF_JNE, SYSCALL_UNREADABLE, readable);
    write_unreadable(code);
    code_place(code, readable);
    CALLS_LOAD(code, R1, at);
    code_op_reg(code, R1, BPF_SUB, R5);
    code_op(code, R1, BPF_LSH, 16);
    code_op(code, R5, BPF_SUB, RECORD_EVENT_AT);
    code_op_reg(code, R1, BPF_OR, R5);
    TAKE_LOAD(code, R2, location_at);
    code_op_reg(code, R2, BPF_ADD, RECORD);
    code_store(code, sizeof(uint32_t), R2, 0, R1);
    code_goto(code, done);
    code_place(code, absent);
    CALLS_STORE(code, at, R5);
    code_place(code, done);
    code_return(code, 0);
}

const struct code_function captures_take = {
    "take",
    { sizeof(struct call_frame), RECORD_ROOM, sizeof(struct take), sizeof(struct image) },
    write_take,
};
