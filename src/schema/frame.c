#include "schema/frame.h"

#include "base/array.h"

#include <ctype.h>
#include <string.h>

static const char *const marks[] = { FRAME_CUT, FRAME_INCOMPLETE, FRAME_UNNAMED, FRAME_FORGOTTEN };

static bool is_text(struct frame_text text, const char *other)
{
    return text.length == strlen(other) && memcmp(text.start, other, text.length) == 0;
}

static bool take_suffix(struct frame_text *text, const char *suffix)
{
    size_t length = strlen(suffix);
    bool has =
        text->length >= length && memcmp(text->start + text->length - length, suffix, length) == 0;

    text->length -= has ? length : 0;
    return has;
}

/* Takes off a separator and the digits after it, and returns those; or none, and nothing. */
static struct frame_text take_number(struct frame_text *text, const char *separator,
                                     int (*is_digit)(int))
{
    struct frame_text rest = *text;

    while (rest.length && is_digit((unsigned char)rest.start[rest.length - 1]))
        rest.length--;
    struct frame_text digits = { rest.start + rest.length, text->length - rest.length };
    if (!digits.length || !take_suffix(&rest, separator))
        return (struct frame_text){ 0 };
    *text = rest;
    return digits;
}

/* Takes off the last blank that is followed by open and one of firsts, and returns all after open.
 */
static struct frame_text take_bracket(struct frame_text *text, char open, const char *firsts)
{
    for (size_t at = text->length; at-- > 2;) {
        const char *inside = text->start + at;

        if (inside[-2] == ' ' && inside[-1] == open && (!firsts || strchr(firsts, *inside))) {
            struct frame_text taken = { inside, text->length - at };
            text->length = at - 2;
            return taken;
        }
    }
    return (struct frame_text){ 0 };
}

static void parse_object(struct frame_text rest, struct frame *out)
{
    struct frame_text digits = take_number(&rest, ":", isdigit);
    const char *close = memrchr(rest.start, ')', rest.length);

    out->object =
        (struct frame_text){ rest.start, close ? (size_t)(close - rest.start) : rest.length };
    if (!digits.length || out->object.length + 2 >= rest.length)
        return;
    out->file = (struct frame_text){ close + 2, rest.length - out->object.length - 2 };
    for (size_t i = 0; i < digits.length; i++)
        out->line = 10 * out->line + (unsigned)(digits.start[i] - '0');
}

static void parse(struct frame *out)
{
    struct frame_text *function = &out->function;
    struct frame_text rest = take_bracket(function, '(', "/[");

    if (rest.length) {
        parse_object(rest, out);
        take_suffix(function, FRAME_INLINED);
    } else if (!is_text(*function, FRAME_UNKNOWN)) {
        out->object = take_bracket(function, '[', NULL);
        take_suffix(&out->object, "]");
        out->is_kernel = function->length < 2 || memcmp(function->start, "0x", 2) != 0;
    }
    take_number(function, "+0x", isxdigit);
}

bool frame_next(const char **at, const char *end, struct frame *out)
{
    if (*at >= end)
        return false;
    const char *line_end = memchr(*at, '\n', (size_t)(end - *at));
    *out = (struct frame){ .function = { *at, (size_t)((line_end ? line_end : end) - *at) } };
    *at = line_end ? line_end + 1 : end;
    for (size_t i = 0; i < ARRAY_COUNT(marks); i++)
        out->is_mark |= is_text(out->function, marks[i]);
    if (!out->is_mark)
        parse(out);
    return true;
}
