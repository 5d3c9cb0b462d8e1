/* frame.h - a line of a stack's text.  The innermost frame comes first, and the kernel's before
 * the program's.  What is in braces may be absent, and the offset always is in a profile:
 *
 *     FUNCTION{+0xOFFSET}{ [MODULE]}                          in the kernel
 *     FUNCTION{+0xOFFSET}{ [inlined]} (OBJECT){ FILE:LINE}    in a program, a library or [jit]
 *     0xADDRESS, or [unknown]                                 in no file
 *
 * A function with no symbol is shown as its offset in the object. */
#ifndef KTRACE_SCHEMA_FRAME_H
#define KTRACE_SCHEMA_FRAME_H

#include <stdbool.h>
#include <stddef.h>

#define FRAME_FIELD "stack"
#define FRAME_INLINED " [inlined]"
#define FRAME_UNKNOWN "[unknown]"
#define FRAME_UNKNOWN_KERNEL FRAME_UNKNOWN " [kernel]"

/* Each of these marks is a line that stands for frames. */
#define FRAME_CUT "..."                 /* there were too many */
#define FRAME_INCOMPLETE "[incomplete]" /* some callers could not be found */
#define FRAME_UNNAMED "[not named]"     /* in time, or within the memory for it */
#define FRAME_FORGOTTEN "[forgotten]"   /* while their event waited to be read */

struct frame_text { /* part of the line, with no NUL; its length is 0 if it is absent */
    const char *start;
    size_t length;
};

struct frame {
    struct frame_text function; /* without its offset; for a mark, the whole line */
    struct frame_text object;   /* a path, or a kernel module */
    struct frame_text file;
    unsigned line;
    bool is_kernel, is_mark;
};

/* Parses the line at *at, and moves to the next.  Returns false at the end. */
bool frame_next(const char **at, const char *end, struct frame *out);

#endif
