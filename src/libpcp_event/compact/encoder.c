/* encoder.c - sorts records into shapes, and their values into columns. */
#include "libpcp_event/compact/encoder.h"

#include "libpcp_event/dense_cursor.h"
#include "libpcp_event/hash.h"

#include <stdlib.h>

#define FULL_BYTES ((size_t)4 << 20)
#define RECORD_BYTES_MAX ((size_t)8 << 20)
#define KEPT_BYTES 65536 /* of a field's column, for the next block */

/* A shape or a task, found by its bytes.  Each ends with its text. */
struct numbered {
    uint32_t number;
    UT_hash_handle hh;
    uint64_t key[];
};

struct row {
    struct pmev_shape shape;
    uint64_t nsec;
    struct pmev_param common[PMEV_COMMONS];
};

int pmev_encoder_new(pmID events, const pmID common[PMEV_COMMONS], struct pmev_encoder **out)
{
    struct pmev_encoder *encoder = calloc(1, sizeof(*encoder));

    if (!encoder)
        return -ENOMEM;
    encoder->head.metric = events;
    memcpy(encoder->head.common, common, sizeof(encoder->head.common));
    encoder_start_block(encoder);
    if (encoder->failed || !(encoder->compressor = ZSTD_createCCtx())) {
        pmev_encoder_free(encoder);
        return -ENOMEM;
    }
    *out = encoder;
    return 0;
}

static void free_table(struct numbered **table)
{
    struct numbered *item = *table;

    HASH_CLEAR(hh, *table);
    for (struct numbered *next; item; item = next) {
        next = item->hh.next;
        free(item);
    }
}

void pmev_encoder_free(struct pmev_encoder *encoder)
{
    if (!encoder)
        return;
    for (uint32_t i = 0; i < encoder->columns.size / sizeof(struct column); i++)
        free(encoder_column(encoder, i)->bytes.data);
    free_table(&encoder->shape_table);
    free_table(&encoder->task_table);
    free(encoder->shapes.data);
    free(encoder->tasks.data);
    free(encoder->columns.data);
    free(encoder->key.data);
    free(encoder->plain.data);
    free(encoder->sealed.directory.data);
    free(encoder->sealed.columns.data);
    ZSTD_freeCCtx(encoder->compressor);
    free(encoder);
}

static void add_columns(struct pmev_encoder *encoder, uint32_t count)
{
    while (encoder->columns.size / sizeof(struct column) < encoder->ncolumns + count &&
           !encoder->columns.failed)
        buffer_bytes(&encoder->columns, &(struct column){ 0 }, sizeof(struct column));
    encoder->failed |= encoder->columns.failed;
    encoder->ncolumns += encoder->failed ? 0 : count;
}

void encoder_start_block(struct pmev_encoder *encoder)
{
    for (uint32_t i = 0; i < encoder->ncolumns; i++) {
        struct column *column = encoder_column(encoder, i);

        column->bytes.size = column->previous = 0;
        if (i >= PMEV_COLUMN_FIELDS && column->bytes.capacity > KEPT_BYTES) {
            free(column->bytes.data);
            column->bytes = (struct buffer){ 0 };
        }
    }
    free_table(&encoder->shape_table);
    free_table(&encoder->task_table);
    encoder->head.ordinal += encoder->contents.events;
    encoder->contents = (struct pmev_contents){ 0 };
    encoder->shapes.size = encoder->tasks.size = encoder->size = 0;
    encoder->ncolumns = encoder->task = 0;
    add_columns(encoder, PMEV_COLUMN_FIELDS);
}

const struct pmev_contents *pmev_encoder_contents(const struct pmev_encoder *encoder)
{
    return &encoder->contents;
}

pmID encoder_metric(const struct pmev_encoder *encoder)
{
    return encoder->head.metric;
}

const pmID *encoder_common(const struct pmev_encoder *encoder)
{
    return encoder->head.common;
}

/* Finds or adds the item whose key has been built, with room for extra bytes after a NUL. */
static struct numbered *number_key(struct pmev_encoder *encoder, struct numbered **table,
                                   size_t extra)
{
    const struct buffer *key = &encoder->key;
    struct numbered *item = NULL;

    if (!key->failed)
        HASH_FIND(hh, *table, key->data, key->size, item);
    if (item)
        return item;
    size_t size = key->size + sizeof(uint64_t) + extra;
    if (key->failed || !(item = calloc(1, sizeof(*item) + size)))
        return NULL;
    encoder->size += 2 * size;
    item->number = HASH_COUNT(*table);
    HASH_ADD_KEYPTR(hh, *table, memcpy(item->key, key->data, key->size), key->size, item);
    if (HASH_WAS_ADDED(hh, item))
        return item;
    free(item);
    return NULL;
}

static void add_shape(struct pmev_encoder *encoder, const struct row *row, struct numbered *item)
{
    struct pmev_column *fields = (void *)&item->key[item->hh.keylen / sizeof(uint64_t) + 1];
    struct pmev_shape shape = row->shape;

    for (uint32_t i = 0; i < shape.count; i++) {
        int type = encoder->params[i].type;
        uint64_t lowest = compact_is_signed(type) ? (uint64_t)INT64_MIN : 0;

        fields[i] = (struct pmev_column){ encoder->params[i].pmid, type, ~lowest, lowest };
    }
    shape.fields = fields;
    shape.probe = (char *)item->key + item->hh.keylen - row->common[PMEV_PROBE].size;
    shape.column = encoder->ncolumns;
    add_columns(encoder, shape.count);
    buffer_bytes(&encoder->shapes, &shape, sizeof(shape));
    encoder->failed |= encoder->shapes.failed;
    encoder->contents.shapes = (const struct pmev_shape *)encoder->shapes.data;
    encoder->contents.nshapes += !encoder->failed;
}

static uint32_t find_shape(struct pmev_encoder *encoder, const struct row *row)
{
    const struct pmev_shape *shape = &row->shape;
    const uint32_t head[] = { shape->form, shape->flags, shape->count, shape->leading };

    encoder->key.size = 0;
    buffer_bytes(&encoder->key, head, sizeof(head));
    char *fields = buffer_extend(&encoder->key, (size_t)shape->count * 2 * WIRE_WORD);
    for (uint32_t i = 0; fields && i < shape->count; i++, fields += 2 * WIRE_WORD) {
        wire_store(fields, encoder->params[i].pmid);
        wire_store(fields + WIRE_WORD, (uint32_t)encoder->params[i].type);
    }
    buffer_bytes(&encoder->key, row->common[PMEV_PROBE].data, row->common[PMEV_PROBE].size);
    struct numbered *item =
        number_key(encoder, &encoder->shape_table, shape->count * sizeof(struct pmev_column));
    encoder->failed |= !item;
    if (item && item->number == encoder->contents.nshapes)
        add_shape(encoder, row, item);
    return item ? item->number : 0;
}

static uint32_t find_task(struct pmev_encoder *encoder, const struct pmev_param *common)
{
    const int32_t ids[] = { common[PMEV_CPU].atom.l, common[PMEV_PID].atom.l,
                            common[PMEV_TID].atom.l };

    encoder->key.size = 0;
    buffer_bytes(&encoder->key, ids, sizeof(ids));
    buffer_bytes(&encoder->key, common[PMEV_COMM].data, common[PMEV_COMM].size);
    const struct numbered *item = number_key(encoder, &encoder->task_table, 0);
    if (item && item->number == encoder->contents.ntasks) {
        struct pmev_task task = { ids[0], ids[1], ids[2], (const char *)item->key + sizeof(ids) };

        buffer_bytes(&encoder->tasks, &task, sizeof(task));
        encoder->contents.tasks = (const struct pmev_task *)encoder->tasks.data;
        encoder->contents.ntasks += !encoder->tasks.failed;
    }
    encoder->failed |= !item || encoder->tasks.failed;
    return item ? item->number : 0;
}

HOT void put_change(struct column *column, uint64_t value)
{
    buffer_number(&column->bytes, dense_fold_sign(value - column->previous));
    column->previous = value;
}

HOT void put_value(struct pmev_encoder *encoder, struct column *column, struct pmev_column *field,
                   const struct pmev_param *param)
{
    if (compact_is_bytes(param->type)) {
        buffer_number(&column->bytes, param->size);
        buffer_bytes(&column->bytes, param->data, param->size);
        encoder->size += param->size;
        return;
    }
    uint64_t sign = compact_is_signed(param->type) ? (uint64_t)INT64_MIN : 0;
    uint64_t value = param->atom.ull;

    if (wire_number_size(param->type) == WIRE_WORD)
        value = sign ? (uint64_t)param->atom.l : param->atom.ul;
    field->least = (value ^ sign) < (field->least ^ sign) ? value : field->least;
    field->greatest = (value ^ sign) > (field->greatest ^ sign) ? value : field->greatest;
    put_change(column, value);
}

/* The row's fields are in encoder->params. */
HOT void put_row(struct pmev_encoder *encoder, uint32_t number, uint64_t nsec)
{
    struct pmev_shape *shape = (struct pmev_shape *)encoder->shapes.data + number;
    struct pmev_contents *contents = &encoder->contents;
    struct column *columns = encoder_column(encoder, shape->column);
    uint64_t end = nsec;

    buffer_number(&encoder_column(encoder, PMEV_COLUMN_SHAPE)->bytes, number);
    buffer_number(&encoder_column(encoder, PMEV_COLUMN_TASK)->bytes, encoder->task);
    put_change(encoder_column(encoder, PMEV_COLUMN_TIME), nsec);
    for (uint32_t i = 0; i < shape->count; i++)
        put_value(encoder, &columns[i], (struct pmev_column *)&shape->fields[i],
                  &encoder->params[i]);
    if (shape->form == PMEV_FORM_SPAN)
        end += encoder->params[shape->leading].atom.ull;
    contents->first = nsec < contents->first || !contents->rows ? nsec : contents->first;
    contents->last = nsec > contents->last ? nsec : contents->last;
    contents->latest = end > contents->latest ? end : contents->latest;
    contents->events += shape->form == PMEV_FORM_GAP ? encoder->params[0].atom.ul : 1;
    encoder->size += (size_t)(PMEV_COLUMN_FIELDS + shape->count) * DENSE_NUMBER_MAX;
    contents->rows++;
    shape->rows++;
}

static uint64_t time_of(const struct pmev_record *record)
{
    return (uint64_t)record->sec * NSEC_PER_SEC + record->nsec;
}

static bool is_at(const struct pmev_record *record, uint64_t nsec)
{
    return time_of(record) == nsec - nsec % NSEC_PER_USEC;
}

static bool are_common(const struct pmev_encoder *encoder, const struct pmev_param *params)
{
    static const int types[PMEV_COMMONS] = { PM_TYPE_STRING, PM_TYPE_U64, PM_TYPE_32,
                                             PM_TYPE_32,     PM_TYPE_32,  PM_TYPE_STRING };

    for (int i = 0; i < PMEV_COMMONS; i++)
        if (params[i].pmid != encoder->head.common[i] || params[i].type != types[i])
            return false;
    return true;
}

/* Moves the common parameters out of the fields, if the record has them. */
static void take_common(struct pmev_encoder *encoder, const struct pmev_record *record,
                        struct row *row)
{
    struct pmev_shape *shape = &row->shape;

    for (uint32_t at = 0; at + PMEV_COMMONS <= shape->count; at++) {
        struct pmev_param *common = &encoder->params[at];

        if (!are_common(encoder, common) || !is_at(record, common[PMEV_TIME].atom.ull))
            continue;
        memcpy(row->common, common, sizeof(row->common));
        row->nsec = common[PMEV_TIME].atom.ull;
        shape->form = PMEV_FORM_EVENT;
        shape->leading = at;
        shape->count -= PMEV_COMMONS;
        memmove(common, common + PMEV_COMMONS, (shape->count - at) * sizeof(*common));
        return;
    }
}

static bool next_is(struct pmev_cursor *cursor, pmID pmid, uint64_t value)
{
    struct pmev_param param;

    return pmev_cursor_param(cursor, &param) > 0 && param.pmid == pmid &&
           param.type == PM_TYPE_U64 && param.atom.ull == value;
}

/* Passes over the next record if the row implies all of it. */
static bool take_end(const struct pmev_encoder *encoder, const struct row *row,
                     struct pmev_cursor *cursor)
{
    const struct pmev_shape *shape = &row->shape;
    const struct pmev_param *id = encoder->params, *duration = &encoder->params[shape->leading];
    uint32_t id_flag = shape->flags & PM_EVENT_FLAG_ID;
    struct pmev_cursor ahead = *cursor;
    struct pmev_record end;

    if (shape->form != PMEV_FORM_EVENT || !(shape->flags & PM_EVENT_FLAG_START) ||
        shape->leading == shape->count || duration->type != PM_TYPE_U64 ||
        (id_flag && id->type != PM_TYPE_U64) || pmev_cursor_record(&ahead, &end) <= 0)
        return false;
    uint64_t nsec = row->nsec + duration->atom.ull;
    if (end.flags != (PM_EVENT_FLAG_END | id_flag) || end.nparams != (id_flag ? 2U : 1U) ||
        !is_at(&end, nsec) || (id_flag && !next_is(&ahead, id->pmid, id->atom.ull)) ||
        !next_is(&ahead, encoder->head.common[PMEV_TIME], nsec))
        return false;
    *cursor = ahead;
    return true;
}

/* A record that is too large for any block becomes a gap. */
static int read_row(struct pmev_encoder *encoder, const struct pmev_record *record,
                    struct pmev_cursor *cursor, struct row *row)
{
    bool fits = record->nparams <= COMPACT_FIELDS_MAX;
    size_t size = 0;

    *row = (struct row){ { PMEV_FORM_BARE, record->flags, .count = record->nparams },
                         .nsec = time_of(record) };
    for (uint32_t i = 0; fits && i < record->nparams; i++) {
        if (pmev_cursor_param(cursor, &encoder->params[i]) < 0)
            return cursor->error;
        fits = (size += encoder->params[i].size) <= RECORD_BYTES_MAX / 2;
    }
    if (!fits || record->flags == PM_EVENT_FLAG_MISSED) {
        row->shape = (struct pmev_shape){ PMEV_FORM_GAP, PM_EVENT_FLAG_MISSED, .count = 1 };
        encoder->params[0] =
            (struct pmev_param){ .type = PM_TYPE_U32, .atom.ul = fits ? record->missed : 1 };
        return 0;
    }
    take_common(encoder, record, row);
    if (take_end(encoder, row, cursor))
        row->shape.form = PMEV_FORM_SPAN;
    return 0;
}

/* Sets what *found stands for. */
static int add_record(struct pmev_encoder *encoder, const struct pmev_record *record,
                      struct pmev_cursor *cursor, struct recent *found)
{
    struct row row;
    int code = read_row(encoder, record, cursor, &row);

    if (code < 0)
        return code;
    uint32_t shape = find_shape(encoder, &row);
    if (compact_has_task(row.shape.form))
        encoder->task = find_task(encoder, row.common);
    if (encoder->failed)
        return -ENOMEM;
    put_row(encoder, shape, row.nsec);
    if (row.shape.form == PMEV_FORM_EVENT && row.shape.leading == 0)
        *found = (struct recent){ cursor->task, shape, encoder->task };
    return 0;
}

/* A task of the dense form has one shape, so only its first record needs a search. */
HOT int add_dense(struct pmev_encoder *encoder, struct pmev_cursor *cursor)
{
    struct pmev_record record = { 0 };
    int code = dense_next_record(cursor, &record);

    if (unlikely(code <= 0))
        return code;
    struct recent *recent = &encoder->recent[(uintptr_t)cursor->task / 8 % ENCODER_RECENT];
    if (unlikely(recent->place != cursor->task || record.flags != PM_EVENT_FLAG_POINT ||
                 cursor->end - cursor->dense > (ptrdiff_t)(RECORD_BYTES_MAX / 2)))
        return add_record(encoder, &record, cursor, recent);
    uint32_t count = record.nparams - PMEV_COMMONS;
    for (uint32_t i = 0; i < count; i++)
        if (unlikely(dense_next_field(cursor, &encoder->params[i]) < 0))
            return cursor->error;
    cursor->params_left = 0;
    encoder->task = recent->task;
    put_row(encoder, recent->shape, cursor->nsec);
    return 0;
}

int pmev_encoder_add(struct pmev_encoder *encoder, struct pmev_cursor *cursor)
{
    struct pmev_record record;
    int code = encoder->failed ? -ENOMEM : 0;

    if (cursor->dense)
        memset(encoder->recent, 0, sizeof(encoder->recent));
    while (code >= 0 && cursor->records_left > 0) {
        if (encoder->contents.rows == COMPACT_ROWS_MAX || encoder->size >= FULL_BYTES ||
            encoder->ncolumns > COMPACT_COLUMNS_MAX - COMPACT_FIELDS_MAX)
            return 1;
        if (cursor->dense)
            code = add_dense(encoder, cursor);
        else if ((code = pmev_cursor_record(cursor, &record)) > 0)
            code = add_record(encoder, &record, cursor, encoder->recent);
    }
    return code < 0 ? code : cursor->error;
}
