/* text_kernel.h - what the kernel's text leaves out: the subsystem of an event, the names of
 * fields that it prints in its own way, and their types. */
#ifndef KTRACE_IMPORT_FORMATS_TEXT_KERNEL_H
#define KTRACE_IMPORT_FORMATS_TEXT_KERNEL_H

#include "import/text.h"

enum text_type {
    TEXT_INFERRED, /* from all the values in the file */
    TEXT_STRING,
    TEXT_S32,
    TEXT_U32,
    TEXT_S64,
    TEXT_U64,
};

struct text_field {
    enum text_type type;
    /* Reads a value that is not printed as a plain number, or is NULL. */
    bool (*read)(struct text text, uint64_t *value);
};

/* "text" if it is not known. */
const char *text_kernel_subsystem(const char *event);
/* Patterns for the text of an event, up to a NULL.  {NAME} is a field without spaces, {$NAME} any
 * text, and {} something to pass over. */
const char *const *text_kernel_patterns(const char *event);
struct text_field text_kernel_field(const char *probe, const char *field);

#endif
