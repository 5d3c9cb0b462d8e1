/* wire.h - the bytes of a packed array, in this host's order.
 *
 *   array:     tag, count of records, records
 *   record:    time, flags, count of parameters, parameters
 *   parameter: PMID, tag, value padded to a whole word
 *
 * A tag is the header of a pmValueBlock: a type, and a length that counts the tag itself. */
#ifndef PCP_EVENT_WIRE_H
#define PCP_EVENT_WIRE_H

#include <pcp/event.h>
#include <string.h>

#define NSEC_PER_SEC 1000000000
#define NSEC_PER_USEC 1000

#define WIRE_WORD sizeof(uint32_t)
#define WIRE_TAG_SIZE WIRE_WORD
#define WIRE_ARRAY_HEAD offsetof(pmEventArray, ea_record)
#define WIRE_RECORD_HEAD offsetof(pmEventRecord, er_param)
#define WIRE_PARAM_HEAD sizeof(pmEventParameter)
#define WIRE_LENGTH_BITS 24

/* For the per-event paths, where a call would cost as much as the work. */
#define HOT static inline __attribute__((always_inline))
#define unlikely(condition) __builtin_expect(!!(condition), 0)

struct wire_head {
    pmID pmid;
    uint32_t tag;
};

HOT uint32_t wire_load(const void *from)
{
    uint32_t word;
    memcpy(&word, from, sizeof(word));
    return word;
}

HOT void wire_store(void *to, uint32_t word)
{
    memcpy(to, &word, sizeof(word));
}

HOT size_t wire_padded(size_t size)
{
    return (size + WIRE_WORD - 1) & ~(WIRE_WORD - 1);
}

HOT uint32_t wire_tag(int type, size_t value_size)
{
    return (uint32_t)type << WIRE_LENGTH_BITS | (uint32_t)(value_size + WIRE_TAG_SIZE);
}

HOT int wire_tag_type(uint32_t tag)
{
    return (int)(tag >> WIRE_LENGTH_BITS);
}

HOT uint32_t wire_tag_length(uint32_t tag)
{
    return tag & ((1U << WIRE_LENGTH_BITS) - 1);
}

HOT bool wire_is_param_type(int type)
{
    return type >= PM_TYPE_32 && type <= PM_TYPE_AGGREGATE_STATIC;
}

/* The size of a parameter type's values, or 0 if it varies. */
HOT uint32_t wire_number_size(int type)
{
    static const uint8_t sizes[PM_TYPE_AGGREGATE_STATIC + 1] = {
        [PM_TYPE_32] = 4,  [PM_TYPE_U32] = 4,   [PM_TYPE_64] = 8,
        [PM_TYPE_U64] = 8, [PM_TYPE_FLOAT] = 4, [PM_TYPE_DOUBLE] = 8,
    };
    return sizes[type];
}

/* A string gains a NUL. */
HOT size_t wire_value_size(int type, size_t length)
{
    return length + (type == PM_TYPE_STRING);
}

HOT size_t wire_param_size(int type, size_t length)
{
    return WIRE_PARAM_HEAD + wire_padded(wire_value_size(type, length));
}

/* The writers trust the caller to have checked for room, and return the end of what they wrote. */

HOT char *wire_put_record(char *out, uint64_t nsec, uint32_t flags, uint32_t count)
{
    wire_store(out, (uint32_t)(nsec / NSEC_PER_SEC));
    wire_store(out + WIRE_WORD, (uint32_t)(nsec % NSEC_PER_SEC) / NSEC_PER_USEC);
    wire_store(out + offsetof(pmEventRecord, er_flags), flags);
    wire_store(out + offsetof(pmEventRecord, er_nparams), count);
    return out + WIRE_RECORD_HEAD;
}

HOT char *wire_put_param(char *out, pmID pmid, int type, const void *value, size_t length)
{
    char *end = out + wire_param_size(type, length);

    wire_store(end - WIRE_WORD, 0); /* the NUL and the padding; the tag, if there is no value */
    wire_store(out, pmid);
    wire_store(out + sizeof(pmid), wire_tag(type, wire_value_size(type, length)));
    if (length > 0)
        memcpy(out + WIRE_PARAM_HEAD, value, length);
    return end;
}

#endif
