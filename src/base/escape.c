#include "base/escape.h"

#include "base/array.h"
#include "base/output.h"

#include <stdbool.h>

#define REPLACEMENT 0xfffd

/* Controls, line and paragraph separators, and marks that reorder the text around them. */
static const struct {
    uint32_t first, last;
} unsafe[] = { { 0, 0x1f },        { 0x7f, 0x9f },     { 0x61c, 0x61c },
               { 0x200e, 0x200f }, { 0x2028, 0x202e }, { 0x2066, 0x2069 } };

static const char short_escapes[128] = {
    ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't', ['"'] = '"', ['\\'] = '\\'
};

static bool is_plain(unsigned char byte)
{
    static const bool plain[256] = { [' ' ... '!'] = true,
                                     ['#' ... '['] = true,
                                     [']' ... '~'] = true };

    return plain[byte];
}

static bool is_safe(uint32_t character)
{
    for (size_t i = 0; i < ARRAY_COUNT(unsafe); i++)
        if (character >= unsafe[i].first && character <= unsafe[i].last)
            return false;
    return true;
}

/* Returns the length of the character at bytes, or 0 if it is not valid UTF-8. */
static size_t decode(const unsigned char *bytes, size_t size, uint32_t *character)
{
    static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
    size_t length = (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));

    *character = bytes[0] & 0x7fU >> length;
    if (length == 0)
        return 1;
    if (length == 1 || length > 4 || length > size)
        return 0;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *character >= 0xd800 && *character <= 0xdfff;
    return *character < least[length] || *character > 0x10ffff || surrogate ? 0 : length;
}

static char *escape(char *to, const char *text, size_t size, bool json)
{
    const unsigned char *at = (const unsigned char *)text, *end = at + size;

    for (;;) {
        while (at < end && is_plain(*at))
            *to++ = (char)*at++;
        if (at == end)
            return to;
        uint32_t character;
        size_t length = decode(at, (size_t)(end - at), &character);
        if (length == 1 && short_escapes[character]) {
            *to++ = '\\';
            *to++ = short_escapes[character];
        } else if (length > 0 && is_safe(character)) {
            to = put_bytes(to, at, length);
        } else if (json) {
            character = length ? character : REPLACEMENT;
            to = put_hex_bytes(PUT_LITERAL(to, "\\u"), (uint8_t[]){ character >> 8, character }, 2);
        } else {
            to = put_hex_bytes(PUT_LITERAL(to, "\\x"), at, 1);
            length = 1;
        }
        at += length ? length : 1;
    }
}

static char *quote(char *to, const char *text, size_t size, bool json)
{
    return PUT_LITERAL(escape(PUT_LITERAL(to, "\""), text, size, json), "\"");
}

char *escape_line(char *to, const char *text, size_t size)
{
    return escape(to, text, size, false);
}

char *escape_word(char *to, const char *text, size_t size)
{
    size_t plain = 0;

    while (plain < size && is_plain((unsigned char)text[plain]) && text[plain] != ' ' &&
           text[plain] != '=')
        plain++;
    return size > 0 && plain == size ? put_bytes(to, text, size) : quote(to, text, size, false);
}

char *escape_json(char *to, const char *text, size_t size)
{
    return quote(to, text, size, true);
}
