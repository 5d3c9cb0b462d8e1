#include "base/why.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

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

int why_set(struct why *why, int code, const char *fmt, ...)
{
    va_list args;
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
