#include "base/why.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void why_make_printable(char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == 0x7f)
            *text = '?';
}

__attribute__((format(printf, 3, 0))) static void fill(struct why *why, int at, const char *fmt,
                                                       va_list args)
{
    char text[sizeof(why->text)]; /* an argument may be the old text */

    vsnprintf(text, sizeof(text), fmt, args);
    why_make_printable(text);
    memcpy(why->text, text, strlen(text) + 1);
    why->at = at;
}

int why_lack_of_descriptors(int wanted, struct why *why)
{
    int error = errno, limit = getdtablesize();

    for (int fd = limit - 1; fd >= 0 && wanted > 0; fd--)
        wanted -= fcntl(fd, F_GETFD) < 0;
    errno = error;
    if (wanted == 0)
        return 0;
    return why_set_at(why, -EMFILE, WHY_NOWHERE,
                      "too many open files: %s may have only %d; raise ulimit -n",
                      program_invocation_short_name, limit);
}

int why_set(struct why *why, int code, const char *fmt, ...)
{
    va_list args;

    /* Without descriptors anything can fail, and few of the libraries that we call say so. */
    if (code < 0 && (code == -EMFILE || errno == EMFILE) &&
        why_lack_of_descriptors(code == -EMFILE ? INT_MAX : WHY_SPARE_DESCRIPTORS, why) < 0)
        return -EMFILE;
    va_start(args, fmt);
    fill(why, WHY_NOWHERE, fmt, args);
    va_end(args);
    return code;
}

int why_set_at(struct why *why, int code, int at, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    fill(why, at, fmt, args);
    va_end(args);
    return code;
}

int why_no_memory(struct why *why)
{
    return why_set(why, -ENOMEM, "out of memory");
}
