/* protobuf.h - appends the fields of a Protocol Buffers message to a buffer. */
#ifndef KTRACE_EXPORT_PROTOBUF_H
#define KTRACE_EXPORT_PROTOBUF_H

#include "base/output.h"

/* A bare number, as the items of a packed field are. */
void protobuf_varint(struct output *out, uint64_t value);
void protobuf_number(struct output *out, unsigned field, uint64_t value);
void protobuf_double(struct output *out, unsigned field, double value);
void protobuf_bytes(struct output *out, unsigned field, const void *bytes, size_t size);
/* Starts a nested message or a packed field.  Give what it returns to protobuf_end(). */
size_t protobuf_begin(struct output *out, unsigned field);
void protobuf_end(struct output *out, size_t start);

#endif
