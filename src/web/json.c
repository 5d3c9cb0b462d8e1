#include "web/json.h"

#include "pmktrace/escape.h"

#include <stdarg.h>
#include <stdio.h>

#define PIECE_MAX 512

void json_put(struct output *out, const char *fmt, ...)
{
    char *to = output_reserve(out, PIECE_MAX);
    va_list ap;

    va_start(ap, fmt);
    int length = vsnprintf(to, PIECE_MAX, fmt, ap);
    va_end(ap);
    output_commit(out, to + (length < PIECE_MAX ? length : PIECE_MAX - 1));
}

void json_bytes(struct output *out, const char *key, const char *text, size_t size)
{
    if (key)
        json_put(out, "\"%s\":", key);
    char *end = escape_json(output_reserve(out, ESCAPE_ROOM(size) + 1), text, size);
    output_commit(out, PUT_LITERAL(end, ","));
}

void json_text(struct output *out, const char *key, const char *text)
{
    json_bytes(out, key, text, strlen(text));
}

void json_close(struct output *out, char bracket)
{
    out->length -= out->text[out->length - 1] == ',';
    json_put(out, "%c,", bracket);
}
