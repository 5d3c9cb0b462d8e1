/* value_names.h - the names of errors, signals, flags, modes and the like, both ways.
 * The values are Linux's, whatever the build's headers say.  Thread-safe. */
#ifndef KTRACE_SCHEMA_VALUE_NAMES_H
#define KTRACE_SCHEMA_VALUE_NAMES_H

#include "schema/syscalls/event.h"

#include <stdbool.h>
#include <stdint.h>

#define VALUE_TEXT_MAX 768

struct value_set;

/* Lends a set, such as "error", "signal" or "open"; NULL if there is none.  "result" has the
 * errors negated, and "hex" and "address" only a base. */
const struct value_set *value_set_find(const char *name);

/* An ABI of SYSCALL_ABIS gives only the names that mean the same everywhere. */

/* Needs VALUE_TEXT_MAX bytes at to, and returns the new end, which is to if the value is best
 * shown in decimal.  value is sign-extended if it is signed. */
char *value_set_put(char *to, const struct value_set *set, enum syscall_abi abi, uint64_t value);

/* Whether values show as bits, so that a negative one should be cut to its width first. */
bool value_set_is_of_bits(const struct value_set *set);

/* Takes one name. */
bool value_set_read(const struct value_set *set, enum syscall_abi abi, const char *name,
                    uint64_t *value);

/* Lends each name in turn. */
typedef void value_name_fn(void *context, const char *name, uint64_t value);
void value_set_visit(const struct value_set *set, enum syscall_abi abi, value_name_fn *visit,
                     void *context);

/* Whether a result is an error that the program sees.  The codes that have a call restarted are
 * not. */
bool value_is_error(int64_t result);
bool value_is_restart(int64_t result);

#endif
