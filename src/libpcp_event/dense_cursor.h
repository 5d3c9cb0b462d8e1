/* dense_cursor.h - the cursor's steps over the dense form.  No number or place in it is trusted. */
#ifndef PCP_EVENT_DENSE_CURSOR_H
#define PCP_EVENT_DENSE_CURSOR_H

#include "cursor.h"
#include "dense.h"

/* Whether the record at the cursor carries the dense form. */
HOT bool dense_is_carried(const struct pmev_cursor *cursor)
{
    const char *at = cursor->next;

    return cursor->type == PM_TYPE_EVENT &&
           (size_t)(cursor->end - at) >= WIRE_RECORD_HEAD + WIRE_PARAM_HEAD &&
           wire_load(at + offsetof(pmEventRecord, er_flags)) == PM_EVENT_FLAG_POINT &&
           wire_load(at + offsetof(pmEventRecord, er_nparams)) == 1 &&
           wire_load(at + WIRE_RECORD_HEAD) == DENSE_PMID;
}

/* Returns the number of records in it. */
static inline int dense_start(struct pmev_cursor *cursor)
{
    struct pmev_record carrier;
    struct cursor_value value = { 0 };

    if (cursor_next_record(cursor, &carrier) < 0 || cursor_next_value(cursor, &value) < 0)
        return cursor->error;
    if (value.type != PM_TYPE_AGGREGATE || value.size < DENSE_HEADER)
        return cursor_fail(cursor, PM_ERR_TOOSMALL);
    if (dense_word(value.bytes, 0) != PMEV_DENSE_VERSION)
        return cursor_fail(cursor, PM_ERR_FEATURE);
    if (dense_word(value.bytes, 1) > value.size / 2)
        return cursor_fail(cursor, PM_ERR_TOOBIG);
    cursor->dense = value.bytes;
    cursor->next = value.bytes + DENSE_HEADER;
    cursor->end = value.bytes + value.size;
    cursor->records_left = dense_word(value.bytes, 1);
    return (int)cursor->records_left;
}

HOT bool dense_number(struct pmev_cursor *cursor, uint64_t *number)
{
    return dense_take_number(&cursor->next, cursor->end, number);
}

/* Whether size bytes from a place have all been passed. */
HOT bool dense_is_behind(const struct pmev_cursor *cursor, uint64_t place, uint64_t size)
{
    uint64_t passed = (uint64_t)(cursor->next - cursor->dense);

    return place <= passed && size <= passed - place;
}

HOT bool dense_skip(struct pmev_cursor *cursor, uint64_t size)
{
    if (unlikely(size > (uint64_t)(cursor->end - cursor->next)))
        return false;
    cursor->next += size;
    return true;
}

HOT int dense_next_common(struct pmev_cursor *cursor, uint32_t which, struct pmev_param *param)
{
    const char *task = cursor->task;
    pmID pmid = dense_word(cursor->layout, DENSE_COMMON + which);

    if (which == PMEV_PROBE) {
        *param = (struct pmev_param){ pmid, PM_TYPE_STRING, .size = cursor->probe_size,
                                      .data = cursor->layout + DENSE_LAYOUT_HEAD };
    } else if (which == PMEV_TIME) {
        *param = (struct pmev_param){ pmid, PM_TYPE_U64, .atom.ull = cursor->nsec };
    } else if (which == PMEV_COMM) {
        const char *comm = task + DENSE_TASK_WORDS * WIRE_WORD;
        *param =
            (struct pmev_param){ pmid, PM_TYPE_STRING, .data = comm, .size = cursor->comm_size };
    } else {
        *param = (struct pmev_param){ .pmid = pmid, .type = PM_TYPE_32 };
        param->atom.ul = dense_word(task, DENSE_CPU + which - PMEV_CPU);
    }
    return 1;
}

HOT int dense_next_field(struct pmev_cursor *cursor, struct pmev_param *param)
{
    const char *field = cursor->field;
    uint64_t number;

    *param = (struct pmev_param){ .pmid = dense_word(field, 0), .type = (uint8_t)field[WIRE_WORD] };
    cursor->field += DENSE_FIELD;
    if (unlikely(!dense_number(cursor, &number)))
        return cursor_fail(cursor, PM_ERR_TOOBIG);
    if (param->type == PM_TYPE_32 || param->type == PM_TYPE_64)
        number = dense_unfold_sign(number);
    if (param->type == PM_TYPE_32 || param->type == PM_TYPE_U32 || param->type == PM_TYPE_FLOAT) {
        param->atom.ul = (uint32_t)number;
    } else if (param->type == PM_TYPE_64 || param->type == PM_TYPE_U64 ||
               param->type == PM_TYPE_DOUBLE) {
        param->atom.ull = number;
    } else if (param->type == PM_TYPE_STRING || param->type == PM_TYPE_AGGREGATE) {
        param->data = cursor->next;
        if (unlikely(!dense_skip(cursor, number)))
            return cursor_fail(cursor, PM_ERR_TOOBIG);
        param->size =
            (uint32_t)(param->type == PM_TYPE_STRING ? strnlen(param->data, number) : number);
    } else {
        return cursor_fail(cursor, PM_ERR_TYPE);
    }
    return 1;
}

/* The caller has seen that a parameter is left. */
HOT int dense_next_param(struct pmev_cursor *cursor, struct pmev_param *param)
{
    uint32_t position = cursor->params - cursor->params_left--;

    return position < PMEV_COMMONS ? dense_next_common(cursor, position, param)
                                   : dense_next_field(cursor, param);
}

HOT bool dense_enter_task(struct pmev_cursor *cursor, uint64_t place)
{
    if (unlikely(!dense_is_behind(cursor, place, DENSE_TASK_SIZE)))
        return false;
    const char *task = cursor->dense + place;
    uint64_t at = dense_word(task, DENSE_TASK_LAYOUT);
    if (unlikely(!dense_is_behind(cursor, at, DENSE_LAYOUT_HEAD)))
        return false;
    const char *layout = cursor->dense + at;
    uint64_t probe_size = dense_word(layout, DENSE_PROBE_SIZE);
    uint64_t fields = dense_word(layout, DENSE_FIELDS);
    if (unlikely(
            !dense_is_behind(cursor, at + DENSE_LAYOUT_HEAD, probe_size + fields * DENSE_FIELD)))
        return false;
    if (layout != cursor->layout)
        cursor->probe_size = (uint32_t)strnlen(layout + DENSE_LAYOUT_HEAD, probe_size);
    if (task != cursor->task)
        cursor->comm_size = (uint32_t)strnlen(task + DENSE_TASK_WORDS * WIRE_WORD, PMEV_COMM_SIZE);
    cursor->task = task;
    cursor->layout = layout;
    cursor->field = layout + DENSE_LAYOUT_HEAD + probe_size;
    cursor->params = cursor->params_left = PMEV_COMMONS + (uint32_t)fields;
    return true;
}

/* Passes over layouts and tasks, and gives the number that starts the next record. */
HOT bool dense_next_item(struct pmev_cursor *cursor, uint64_t *item)
{
    while (dense_number(cursor, item)) {
        const char *size = cursor->next;

        if (*item != DENSE_LAYOUT && *item != DENSE_TASK)
            return true;
        if (*item == DENSE_TASK
                ? !dense_skip(cursor, DENSE_TASK_SIZE)
                : !dense_skip(cursor, WIRE_WORD) || !dense_skip(cursor, dense_word(size, 0)))
            return false;
    }
    return false;
}

HOT int dense_next_record(struct pmev_cursor *cursor, struct pmev_record *record)
{
    struct pmev_param skipped;
    uint64_t item;
    uint64_t step;
    uint64_t missed = 0;

    while (cursor->params_left > 0)
        dense_next_param(cursor, &skipped);
    if (cursor->records_left == 0)
        return cursor->error;
    if (unlikely(!dense_next_item(cursor, &item) || !dense_number(cursor, &step)) ||
        (item == DENSE_GAP ? !dense_number(cursor, &missed) || missed > INT32_MAX
                           : !dense_enter_task(cursor, item)))
        return cursor_fail(cursor, PM_ERR_TOOBIG);
    cursor->nsec += dense_unfold_sign(step);
    cursor->records_left--;
    /* As coarse as in the ordinary form, so that callers see no difference. */
    *record = (struct pmev_record){
        .sec = (uint32_t)(cursor->nsec / NSEC_PER_SEC),
        .nsec = (uint32_t)(cursor->nsec % NSEC_PER_SEC) / NSEC_PER_USEC * NSEC_PER_USEC,
        .flags = item == DENSE_GAP ? PM_EVENT_FLAG_MISSED : PM_EVENT_FLAG_POINT,
        .nparams = cursor->params_left,
        .missed = (uint32_t)missed,
    };
    return 1;
}

#endif
