#include "schema/value.h"

#include "base/output.h"

#include <math.h>

static char *put_integer(char *to, const struct naming_style *style, uint64_t value, bool is_signed)
{
    char name[NAMING_TEXT_MAX];
    size_t length = style ? naming_write(style, value, name) : 0;

    if (length > 0)
        return escape_word(to, name, length);
    return is_signed ? put_signed(to, (int64_t)value) : put_unsigned(to, value);
}

static char *put_real(char *to, double value, int digits)
{
    if (!isfinite(value))
        return PUT_LITERAL(to, "null");
    return to + snprintf(to, PUT_NUMBER_MAX, "%.*g", digits, value);
}

char *value_put(char *to, const struct naming_style *style, const struct pmev_param *param,
                bool json)
{
    switch (param->type) {
    case PM_TYPE_32:
        return put_integer(to, style, (uint64_t)param->atom.l, true);
    case PM_TYPE_U32:
        return put_integer(to, style, param->atom.ul, false);
    case PM_TYPE_64:
        return put_integer(to, style, (uint64_t)param->atom.ll, true);
    case PM_TYPE_U64:
        return put_integer(to, style, param->atom.ull, false);
    case PM_TYPE_FLOAT:
        return put_real(to, param->atom.f, 9);
    case PM_TYPE_DOUBLE:
        return put_real(to, param->atom.d, 17);
    case PM_TYPE_STRING:
        return (json ? escape_json : escape_word)(to, param->data, param->size);
    default:
        if (!json && param->size > 0)
            return put_hex_bytes(to, param->data, param->size);
        return PUT_LITERAL(put_hex_bytes(PUT_LITERAL(to, "\""), param->data, param->size), "\"");
    }
}
