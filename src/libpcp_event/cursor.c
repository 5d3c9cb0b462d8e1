/* cursor.c - walks a packed array in place. */
#include "cursor.h"

#include "dense_cursor.h"

int cursor_start(struct pmev_cursor *cursor, const pmValueSet *values, int index)
{
    *cursor = (struct pmev_cursor){ 0 };
    if (values->numval <= 0)
        return cursor_fail(cursor, values->numval);
    if (index < 0 || index >= values->numval)
        return cursor_fail(cursor, PM_ERR_INST);
    if (values->valfmt != PM_VAL_DPTR && values->valfmt != PM_VAL_SPTR)
        return cursor_fail(cursor, PM_ERR_CONV);

    const pmValue *list = values->vlist; /* declared with one element, and longer */
    const char *array = (const char *)list[index].value.pval;
    uint32_t length = wire_tag_length(wire_load(array));

    cursor->type = wire_tag_type(wire_load(array));
    if (cursor->type != PM_TYPE_EVENT && cursor->type != PM_TYPE_HIGHRES_EVENT)
        return cursor_fail(cursor, PM_ERR_TYPE);
    if (length < WIRE_ARRAY_HEAD)
        return cursor_fail(cursor, PM_ERR_TOOSMALL);
    uint32_t records = wire_load(array + WIRE_TAG_SIZE);
    if (records > (length - WIRE_ARRAY_HEAD) / cursor_record_head(cursor->type))
        return cursor_fail(cursor, records > INT32_MAX ? PM_ERR_TOOSMALL : PM_ERR_TOOBIG);
    cursor->next = array + WIRE_ARRAY_HEAD;
    cursor->end = array + length;
    cursor->records_left = records;
    return (int)records;
}

int pmev_cursor_init(struct pmev_cursor *cursor, const pmValueSet *values, int index)
{
    int records = cursor_start(cursor, values, index);

    return records == 1 && dense_is_carried(cursor) ? dense_start(cursor) : records;
}

bool pmev_cursor_is_dense(const struct pmev_cursor *cursor)
{
    return cursor->dense != NULL;
}

int pmev_cursor_record(struct pmev_cursor *cursor, struct pmev_record *record)
{
    struct cursor_value skipped;

    if (cursor->dense)
        return dense_next_record(cursor, record);
    while (cursor->params_left > 0)
        cursor_next_value(cursor, &skipped);
    return cursor->records_left > 0 ? cursor_next_record(cursor, record) : cursor->error;
}

int pmev_cursor_param(struct pmev_cursor *cursor, struct pmev_param *param)
{
    struct cursor_value value = { 0 };

    if (cursor->params_left == 0)
        return cursor->error;
    if (cursor->dense)
        return dense_next_param(cursor, param);
    if (cursor_next_value(cursor, &value) < 0)
        return cursor->error;
    *param = (struct pmev_param){ .pmid = value.pmid, .type = value.type };
    switch (wire_number_size(value.type)) {
    case sizeof(uint32_t):
        memcpy(&param->atom, value.bytes, sizeof(uint32_t));
        break;
    case sizeof(uint64_t):
        memcpy(&param->atom, value.bytes, sizeof(uint64_t));
        break;
    default:
        param->data = value.bytes;
        param->size =
            value.type == PM_TYPE_STRING ? (uint32_t)strnlen(value.bytes, value.size) : value.size;
    }
    return 1;
}
