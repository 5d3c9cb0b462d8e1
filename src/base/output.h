/* output.h - a buffer of text, and quick ways to write numbers in it.
 * Reserve room, write with the put_ calls, which each return the new end, then commit. */
#ifndef KTRACE_BASE_OUTPUT_H
#define KTRACE_BASE_OUTPUT_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define PUT_NUMBER_MAX 32

struct output { /* starts as all zeros; the owner frees text */
    char *text;
    size_t length, capacity;
};

/* Exits if there is no memory. */
void output_grow(struct output *output, size_t room);

static inline char *output_reserve(struct output *output, size_t room)
{
    if (output->capacity - output->length <= room)
        output_grow(output, room);
    return output->text + output->length;
}

static inline void output_commit(struct output *output, const char *end)
{
    output->length = (size_t)(end - output->text);
}

__attribute__((format(printf, 2, 3))) void output_print(struct output *output, const char *format,
                                                        ...);
/* In characters. */
size_t output_width(const char *text, size_t size);

static inline char *put_bytes(char *to, const void *bytes, size_t size)
{
    return (char *)memcpy(to, bytes, size) + size;
}

#define PUT_LITERAL(to, literal) put_bytes(to, literal, sizeof(literal) - 1)

char *put_unsigned(char *to, uint64_t value);
char *put_signed(char *to, int64_t value);
/* Exactly that many decimal digits. */
char *put_digits(char *to, uint64_t value, int digits);
/* These two begin with 0x and 0. */
char *put_hex(char *to, uint64_t value);
char *put_octal(char *to, uint64_t value);
/* To two places, in a unit that suits it, and with a NUL. */
char *put_duration(char *to, double nsec);
/* Two digits for each byte. */
char *put_hex_bytes(char *to, const void *bytes, size_t size);

#endif
