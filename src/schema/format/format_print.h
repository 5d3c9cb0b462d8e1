/* format_print.h - what a probe's "print fmt" says about its fields. */
#ifndef KTRACE_SCHEMA_FORMAT_FORMAT_PRINT_H
#define KTRACE_SCHEMA_FORMAT_FORMAT_PRINT_H

#include "schema/format/format.h"

/* Refines the kinds and sets the hints of the fields that format->print shows in a known way.
 * Whatever it cannot follow changes nothing. */
void format_print_refine(struct format *format);

#endif
