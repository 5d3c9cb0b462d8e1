/* prototype.h - what a probe records of a function that BTF describes.  No I/O. */
#ifndef KTRACE_SOURCE_DYNAMIC_PROTOTYPE_H
#define KTRACE_SOURCE_DYNAMIC_PROTOTYPE_H

#include "source/dynamic/probe_text.h"
#include "symbols/kernel_types.h"

/* Gives the arguments or the return value, then what text asks for.  note->text is set to why an
 * argument was left out, or to "". */
int prototype_values(const struct arch *arch, const struct kernel_prototype *prototype,
                     const char *function, const struct probe_text *text, struct fetch_list *out,
                     struct why *note, struct why *why);

#endif
