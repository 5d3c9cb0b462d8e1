/* output_file.h - the file of -o.  It never overwrites one, but takes a device or a pipe, and a
 * file that is not finished is removed. */
#ifndef KTRACE_PMKTRACE_OUTPUT_FILE_H
#define KTRACE_PMKTRACE_OUTPUT_FILE_H

#include "base/why.h"

#include <stdbool.h>

struct output_file {
    int fd;
    const char *made; /* the path, if this made it */
};

/* A path that is NULL or "-" means standard output. */
int output_file_open(struct output_file *file, const char *path, struct why *why);
/* Accepts a file that is all zeros.  Returns code, unless closing a whole file fails. */
int output_file_close(struct output_file *file, bool is_whole, int code, struct why *why);

#endif
