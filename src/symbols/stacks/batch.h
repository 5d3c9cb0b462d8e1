/* batch.h - what the namer asks of its confined child.
 *
 * The input is a run of parts, each a multiple of 8 bytes.  A stack belongs to the last process
 * before it.  The reply has, for each stack, a byte that is BATCH_LASTING or BATCH_PASSING, its
 * text, and a NUL. */
#ifndef KTRACE_SYMBOLS_STACKS_BATCH_H
#define KTRACE_SYMBOLS_STACKS_BATCH_H

#include "symbols/confined.h"
#include "symbols/stacks/sample.h"

enum { BATCH_LASTING = 'L', BATCH_PASSING = 'P' }; /* generated code can change its names */

/* The child's step is a mapping's file, or a process's step while it reads its perf map;
 * plus this while it reads DWARF.  The others are even. */
#define BATCH_STEP_DWARF 1

struct batch_part {
    enum { BATCH_PROCESS, BATCH_MAPPING, BATCH_STACK } kind;
    uint32_t size;
};

struct batch_process {
    struct batch_part part;
    uint64_t step;
    bool has_bad_map;
};

struct batch_mapping {
    struct batch_part part;
    uint64_t start, end, offset;
    uint64_t file; /* the same for the same file; 0 for generated code */
    uint64_t device, inode;
    bool is_bad, has_bad_dwarf;
    char path[];
};

struct batch_stack {
    struct batch_part part;
    uint32_t nchain, copy_size;
    bool has_registers, is_sample;
    uint64_t registers[STACK_REGISTER_COUNT];
    uint64_t chain[]; /* and then the copy */
};

/* The child asks for the file of its present step with an empty question, and for that file's debug
 * file with a struct debug_question. */
confined_fn batch_name_stacks;

#endif
