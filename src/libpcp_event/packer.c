/* packer.c - builds a packed array in the caller's buffer. */
#include "packer.h"

#include "dense_cursor.h"

int pmev_packer_init(struct pmev_packer *packer, void *buffer, size_t size)
{
    char *start = buffer;

    *packer = (struct pmev_packer){ .error = -EINVAL };
    if (size < WIRE_ARRAY_HEAD)
        return PM_ERR_TOOSMALL;
    packer->start = start;
    packer->next = start + WIRE_ARRAY_HEAD;
    packer->end = start + (size < PMEV_ARRAY_MAX ? size : PMEV_ARRAY_MAX);
    return 0;
}

void pmev_packer_stacks_once(struct pmev_packer *packer, struct pmev_stacks *stacks)
{
    packer->stacks = stacks;
}

static int add_record(struct pmev_packer *packer, uint64_t nsec, uint32_t flags, uint32_t count)
{
    if (packer_room(packer) < WIRE_RECORD_HEAD)
        return packer_refuse(packer, PM_ERR_TOOBIG);
    return packer_accept(packer, wire_put_record(packer->next, nsec, flags, count));
}

int pmev_packer_record(struct pmev_packer *packer, uint64_t nsec, uint32_t flags)
{
    if (flags & PM_EVENT_FLAG_MISSED)
        return packer_refuse(packer, -EINVAL);
    return add_record(packer, nsec, flags, 0);
}

int pmev_packer_missed(struct pmev_packer *packer, uint64_t nsec, int32_t count)
{
    int status = count < 0 ? -EINVAL : add_record(packer, nsec, PM_EVENT_FLAG_MISSED, count);

    packer_refuse(packer, status < 0 ? status : -EINVAL); /* a gap has no parameters */
    return status;
}

static int take_record_back(struct pmev_packer *packer, int error)
{
    packer->next = packer->record;
    packer->records--;
    return packer_refuse(packer, error);
}

int pmev_packer_param(struct pmev_packer *packer, const struct pmev_param *param)
{
    if (!packer->record)
        return packer->error;
    if (!wire_is_param_type(param->type))
        return take_record_back(packer, PM_ERR_TYPE);

    size_t number_size = wire_number_size(param->type);
    const void *value = number_size ? (const void *)&param->atom : param->data;
    size_t length = number_size ? number_size : param->size;
    char *count = packer->record + offsetof(pmEventRecord, er_nparams);

    if (length > PMEV_ARRAY_MAX || wire_param_size(param->type, length) > packer_room(packer))
        return take_record_back(packer, PM_ERR_TOOBIG);
    packer->next = wire_put_param(packer->next, param->pmid, param->type, value, length);
    wire_store(count, wire_load(count) + 1);
    return 0;
}

HOT char *put_dense_commons(char *out, const struct pmev_cursor *cursor)
{
    const char *pmids = cursor->layout + DENSE_COMMON * WIRE_WORD;

    out = wire_put_param(out, dense_word(pmids, PMEV_PROBE), PM_TYPE_STRING,
                         cursor->layout + DENSE_LAYOUT_HEAD, cursor->probe_size);
    out = wire_put_param(out, dense_word(pmids, PMEV_TIME), PM_TYPE_U64, &cursor->nsec,
                         sizeof(cursor->nsec));
    for (int i = PMEV_CPU; i <= PMEV_TID; i++) {
        uint32_t id = dense_word(cursor->task, (size_t)(DENSE_CPU + i - PMEV_CPU));
        out = wire_put_param(out, dense_word(pmids, (size_t)i), PM_TYPE_32, &id, sizeof(id));
    }
    return wire_put_param(out, dense_word(pmids, PMEV_COMM), PM_TYPE_STRING,
                          cursor->task + DENSE_TASK_WORDS * WIRE_WORD, cursor->comm_size);
}

/* Expands the event that the cursor has just come to.  Returns false, and packs nothing, if it may
 * not fit or is malformed.  It spares every recording a call and a check for each parameter. */
HOT bool copy_dense(struct pmev_packer *packer, struct pmev_cursor *cursor)
{
    size_t numbers = WIRE_RECORD_HEAD + cursor->params * (WIRE_PARAM_HEAD + sizeof(uint64_t));
    size_t known = numbers + cursor->probe_size + cursor->comm_size;
    struct pmev_param param;

    if (known > packer_room(packer))
        return false;
    size_t spare = packer_room(packer) - known;
    char *out = wire_put_record(packer->next, cursor->nsec, PM_EVENT_FLAG_POINT, cursor->params);
    out = put_dense_commons(out, cursor);
    for (uint32_t i = PMEV_COMMONS; i < cursor->params; i++) {
        if (dense_next_field(cursor, &param) < 0 || param.size > spare)
            return false;
        spare -= param.size;
        if (param.data)
            out = wire_put_param(out, param.pmid, param.type, param.data, param.size);
        else if (wire_number_size(param.type) == WIRE_WORD)
            out = wire_put_param(out, param.pmid, param.type, &param.atom, WIRE_WORD);
        else
            out = wire_put_param(out, param.pmid, param.type, &param.atom, sizeof(uint64_t));
    }
    cursor->params_left = 0;
    packer_accept(packer, out);
    return true;
}

int pmev_packer_copy(struct pmev_packer *packer, struct pmev_cursor *cursor)
{
    struct pmev_cursor before = *cursor;
    struct pmev_record record = { 0 };
    struct pmev_param param;

    if (cursor->dense && dense_next_record(cursor, &record) > 0 &&
        record.flags == PM_EVENT_FLAG_POINT && copy_dense(packer, cursor))
        return 1;
    *cursor = before;
    int read = pmev_cursor_record(cursor, &record);

    if (read <= 0)
        return read;
    uint64_t nsec = (uint64_t)record.sec * NSEC_PER_SEC + record.nsec;
    int status = record.flags == PM_EVENT_FLAG_MISSED
                     ? pmev_packer_missed(packer, nsec, (int32_t)record.missed)
                     : pmev_packer_record(packer, nsec, record.flags);
    while (status == 0 && (read = pmev_cursor_param(cursor, &param)) > 0)
        status = pmev_packer_param(packer, &param);
    if (read < 0)
        return take_record_back(packer, read);
    if (status < 0)
        *cursor = before;
    return status < 0 ? status : 1;
}

pmValueBlock *pmev_packer_finish(struct pmev_packer *packer)
{
    if (!packer->start)
        return NULL;
    size_t size = (size_t)(packer->next - packer->start);

    wire_store(packer->start, wire_tag(PM_TYPE_EVENT, size - WIRE_TAG_SIZE));
    wire_store(packer->start + WIRE_TAG_SIZE, packer->records);
    return (pmValueBlock *)packer->start;
}
