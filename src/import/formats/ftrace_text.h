/* ftrace_text.h - ftrace's text, for the formats that hold some. */
#ifndef KTRACE_IMPORT_FORMATS_FTRACE_TEXT_H
#define KTRACE_IMPORT_FORMATS_FTRACE_TEXT_H

#include "import/reader.h"
#include "import/text.h"

/* The text need not be in the file's own bytes. */
int ftrace_text_read(struct import_file *file, struct text text, struct why *why);

#endif
