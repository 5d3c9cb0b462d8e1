/* pattern.h - the kernel's globs, on text that need not end in a NUL. */
#ifndef KTRACE_PATTERN_H
#define KTRACE_PATTERN_H

#include <stdbool.h>
#include <stddef.h>

enum pattern_shape {
    PATTERN_WHOLE,  /* abc */
    PATTERN_PREFIX, /* abc* */
    PATTERN_SUFFIX, /* *abc */
    PATTERN_INSIDE, /* *abc* */
    PATTERN_GENERAL,
};

struct pattern {
    enum pattern_shape shape;
    const char *text; /* borrowed; without the stars, unless the shape is general */
    size_t length;
    const char *last_bracket; /* the last ']', or NULL */
};

/* A stretch of plain characters that every matching text holds. */
struct pattern_run {
    const char *text;
    size_t length;
    bool leads; /* the text starts with it */
};

struct pattern pattern_literal(const char *text);
struct pattern pattern_glob(const char *glob);
/* Takes no longer than the product of the two lengths. */
bool pattern_matches(const struct pattern *pattern, const char *text, size_t length);
/* The longest run, which may be empty, of characters for which usable is true. */
struct pattern_run pattern_longest_run(const struct pattern *pattern, bool (*usable)(char));

#endif
