/* input.h - a file to import, mapped whole. */
#ifndef KTRACE_IMPORT_INPUT_H
#define KTRACE_IMPORT_INPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct import_input {
    const char *name;
    const char *data; /* the whole file */
    size_t size;
    int fd;            /* the same file; data is a mapping of it unless this is -1 */
    uint64_t mtime;    /* in nanoseconds since the epoch */
    bool is_directory; /* then only name, fd and mtime are of use */
};

/* Borrows name, which is "-" for standard input.  What cannot be mapped is first copied to a file
 * in folder.  These two return a negative errno; on success, call input_close(). */
int input_open(const char *name, const char *folder, struct import_input *input);
/* Takes over fd, whatever it returns. */
int input_map(const char *name, int fd, struct import_input *input);
void input_close(struct import_input *input);

#endif
