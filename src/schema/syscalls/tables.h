/* tables.h - the text that the calls' descriptions are made from. */
#ifndef KTRACE_SCHEMA_SYSCALLS_TABLES_H
#define KTRACE_SCHEMA_SYSCALLS_TABLES_H

#include "schema/syscalls/syscalls.h"

#define ABI_LISTS_MAX 3

struct abi_row {
    const char *name;
    const char *numbers[ABI_LISTS_MAX]; /* a later list overrides an earlier one */
};

extern const struct abi_row syscall_abi_rows[SYSCALL_ABIS];

/* A line for each call, in the order of their names.  signatures.c gives the notation. */
extern const char *const syscall_signatures[];
extern const size_t syscall_signature_count;

/* Fills in a call that is all zeros.  A line that is wrong fails an assertion. */
void syscall_signature_parse(const char *line, struct syscall *call);

#endif
