#include "schema/user_frame.h"

#include <string.h>

static const struct pmev_field *find_word(const struct pmev_layout *layout, const char *name)
{
    size_t count;
    const struct pmev_field *fields = pmev_layout_fields(layout, &count);

    for (const struct pmev_field *field = fields; field < fields + count; field++)
        if (field->hidden && field->size == sizeof(uint64_t) && field->source_name &&
            strcmp(field->source_name, name) == 0)
            return field;
    return NULL;
}

static uint32_t offset_of(const struct pmev_layout *layout, const char *name, uint32_t *size)
{
    const struct pmev_field *field = find_word(layout, name);

    if (field && field->offset + field->size > *size)
        *size = field->offset + field->size;
    return field ? field->offset : 0;
}

const struct pmev_field *user_frame_goroutine(const struct pmev_layout *layout)
{
    return find_word(layout, USER_FRAME_GOROUTINE);
}

bool user_frame_find(const struct pmev_layout *layout, struct user_frame_fields *out)
{
    *out = (struct user_frame_fields){ 0 };
    out->sp = offset_of(layout, USER_FRAME_SP, &out->size);
    out->popped = offset_of(layout, USER_FRAME_POPPED, &out->size);
    out->goroutine = offset_of(layout, USER_FRAME_GOROUTINE, &out->size);
    out->top = offset_of(layout, USER_FRAME_TOP, &out->size);
    out->site = offset_of(layout, USER_FRAME_SITE, &out->size);
    out->caller = offset_of(layout, USER_FRAME_CALLER, &out->size);
    return out->sp || out->popped;
}

#ifdef __aarch64__
#define POPPED_BY_RETURN 0 /* the return address is in a register */
#else
#define POPPED_BY_RETURN sizeof(uint64_t)
#endif

static uint64_t word_at(const struct pmev_event *event, uint32_t offset)
{
    uint64_t word = 0;

    if (offset)
        memcpy(&word, (const char *)event->data + offset, sizeof(word));
    return word;
}

struct user_frame user_frame_read(const struct user_frame_fields *fields,
                                  const struct pmev_event *event)
{
    if (event->size < fields->size)
        return (struct user_frame){ 0 };
    uint64_t sp = word_at(event, fields->sp ?: fields->popped);
    if (fields->popped)
        sp -= sizeof(uint64_t);
    else if (word_at(event, fields->site) == CALL_SITE_AFTER_JUMP)
        sp -= POPPED_BY_RETURN;
    return (struct user_frame){ word_at(event, fields->goroutine),
                                word_at(event, fields->top) - sp };
}

bool user_frame_is_pair(const struct pmev_layout *entry, const struct pmev_layout *exit)
{
    static const char entering[] = "uprobe:", leaving[] = "uretprobe:";
    const char *start = pmev_layout_probe(entry), *end = pmev_layout_probe(exit);
    struct user_frame_fields fields;

    return strncmp(start, entering, strlen(entering)) == 0 &&
           strncmp(end, leaving, strlen(leaving)) == 0 &&
           strcmp(start + strlen(entering), end + strlen(leaving)) == 0 &&
           user_frame_find(entry, &fields) && user_frame_find(exit, &fields);
}
