#include "schema/call_frame.h"

#include <string.h>

static uint32_t offset_of(const struct pmev_layout *layout, const char *name, uint32_t *size)
{
    size_t count;
    const struct pmev_field *fields = pmev_layout_fields(layout, &count);

    for (const struct pmev_field *field = fields; field < fields + count; field++) {
        if (!field->hidden || field->size != sizeof(uint64_t) ||
            strcmp(field->source_name, name) != 0)
            continue;
        if (field->offset + field->size > *size)
            *size = field->offset + field->size;
        return field->offset;
    }
    return 0;
}

bool call_frame_find(const struct pmev_layout *layout, struct call_frame_fields *out)
{
    *out = (struct call_frame_fields){ 0 };
    out->sp = offset_of(layout, CALL_FRAME_SP, &out->size);
    out->popped = offset_of(layout, CALL_FRAME_POPPED, &out->size);
    out->goroutine = offset_of(layout, CALL_FRAME_GOROUTINE, &out->size);
    out->top = offset_of(layout, CALL_FRAME_TOP, &out->size);
    out->site = offset_of(layout, CALL_FRAME_SITE, &out->size);
    out->caller = offset_of(layout, CALL_FRAME_CALLER, &out->size);
    return out->sp || out->popped;
}

static uint64_t word_at(const struct pmev_event *event, uint32_t offset)
{
    uint64_t word = 0;

    if (offset)
        memcpy(&word, (const char *)event->data + offset, sizeof(word));
    return word;
}

struct call_frame call_frame_read(const struct call_frame_fields *fields,
                                  const struct pmev_event *event)
{
    if (event->size < fields->size)
        return (struct call_frame){ 0 };
    uint64_t sp = fields->popped ? word_at(event, fields->popped) - sizeof(uint64_t)
                                 : word_at(event, fields->sp);
    return (struct call_frame){ word_at(event, fields->goroutine),
                                word_at(event, fields->top) - sp };
}

bool call_frame_is_pair(const struct pmev_layout *entry, const struct pmev_layout *exit)
{
    static const char entering[] = "uprobe:", leaving[] = "uretprobe:";
    const char *start = pmev_layout_probe(entry), *end = pmev_layout_probe(exit);
    struct call_frame_fields fields;

    return strncmp(start, entering, strlen(entering)) == 0 &&
           strncmp(end, leaving, strlen(leaving)) == 0 &&
           strcmp(start + strlen(entering), end + strlen(leaving)) == 0 &&
           call_frame_find(entry, &fields) && call_frame_find(exit, &fields);
}
