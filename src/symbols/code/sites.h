/* sites.h - the instructions at which a function's calls can be seen to start and to end. */
#ifndef KTRACE_SYMBOLS_CODE_SITES_H
#define KTRACE_SYMBOLS_CODE_SITES_H

#include "symbols/code/program.h"

#define SITES_EXITS_MAX 256

/* Gives the first instruction that the kernel can probe and that runs once in each call, with the
 * arguments and the stack as they were.  Returns NULL, or a reason that follows "because". */
const char *sites_entry(struct program *program, uint64_t function, uint64_t *entry);
/* Whether a loop of the function goes round through that entry, which then runs more than once. */
bool sites_entry_repeats(struct program *program, uint64_t function, uint64_t entry);

enum exit_kind {
    EXIT_OWN,
    EXIT_SHARED,   /* a return of a function that it ends by jumping to, which others call too */
    EXIT_HARMLESS, /* a jump to another file, from which on the kernel's return probe is safe */
    EXIT_UNSEEN,   /* a jump to code that is not known, whose return cannot be probed */
};

struct exits {
    struct exit {
        uint64_t address;
        enum exit_kind kind;
    } items[SITES_EXITS_MAX];
    size_t count;
};

/* Returns as sites_entry().  A function that never returns has no exits. */
const char *sites_exits(struct program *program, uint64_t function, struct exits *out);

/* The same for the places to which its last calls return: those after which it can make no other.
 */
const char *sites_after_last_calls(struct program *program, uint64_t function, struct exits *out);

/* Whether nothing can notice that the kernel has replaced the function's return address: neither
 * it nor what it calls can throw, recurse, read that address or leave the stack. */
bool sites_can_replace_return(struct program *program, uint64_t function);

#endif
