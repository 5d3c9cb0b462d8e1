/* why.h - the reason for a failure, as one line for the user. */
#ifndef KTRACE_BASE_WHY_H
#define KTRACE_BASE_WHY_H

#include <stddef.h>

#define KERNEL_ENOTSUPP 524 /* an error that the C library has no name for */
#define WHY_NOWHERE (-1)
#define WHY_SPARE_DESCRIPTORS 8 /* for files that are open for a moment, such as those of /proc */

struct why {
    char text[512];
    int at; /* the byte of the spec at fault, or WHY_NOWHERE */
};

/* Both return code.  Control characters in the text become '?', so it is safe to print.
 * If the process has just run out of descriptors, why_set() gives that cause and -EMFILE instead.
 */
__attribute__((format(printf, 3, 4))) int why_set(struct why *why, int code, const char *fmt, ...);
__attribute__((format(printf, 4, 5))) int why_set_at(struct why *why, int code, int at,
                                                     const char *fmt, ...);
int why_no_memory(struct why *why);
/* Fails unless that many more descriptors could be opened. */
int why_lack_of_descriptors(int wanted, struct why *why);
/* Does the same to other text that is to be shown as one line. */
void why_make_printable(char *text);

/* For a libpcp_event call to write its own reason in. */
static inline char *why_text(struct why *why)
{
    why->at = WHY_NOWHERE;
    return why->text;
}

#endif
