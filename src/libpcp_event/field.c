/* field.c - reads one field of one event, never beyond the event's end. */
#include "field.h"

#define LOC_START_BITS 16

static int slice(const void *base, uint64_t limit, uint64_t start, uint64_t size,
                 struct bytes *bytes)
{
    if (start > limit || size > limit - start)
        return PM_ERR_CONV;
    *bytes = (struct bytes){ base ? (const char *)base + start : "", size };
    return 0;
}

static int locate_dynamic(const struct pmev_field *field, const struct pmev_event *event,
                          struct bytes *bytes)
{
    if (slice(event->data, event->size, field->offset, WIRE_WORD, bytes) < 0)
        return PM_ERR_CONV;
    uint32_t word = wire_load(bytes->data);
    uint64_t origin = field->place == PMEV_REL_LOC ? (uint64_t)field->offset + WIRE_WORD : 0;

    return slice(event->data, event->size, origin + (uint16_t)word, word >> LOC_START_BITS, bytes);
}

static int locate_in_header(const struct pmev_field *field, const struct pmev_event *event,
                            struct bytes *bytes)
{
    const char *string;

    if (field->size > 0)
        return slice(event, sizeof(*event), field->offset, field->size, bytes);
    if (slice(event, sizeof(*event), field->offset, sizeof(string), bytes) < 0)
        return PM_ERR_CONV;
    memcpy((void *)&string, bytes->data, sizeof(string));
    *bytes = string ? (struct bytes){ string, strlen(string) } : (struct bytes){ "", 0 };
    return 0;
}

static int locate_stored(const struct pmev_field *field, const struct pmev_event *event,
                         struct bytes *bytes)
{
    switch (field->place) {
    case PMEV_INLINE:
        return slice(event->data, event->size, field->offset, field->size, bytes);
    case PMEV_DATA_LOC:
    case PMEV_REL_LOC:
        return locate_dynamic(field, event, bytes);
    case PMEV_TAIL:
        return slice(event->data, event->size, field->offset, event->size - field->offset, bytes);
    case PMEV_HEADER:
        return locate_in_header(field, event, bytes);
    case PMEV_COMPUTED:
        return slice(NULL, 0, 0, 0, bytes);
    }
    return PM_ERR_CONV;
}

int field_locate(const struct pmev_field *field, const struct pmev_event *event,
                 struct bytes *bytes)
{
    int status = locate_stored(field, event, bytes);

    if (status == 0 && field->kind == PMEV_STRING)
        bytes->size = strnlen(bytes->data, bytes->size);
    return status;
}

int pmev_field_type(const struct pmev_field *field)
{
    if (field->kind == PMEV_REAL)
        return field->width == sizeof(float) ? PM_TYPE_FLOAT : PM_TYPE_DOUBLE;
    if (field->kind != PMEV_INTEGER)
        return field->kind == PMEV_BYTES ? PM_TYPE_AGGREGATE : PM_TYPE_STRING;
    if (field->width > sizeof(uint32_t))
        return field->is_signed ? PM_TYPE_64 : PM_TYPE_U64;
    return field->is_signed ? PM_TYPE_32 : PM_TYPE_U32;
}

__attribute__((noinline)) static int
compute_integer(const struct pmev_field *field, const struct pmev_event *event, uint64_t *value)
{
    size_t size = field->render(field->render_context, event, "", 0, (char *)value, sizeof(*value));

    return size == sizeof(*value) ? 0 : PM_ERR_CONV;
}

int pmev_field_integer(const struct pmev_field *field, const struct pmev_event *event,
                       uint64_t *value)
{
    struct bytes bytes;

    if (field->kind != PMEV_INTEGER || !field_is_width(field->width))
        return PM_ERR_TYPE;
    if (unlikely(field->place == PMEV_COMPUTED))
        return compute_integer(field, event, value);
    int status = field->place == PMEV_INLINE /* as nearly all are */
                     ? slice(event->data, event->size, field->offset, field->size, &bytes)
                     : locate_stored(field, event, &bytes);
    if (status < 0 || bytes.size < field->width)
        return PM_ERR_CONV;
    *value = field_load(bytes.data + field_low_offset(bytes.size, field->width), field->width,
                        field->is_signed);
    return 0;
}

int pmev_field_text(const struct pmev_field *field, const struct pmev_event *event,
                    char scratch[PMEV_TEXT_MAX], const char **text)
{
    struct bytes bytes;

    if (field->kind == PMEV_INTEGER)
        return PM_ERR_TYPE;
    if (field_locate(field, event, &bytes) < 0)
        return PM_ERR_CONV;
    if (field->kind == PMEV_STRING) {
        *text = bytes.data;
        return (int)bytes.size;
    }
    *text = scratch;
    return (int)field_render(field, event, bytes, scratch);
}
