/* bytes.h - takes values from untrusted bytes of either order.  Asking for more than is there
 * gives zeros or NULL and sets failed, so a run of takes needs only one check after it. */
#ifndef KTRACE_IMPORT_BYTES_H
#define KTRACE_IMPORT_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

struct bytes {
    const char *at;
    size_t left;
    bool swapped, failed;
};

static inline const char *bytes_take(struct bytes *from, uint64_t size)
{
    const char *start = from->at;

    if (from->failed || size > from->left) {
        from->failed = true;
        from->left = 0;
        return NULL;
    }
    from->at += size;
    from->left -= size;
    return start;
}

static inline struct bytes bytes_part(struct bytes *from, uint64_t size)
{
    const char *start = bytes_take(from, size);

    return (struct bytes){ start ? start : "", start ? size : 0, from->swapped, !start };
}

/* What follows the first offset bytes. */
static inline struct bytes bytes_after(struct bytes from, uint64_t offset)
{
    bytes_take(&from, offset);
    return from;
}

#define BYTES_TAKE_INTEGER(bits)                                                                   \
    static inline uint##bits##_t bytes_u##bits(struct bytes *from)                                 \
    {                                                                                              \
        uint##bits##_t value = 0;                                                                  \
        const char *start = bytes_take(from, sizeof(value));                                       \
        if (start)                                                                                 \
            memcpy(&value, start, sizeof(value));                                                  \
        return from->swapped ? __builtin_bswap##bits(value) : value;                               \
    }
BYTES_TAKE_INTEGER(16)
BYTES_TAKE_INTEGER(32)
BYTES_TAKE_INTEGER(64)

static inline uint8_t bytes_u8(struct bytes *from)
{
    const char *start = bytes_take(from, 1);

    return start ? (uint8_t)*start : 0;
}

/* A string with its NUL, or "". */
static inline const char *bytes_string(struct bytes *from)
{
    const char *start = bytes_take(from, strnlen(from->at, from->left) + 1);

    return start ? start : "";
}

/* Takes these bytes if they come next. */
static inline bool bytes_skip(struct bytes *from, const char *expected, size_t size)
{
    return size <= from->left && memcmp(from->at, expected, size) == 0 && bytes_take(from, size);
}

#define BYTES_SKIP(from, literal) bytes_skip(from, literal, sizeof(literal) - 1)

#endif
