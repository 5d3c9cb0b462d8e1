/* wildcard.h - a symbol's name, or a glob of names. */
#ifndef KTRACE_SYMBOLS_WILDCARD_H
#define KTRACE_SYMBOLS_WILDCARD_H

#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>

struct wildcard {
    const char *text; /* borrowed */
    bool is_glob;
};

static inline struct wildcard wildcard_of(const char *text)
{
    return (struct wildcard){ text, strpbrk(text, "*?[") != NULL };
}

static inline bool wildcard_matches(struct wildcard pattern, const char *name)
{
    return (pattern.is_glob ? fnmatch(pattern.text, name, 0) : strcmp(pattern.text, name)) == 0;
}

#endif
