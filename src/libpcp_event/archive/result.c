/* result.c - a record holds a time, the value sets, and then the blocks they point to. */
#include "libpcp_event/archive/result.h"

#include "libpcp_event/cursor.h"

/* Blocks are found by counting words from where a PDU's header would start. */
#define PDU_HEAD (3 * WIRE_WORD)
#define SET_HEAD (2 * WIRE_WORD)
#define VALUE_SIZE (2 * WIRE_WORD)

/* Changes a word's order, and returns it as the host has it. */
HOT uint32_t turn_word(char *at, bool to_host)
{
    uint32_t word = wire_load(at);

    wire_store(at, be32toh(word));
    return to_host ? be32toh(word) : word;
}

HOT void turn_number(char *at, size_t size)
{
    uint64_t wide;

    if (size == sizeof(wide)) {
        memcpy(&wide, at, sizeof(wide));
        wide = be64toh(wide);
        memcpy(at, &wide, sizeof(wide));
    } else if (size == WIRE_WORD) {
        turn_word(at, true);
    }
}

/* Returns the end of the parameters, or NULL if they are malformed. */
HOT char *turn_params(char *at, const char *end, uint32_t count, bool to_host)
{
    for (; count > 0; count--) {
        if (unlikely((size_t)(end - at) < WIRE_PARAM_HEAD))
            return NULL;
        turn_word(at, to_host);
        uint32_t tag = turn_word(at + sizeof(pmID), to_host);
        size_t size = sizeof(pmID) + wire_padded(wire_tag_length(tag));
        int type = wire_tag_type(tag);

        if (unlikely(size > (size_t)(end - at) || !wire_is_param_type(type) ||
                     wire_tag_length(tag) < WIRE_TAG_SIZE + wire_number_size(type)))
            return NULL;
        turn_number(at + WIRE_PARAM_HEAD, wire_number_size(type));
        at += size;
    }
    return at;
}

HOT bool turn_records(char *at, const char *end, int type, bool to_host)
{
    size_t head = cursor_record_head(type);
    size_t half_time = (head - 2 * WIRE_WORD) / 2;

    if ((size_t)(end - at) < WIRE_WORD)
        return false;
    uint32_t records = turn_word(at, to_host);
    for (at += WIRE_WORD; at && records > 0; records--) {
        if (unlikely((size_t)(end - at) < head))
            return false;
        turn_number(at, half_time);
        turn_number(at + half_time, half_time);
        uint32_t flags = turn_word(at + 2 * half_time, to_host);
        uint32_t count = turn_word(at + head - WIRE_WORD, to_host);
        bool gap = flags & PM_EVENT_FLAG_MISSED;

        if (unlikely(gap && flags != PM_EVENT_FLAG_MISSED))
            return false;
        at = turn_params(at + head, end, gap ? 0 : count, to_host);
    }
    return at != NULL;
}

/* Returns the block's padded size, or 0 if it is malformed or larger than room. */
HOT size_t turn_block(char *block, size_t room, bool to_host)
{
    if (room < WIRE_TAG_SIZE)
        return 0;
    uint32_t tag = turn_word(block, to_host);
    size_t length = wire_tag_length(tag);
    int type = wire_tag_type(tag);

    if (length < WIRE_TAG_SIZE || wire_padded(length) > room)
        return 0;
    if (result_is_events(type))
        return turn_records(block + WIRE_TAG_SIZE, block + length, type, to_host)
                   ? wire_padded(length)
                   : 0;
    if (!wire_is_param_type(type) || length < WIRE_TAG_SIZE + wire_number_size(type))
        return 0;
    turn_number(block + WIRE_TAG_SIZE, wire_number_size(type));
    return wire_padded(length);
}

static size_t set_size(const pmValueSet *set)
{
    return SET_HEAD + (set->numval > 0 ? WIRE_WORD + (size_t)set->numval * VALUE_SIZE : 0);
}

HOT char *put_word(char *to, uint32_t word)
{
    wire_store(to, htobe32(word));
    return to + WIRE_WORD;
}

/* next_block is where the first of its blocks will be, and is moved past the last. */
static void encode_set(const pmValueSet *set, size_t *next_block, struct buffer *out)
{
    const pmValue *values = set->vlist;
    bool in_place = set->numval <= 0 || set->valfmt == PM_VAL_INSITU;
    char *to = buffer_extend(out, set_size(set));

    if (!to)
        return;
    to = put_word(put_word(to, set->pmid), (uint32_t)set->numval);
    if (set->numval > 0)
        to = put_word(to, in_place ? PM_VAL_INSITU : PM_VAL_DPTR);
    for (int i = 0; i < set->numval; i++) {
        to = put_word(to, (uint32_t)values[i].inst);
        to = put_word(
            to, (uint32_t)(in_place ? (size_t)values[i].value.lval : *next_block / WIRE_WORD));
        if (!in_place)
            *next_block += wire_padded(values[i].value.pval->vlen);
    }
}

static int encode_blocks(const pmValueSet *set, struct buffer *out)
{
    const pmValue *values = set->vlist;

    for (int i = 0; i < set->numval && set->valfmt != PM_VAL_INSITU; i++) {
        size_t length = values[i].value.pval->vlen;
        char *block = buffer_extend(out, wire_padded(length));

        if (!block)
            return -ENOMEM;
        memset(block + length, 0, wire_padded(length) - length);
        memcpy(block, values[i].value.pval, length);
        if (!turn_block(block, wire_padded(length), false))
            return PM_ERR_CONV;
    }
    return 0;
}

int result_encode(const struct pmev_result *result, const pmID *extra, size_t nextra,
                  struct buffer *out)
{
    size_t begun = buffer_begin(out);
    int code = 0;

    buffer_time(out, result->nsec);
    buffer_word(out, (uint32_t)((size_t)result->count + nextra));
    size_t next_block = PDU_HEAD + (out->size - begun - WIRE_WORD) + nextra * SET_HEAD;
    for (int i = 0; i < result->count; i++)
        next_block += set_size(result->sets[i]);
    for (int i = 0; i < result->count; i++)
        encode_set(result->sets[i], &next_block, out);
    for (size_t i = 0; i < nextra; i++)
        encode_set(&(pmValueSet){ .pmid = extra[i] }, &next_block, out);
    if (next_block > ARCHIVE_RECORD_MAX)
        return PM_ERR_TOOBIG;
    for (int i = 0; i < result->count && code == 0; i++)
        code = encode_blocks(result->sets[i], out);
    buffer_end(out, begun);
    return out->failed ? -ENOMEM : code;
}

static size_t host_size(int values)
{
    return sizeof(pmValueSet) + (values > 1 ? (size_t)values - 1 : 0) * sizeof(pmValue);
}

/* Moves to the first block.  Returns the memory that the sets need. */
static size_t measure_sets(struct scan *scan, uint32_t count)
{
    size_t size = 0;

    for (uint32_t i = 0; i < count && !scan->failed; i++) {
        scan_word(scan);
        int values = (int)scan_word(scan);
        if (values > 0)
            scan_bytes(scan, WIRE_WORD + (size_t)values * VALUE_SIZE);
        size += sizeof(pmValueSet *) + host_size(values);
    }
    return size;
}

/* Blocks must come in order, so that none is turned twice. */
static char *decode_block(struct scan *blocks, char *payload, uint32_t word)
{
    size_t offset = (size_t)word * WIRE_WORD - PDU_HEAD;

    if (offset < (size_t)(blocks->at - payload) || offset >= (size_t)(blocks->end - payload))
        return NULL;
    size_t size = turn_block(payload + offset, (size_t)(blocks->end - payload) - offset, true);
    blocks->at = payload + offset + size;
    return size ? payload + offset : NULL;
}

static bool decode_set(struct scan *scan, struct scan *blocks, char *payload, pmValueSet *set)
{
    pmValue *values = set->vlist;

    set->pmid = scan_word(scan);
    set->numval = (int)scan_word(scan);
    set->valfmt = set->numval > 0 ? (int)scan_word(scan) : PM_VAL_INSITU;
    for (int i = 0; i < set->numval; i++) {
        values[i].inst = (int)scan_word(scan);
        values[i].value.lval = (int)scan_word(scan);
        if (set->valfmt == PM_VAL_INSITU)
            continue;
        char *block = decode_block(blocks, payload, (uint32_t)values[i].value.lval);
        values[i].value.pval = (pmValueBlock *)block;
        if (!block || values[i].value.pval->vtype != values[0].value.pval->vtype)
            return false;
    }
    return set->valfmt >= PM_VAL_INSITU && set->valfmt <= PM_VAL_SPTR;
}

int result_decode(struct scan *payload, struct buffer *sets, struct pmev_result *result)
{
    char *start = payload->at;

    result->nsec = scan_time(payload);
    uint32_t count = scan_word(payload);
    struct scan blocks = *payload;
    size_t size = measure_sets(&blocks, count);

    if (blocks.failed)
        return PM_ERR_LOGREC;
    sets->size = 0;
    pmValueSet **list = (pmValueSet **)buffer_extend(sets, size);
    if (!list)
        return -ENOMEM;
    char *next = (char *)(list + count);
    for (uint32_t i = 0; i < count; i++) {
        list[i] = (pmValueSet *)next;
        if (!decode_set(payload, &blocks, start, list[i]))
            return PM_ERR_LOGREC;
        next += host_size(list[i]->numval);
    }
    result->count = (int)count;
    result->sets = list;
    return 0;
}
