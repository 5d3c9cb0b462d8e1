/* format_print.h - what a probe's "print fmt" says about its fields. */
#ifndef KTRACE_FORMAT_PRINT_H
#define KTRACE_FORMAT_PRINT_H

#include "kernel/format.h"

/* Refines the kinds and sets the hints of the fields that format->print shows in a known way.
 * Whatever it cannot follow changes nothing. */
void format_print_refine(struct format *format);

#endif
