/* format_lines.h - the lines of a format file, checked and set out as libtraceevent wants them. */
#ifndef KTRACE_SCHEMA_FORMAT_FORMAT_LINES_H
#define KTRACE_SCHEMA_FORMAT_FORMAT_LINES_H

#include "base/why.h"

#define FORMAT_FIELDS_MAX 512

/* text has no print fmt, and is overwritten.  Returns the number of fields, and then the caller
 * owns *out, in which they all count as common fields. */
int format_lines_prepare(char *text, char **out, struct why *why);

#endif
