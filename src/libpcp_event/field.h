/* field.h - where a field's bytes are, and the integers in them. */
#ifndef PCP_EVENT_FIELD_H
#define PCP_EVENT_FIELD_H

#include "wire.h"

struct bytes {
    const char *data;
    size_t size;
};

HOT bool field_is_width(size_t width)
{
    return width == 1 || width == 2 || width == 4 || width == 8;
}

/* Where the low width bytes of a stored integer start. */
HOT size_t field_low_offset(size_t size, size_t width)
{
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? size - width : 0;
}

HOT uint64_t field_load(const char *from, size_t width, bool is_signed)
{
    uint16_t half;
    uint64_t whole;

    switch (width) {
    case sizeof(uint8_t):
        return is_signed ? (uint64_t)(int8_t)*from : (uint8_t)*from;
    case sizeof(uint16_t):
        memcpy(&half, from, sizeof(half));
        return is_signed ? (uint64_t)(int16_t)half : half;
    case sizeof(uint32_t):
        return is_signed ? (uint64_t)(int32_t)wire_load(from) : wire_load(from);
    default:
        memcpy(&whole, from, sizeof(whole));
        return whole;
    }
}

/* Lends the field's bytes, a string's up to its NUL.  PM_ERR_CONV: outside the event. */
int field_locate(const struct pmev_field *field, const struct pmev_event *event,
                 struct bytes *bytes);

/* Writes bytes as the text of the field's kind, and returns its length. */
size_t field_render(const struct pmev_field *field, const struct pmev_event *event,
                    struct bytes bytes, char scratch[PMEV_TEXT_MAX]);

#endif
