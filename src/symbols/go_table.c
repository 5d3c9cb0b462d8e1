#include "symbols/go_table.h"

#include "base/array.h"

#include <string.h>

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

/* The runtime's pcHeader.  All after text are offsets from its start. */
struct header {
    uint32_t magic;
    uint8_t padding[2], quantum, pointer_size;
    uint64_t count, nfiles, text, names, units, files, values, functions;
};

/* The offsets of the words that we need in the runtime's _func. */
enum { NAME = 4, ARGUMENT_BYTES = 8, FRAME_SIZES = 16, FILES = 20, LINES = 24, UNIT = 32 };
enum { FLAGS_1_18 = 36, FLAGS_1_20 = 40, WRITES_STACK_POINTER = 2 << 8 };
enum { ROW_SIZE = 8 }; /* of the list of functions: a start, and where the record is */

/* Outside the table, every word reads as 0. */
static uint32_t word_at(const struct go_table *table, uint64_t offset)
{
    uint32_t word = 0;

    if (offset <= table->size - sizeof(word))
        memcpy(&word, table->bytes + offset, sizeof(word));
    return word;
}

static const char *text_at(const struct go_table *table, uint64_t offset)
{
    if (offset >= table->size || !memchr(table->bytes + offset, '\0', table->size - offset))
        return NULL;
    return (const char *)table->bytes + offset;
}

static bool is_header(const struct header *header, size_t size)
{
    return (header->magic == MAGIC_1_18 || header->magic == MAGIC_1_20) && header->quantum &&
           header->pointer_size == 8 && header->names >= sizeof(*header) &&
           header->names <= header->units && header->units <= header->files &&
           header->files <= header->values && header->values <= header->functions &&
           header->functions < size && header->count &&
           header->count < (size - header->functions) / ROW_SIZE;
}

bool go_table_find(const void *bytes, size_t size, uint64_t text, struct go_table *out)
{
    struct header header;

    for (size_t at = 0; at + sizeof(header) <= size; at += sizeof(uint64_t)) {
        memcpy(&header, (const uint8_t *)bytes + at, sizeof(header));
        if (!is_header(&header, size - at))
            continue;
        *out = (struct go_table){ .bytes = (const uint8_t *)bytes + at,
                                  .size = size - at,
                                  .count = header.count,
                                  .quantum = header.quantum,
                                  .flags_at = header.magic == MAGIC_1_18 ? FLAGS_1_18 : FLAGS_1_20,
                                  .text = header.text ? header.text : text,
                                  .names = header.names,
                                  .units = header.units,
                                  .files = header.files,
                                  .values = header.values,
                                  .functions = header.functions };
        return true;
    }
    return false;
}

/* One more row than there are functions gives the end of the last. */
static uint64_t start_of(const struct go_table *table, size_t index)
{
    return table->text + word_at(table, table->functions + index * ROW_SIZE);
}

bool go_table_function(const struct go_table *table, size_t index, struct go_function *out)
{
    out->address = start_of(table, index);
    out->record = table->functions + word_at(table, table->functions + index * ROW_SIZE + 4);
    out->name = text_at(table, table->names + word_at(table, out->record + NAME));
    return out->name && *out->name;
}

struct search {
    const struct go_table *table;
    uint64_t address;
};

static bool starts_by(const void *sought, size_t index)
{
    const struct search *search = sought;

    return start_of(search->table, index) <= search->address;
}

bool go_table_function_at(const struct go_table *table, uint64_t address, struct go_function *out)
{
    size_t end = bisect(0, table->count + 1, starts_by, &(struct search){ table, address });

    return end > 0 && end <= table->count && go_table_function(table, end - 1, out);
}

static uint32_t take_varint(const struct go_table *table, uint64_t *at)
{
    uint32_t value = 0;

    for (unsigned shift = 0; shift < 32 && *at < table->size; shift += 7) {
        uint8_t byte = table->bytes[(*at)++];
        value |= (uint32_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            break;
    }
    return value;
}

/* A value that varies through a function is a list of steps: a change in the value, with its sign
 * in the lowest bit, and how far it then holds.  Gives -1 past the last, and where that ended. */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
                        unsigned which, uint64_t address, uint64_t *end)
{
    uint32_t list = word_at(table, function->record + which), value = UINT32_MAX;

    *end = function->address;
    for (uint64_t at = table->values + list; list && at < table->size;) {
        uint32_t change = take_varint(table, &at);
        if (!change && *end != function->address)
            break;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        *end += (uint64_t)take_varint(table, &at) * table->quantum;
        if (address < *end)
            return (int32_t)value;
    }
    return -1;
}

uint64_t go_function_size(const struct go_table *table, const struct go_function *function)
{
    uint64_t end;

    value_at(table, function, FRAME_SIZES, UINT64_MAX, &end);
    return end - function->address;
}

uint32_t go_function_argument_bytes(const struct go_table *table,
                                    const struct go_function *function)
{
    return word_at(table, function->record + ARGUMENT_BYTES);
}

int32_t go_function_frame_size(const struct go_table *table, const struct go_function *function,
                               uint64_t address)
{
    uint64_t end;

    return value_at(table, function, FRAME_SIZES, address, &end);
}

bool go_function_has_plain_frame(const struct go_table *table, const struct go_function *function)
{
    return !(word_at(table, function->record + table->flags_at) & WRITES_STACK_POINTER) &&
           strcmp(function->name, "runtime.sigpanic") != 0 &&
           strcmp(function->name, "runtime.asyncPreempt") != 0;
}

const char *go_function_line(const struct go_table *table, const struct go_function *function,
                             uint64_t address, int *line)
{
    uint64_t end, unit = word_at(table, function->record + UNIT);
    int32_t file = value_at(table, function, FILES, address, &end);

    *line = value_at(table, function, LINES, address, &end);
    if (file < 0 || *line < 0)
        return NULL;
    return text_at(table, table->files + word_at(table, table->units + 4 * (unit + file)));
}
