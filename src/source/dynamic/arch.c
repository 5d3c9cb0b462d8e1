#include "source/dynamic/arch.h"

#include "base/array.h"

#include <stdio.h>
#include <string.h>

/* The kernel's name, then the assembler's for 8, 4, 2 and 1 bytes. */
static const char *const x86_registers[][5] = {
    { "ax", "rax", "eax", "ax", "al" },       { "bx", "rbx", "ebx", "bx", "bl" },
    { "cx", "rcx", "ecx", "cx", "cl" },       { "dx", "rdx", "edx", "dx", "dl" },
    { "si", "rsi", "esi", "si", "sil" },      { "di", "rdi", "edi", "di", "dil" },
    { "bp", "rbp", "ebp", "bp", "bpl" },      { "sp", "rsp", "esp", "sp", "spl" },
    { "r8", "r8", "r8d", "r8w", "r8b" },      { "r9", "r9", "r9d", "r9w", "r9b" },
    { "r10", "r10", "r10d", "r10w", "r10b" }, { "r11", "r11", "r11d", "r11w", "r11b" },
    { "r12", "r12", "r12d", "r12w", "r12b" }, { "r13", "r13", "r13d", "r13w", "r13b" },
    { "r14", "r14", "r14d", "r14w", "r14b" }, { "r15", "r15", "r15d", "r15w", "r15b" },
};

static bool x86_register(const char *name, char out[ARCH_REGISTER_MAX])
{
    for (size_t i = 0; i < ARRAY_COUNT(x86_registers); i++)
        for (size_t width = 1; width < ARRAY_COUNT(*x86_registers); width++)
            if (strcmp(name, x86_registers[i][width]) == 0)
                return snprintf(out, ARCH_REGISTER_MAX, "%%%s", x86_registers[i][0]) > 0;
    return false;
}

static bool arm64_register(const char *name, char out[ARCH_REGISTER_MAX])
{
    if (strcmp(name, "sp") == 0)
        return snprintf(out, ARCH_REGISTER_MAX, "%%sp") > 0;
    for (unsigned char i = 0; i <= 30 && (name[0] == 'x' || name[0] == 'w'); i++) {
        snprintf(out, ARCH_REGISTER_MAX, "%%x%d", i);
        if (strcmp(name + 1, out + 2) == 0)
            return true;
    }
    return false;
}

static const char *const x86_arguments[] = { "%di", "%si", "%dx", "%cx", "%r8", "%r9" };
static const char *const arm64_arguments[] = { "%x0", "%x1", "%x2", "%x3",
                                               "%x4", "%x5", "%x6", "%x7" };

static const unsigned char x86_dwarf_arguments[] = { 5, 4, 1, 2, 8, 9 };
static const unsigned char arm64_dwarf_arguments[] = { 0, 1, 2,  3,  4,  5,  6,  7,
                                                       8, 9, 10, 11, 12, 13, 14, 15 };
static const char *const x86_go_arguments[] = { "%ax", "%bx", "%cx",  "%di", "%si",
                                                "%r8", "%r9", "%r10", "%r11" };
static const char *const arm64_go_arguments[] = { "%x0",  "%x1",  "%x2",  "%x3", "%x4",  "%x5",
                                                  "%x6",  "%x7",  "%x8",  "%x9", "%x10", "%x11",
                                                  "%x12", "%x13", "%x14", "%x15" };

static const struct arch x86_go = {
    .arguments = x86_go_arguments,
    .dwarf_arguments = (const unsigned char[]){ 0, 3, 2, 5, 4, 8, 9, 10, 11 },
    .narguments = ARRAY_COUNT(x86_go_arguments),
    .nreals = 15,
    .first_stack_slot = 1,
    .result = "%ax",
};

static const struct arch arm64_go = {
    .arguments = arm64_go_arguments,
    .dwarf_arguments = arm64_dwarf_arguments,
    .narguments = ARRAY_COUNT(arm64_go_arguments),
    .nreals = 16,
    .first_stack_slot = 1,
    .result = "%x0",
};

const struct arch arch_x86_64 = {
    .arguments = x86_arguments,
    .dwarf_arguments = x86_dwarf_arguments,
    .narguments = ARRAY_COUNT(x86_arguments),
    .nreals = 8,
    .go = &x86_go,
    .first_stack_slot = 1,
    .large_structs_on_stack = true,
    .goroutine = "%r14",
    .return_address = "$stack0",
    .program_counter = "%ip",
    .result = "%ax",
    .second_result = "%dx",
    .att_syntax = true,
    .register_named = x86_register,
};

const struct arch arch_arm64 = {
    .arguments = arm64_arguments,
    .dwarf_arguments = arm64_dwarf_arguments,
    .narguments = ARRAY_COUNT(arm64_arguments),
    .nreals = 8,
    .go = &arm64_go,
    .goroutine = "%x28",
    .return_address = "%x30",
    .program_counter = "%pc",
    .result = "%x0",
    .second_result = "%x1",
    .register_named = arm64_register,
};

const struct arch *arch_native(void)
{
#if defined(__x86_64__)
    return &arch_x86_64;
#elif defined(__aarch64__)
    return &arch_arm64;
#else
    return NULL;
#endif
}
