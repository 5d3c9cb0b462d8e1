#include "schema/shapes.h"

#include "schema/names.h"

#include <ctype.h>
#include <errno.h>
#include <pcp/event_archive.h>
#include <pcp/pmda.h>

#define PROBE_MAX 8192
#define COMMON(name, item, type, units, summary)                                                   \
    [item] = { name,                                                                               \
               { NAMES_DOMAIN << 22 | PMDA_PMID(NAMES_COMMON_CLUSTER, item), type, PM_INDOM_NULL,  \
                 PM_SEM_INSTANT, units },                                                          \
               summary,                                                                            \
               NULL }

static const struct pmev_metric commons[PMEV_COMMONS] = { NAMES_COMMONS(COMMON) };

const struct pmev_metric *shapes_common(enum pmev_common which)
{
    return &commons[which];
}

/* The key of a shape is this, the fields, and the probe's name. */
struct key_head {
    uint16_t kind, duration;
    uint32_t count;
};

static bool is_shape(const struct shape *shape, const struct shape *model, size_t length)
{
    size_t list_size = model->count * sizeof(*model->fields);

    return shape && shape->count == model->count && shape->kind == model->kind &&
           shape->duration == model->duration &&
           shape->hh.keylen == sizeof(struct key_head) + list_size + length &&
           memcmp(shape->fields, model->fields, list_size) == 0 &&
           memcmp(shape->probe, model->probe, length) == 0;
}

static int add_shape(struct shapes *shapes, const struct shape *model, const char *key, size_t size,
                     struct shape **out)
{
    if (HASH_COUNT(shapes->table) >= SHAPES_MAX)
        return PM_ERR_TOOBIG;
    if (model->kind == RECORD_SPAN && (model->duration >= model->count || model->duration > 2 ||
                                       model->fields[model->duration].type != PM_TYPE_U64))
        return PM_ERR_CONV;
    struct shape *shape = calloc(1, sizeof(*shape) + size + 1);
    if (!shape)
        return -ENOMEM;
    *shape = *model;
    key = memcpy(shape + 1, key, size);
    shape->fields = (const struct shape_field *)(key + sizeof(struct key_head));
    shape->probe = (const char *)(shape->fields + shape->count);
    HASH_ADD_KEYPTR(hh, shapes->table, key, size, shape);
    *out = shape;
    return 0;
}

int shapes_find(struct shapes *shapes, const struct shape *model, size_t length, struct shape **out)
{
    struct key_head head = { model->kind, (uint16_t)model->duration, (uint32_t)model->count };
    char key[sizeof(head) + SHAPES_FIELDS_MAX * sizeof(*model->fields) + PROBE_MAX];
    struct shape *shape = shapes->last;

    if (model->count > SHAPES_FIELDS_MAX || length > PROBE_MAX)
        return PM_ERR_TOOBIG;
    if (!is_shape(shape, model, length)) {
        char *end = mempcpy(key, &head, sizeof(head));
        end = mempcpy(end, model->fields, model->count * sizeof(*model->fields));
        size_t size = (size_t)((char *)mempcpy(end, model->probe, length) - key);

        HASH_FIND(hh, shapes->table, key, size, shape);
        int code = shape ? 0 : add_shape(shapes, model, key, size, &shape);
        if (code < 0)
            return code;
    }
    *out = shapes->last = shape;
    return 0;
}

static int find_shape_of(struct shapes *shapes, const struct shape_field *fields, bool is_ours,
                         struct shaped *record)
{
    const struct pmev_param *probe = &record->common[PMEV_PROBE];
    struct shape model = { .probe = probe->data, .fields = fields, .count = record->count };

    if (is_ours)
        model.kind = record_kind(record->head.flags, probe->data, probe->size);
    if (model.kind == RECORD_SPAN)
        model.duration = record->leading;
    return shapes_find(shapes, &model, probe->size, &record->shape);
}

int shapes_of_block(struct shapes *shapes, const struct pmev_shape *shape, struct shape **out)
{
    struct shape_field fields[SHAPES_FIELDS_MAX];
    struct shape model = { RECORD_EVENT, NAMES_EVENTS, fields, .count = shape->count };

    if (shape->count > SHAPES_FIELDS_MAX - PMEV_COMMONS)
        return PM_ERR_TOOBIG;
    for (uint32_t i = 0; i < shape->count; i++)
        fields[i] = (struct shape_field){ shape->fields[i].pmid, shape->fields[i].type };
    if (shape->form <= PMEV_FORM_SPAN) {
        model.probe = shape->probe;
        model.kind = record_kind(shape->flags, shape->probe, strlen(shape->probe));
        model.duration = model.kind == RECORD_SPAN ? shape->leading : 0;
    }
    return shapes_find(shapes, &model, strlen(model.probe), out);
}

static void set_defaults(const struct shapes *shapes, const char *probe, struct shaped *record)
{
    struct pmev_param *common = record->common;

    for (int i = 0; i < PMEV_COMMONS; i++)
        common[i] = (struct pmev_param){ shapes->common[i], commons[i].desc.type, { -1 }, "", 0 };
    common[PMEV_PROBE].data = probe;
    common[PMEV_PROBE].size = (uint32_t)strlen(probe);
    common[PMEV_TIME].atom.ull = record->nsec;
}

int shapes_read(struct shapes *shapes, struct pmev_cursor *cursor, const char *foreign,
                struct shaped *record)
{
    struct shape_field fields[SHAPES_FIELDS_MAX];
    size_t count = 0;
    int found = 0;
    int code = pmev_cursor_record(cursor, &record->head);

    if (code <= 0)
        return code;
    record->nsec = arrays_time(&record->head);
    record->shape = NULL;
    if (record->head.flags & PM_EVENT_FLAG_MISSED)
        return 1;
    if (record->head.nparams > SHAPES_FIELDS_MAX)
        return PM_ERR_TOOBIG;
    set_defaults(shapes, foreign ? foreign : NAMES_EVENTS, record);
    for (uint32_t i = 0; i < record->head.nparams; i++) {
        struct pmev_param *param = &record->fields[count];

        if ((code = pmev_cursor_param(cursor, param)) < 0)
            return code;
        if (found == 0)
            record->leading = count;
        if (found < PMEV_COMMONS && param->pmid == shapes->common[found] &&
            param->type == commons[found].desc.type)
            record->common[found++] = *param;
        else
            fields[count++] = (struct shape_field){ param->pmid, param->type };
    }
    record->native = found == PMEV_COMMONS;
    record->count = count;
    record->nsec = record->common[PMEV_TIME].atom.ull;
    if (!foreign && !record->native && record->head.flags & PM_EVENT_FLAG_END) {
        record->shape = &shapes->span_end;
        return 1;
    }
    code = find_shape_of(shapes, fields, record->native, record);
    return code < 0 ? code : 1;
}

int shapes_pack(const struct shaped *record, struct pmev_packer *packer)
{
    size_t leading = record->native ? record->leading : record->count;

    if (!record->shape)
        return pmev_packer_missed(packer, record->nsec, (int32_t)record->head.missed);
    int code = pmev_packer_record(packer, record->common[PMEV_TIME].atom.ull, record->head.flags);
    for (size_t i = 0; i < leading; i++)
        code = pmev_packer_param(packer, &record->fields[i]);
    for (size_t i = 0; i < PMEV_COMMONS && record->native; i++)
        code = pmev_packer_param(packer, &record->common[i]);
    for (size_t i = leading; i < record->count; i++)
        code = pmev_packer_param(packer, &record->fields[i]);
    return code;
}

int shapes_pack_end(const struct shapes *shapes, const struct pmev_param *id, uint64_t nsec,
                    struct pmev_packer *packer)
{
    struct pmev_param time = { shapes->common[PMEV_TIME], PM_TYPE_U64, .atom.ull = nsec };

    pmev_packer_record(packer, nsec, PM_EVENT_FLAG_END | (id ? PM_EVENT_FLAG_ID : 0));
    if (id)
        pmev_packer_param(packer, id);
    return pmev_packer_param(packer, &time);
}

void shapes_clear(struct shapes *shapes, void (*free_user)(void *user))
{
    struct shape *shape = shapes->table;

    HASH_CLEAR(hh, shapes->table);
    for (struct shape *next; shape; shape = next) {
        next = shape->hh.next;
        if (free_user)
            free_user(shape->user);
        free(shape);
    }
    shapes->last = NULL;
}

static const char *const kind_names[RECORD_KINDS] = {
    [RECORD_EVENT] = "event",   [RECORD_SPAN] = "span", [RECORD_ROW] = "row",
    [RECORD_OBJECT] = "object", [RECORD_NOTE] = "note",
};

/* "KIND:DURATION PMID:TYPE PMID:TYPE ", in decimal. */
char *shapes_describe(const struct shape *shape)
{
    char *text = calloc(shape->count + 2, sizeof("4294967295:255 "));
    char *end =
        text ? text + sprintf(text, "%s:%zu ", kind_names[shape->kind], shape->duration) : NULL;

    for (size_t i = 0; text && i < shape->count; i++)
        end += sprintf(end, "%u:%d ", shape->fields[i].pmid, shape->fields[i].type);
    return text;
}

bool shapes_states_kind(const char *description)
{
    return islower((unsigned char)*description);
}

/* Returns where the fields start, or NULL. */
static char *read_kind(const char *description, struct shape *model)
{
    size_t length = strcspn(description, ":");
    char *at;

    for (model->kind = 0; !record_text_is(description, length, kind_names[model->kind]);)
        if (++model->kind == RECORD_KINDS)
            return NULL;
    if (!description[length])
        return NULL;
    model->duration = strtoul(description + length + 1, &at, 10);
    return *at == ' ' && (model->kind == RECORD_SPAN || !model->duration) ? at + 1 : NULL;
}

int shapes_declare(struct shapes *shapes, const char *probe, const char *description)
{
    struct shape_field fields[SHAPES_FIELDS_MAX];
    struct shape *shape;
    struct shape model = { record_kind(0, probe, strlen(probe)), probe, fields, .count = 0 };
    char *at = (char *)description;

    if (shapes_states_kind(description) && !(at = read_kind(description, &model)))
        return PM_ERR_CONV;
    while (*at) {
        pmID pmid = (pmID)strtoul(at, &at, 10);
        unsigned long type = *at == ':' ? strtoul(at + 1, &at, 10) : ULONG_MAX;

        if (type > PM_TYPE_AGGREGATE_STATIC || *at++ != ' ' || model.count == SHAPES_FIELDS_MAX)
            return PM_ERR_CONV;
        fields[model.count++] = (struct shape_field){ pmid, (int)type };
    }
    return shapes_find(shapes, &model, strlen(probe), &shape);
}
