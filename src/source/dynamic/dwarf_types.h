/* dwarf_types.h - DWARF's types as BTF, so that user probes reach members as kernel probes do.
 * Use it in a confined child. */
#ifndef KTRACE_SOURCE_DYNAMIC_DWARF_TYPES_H
#define KTRACE_SOURCE_DYNAMIC_DWARF_TYPES_H

#include <bpf/btf.h>
#include <elfutils/libdw.h>

struct dwarf_types;

/* Unless is_deep, a struct that is more than one pointer away has no members.  NULL if there is no
 * memory. */
struct dwarf_types *dwarf_types_new(bool is_deep);
void dwarf_types_free(struct dwarf_types *types); /* accepts NULL */

/* The id of the type of a parameter, or of what a function returns; 0 if it has none. */
__u32 dwarf_types_of(struct dwarf_types *types, Dwarf_Die *die);
/* Call this last.  Lends the types, or gives NULL if there were too many. */
const struct btf *dwarf_types_finish(struct dwarf_types *types);

/* The type that die names, or NULL.  out may be die. */
Dwarf_Die *dwarf_type_of(Dwarf_Die *die, Dwarf_Die *out);
/* An unsigned attribute, or else fallback. */
Dwarf_Word dwarf_number(Dwarf_Die *die, unsigned name, Dwarf_Word fallback);

#endif
