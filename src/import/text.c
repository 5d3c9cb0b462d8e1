#include "import/text.h"

static char take_escape(struct text *text)
{
    static const char letters[] = "nrtvfab", meanings[] = "\n\r\t\v\f\a\b";
    const char *letter = memchr(letters, *text->at, sizeof(letters) - 1);
    const char *start = text->at;
    uint64_t value = 0;

    if (text_skip(text, "x")) {
        struct text digits = text_first(*text, 2);
        bool is_hex = text_take_number(&digits, 16, &value);
        text->at = digits.at;
        return is_hex ? (char)value : 'x';
    }
    while (text->at < text->end && text->at < start + 3 && *text->at >= '0' && *text->at < '8')
        value = value * 8 + (uint8_t)(*text->at++ - '0');
    if (text->at > start)
        return (char)value;
    text->at++;
    return letter ? meanings[letter - letters] : *start;
}

char *text_unescape(char *to, struct text text)
{
    while (text.at < text.end) {
        char next = *text.at++;
        *to++ = next == '\\' && text.at < text.end ? take_escape(&text) : next;
    }
    return to;
}
