#include "schema/shapes.h"

#include "schema/names.h"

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

static bool is_shape(const struct shape *shape, const char *probe, size_t length,
                     const struct shape_field *fields, size_t count)
{
    return shape && shape->count == count &&
           shape->hh.keylen == count * sizeof(*fields) + length + 1 &&
           memcmp(shape->fields, fields, count * sizeof(*fields)) == 0 &&
           memcmp(shape->probe, probe, length) == 0;
}

/* The key is the fields, the name, and the low byte of the count, which tells where they meet. */
int shapes_find(struct shapes *shapes, const char *probe, size_t length,
                const struct shape_field *fields, size_t count, struct shape **out)
{
    char key[SHAPES_FIELDS_MAX * sizeof(*fields) + PROBE_MAX + 1];
    size_t list_size = count * sizeof(*fields), size = list_size + length + 1;
    struct shape *shape = shapes->last;

    if (count > SHAPES_FIELDS_MAX || length > PROBE_MAX)
        return PM_ERR_TOOBIG;
    if (!is_shape(shape, probe, length, fields, count)) {
        *(char *)mempcpy(mempcpy(key, fields, list_size), probe, length) = (char)count;
        HASH_FIND(hh, shapes->table, key, size, shape);
    }
    if (!shape) {
        if (HASH_COUNT(shapes->table) >= SHAPES_MAX)
            return PM_ERR_TOOBIG;
        if (!(shape = calloc(1, sizeof(*shape) + size + length + 1)))
            return -ENOMEM;
        shape->fields = memcpy(shape + 1, key, size);
        shape->probe = memcpy((char *)(shape + 1) + size, probe, length);
        shape->count = count;
        HASH_ADD_KEYPTR(hh, shapes->table, shape->fields, size, shape);
    }
    *out = shapes->last = shape;
    return 0;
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
    code = shapes_find(shapes, record->common[PMEV_PROBE].data, record->common[PMEV_PROBE].size,
                       fields, count, &record->shape);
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

char *shapes_describe(const struct shape *shape)
{
    char *text = calloc(shape->count + 1, sizeof("4294967295:255 "));
    char *end = text;

    for (size_t i = 0; text && i < shape->count; i++)
        end += sprintf(end, "%u:%d ", shape->fields[i].pmid, shape->fields[i].type);
    return text;
}

int shapes_declare(struct shapes *shapes, const char *probe, const char *description)
{
    struct shape_field fields[SHAPES_FIELDS_MAX];
    struct shape *shape;
    size_t count = 0;

    for (char *at = (char *)description; *at; count++) {
        pmID pmid = (pmID)strtoul(at, &at, 10);
        unsigned long type = *at == ':' ? strtoul(at + 1, &at, 10) : ULONG_MAX;

        if (type > PM_TYPE_AGGREGATE_STATIC || *at++ != ' ' || count == SHAPES_FIELDS_MAX)
            return PM_ERR_CONV;
        fields[count] = (struct shape_field){ pmid, (int)type };
    }
    return shapes_find(shapes, probe, strlen(probe), fields, count, &shape);
}
