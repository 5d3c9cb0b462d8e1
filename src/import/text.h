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

static inline bool text_is_empty(struct text text)
{
    return text.at == text.end;
}

static inline struct text text_from(const char *string)
{
    return (struct text){ string, string + strlen(string) };
}

/* At most the first size bytes. */
static inline struct text text_first(struct text text, size_t size)
{
    return (struct text){ text.at, text_size(text) > size ? text.at + size : text.end };
}

/* Where part first comes, or NULL. */
static inline const char *text_find(struct text text, const char *part)
{
    return memmem(text.at, text_size(text), part, strlen(part));
}

/* For printf's %.*s, and no more than a message has room for. */
#define TEXT_SHOWN(text) (int)text_size(text_first(text, 120)), (text).at

static inline bool text_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool text_is_letter(char c)
{
    return (c | ' ') >= 'a' && (c | ' ') <= 'z';
}

static inline bool text_is_word(char c)
{
    return text_is_digit(c) || c == '_' || text_is_letter(c);
}

static inline bool text_is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static inline bool text_is_not_blank(char c)
{
    return !text_is_blank(c);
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

static inline bool text_equals_any_case(struct text text, const char *string)
{
    return text_size(text) == strlen(string) && strncasecmp(text.at, string, text_size(text)) == 0;
}

static inline bool text_starts(struct text text, const char *prefix)
{
    return text_skip(&text, prefix);
}

/* Takes all up to the separator, and that too; or all, if there is none. */
static inline struct text text_take_until(struct text *text, char separator)
{
    const char *found = memchr(text->at, separator, text_size(*text));
    struct text part = { text->at, found ? found : text->end };

    text->at = found ? found + 1 : text->end;
    return part;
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

/* Reads all of the text as the number of a task or a CPU. */
static inline bool text_read_id(struct text text, int32_t *id)
{
    uint64_t value;

    if (!text_take_number(&text, 10, &value) || text.at < text.end || value > INT32_MAX)
        return false;
    *id = (int32_t)value;
    return true;
}

/* Undoes C's escapes, and returns the new end.  to may be where the text is. */
char *text_unescape(char *to, struct text text);

/* As a string, cut to fit. */
static inline char *text_copy(char *to, size_t size, struct text text)
{
    *(char *)mempcpy(to, text.at, text_size(text_first(text, size - 1))) = '\0';
    return to;
}

#endif
