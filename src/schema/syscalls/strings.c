/* strings.c - captured strings, lists of them and buffers, as text. */
#include "schema/syscalls/shapes.h"

#include "base/array.h"
#include "base/escape.h"
#include "base/output.h"

#include <pcp/event.h>

char *shape_write_string(char *to, const struct taken *taken)
{
    to = put_bytes(to, taken->bytes, strnlen(taken->bytes, taken->size));
    return taken->cut ? PUT_LITERAL(to, SYSCALL_CUT_MARK) : to;
}

static bool needs_quotes(const char *word, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        char c = word[i], lower = (char)(c | ('a' - 'A'));

        if (!(lower >= 'a' && lower <= 'z') && !(c >= '+' && c <= ':') && !strchr("_=@%", c))
            return true;
    }
    return length == 0 ||
           (length == strlen(SYSCALL_CUT_MARK) && memcmp(word, SYSCALL_CUT_MARK, length) == 0);
}

/* Returns NULL if the word does not end before end. */
static char *put_quoted(char *to, const char *end, const char *word, size_t length)
{
    bool quoted = needs_quotes(word, length);

    if (quoted)
        *to++ = '\'';
    for (size_t i = 0; i < length; i++) {
        if (to >= end)
            return NULL;
        to = word[i] == '\'' ? PUT_LITERAL(to, "'\\''") : put_bytes(to, &word[i], 1);
    }
    return quoted ? PUT_LITERAL(to, "'") : to;
}

/* As a shell would need them.  A list that is cut ends with the mark as a word of its own. */
char *shape_write_strings(char *to, const struct taken *taken)
{
    const char *start = to, *end = to + PMEV_TEXT_MAX - PUT_NUMBER_MAX;
    bool cut = taken->cut;

    for (size_t at = 0; at < taken->size;) {
        size_t length = strnlen(taken->bytes + at, taken->size - at);
        char *next =
            to < end ? put_quoted(to + (to > start), end, taken->bytes + at, length) : NULL;

        if (!next) {
            cut = true;
            break;
        }
        if (to > start)
            *to = ' ';
        to = next;
        at += length + 1;
    }
    if (cut && to > start)
        *to++ = ' ';
    return cut ? PUT_LITERAL(to, SYSCALL_CUT_MARK) : to;
}

/* Text stays as it is, so that a predicate can match it.  A backslash is doubled, and a byte that
 * is not text, such as a NUL, becomes \xHH. */
char *shape_write_buffer(char *to, const struct taken *taken)
{
    size_t start = 0;

    for (size_t i = 0; i < taken->size; i++) {
        char c = taken->bytes[i];

        if (c == '\n' || c == '\r' || c == '\t' || c == '"') {
            to = escape_line(to, taken->bytes + start, i - start);
            *to++ = c;
            start = i + 1;
        }
    }
    to = escape_line(to, taken->bytes + start, taken->size - start);
    return taken->cut ? PUT_LITERAL(to, SYSCALL_CUT_MARK) : to;
}

char *shape_write_utsname(char *to, const struct taken *taken)
{
    static const char *const labels[] = { "{sysname=\"", "\", nodename=\"", "\", release=\"" };

    if (taken->size < taken->shape->limit)
        return to;
    for (size_t i = 0; i < ARRAY_COUNT(labels); i++) {
        const char *text = taken->bytes + i * UTS_TEXT_SIZE;

        to = escape_line(stpcpy(to, labels[i]), text, strnlen(text, UTS_TEXT_SIZE));
    }
    return PUT_LITERAL(to, "\", ...}");
}
