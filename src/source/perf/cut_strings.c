#include "source/perf/cut_strings.h"

#include "base/array.h"
#include "schema/format/format_probe.h"

#include <string.h>
#include <unistd.h>

enum { HEAD = FORMAT_PROBE_HEAD_BYTES };

struct string {
    const char *head, *text;
    size_t head_length, length;
    bool is_absent; /* not even its NUL was stored */
};

bool cut_strings_find(const struct pmev_layout *layout, struct cut_strings *out)
{
    size_t count;
    const struct pmev_field *fields = pmev_layout_fields(layout, &count);

    *out = (struct cut_strings){ .page = (uint32_t)getpagesize() };
    for (size_t i = 0; i + 1 < count && out->count < ARRAY_COUNT(out->heads); i++) {
        if (strncmp(fields[i].source_name, FORMAT_PROBE_HEAD, strlen(FORMAT_PROBE_HEAD)) != 0 ||
            fields[i + 1].place != PMEV_DATA_LOC || fields[i + 1].offset != fields[i].offset + HEAD)
            continue;
        out->heads[out->count++] = (uint16_t)fields[i].offset;
        out->size = fields[i + 1].offset + sizeof(uint32_t);
    }
    return !out->count || (out->mended = malloc(UINT16_MAX));
}

void cut_strings_clear(struct cut_strings *strings)
{
    free(strings->mended);
}

static struct string read_string(const struct pmev_event *event, size_t head_at)
{
    const char *data = event->data;
    struct string string = { .head = data + head_at, .text = "" };
    uint32_t word;

    memcpy(&word, string.head + HEAD, sizeof(word));
    string.head_length = strnlen(string.head, HEAD);
    string.is_absent = word >> 16 == 0 || (word & 0xffff) + (word >> 16) > event->size;
    if (!string.is_absent) {
        string.text = data + (word & 0xffff);
        string.length = (word >> 16) - 1;
    }
    return string;
}

/* Gives each string in turn a place after the event's own bytes. */
static void mend(struct cut_strings *strings, const struct pmev_event *event, size_t last_stored,
                 uint32_t *size)
{
    char *to = mempcpy(strings->mended, event->data, event->size);

    for (size_t i = 0; i < strings->count; i++) {
        struct string string = read_string(event, strings->heads[i]);
        bool by_head = string.length <= string.head_length;
        char *start = to;

        to = by_head ? mempcpy(to, string.head, string.head_length)
                     : mempcpy(to, string.text, string.length);
        if (string.head_length == HEAD && (i == last_stored || string.length < HEAD))
            to = stpcpy(to, FORMAT_PROBE_CUT);
        *to++ = '\0';
        uint32_t word = (uint32_t)(to - start) << 16 | (uint32_t)(start - strings->mended);
        memcpy(strings->mended + strings->heads[i] + HEAD, &word, sizeof(word));
    }
    *size = (uint32_t)(to - strings->mended);
}

void cut_strings_mark(struct cut_strings *strings, struct pmev_event *event)
{
    bool is_cut = event->size >= strings->page;
    size_t last_stored = SIZE_MAX, stored = 0;

    if (event->size < strings->size)
        return;
    for (size_t i = 0; i < strings->count; i++) {
        struct string string = read_string(event, strings->heads[i]);

        is_cut |= string.length < string.head_length;
        last_stored = string.is_absent ? last_stored : i;
        stored += string.length + HEAD + sizeof(FORMAT_PROBE_CUT);
    }
    if (!is_cut || event->size + stored > UINT16_MAX)
        return;
    mend(strings, event, last_stored, &event->size);
    event->data = strings->mended;
}
