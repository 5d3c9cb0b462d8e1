/* user_symbols.h - names for the addresses in user stacks.  Not thread-safe.
 * Mappings and symbol tables are cached; past each limit, the least recently used go. */
#ifndef KTRACE_SYMBOLS_USER_SYMBOLS_H
#define KTRACE_SYMBOLS_USER_SYMBOLS_H

#include "base/why.h"

#include <stdint.h>
#include <sys/types.h>

#define USER_SYMBOLS_PROCESSES_MAX 256
#define USER_SYMBOLS_FILES_MAX 64
#define USER_SYMBOLS_SYMBOLS_MAX 500000 /* in all files but the one last used */

struct user_symbols;

/* What is mapped from now on can be named even once its process has gone.  On success the caller
 * owns *out. */
int user_symbols_new(struct user_symbols **out, struct why *why);
void user_symbols_free(struct user_symbols *cache); /* accepts NULL */

/* Call when a process execs or exits. */
void user_symbols_forget(struct user_symbols *cache, pid_t pid);

/* Writes "name+0x1f (/path)", or "0xOFFSET (/path)" where the file has no symbol, or the bare
 * address.  Returns the length written.  Names and paths may hold any byte but NUL. */
size_t user_symbols_describe(struct user_symbols *cache, pid_t pid, uint64_t address, char *text,
                             size_t size);

#endif
