#include "spec/why.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

__attribute__((format(printf, 3, 0))) static void fill(struct why *why, int at, const char *fmt,
                                                       va_list args)
{
    char text[sizeof(why->text)]; /* an argument may be the old text */

    vsnprintf(text, sizeof(text), fmt, args);
    size_t i = 0;
    for (; text[i]; i++)
        why->text[i] = (char)((unsigned char)text[i] < ' ' || text[i] == 0x7f ? '?' : text[i]);
    why->text[i] = '\0';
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
