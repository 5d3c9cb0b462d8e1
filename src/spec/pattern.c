#include "spec/pattern.h"

#include <string.h>

struct pattern pattern_literal(const char *text)
{
    return (struct pattern){ PATTERN_WHOLE, text, strlen(text), NULL };
}

struct pattern pattern_glob(const char *glob)
{
    static const enum pattern_shape shapes[2][2] = { { PATTERN_WHOLE, PATTERN_PREFIX },
                                                     { PATTERN_SUFFIX, PATTERN_INSIDE } };
    const char *plain = glob + strspn(glob, "*");
    size_t length = strcspn(plain, "*?[\\"), stars = strspn(plain + length, "*");

    if (plain[length + stars])
        return (struct pattern){ PATTERN_GENERAL, glob, strlen(glob), strrchr(glob, ']') };
    return (struct pattern){ shapes[plain > glob][stars > 0], plain, length, NULL };
}

/* The length of the part of a general glob that stands for one character, or of a star.
 * A '[' that is never closed stands for itself, as does a final backslash. */
static size_t part_length(const struct pattern *pattern, const char *part)
{
    if (*part == '\\' && part[1])
        return 2;
    if (*part != '[')
        return 1;

    const char *first = part + 1 + (part[1] == '!');
    if (!pattern->last_bracket || pattern->last_bracket <= first)
        return 1;
    return (size_t)(strchr(first + 1, ']') + 1 - part);
}

static bool class_holds(const unsigned char *member, const unsigned char *end, unsigned char c)
{
    bool inverted = *member == '!';

    for (member += inverted; member < end; member++) {
        unsigned char low = *member;

        if (member + 2 < end && member[1] == '-')
            member += 2;
        if (c >= low && c <= *member)
            return !inverted;
    }
    return inverted;
}

static bool part_matches(const char *part, size_t length, char c)
{
    const unsigned char *bytes = (const unsigned char *)part;

    if (length > 2)
        return class_holds(bytes + 1, bytes + length - 1, (unsigned char)c);
    return *part == '?' || part[length - 1] == c;
}

/* Only the latest star ever has to take more text, so there is one place to go back to. */
static bool general_matches(const struct pattern *pattern, const char *text, const char *end)
{
    const char *part = pattern->text, *after_star = NULL, *star_end = NULL;

    while (text < end) {
        size_t length = part_length(pattern, part);

        if (*part == '*') {
            after_star = ++part;
            star_end = text;
        } else if (*part && part_matches(part, length, *text)) {
            part += length;
            text++;
        } else if (after_star) {
            part = after_star;
            text = ++star_end;
        } else {
            return false;
        }
    }
    return !part[strspn(part, "*")];
}

bool pattern_matches(const struct pattern *pattern, const char *text, size_t length)
{
    size_t wanted = pattern->length;

    switch (pattern->shape) {
    case PATTERN_WHOLE:
        return length == wanted && memcmp(text, pattern->text, wanted) == 0;
    case PATTERN_PREFIX:
        return length >= wanted && memcmp(text, pattern->text, wanted) == 0;
    case PATTERN_SUFFIX:
        return length >= wanted && memcmp(text + length - wanted, pattern->text, wanted) == 0;
    case PATTERN_INSIDE:
        return memmem(text, length, pattern->text, wanted) != NULL;
    default:
        return general_matches(pattern, text, text + length);
    }
}

struct pattern_run pattern_longest_run(const struct pattern *pattern, bool (*usable)(char))
{
    bool general = pattern->shape == PATTERN_GENERAL;
    bool anchored = pattern->shape != PATTERN_SUFFIX && pattern->shape != PATTERN_INSIDE;
    struct pattern_run run = { pattern->text, 0, anchored }, longest = run;

    for (const char *part = pattern->text; part < pattern->text + pattern->length;) {
        bool plain = usable(*part) && !(general && strchr("*?[\\", *part));

        part += general ? part_length(pattern, part) : 1;
        if (!plain)
            run = (struct pattern_run){ part, 0, false };
        else if (++run.length > longest.length)
            longest = run;
    }
    return longest;
}
