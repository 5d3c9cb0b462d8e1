/* text.h - small tests of strings. */
#ifndef KTRACE_BASE_TEXT_H
#define KTRACE_BASE_TEXT_H

#include <stdbool.h>
#include <string.h>

/* The first characters are compared here, as most texts differ in them. */
static inline bool text_starts_with(const char *text, const char *prefix)
{
    return !*prefix || (*text == *prefix && strncmp(text, prefix, strlen(prefix)) == 0);
}

#endif
