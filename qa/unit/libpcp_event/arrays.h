/* arrays.h - random packed arrays, with a model of what is in them. */
#ifndef KTRACE_QA_ARRAYS_H
#define KTRACE_QA_ARRAYS_H

#include "unit/unit.h"

#include <pcp/event.h>
#include <stdlib.h>
#include <string.h>

#define RECORDS_MAX 12
#define PARAMS_MAX 8
#define VALUE_MAX 21
#define ARRAY_ROOM 4096

struct model {
    int count;
    struct model_record {
        uint64_t nsec;
        uint32_t flags, nparams, missed;
        struct pmev_param params[PARAMS_MAX];
        char bytes[PARAMS_MAX][VALUE_MAX];
    } records[RECORDS_MAX];
};

static inline void random_param(uint64_t *seed, struct pmev_param *param, char *bytes)
{
    *param = (struct pmev_param){ .pmid = (pmID)unit_random(seed),
                                  .type = (int)unit_below(seed, PM_TYPE_AGGREGATE_STATIC + 1) };
    if (param->type >= PM_TYPE_STRING) {
        param->data = bytes;
        param->size = unit_below(seed, VALUE_MAX);
        for (uint32_t i = 0; i < param->size; i++)
            bytes[i] = (char)(unit_below(seed, 255) + (param->type == PM_TYPE_STRING));
    } else if (param->type <= PM_TYPE_U32 || param->type == PM_TYPE_FLOAT) {
        param->atom.ul = (uint32_t)unit_random(seed);
    } else {
        param->atom.ull = unit_random(seed);
    }
}

static inline int pack_random_record(uint64_t *seed, struct pmev_packer *packer,
                                     struct model_record *record)
{
    *record = (struct model_record){ .nsec = unit_below(seed, UINT32_MAX * 1000000000ULL) };
    if (unit_below(seed, 5) == 0) {
        record->flags = PM_EVENT_FLAG_MISSED;
        record->missed = unit_below(seed, INT32_MAX);
        return pmev_packer_missed(packer, record->nsec, (int32_t)record->missed);
    }
    record->flags = unit_below(seed, 4);
    record->nparams = unit_below(seed, PARAMS_MAX + 1);
    int status = pmev_packer_record(packer, record->nsec, record->flags);
    for (uint32_t i = 0; i < record->nparams; i++) { /* only the last result needs checking */
        random_param(seed, &record->params[i], record->bytes[i]);
        status = pmev_packer_param(packer, &record->params[i]);
    }
    return status;
}

/* Packs what fits in room bytes.  The caller frees the array, which has no slack after it. */
static inline pmValueBlock *random_array(uint64_t *seed, size_t room, struct model *model)
{
    struct pmev_packer packer;
    void *buffer = memset(malloc(room), 0xff, room);

    ck_assert_int_eq(pmev_packer_init(&packer, buffer, room), 0);
    model->count = 0;
    for (uint64_t tries = unit_below(seed, RECORDS_MAX + 1); tries > 0; tries--) {
        int status = pack_random_record(seed, &packer, &model->records[model->count]);
        if (status == 0)
            model->count++;
        else
            ck_assert_int_eq(status, PM_ERR_TOOBIG);
    }
    size_t size = pmev_packer_finish(&packer)->vlen;
    pmValueBlock *array = memcpy(malloc(size), buffer, size);
    free(buffer);
    return array;
}

static inline pmValueSet values_of(pmValueBlock *array)
{
    return (pmValueSet){ .numval = 1, .valfmt = PM_VAL_DPTR, .vlist[0].value.pval = array };
}

#endif
