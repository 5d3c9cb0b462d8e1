/* dwarf_prototype.h - the arguments or results of a user function, by its DWARF.
 * Use it in a confined child. */
#ifndef KTRACE_SOURCE_DYNAMIC_DWARF_PROTOTYPE_H
#define KTRACE_SOURCE_DYNAMIC_DWARF_PROTOTYPE_H

#include "source/dynamic/dwarf_types.h"
#include "source/dynamic/prototype.h"

struct dwarf_function {
    Dwarf_Die die;
    uint64_t entry;
    const struct arch *arch; /* with the function's own convention */
    bool is_go;
    uint32_t go_argument_bytes; /* by its own table */
    bool is_rearranged; /* the optimiser has changed its arguments, so the convention is no guide */
};

/* What is given borrows from the types and the DWARF.  Returns NULL, or else why there is none. */
const char *dwarf_prototype(struct dwarf_function *function, bool returns,
                            struct dwarf_types *types, struct parameters *out);

#endif
