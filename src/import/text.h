/* text.h - pieces of a line of text, which is never NUL-terminated. */
#ifndef KTRACE_IMPORT_TEXT_H
#define KTRACE_IMPORT_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct text {
    const char *at, *end;
};

#define TEXT(literal) ((struct text){ (literal), &(literal)[sizeof(literal) - 1] })

static inline size_t text_size(struct text text)
{
    return (size_t)(text.end - text.at);
}

static inline bool text_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool text_is_word(char c)
{
    return text_is_digit(c) || c == '_' || ((c | ' ') >= 'a' && (c | ' ') <= 'z');
}

static inline bool text_is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

/* Takes prefix if it comes next. */
static inline bool text_skip(struct text *text, const char *prefix)
{
    size_t size = strlen(prefix);
    bool found = size <= text_size(*text) && memcmp(text->at, prefix, size) == 0;

    text->at += found ? size : 0;
    return found;
}

static inline bool text_equals(struct text text, const char *string)
{
    return text_skip(&text, string) && text.at == text.end;
}

/* Drops suffix if it comes last. */
static inline bool text_cut(struct text *text, const char *suffix)
{
    size_t size = strlen(suffix);
    bool found = size <= text_size(*text) && memcmp(text->end - size, suffix, size) == 0;

    text->end -= found ? size : 0;
    return found;
}

static inline struct text text_take_while(struct text *text, bool (*belongs)(char c))
{
    const char *start = text->at;

    while (text->at < text->end && belongs(*text->at))
        text->at++;
    return (struct text){ start, text->at };
}

static inline struct text text_cut_while(struct text *text, bool (*belongs)(char c))
{
    const char *end = text->end;

    while (text->at < text->end && belongs(text->end[-1]))
        text->end--;
    return (struct text){ text->end, end };
}

static inline struct text text_trim(struct text text)
{
    text_take_while(&text, text_is_blank);
    text_cut_while(&text, text_is_blank);
    return text;
}

/* False if there is no digit, or they overflow.  base is 10 or 16. */
static inline bool text_take_number(struct text *text, unsigned base, uint64_t *value)
{
    const char *start = text->at;

    for (*value = 0; text->at < text->end; text->at++) {
        unsigned digit = (uint8_t)(*text->at - '0');
        if (digit > 9)
            digit = 10U + (uint8_t)((*text->at | ' ') - 'a');
        if (digit >= base)
            break;
        if (__builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit, value))
            return false;
    }
    return text->at > start;
}

#endif
