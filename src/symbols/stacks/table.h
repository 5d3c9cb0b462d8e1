/* table.h - the texts of stacks, by id.  Equal texts have one id, and share their frames with all
 * others.  Past its budget the table forgets those that were used longest ago.  Thread-safe, and
 * no call waits for anything but another. */
#ifndef KTRACE_SYMBOLS_STACKS_TABLE_H
#define KTRACE_SYMBOLS_STACKS_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define STACK_TEXT_MAX 12288

/* These ids are always known.  No other is this small. */
enum { STACK_EMPTY, STACK_UNNAMED, STACK_UNTAKEN, STACK_FIXED_IDS };

struct stack_table;

/* Adds the bytes that it holds to *memory, which it borrows.  NULL if there is no memory. */
struct stack_table *stack_table_new(size_t budget, _Atomic size_t *memory);
void stack_table_free(struct stack_table *table); /* accepts NULL */
void stack_table_clear(struct stack_table *table);

/* The text has a frame to a line, and no line end after the last. */
uint64_t stack_table_add(struct stack_table *table, const char *text, size_t length);
/* Marks it as used.  Returns false if it has been forgotten. */
bool stack_table_touch(struct stack_table *table, uint64_t id);
/* Adds its lines to the length bytes that text has, and returns the new length. */
size_t stack_table_append(struct stack_table *table, uint64_t id, char *text, size_t length,
                          size_t size);

#endif
