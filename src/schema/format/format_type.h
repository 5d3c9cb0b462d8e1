/* format_type.h - what a field's declared C type says about its bytes. */
#ifndef KTRACE_SCHEMA_FORMAT_FORMAT_TYPE_H
#define KTRACE_SCHEMA_FORMAT_FORMAT_TYPE_H

#include "schema/format/format.h"

/* Sets each field's place, kind, width and is_signed from declared, size and source_signed. */
void format_type_classify(struct format *format);

#endif
