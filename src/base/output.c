#include "base/output.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"

#define PRINT_ROOM 128

static const char digit_names[] = "0123456789abcdef";

void output_grow(struct output *output, size_t room)
{
    output->capacity = 2 * (output->length + room + 1);
    output->text = reallocarray(output->text, output->capacity, 1);
    if (!output->text)
        errx(EXIT_FAILURE, "out of memory");
}

void output_print(struct output *output, const char *format, ...)
{
    va_list arguments;

    for (size_t room = PRINT_ROOM;;) {
        va_start(arguments, format);
        size_t length =
            (size_t)vsnprintf(output_reserve(output, room), room + 1, format, arguments);
        va_end(arguments);
        if (length <= room) {
            output->length += length;
            return;
        }
        room = length;
    }
}

size_t output_width(const char *text, size_t size)
{
    size_t width = 0;

    for (size_t i = 0; i < size; i++)
        width += (text[i] & 0xc0) != 0x80;
    return width;
}

char *put_duration(char *to, double nsec)
{
    static const char *const units[] = { "ns", "us", "ms", "s" };
    size_t unit = 0;

    for (; unit + 1 < ARRAY_COUNT(units) && nsec >= 1000; unit++)
        nsec /= 1000;
    return to + snprintf(to, PUT_NUMBER_MAX, "%.*f%s", unit ? 2 : 0, nsec, units[unit]);
}

char *put_digits(char *to, uint64_t value, int digits)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    int left = digits;

    for (; left >= 2; left -= 2, value /= 100)
        memcpy(to + left - 2, pairs + 2 * (value % 100), 2);
    if (left > 0)
        *to = (char)('0' + value % 10);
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
