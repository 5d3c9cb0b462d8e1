#include "schema/value.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

size_t value_name(const struct naming_style *style, const struct pmev_param *param,
                  char name[NAMING_TEXT_MAX])
{
    switch (param->type) {
    case PM_TYPE_32:
        return naming_write(style, (uint64_t)param->atom.l, name);
    case PM_TYPE_U32:
        return naming_write(style, param->atom.ul, name);
    case PM_TYPE_64:
    case PM_TYPE_U64:
        return naming_write(style, param->atom.ull, name);
    default:
        return 0;
    }
}

/* With few digits where those read back as the same number, so that 0.1 stays 0.1. */
static char *put_real(char *to, double value, bool is_float)
{
    if (!isfinite(value))
        return PUT_LITERAL(to, "null");
    for (int digits = is_float ? FLT_DIG : DBL_DIG;; digits++) {
        int length = snprintf(to, PUT_NUMBER_MAX, "%.*g", digits, value);
        if (digits == DBL_DECIMAL_DIG || (is_float ? strtof(to, NULL) : strtod(to, NULL)) == value)
            return to + length;
    }
}

char *value_put(char *to, const struct naming_style *style, const struct pmev_param *param,
                bool json)
{
    char name[NAMING_TEXT_MAX];
    size_t length = style ? value_name(style, param, name) : 0;

    if (length > 0)
        return escape_word(to, name, length);
    switch (param->type) {
    case PM_TYPE_32:
        return put_signed(to, param->atom.l);
    case PM_TYPE_U32:
        return put_unsigned(to, param->atom.ul);
    case PM_TYPE_64:
        return put_signed(to, param->atom.ll);
    case PM_TYPE_U64:
        return put_unsigned(to, param->atom.ull);
    case PM_TYPE_FLOAT:
        return put_real(to, param->atom.f, true);
    case PM_TYPE_DOUBLE:
        return put_real(to, param->atom.d, false);
    case PM_TYPE_STRING:
        return (json ? escape_json : escape_word)(to, param->data, param->size);
    default:
        if (!json && param->size > 0)
            return put_hex_bytes(to, param->data, param->size);
        return PUT_LITERAL(put_hex_bytes(PUT_LITERAL(to, "\""), param->data, param->size), "\"");
    }
}

void value_print_stack(struct output *output, const struct pmev_param *stack)
{
    for (size_t at = 0; at < stack->size;) {
        const char *frame = stack->data + at, *end = memchr(frame, '\n', stack->size - at);
        size_t length = end ? (size_t)(end - frame) : stack->size - at;
        char *to = output_reserve(output, sizeof("    \n") + ESCAPE_ROOM(length));

        output_commit(output,
                      PUT_LITERAL(escape_line(PUT_LITERAL(to, "    "), frame, length), "\n"));
        at += length + 1;
    }
}
