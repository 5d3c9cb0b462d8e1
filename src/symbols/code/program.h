/* program.h - what an ELF file says about its code: where a function ends, how deep its frame is,
 * and what it takes from other files.  Addresses are link-time ones.  Not thread-safe. */
#ifndef KTRACE_SYMBOLS_CODE_PROGRAM_H
#define KTRACE_SYMBOLS_CODE_PROGRAM_H

#include "symbols/code/decoder.h"
#include "symbols/elf_file.h"

#define PROGRAM_FUNCTION_MAX (4 << 20) /* bytes */

struct program;

struct extent {
    uint64_t start, end;
};

/* The instructions of a function, or of a part that the compiler has moved away. */
struct body {
    struct extent extent;
    struct instruction *instructions; /* the caller frees them, whatever the result */
    size_t count;
};

/* Where a frame ends: just past the return address on x86-64. */
struct frame_rule {
    enum stack_base base;
    int64_t offset;
};

/* Borrows the file.  NULL if there is no memory. */
struct program *program_new(struct elf_file *file);
void program_free(struct program *program); /* accepts NULL */

/* Of the code around an address, by its symbol or else by its unwind table. */
bool program_extent(struct program *program, uint64_t address, struct extent *out);
/* The function's name, or "". */
const char *program_name_at(const struct program *program, uint64_t address);
bool program_is_go(struct program *program, uint64_t address);

/* Decodes at most that many instructions.  Returns false if one of them is not known, or if they
 * do not fit the extent, or a jump lands inside one.  Those before the fault are given anyway. */
bool program_decode(struct program *program, struct extent extent, size_t most, struct body *out);
/* False if certainly no jump within the extent goes to its start.  Much quicker than decoding. */
bool program_may_restart(const struct program *program, struct extent extent);
/* The instruction that starts there, or NULL. */
const struct instruction *body_find(const struct body *body, uint64_t address);
bool program_read_pointer(const struct program *program, uint64_t address, uint64_t *pointer);

/* False if the unwind table has no simple rule there. */
bool program_frame_rule(struct program *program, uint64_t address, struct frame_rule *out);
/* Whether the frame is certainly still there, so that a jump is no tail call. */
bool program_has_frame(struct program *program, uint64_t address);

struct import {
    const char *name; /* "" for an indirect function of this file */
    uint64_t address; /* of this file's own function of that name, or 0 */
};

/* What a jump or call reaches through the dynamic linker.  False if it does not go that way. */
bool program_import(struct program *program, const struct instruction *instruction,
                    struct import *out);
/* Whether it neither calls back, throws nor blocks, and so is no place to be cancelled in. */
bool program_is_harmless(struct program *program, const struct import *import);
/* Whether it is a C program in which no function of the C library can unwind or leave a stack. */
bool program_is_plain(struct program *program);

#endif
