/* strace_call.h - one system call in strace's notation: NAME(ARGUMENTS) = RESULT <SECONDS> */
#ifndef KTRACE_IMPORT_FORMATS_STRACE_CALL_H
#define KTRACE_IMPORT_FORMATS_STRACE_CALL_H

#include "import/rows.h"

#define STRACE_ARGUMENTS_MAX 16

struct strace_call {
    struct text name, arguments[STRACE_ARGUMENTS_MAX];
    size_t count;
    bool is_closed; /* its arguments are all there */
    bool has_result, has_duration;
    int64_t result; /* an error is negative, as in the kernel */
    uint64_t duration;
};

/* Borrows the text.  Returns false if it does not start as a call does. */
bool strace_call_parse(struct text text, struct strace_call *call);
/* Adds the arguments to the current row, under the kernel's names for them. */
void strace_call_add_arguments(const struct strace_call *call, struct rows *rows);
/* "syscalls:sys_SIDE_NAME", by the kernel's name for the call. */
struct text strace_call_probe(const struct strace_call *call, const char *side, char probe[128]);
/* The bytes of a quoted string, or other text as it is.  scratch is as large as the text. */
struct text strace_unquote(struct text text, char *scratch);

#endif
