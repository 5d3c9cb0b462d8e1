/* decoder.h - machine instructions, as far as placing a probe needs to know them.  No I/O. */
#ifndef KTRACE_SYMBOLS_CODE_DECODER_H
#define KTRACE_SYMBOLS_CODE_DECODER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum flow {
    FLOW_ONWARD,
    FLOW_PADDING,
    FLOW_TRAP,
    FLOW_RETURN,
    FLOW_JUMP,
    FLOW_BRANCH, /* a conditional jump */
    FLOW_CALL,
    FLOW_INDIRECT_JUMP,
    FLOW_INDIRECT_CALL,
};

enum stack_base { STACK_BASE_NONE, STACK_BASE_SP, STACK_BASE_FP };

struct instruction {
    uint64_t address;
    /* Of a direct jump or call.  For an indirect one, the address of its pointer or of its table
     * of pointers, or 0 if that is not fixed. */
    uint64_t target;
    int32_t stack_offset; /* from stack_base, of the memory that it uses */
    enum stack_base stack_base;
    enum flow flow;
    uint8_t size;
    bool is_indexed;      /* an indirect jump through a table of pointers */
    bool is_relative;     /* an indirect jump to a sum, which only a switch makes */
    bool is_unprobeable;  /* the kernel refuses a probe on it, or would run it wrongly */
    bool keeps_arguments; /* the stack pointer and the registers of integer arguments */
    bool is_unruly;       /* it enters the kernel, or changes to another stack */
};

struct decoder;

/* machine is an EM_ number.  Returns NULL for an unknown one, or if Capstone or memory is
 * lacking. */
struct decoder *decoder_new(int machine);
void decoder_free(struct decoder *decoder); /* accepts NULL */

/* Returns false if the bytes start with no instruction that is known for certain.  Give it a
 * function's instructions in order, as what an indirect jump is depends on those before it. */
bool decoder_next(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
                  struct instruction *out);

/* What arm64's instruction adrp loads. */
uint64_t arm64_page(uint32_t word, uint64_t address);

#endif
