/* rule.h - how to get from one frame's registers to its caller's, by .eh_frame.
 * Registers go by their DWARF numbers.  Use it in a confined child. */
#ifndef KTRACE_SYMBOLS_STACKS_RULE_H
#define KTRACE_SYMBOLS_STACKS_RULE_H

#include <elfutils/libdw.h>
#include <stdbool.h>

#ifdef __x86_64__
enum { RULE_FP = 6, RULE_SP = 7, RULE_RETURN = 16, RULE_REGISTERS = 17 };
#else
enum { RULE_FP = 29, RULE_SP = 31, RULE_RETURN = 30, RULE_REGISTERS = 32 };
#endif

struct machine {
    uint64_t pc, registers[RULE_REGISTERS];
    const char *copy; /* all the memory that there is */
    uint64_t copy_start, copy_size;
};

struct rule {
    bool is_known, is_outermost;
    bool is_signal; /* the caller was interrupted, so its pc is no return address */
    uint8_t base;   /* the frame's address is this register plus offset */
    int32_t offset;
    int16_t saved[RULE_REGISTERS]; /* where, from the frame's address; 0 if it is unchanged */
    int16_t saved_pc;              /* if that and the stack pointer were saved as well */
    Dwarf_Frame *intricate;        /* if the members above cannot express it */
};

/* Takes perf's registers, for the mask STACK_REGISTERS. */
void machine_init(struct machine *machine, const uint64_t *registers, const void *copy,
                  size_t copy_size);
bool machine_read(const struct machine *machine, uint64_t address, uint64_t *out);

/* cfi may be NULL. */
void rule_find(Dwarf_CFI *cfi, uint64_t address, struct rule *out);
/* Each gives the rule if the code at that offset of a file is one of arm64's that have no table:
 * the return from a signal, or a linker's stub. */
bool rule_find_sigreturn(const char *image, size_t size, uint64_t offset, struct rule *out);
bool rule_find_stub(const char *image, size_t size, uint64_t offset, struct rule *out);
void rule_clear(struct rule *rule);
/* On failure, which mostly means that the copy has run out, the machine is unchanged. */
bool rule_apply(const struct rule *rule, struct machine *machine);

#endif
