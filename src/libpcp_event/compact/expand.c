/* expand.c - packs a block's rows as the records that they were. */
#include "libpcp_event/compact/block.h"

static uint64_t value_at(const struct pmev_block *block, uint32_t column, uint32_t row)
{
    return block->columns[column].values[row];
}

static int pack_number(struct pmev_packer *packer, pmID pmid, int type, uint64_t value)
{
    struct pmev_param param = { .pmid = pmid, .type = type };

    if (wire_number_size(type) == WIRE_WORD)
        param.atom.ul = (uint32_t)value;
    else
        param.atom.ull = value;
    return pmev_packer_param(packer, &param);
}

static int pack_bytes(struct pmev_packer *packer, pmID pmid, int type, const char *bytes,
                      size_t size)
{
    return pmev_packer_param(
        packer, &(struct pmev_param){ pmid, type, .data = bytes, .size = (uint32_t)size });
}

static int pack_common(const struct pmev_block *block, const char *probe, uint64_t nsec,
                       struct pmev_packer *packer)
{
    const struct pmev_task *task =
        &block->contents.tasks[value_at(block, PMEV_COLUMN_TASK, block->row)];
    const pmID *pmids = block->head.common;

    pack_bytes(packer, pmids[PMEV_PROBE], PM_TYPE_STRING, probe, strlen(probe));
    pack_number(packer, pmids[PMEV_TIME], PM_TYPE_U64, nsec);
    pack_number(packer, pmids[PMEV_CPU], PM_TYPE_32, (uint64_t)task->cpu);
    pack_number(packer, pmids[PMEV_PID], PM_TYPE_32, (uint64_t)task->pid);
    pack_number(packer, pmids[PMEV_TID], PM_TYPE_32, (uint64_t)task->tid);
    return pack_bytes(packer, pmids[PMEV_COMM], PM_TYPE_STRING, task->comm, strlen(task->comm));
}

static int pack_field(const struct pmev_block *block, uint32_t column, uint32_t row,
                      struct pmev_packer *packer)
{
    const struct pmev_column *field = &block->fields[column];
    uint64_t value = value_at(block, column, row);

    if (compact_is_bytes(field->type))
        return pack_bytes(packer, field->pmid, field->type, block->bytes + (uint32_t)value,
                          value >> 32);
    return pack_number(packer, field->pmid, field->type, value);
}

/* row counts within the shape.  *nsec is the row's time, and becomes that of its last record. */
static int pack_row(const struct pmev_block *block, const struct pmev_shape *shape, uint32_t row,
                    uint64_t *nsec, struct pmev_packer *packer)
{
    uint32_t id_flag = shape->flags & PM_EVENT_FLAG_ID;

    if (shape->form == PMEV_FORM_GAP)
        return pmev_packer_missed(packer, *nsec,
                                  (int32_t)(value_at(block, shape->column, row) & INT32_MAX));
    int code = pmev_packer_record(packer, *nsec, shape->flags);
    for (uint32_t i = 0; i <= shape->count; i++) {
        if (i == shape->leading && compact_has_task(shape->form))
            code = pack_common(block, shape->probe, *nsec, packer);
        if (i < shape->count)
            code = pack_field(block, shape->column + i, row, packer);
    }
    if (code < 0 || shape->form != PMEV_FORM_SPAN)
        return code;
    *nsec += value_at(block, shape->column + shape->leading, row);
    pmev_packer_record(packer, *nsec, PM_EVENT_FLAG_END | id_flag);
    if (id_flag)
        pack_field(block, shape->column, row, packer);
    return pack_number(packer, block->head.common[PMEV_TIME], PM_TYPE_U64, *nsec);
}

int pmev_block_pack(struct pmev_block *block, struct pmev_packer *packer, uint64_t *latest)
{
    uint32_t first = block->row;

    for (uint32_t i = 0; first == 0 && i < block->ncolumns; i++)
        if (!pmev_block_column(block, i))
            return block->damage;
    for (; block->row < block->contents.rows; block->row++) {
        uint64_t shape = value_at(block, PMEV_COLUMN_SHAPE, block->row);
        uint64_t nsec = value_at(block, PMEV_COLUMN_TIME, block->row);
        struct pmev_packer before = *packer;
        int code = pack_row(block, &block->contents.shapes[shape], block->shape_rows[shape], &nsec,
                            packer);

        if (code < 0) {
            *packer = before;
            return block->row > first ? (int)(block->row - first) : code;
        }
        block->shape_rows[shape]++;
        *latest = nsec > *latest ? nsec : *latest;
    }
    return (int)(block->row - first);
}
