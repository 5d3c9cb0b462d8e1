/* archive.c - builds and scans the words, times and records of an archive. */
#include "libpcp_event/archive/archive.h"

#include <stdarg.h>
#include <stdlib.h>

char *buffer_extend(struct buffer *buffer, size_t size)
{
    if (!buffer->failed && size >= buffer->capacity - buffer->size) {
        size_t capacity = buffer->size + size + buffer->size / 2 + BUFSIZ;
        char *data = realloc(buffer->data, capacity);

        buffer->failed = !data;
        if (data)
            *buffer = (struct buffer){ data, buffer->size, capacity, false };
    }
    if (buffer->failed)
        return NULL;
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

void buffer_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
    char *to = buffer_extend(buffer, size);

    if (to && size > 0)
        memcpy(to, bytes, size);
}

void buffer_word(struct buffer *buffer, uint32_t word)
{
    word = htobe32(word);
    buffer_bytes(buffer, &word, sizeof(word));
}

/* Whatever the manual says, libpcp keeps the two words of the seconds in the host's order. */
void buffer_time(struct buffer *buffer, uint64_t nsec)
{
    uint64_t seconds = nsec / NSEC_PER_SEC;
    uint32_t words[2];

    memcpy(words, &seconds, sizeof(words));
    buffer_word(buffer, words[0]);
    buffer_word(buffer, words[1]);
    buffer_word(buffer, (uint32_t)(nsec % NSEC_PER_SEC));
}

size_t buffer_begin(struct buffer *buffer)
{
    size_t begun = buffer->size;

    buffer_word(buffer, 0);
    return begun;
}

void buffer_end(struct buffer *buffer, size_t begun)
{
    uint32_t length = (uint32_t)(buffer->size + WIRE_WORD - begun);

    buffer_word(buffer, length);
    if (!buffer->failed)
        wire_store(buffer->data + begun, htobe32(length));
}

char *scan_bytes(struct scan *scan, size_t size)
{
    scan->failed |= size > (size_t)(scan->end - scan->at);
    if (scan->failed)
        return NULL;
    scan->at += size;
    return scan->at - size;
}

uint32_t scan_word(struct scan *scan)
{
    const char *word = scan_bytes(scan, WIRE_WORD);

    return word ? archive_load(word) : 0;
}

/* Until 2106 one word of the seconds is 0, so either host's order can be read. */
uint64_t scan_time(struct scan *scan)
{
    bool old = scan->version == PM_LOG_VERS02;
    uint64_t first = scan_word(scan);
    uint64_t second = old ? 0 : scan_word(scan);
    uint64_t fraction = (uint64_t)scan_word(scan) * (old ? NSEC_PER_USEC : 1);

    scan->failed |= (first && second) || fraction >= NSEC_PER_SEC;
    return scan->failed ? 0 : (first | second) * NSEC_PER_SEC + fraction;
}

int archive_fail(char error[PMEV_ERROR_SIZE], int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error, PMEV_ERROR_SIZE, format, arguments);
    va_end(arguments);
    for (char *at = error; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\177')
            *at = '?';
    return code;
}

int archive_no_memory(char error[PMEV_ERROR_SIZE])
{
    return archive_fail(error, -ENOMEM, "out of memory");
}
