#include "web/json.h"

#include "base/escape.h"

void json_bytes(struct output *out, const char *key, const char *text, size_t size)
{
    if (key)
        output_print(out, "\"%s\":", key);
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
    output_print(out, "%c,", bracket);
}
