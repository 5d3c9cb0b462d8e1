/* code.h - writes BPF instructions, with labels and functions.  No I/O.
 *
 * Nothing here returns an error: a failure is remembered, and code_finish() reports it.
 * Instructions that nothing can reach are left out, since the verifier refuses them. */
#ifndef KTRACE_SOURCE_BPF_CODE_CODE_H
#define KTRACE_SOURCE_BPF_CODE_CODE_H

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CODE_ARGUMENTS 4
#define CODE_SCALAR 1

/* A call takes its arguments in R1 to R5, returns in R0, and keeps only R6 to R9. */
enum reg { R0, R1, R2, R3, R4, R5, R6, R7, R8, R9, FP };

struct code;

/* The verifier checks a function once, however many calls there are to it. */
struct code_function {
    const char *name;
    /* For each argument, CODE_SCALAR or the bytes that it points to; 0 after the last. */
    uint32_t arguments[CODE_ARGUMENTS];
    /* The body finds its arguments in R6 onwards, and has to end in code_return(). */
    void (*write)(struct code *code, const void *context);
};

struct code_link {
    size_t at;
    int label;                            /* of a jump */
    const struct code_function *function; /* of a call; NULL for a jump */
};

struct code_label {
    size_t at;
    bool placed, used;
};

struct code { /* starts as all zeros */
    struct bpf_insn *insns;
    struct code_link *jumps, *calls;
    struct code_label *labels;
    size_t count, njumps, ncalls, nlabels;
    bool unreachable;
    int error;
};

void code_clear(struct code *code);
/* Aims the jumps at their labels.  Returns -ENOMEM, or -E2BIG if one would be too long. */
int code_finish(struct code *code);
/* These two take code that is finished. */
void code_append(struct code *code, const struct code *more);
bool code_equals(const struct code *a, const struct code *b);

int code_label(struct code *code);
void code_place(struct code *code, int label);
void code_goto(struct code *code, int label);
/* test is BPF_JEQ or the like, on 64 bits.  A constant that needs more than 32 changes R0. */
void code_if(struct code *code, enum reg reg, int test, int64_t constant, int label);
void code_if_reg(struct code *code, enum reg reg, int test, enum reg other, int label);

void code_set(struct code *code, enum reg to, int64_t constant);
void code_move(struct code *code, enum reg to, enum reg from);
void code_address(struct code *code, enum reg to, enum reg base, int32_t offset);
/* operation is BPF_ADD or the like, on 64 bits.  A constant that needs more than 32 changes R0. */
void code_op(struct code *code, enum reg to, int operation, int64_t constant);
void code_op_reg(struct code *code, enum reg to, int operation, enum reg from);
/* Extends the low bytes of a register to all of it. */
void code_extend(struct code *code, enum reg reg, unsigned bytes, bool is_signed);
void code_from_network(struct code *code, enum reg reg, unsigned bytes);

void code_load(struct code *code, unsigned bytes, enum reg to, enum reg base, int32_t offset);
void code_store(struct code *code, unsigned bytes, enum reg base, int32_t offset, enum reg from);
void code_put(struct code *code, unsigned bytes, enum reg base, int32_t offset, int32_t constant);
/* These three change R0.  The first copies whole words. */
void code_copy(struct code *code, enum reg to, int32_t to_offset, enum reg from,
               int32_t from_offset, size_t bytes);
void code_increment(struct code *code, enum reg base, int32_t offset);
/* Stores a word that another CPU sees only after all earlier stores. */
void code_publish(struct code *code, enum reg base, int32_t offset, enum reg from);
/* operation is BPF_ADD, BPF_OR, BPF_AND, BPF_XCHG or BPF_CMPXCHG, on a word. */
void code_atomic(struct code *code, enum reg base, int32_t offset, int operation, enum reg from);

void code_map(struct code *code, enum reg to, int fd);
/* Points into the value of an array that has only one. */
void code_map_value(struct code *code, enum reg to, int fd, uint32_t offset);
/* Replaces each descriptor N in finished code, from an instruction onwards, by fds[N]. */
void code_bind_maps(struct code *code, size_t from, const int *fds);

void code_helper(struct code *code, enum bpf_func_id helper);
void code_kernel_function(struct code *code, int btf_id);
void code_call(struct code *code, const struct code_function *function);
void code_exit(struct code *code); /* returns R0 */
void code_return(struct code *code, int32_t constant);

/* For the members of a struct that a register points to. */
#define CODE_MEMBER(type, member) (unsigned)sizeof(((type *)0)->member)
#define CODE_LOAD(code, to, base, type, member)                                                    \
    code_load(code, CODE_MEMBER(type, member), to, base, offsetof(type, member))
#define CODE_STORE(code, base, type, member, from)                                                 \
    code_store(code, CODE_MEMBER(type, member), base, offsetof(type, member), from)
#define CODE_PUT(code, base, type, member, constant)                                               \
    code_put(code, CODE_MEMBER(type, member), base, offsetof(type, member), constant)

#endif
