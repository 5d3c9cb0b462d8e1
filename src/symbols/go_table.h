/* go_table.h - the table of functions that Go's runtime needs, and that strip therefore leaves.
 * It reads the forms of Go 1.18 and later, and checks every offset.  No I/O. */
#ifndef KTRACE_SYMBOLS_GO_TABLE_H
#define KTRACE_SYMBOLS_GO_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct go_table { /* private, but for count; it borrows the bytes */
    const uint8_t *bytes;
    size_t size, count;
    uint8_t quantum, flags_at;
    uint64_t text, names, units, files, values, functions;
};

struct go_function {
    const char *name;
    uint64_t address;
    uint64_t record; /* private */
};

/* Finds the table among some bytes.  text is where the code starts, in case it does not say. */
bool go_table_find(const void *bytes, size_t size, uint64_t text, struct go_table *out);
bool go_table_function(const struct go_table *table, size_t index, struct go_function *out);
bool go_table_function_at(const struct go_table *table, uint64_t address, struct go_function *out);

/* Without the padding after it. */
uint64_t go_function_size(const struct go_table *table, const struct go_function *function);
/* The stack that a caller sets aside for its arguments, whether they come there or in registers. */
uint32_t go_function_argument_bytes(const struct go_table *table,
                                    const struct go_function *function);
/* How far the stack pointer is below where it was on entry, or -1. */
int32_t go_function_frame_size(const struct go_table *table, const struct go_function *function,
                               uint64_t address);
/* Whether that size leads to its caller's frame: not if it changes stacks, or a signal calls it. */
bool go_function_has_plain_frame(const struct go_table *table, const struct go_function *function);
/* Returns the source file, or NULL. */
const char *go_function_line(const struct go_table *table, const struct go_function *function,
                             uint64_t address, int *line);

#endif
