/* cursor.h - the cursor's steps, inline so that unpacking shares its checks at no cost. */
#ifndef PCP_EVENT_CURSOR_H
#define PCP_EVENT_CURSOR_H

#include "wire.h"

/* A parameter whose length has been checked against the array and against its type. */
struct cursor_value {
    pmID pmid;
    int type;
    const char *bytes;
    uint32_t size;
};

/* As pmev_cursor_init(), for the steps below: to them the dense form is one opaque record. */
int cursor_start(struct pmev_cursor *cursor, const pmValueSet *values, int index);

HOT int cursor_fail(struct pmev_cursor *cursor, int error)
{
    cursor->records_left = cursor->params_left = 0;
    cursor->error = error;
    return error;
}

/* The caller has seen that a parameter is left. */
HOT int cursor_next_value(struct pmev_cursor *cursor, struct cursor_value *value)
{
    const char *at = cursor->next;
    size_t room = (size_t)(cursor->end - at);

    if (unlikely(room < WIRE_PARAM_HEAD))
        return cursor_fail(cursor, PM_ERR_TOOBIG);
    uint32_t tag = wire_load(at + sizeof(pmID));
    uint32_t length = wire_tag_length(tag);
    size_t size = sizeof(pmID) + wire_padded(length);
    int type = wire_tag_type(tag);

    if (unlikely(size > room))
        return cursor_fail(cursor, PM_ERR_TOOBIG);
    if (unlikely(!wire_is_param_type(type)))
        return cursor_fail(cursor, PM_ERR_TYPE);
    if (unlikely(length < WIRE_TAG_SIZE + wire_number_size(type)))
        return cursor_fail(cursor, PM_ERR_TOOSMALL);
    *value = (struct cursor_value){ .pmid = wire_load(at),
                                    .type = type,
                                    .bytes = at + WIRE_PARAM_HEAD,
                                    .size = length - WIRE_TAG_SIZE };
    cursor->next = at + size;
    cursor->params_left--;
    return 1;
}

/* A fraction outside its range, which libpcp lets through, is carried into the seconds. */
HOT void cursor_set_time(struct pmev_record *record, int64_t sec, int64_t nsec)
{
    if (unlikely(nsec < 0 || nsec >= NSEC_PER_SEC)) {
        int64_t carry = nsec / NSEC_PER_SEC - (nsec % NSEC_PER_SEC < 0);
        sec = (int64_t)((uint64_t)sec + (uint64_t)carry);
        nsec = (nsec % NSEC_PER_SEC + NSEC_PER_SEC) % NSEC_PER_SEC;
    }
    record->sec = sec;
    record->nsec = (uint32_t)nsec;
}

HOT size_t cursor_record_head(int type)
{
    return type == PM_TYPE_EVENT ? WIRE_RECORD_HEAD : offsetof(pmHighResEventRecord, er_param);
}

/* The caller has seen that a record is left, and no parameter. */
HOT int cursor_next_record(struct pmev_cursor *cursor, struct pmev_record *record)
{
    const char *at = cursor->next;
    size_t head = cursor_record_head(cursor->type);

    if (unlikely((size_t)(cursor->end - at) < head))
        return cursor_fail(cursor, PM_ERR_TOOBIG);
    if (cursor->type == PM_TYPE_EVENT) {
        /* Unsigned seconds last beyond 2038. */
        cursor_set_time(record, wire_load(at),
                        (int64_t)(int32_t)wire_load(at + WIRE_WORD) * NSEC_PER_USEC);
    } else {
        pmTimespec time;
        memcpy(&time, at, sizeof(time));
        cursor_set_time(record, time.tv_sec, time.tv_nsec);
    }
    at += head;
    uint32_t flags = wire_load(at - 2 * WIRE_WORD);
    uint32_t count = wire_load(at - WIRE_WORD);
    bool gap = flags & PM_EVENT_FLAG_MISSED;

    if (unlikely(gap && flags != PM_EVENT_FLAG_MISSED))
        return cursor_fail(cursor, PM_ERR_CONV);
    if (unlikely(!gap && count > (size_t)(cursor->end - at) / WIRE_PARAM_HEAD))
        return cursor_fail(cursor, count > INT32_MAX ? PM_ERR_TOOSMALL : PM_ERR_TOOBIG);
    record->flags = flags;
    record->missed = gap ? count : 0;
    record->nparams = cursor->params_left = gap ? 0 : count;
    cursor->next = at;
    cursor->records_left--;
    return 1;
}

#endif
