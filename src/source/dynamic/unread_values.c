#include "source/dynamic/unread_values.h"

#include "base/text.h"
#include "schema/format/format_probe.h"
#include "source/dynamic/fetch.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum { HEAD = FORMAT_PROBE_HEAD_BYTES, MARK_MAX = sizeof("0xffffffffffffffff") };
enum { ERRNO_MAX = 4095, POISON = 0xdead, POISON_SHIFT = 48 };

/* These have offsets in the event, which are 0 for a hidden field that the probe lacks. */
struct value {
    uint32_t at, size;
};

struct string_value {
    uint32_t at, head, address;
    uint64_t bit;
};

struct pointer {
    uint32_t at;
    uint64_t leads_to; /* a bit for each value */
};

struct unread_values {
    uint32_t size, page; /* of an event without its strings; the most that a user probe's has */
    size_t nvalues, nstrings, npointers;
    struct value values[FETCH_VALUES_MAX];
    struct string_value strings[FETCH_VALUES_MAX];
    struct pointer pointers[FETCH_LIST_MAX];
};

struct string {
    const char *head, *text;
    size_t head_length, length;
    uint64_t address;
    bool is_absent; /* not even its NUL was stored */
};

static void add_value(struct unread_values *found, const struct pmev_field *field, uint32_t head)
{
    uint64_t bit = UINT64_C(1) << found->nvalues;

    found->values[found->nvalues++] = (struct value){ field->offset, field->size };
    if (field->place == PMEV_DATA_LOC)
        found->strings[found->nstrings++] = (struct string_value){ field->offset, head, 0, bit };
}

static void add_address(struct unread_values *found, const struct pmev_field *field)
{
    unsigned long number = strtoul(field->source_name + strlen(FORMAT_PROBE_ADDRESS), NULL, 10);

    for (size_t i = 0; i < found->nstrings; i++)
        if (number < found->nvalues && found->strings[i].bit == UINT64_C(1) << number)
            found->strings[i].address = field->offset;
}

static void add_field(struct unread_values *found, const struct pmev_field *field, uint32_t head)
{
    const char *name = field->source_name;
    bool is_word = field->size == sizeof(uint64_t);

    found->size = MAX(found->size, field->offset + field->size);
    if (!field->hidden && found->nvalues < FETCH_VALUES_MAX)
        add_value(found, field, head);
    else if (is_word && text_starts_with(name, FORMAT_PROBE_ADDRESS))
        add_address(found, field);
    else if (is_word && text_starts_with(name, FORMAT_PROBE_POINTER) &&
             found->npointers < FETCH_LIST_MAX)
        found->pointers[found->npointers++] =
            (struct pointer){ field->offset,
                              strtoull(name + strlen(FORMAT_PROBE_POINTER), NULL, 16) };
}

bool unread_values_find(const struct pmev_layout *layout, struct unread_values **out)
{
    struct unread_values found = { .page = (uint32_t)getpagesize() };
    size_t count;
    uint32_t head = 0;

    for (const struct pmev_field *field = pmev_layout_fields(layout, &count); count > 0;
         count--, field++) {
        if (field->place == PMEV_INLINE || field->place == PMEV_DATA_LOC)
            add_field(&found, field, head);
        bool is_head =
            field->size == HEAD && text_starts_with(field->source_name, FORMAT_PROBE_HEAD);
        head = is_head ? field->offset : 0;
    }
    *out = NULL;
    if (!found.npointers && !(found.nstrings && found.strings->address))
        return true;
    if ((*out = malloc(sizeof(found))))
        **out = found;
    return *out;
}

size_t unread_values_strings(const struct unread_values *values)
{
    return values->nstrings;
}

static uint64_t word_at(const struct pmev_event *event, uint32_t at)
{
    uint64_t word;

    memcpy(&word, (const char *)event->data + at, sizeof(word));
    return word;
}

/* Null and what is near it, an error code, or the poison of a list's removed entry. */
static bool leads_nowhere(uint64_t pointer)
{
    return pointer + ERRNO_MAX <= UINT64_C(2) * ERRNO_MAX || pointer >> POISON_SHIFT == POISON;
}

/* The upper half is its size, and the lower its offset. */
static uint32_t place_of(const struct pmev_event *event, const struct string_value *value)
{
    uint32_t place;

    memcpy(&place, (const char *)event->data + value->at, sizeof(place));
    return place;
}

/* A string that the kernel never reached claims the bytes of those after it. */
static struct string read_string(const struct unread_values *values, size_t index,
                                 const struct pmev_event *event)
{
    const struct string_value *value = &values->strings[index];
    const char *data = event->data;
    uint32_t place = place_of(event, value), size = place >> 16, start = (uint16_t)place;
    struct string string = { .head = data + value->head, .text = "" };

    string.head_length = value->head ? strnlen(string.head, HEAD) : 0;
    string.address = value->address ? word_at(event, value->address) : 0;
    string.is_absent =
        size == 0 || start + size > event->size ||
        (index + 1 < values->nstrings && (uint16_t)place_of(event, value + 1) == start);
    if (!string.is_absent) {
        string.text = data + start;
        string.length = size - 1;
    }
    return string;
}

/* The kernel allows a kprobe's string PATH_MAX bytes, or one more in user memory.  A longer one
 * takes the room of those after it. */
static bool is_too_long(const struct string *string)
{
    return string->length >= PATH_MAX - ((int64_t)string->address < 0);
}

struct findings {
    uint64_t unreached; /* a bit for each value */
    size_t last_stored, absent, bytes;
    bool is_cut;
};

/* Before Linux 6.15 a kprobe stores nothing for an empty string in user memory, just as for one
 * that it cannot read.  Only for the empty one does it make room, and the event's fixed part is
 * padded so that even one more byte shows in its size. */
static bool is_only_empty(const struct unread_values *values, const struct findings *findings,
                          const struct pmev_event *event)
{
    return findings->absent == 1 && findings->last_stored == SIZE_MAX &&
           values->size % FORMAT_PROBE_PAD_TO == FORMAT_PROBE_PAD_REST &&
           event->size > values->size;
}

static char *put_string(char *to, const struct unread_values *values, size_t index,
                        const struct findings *findings, const struct pmev_event *event)
{
    struct string string = read_string(values, index, event);
    bool is_cut = findings->is_cut && index == findings->last_stored;

    if (!string.address || (findings->unreached & values->strings[index].bit))
        return stpcpy(to, FORMAT_PROBE_NULL);
    if (string.is_absent && !string.head_length && !is_only_empty(values, findings, event))
        return to + snprintf(to, MARK_MAX, "0x%" PRIx64, string.address);
    if (values->strings[index].head)
        is_cut = string.head_length == HEAD && (is_cut || string.length < HEAD);
    else if (string.length >= PATH_MAX - 1)
        is_cut |= is_too_long(&string);
    to = string.length <= string.head_length ? mempcpy(to, string.head, string.head_length)
                                             : mempcpy(to, string.text, string.length);
    return is_cut ? stpcpy(to, FORMAT_PROBE_CUT) : to;
}

/* Gives each string in turn a place after the event's own bytes.  Returns the size of the copy. */
static uint32_t mend(const struct unread_values *values, const struct findings *findings,
                     const struct pmev_event *event, char *room)
{
    char *to = mempcpy(room, event->data, event->size);

    for (size_t i = 0; i < values->nvalues; i++)
        if (findings->unreached >> i & 1)
            memset(room + values->values[i].at, 0, values->values[i].size);
    for (size_t i = 0; i < values->nstrings; i++) {
        char *start = to;

        to = put_string(to, values, i, findings, event);
        *to++ = '\0';
        uint32_t place = (uint32_t)(to - start) << 16 | (uint32_t)(start - room);
        memcpy(room + values->strings[i].at, &place, sizeof(place));
    }
    return (uint32_t)(to - room);
}

void unread_values_mark(const struct unread_values *values, struct pmev_event *event,
                        char room[UNREAD_VALUES_ROOM])
{
    struct findings findings = { .last_stored = SIZE_MAX, .bytes = event->size };

    if (event->size < values->size)
        return;
    for (size_t i = 0; i < values->npointers; i++)
        if (leads_nowhere(word_at(event, values->pointers[i].at)))
            findings.unreached |= values->pointers[i].leads_to;
    for (size_t i = 0; i < values->nstrings; i++) {
        struct string string = read_string(values, i, event);

        findings.bytes += string.length + HEAD + sizeof(FORMAT_PROBE_CUT);
        if (!string.address)
            findings.unreached |= values->strings[i].bit;
        if (findings.unreached & values->strings[i].bit)
            continue;
        findings.absent += string.is_absent;
        findings.last_stored = string.is_absent ? findings.last_stored : i;
        findings.is_cut |= values->strings[i].head
                               ? event->size >= values->page || string.length < string.head_length
                               : is_too_long(&string);
    }
    if ((findings.unreached || findings.absent || findings.is_cut) &&
        findings.bytes <= UNREAD_VALUES_ROOM) {
        event->size = mend(values, &findings, event, room);
        event->data = room;
    }
}
