/* dwarf_place.h - where DWARF says that a parameter is as its function begins.
 * Use it in a confined child. */
#ifndef KTRACE_SOURCE_DYNAMIC_DWARF_PLACE_H
#define KTRACE_SOURCE_DYNAMIC_DWARF_PLACE_H

#include "source/dynamic/typed_value.h"

#include <elfutils/libdw.h>

enum dwarf_place {
    DWARF_PLACE_FOUND,
    DWARF_PLACE_LATER, /* it tells only where the function will keep it, as without optimisation */
    DWARF_PLACE_NONE,  /* the optimiser has left no trace of it */
};

/* Sets the value's place only if it is found. */
enum dwarf_place dwarf_place_at_entry(const struct arch *arch, Dwarf_Die *parameter, uint64_t entry,
                                      struct typed_value *value);
/* Whether the parameter or the function's result is a C++ object that goes by address. */
bool dwarf_goes_by_address(Dwarf_Die *die);

#endif
