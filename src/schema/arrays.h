/* arrays.h - packed arrays of records, as the value sets that cursors and consumers take. */
#ifndef KTRACE_SCHEMA_ARRAYS_H
#define KTRACE_SCHEMA_ARRAYS_H

#include <pcp/event.h>

/* Borrows the array. */
static inline pmValueSet arrays_set(const void *array)
{
    return (
        pmValueSet){ PM_ID_NULL, 1, PM_VAL_SPTR, { { PM_IN_NULL, { .pval = (void *)array } } } };
}

/* Packs a gap of 0 records, which says that nobody counted. */
static inline pmValueBlock *arrays_mark(pmEventArray *room, uint64_t nsec)
{
    struct pmev_packer packer;

    pmev_packer_init(&packer, room, sizeof(*room));
    pmev_packer_missed(&packer, nsec, 0);
    return pmev_packer_finish(&packer);
}

static inline uint64_t arrays_time(const struct pmev_record *record)
{
    return (uint64_t)record->sec * 1000000000 + record->nsec;
}

/* Of a parameter that is an integer of any type; a negative one is in two's complement. */
static inline uint64_t arrays_integer(const struct pmev_param *param)
{
    if (param->type == PM_TYPE_32)
        return (uint64_t)param->atom.l;
    return param->type == PM_TYPE_U32 ? param->atom.ul : param->atom.ull;
}

#endif
