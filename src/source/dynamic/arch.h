/* arch.h - a processor's registers and calling convention, in the names that tracefs uses. */
#ifndef KTRACE_SOURCE_DYNAMIC_ARCH_H
#define KTRACE_SOURCE_DYNAMIC_ARCH_H

#include <stdbool.h>
#include <stddef.h>

#define ARCH_REGISTER_MAX 8 /* the size of a name */

struct arch {
    const char *const *arguments;         /* the registers that pass integers, in order */
    const unsigned char *dwarf_arguments; /* their numbers in DWARF */
    unsigned narguments;
    unsigned nreals;           /* the registers that pass floating-point numbers */
    const struct arch *go;     /* the same processor, with Go's convention */
    unsigned first_stack_slot; /* at a function's entry */
    /* A struct of over 16 bytes is copied to the stack, and returned through a hidden first
     * argument.  Otherwise it is passed by address, and returned with no argument's help. */
    bool large_structs_on_stack;
    const char *goroutine;      /* the register in which Go keeps it */
    const char *return_address; /* at a function's entry, and at its return instruction */
    const char *program_counter;
    const char *result, *second_result;
    bool att_syntax; /* operands read "-8(%rbp)" and "$5", rather than "[sp, 8]" and "5" */
    /* From the assembler's name for a general register, or for its low part. */
    bool (*register_named)(const char *name, char out[ARCH_REGISTER_MAX]);
};

extern const struct arch arch_x86_64, arch_arm64;

/* NULL on any other processor. */
const struct arch *arch_native(void);

#endif
