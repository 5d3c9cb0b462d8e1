/* capstone.h - the disassembler's library, which is loaded only where code is read.
 * Its relocations would otherwise add 3 MB to every process, and delay its start. */
#ifndef KTRACE_SYMBOLS_CODE_CAPSTONE_H
#define KTRACE_SYMBOLS_CODE_CAPSTONE_H

#include "base/why.h"

#include <capstone/capstone.h>

struct capstone_calls {
    __typeof__(cs_open) *cs_open;
    __typeof__(cs_option) *cs_option;
    __typeof__(cs_close) *cs_close;
    __typeof__(cs_malloc) *cs_malloc;
    __typeof__(cs_free) *cs_free;
    __typeof__(cs_disasm_iter) *cs_disasm_iter;
    __typeof__(cs_insn_group) *cs_insn_group;
    __typeof__(cs_regs_access) *cs_regs_access;
};

/* Lends them for good; NULL if the library cannot be loaded.  Only the first call opens a file. */
const struct capstone_calls *capstone_load(struct why *why);

#endif
