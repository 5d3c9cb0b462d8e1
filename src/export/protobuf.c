#include "export/protobuf.h"

#include <endian.h>

enum { VARINT = 0, FIXED_64 = 1, DELIMITED = 2, VARINT_MAX = 10 };

static char *put_varint(char *to, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *to++ = (char)(value | 0x80);
    *to++ = (char)value;
    return to;
}

void protobuf_varint(struct output *out, uint64_t value)
{
    output_commit(out, put_varint(output_reserve(out, VARINT_MAX), value));
}

void protobuf_number(struct output *out, unsigned field, uint64_t value)
{
    protobuf_varint(out, field << 3 | VARINT);
    protobuf_varint(out, value);
}

void protobuf_double(struct output *out, unsigned field, double value)
{
    uint64_t bits;

    memcpy(&bits, &value, sizeof(bits));
    bits = htole64(bits);
    protobuf_varint(out, field << 3 | FIXED_64);
    output_commit(out, put_bytes(output_reserve(out, sizeof(bits)), &bits, sizeof(bits)));
}

void protobuf_bytes(struct output *out, unsigned field, const void *bytes, size_t size)
{
    protobuf_varint(out, field << 3 | DELIMITED);
    protobuf_varint(out, size);
    output_commit(out, put_bytes(output_reserve(out, size), bytes, size));
}

size_t protobuf_begin(struct output *out, unsigned field)
{
    protobuf_bytes(out, field, "", 0);
    return out->length;
}

/* One byte was left for the length, which is nearly always enough. */
void protobuf_end(struct output *out, size_t start)
{
    char length[VARINT_MAX];
    size_t size = out->length - start, more = (size_t)(put_varint(length, size) - length) - 1;

    if (more) {
        output_reserve(out, more);
        memmove(out->text + start + more, out->text + start, size);
        out->length += more;
    }
    memcpy(out->text + start - 1, length, more + 1);
}
