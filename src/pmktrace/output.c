#include "pmktrace/output.h"

#include "pmktrace/report.h"

#include <stdlib.h>

static const char digit_names[] = "0123456789abcdef";

void output_grow(struct output *output, size_t room)
{
    output->capacity = 2 * (output->length + room + 1);
    output->text = reallocarray(output->text, output->capacity, 1);
    if (!output->text)
        exit(report(EXIT_FAILURE, "out of memory"));
}

char *put_digits(char *to, uint64_t value, int digits)
{
    for (int i = digits - 1; i >= 0; i--, value /= 10)
        to[i] = (char)('0' + value % 10);
    return to + digits;
}

char *put_unsigned(char *to, uint64_t value)
{
    int digits = 1;

    for (uint64_t limit = 10; digits < 20 && value >= limit; limit *= 10)
        digits++;
    return put_digits(to, value, digits);
}

char *put_signed(char *to, int64_t value)
{
    if (value >= 0)
        return put_unsigned(to, (uint64_t)value);
    *to++ = '-';
    return put_unsigned(to, -(uint64_t)value);
}

static char *put_bits(char *to, uint64_t value, int bits)
{
    for (int shift = (63 - __builtin_clzll(value | 1)) / bits * bits; shift >= 0; shift -= bits)
        *to++ = digit_names[value >> shift & ((1U << bits) - 1)];
    return to;
}

char *put_hex(char *to, uint64_t value)
{
    return put_bits(PUT_LITERAL(to, "0x"), value, 4);
}

char *put_octal(char *to, uint64_t value)
{
    return put_bits(value ? PUT_LITERAL(to, "0") : to, value, 3);
}

char *put_hex_bytes(char *to, const void *bytes, size_t size)
{
    for (const unsigned char *byte = bytes; size > 0; size--, byte++) {
        *to++ = digit_names[*byte >> 4];
        *to++ = digit_names[*byte & 15];
    }
    return to;
}
