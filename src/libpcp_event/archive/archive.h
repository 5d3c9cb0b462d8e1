/* archive.h - the bytes of an archive's files, as LOGARCHIVE(5) gives them.  A record is its
 * length, its payload, and its length again.  Numbers are big-endian. */
#ifndef KTRACE_LIBPCP_EVENT_ARCHIVE_ARCHIVE_H
#define KTRACE_LIBPCP_EVENT_ARCHIVE_ARCHIVE_H

#include "libpcp_event/wire.h"

#include <endian.h>
#include <errno.h>
#include <pcp/event_archive.h>

#define ARCHIVE_MAGIC 0x50052600U
#define ARCHIVE_FRAME (2 * WIRE_WORD)
#define ARCHIVE_RECORD_MAX ((size_t)256 << 20)
#define ARCHIVE_LABEL_TEXT 256

enum { VOLUME_META = -1, VOLUME_INDEX = -2 };
enum meta_type {
    META_DESC = 1,
    META_INDOM_V2,
    META_LABELS_V2,
    META_TEXT,
    META_INDOM,
    META_INDOM_DELTA,
    META_LABELS,
};

/* Bytes being built.  Once memory has run out, failed is set and nothing more is added. */
struct buffer {
    char *data;
    size_t size, capacity;
    bool failed;
};

/* Adds size bytes that are not set, and returns them, or NULL. */
char *buffer_extend(struct buffer *buffer, size_t size);
void buffer_bytes(struct buffer *buffer, const void *bytes, size_t size);
void buffer_word(struct buffer *buffer, uint32_t word);
void buffer_time(struct buffer *buffer, uint64_t nsec);
/* What is added between these two is one record. */
size_t buffer_begin(struct buffer *buffer);
void buffer_end(struct buffer *buffer, size_t begun);

/* Bytes being read.  Once they have run out, failed is set and all reads give 0 or NULL. */
struct scan {
    char *at, *end;
    int version;
    bool failed;
};

char *scan_bytes(struct scan *scan, size_t size);
uint32_t scan_word(struct scan *scan);
uint64_t scan_time(struct scan *scan);

HOT uint32_t archive_load(const void *from)
{
    return be32toh(wire_load(from));
}

/* Returns code.  Control characters become '?'. */
__attribute__((format(printf, 3, 4))) int archive_fail(char error[PMEV_ERROR_SIZE], int code,
                                                       const char *format, ...);
int archive_no_memory(char error[PMEV_ERROR_SIZE]);

#endif
