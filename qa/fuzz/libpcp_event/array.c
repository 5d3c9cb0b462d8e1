/* Any bytes as a packed array: the cursor and unpacking stay inside it, and agree.
 * The first byte chooses the array's type, and its length is that of the input. */
#include "libpcp_event/versions.h"

#include <pcp/event.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void touch(const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        (void)((const volatile char *)bytes)[i];
}

static int walk(const pmValueSet *values)
{
    struct pmev_cursor cursor;
    struct pmev_record record;
    struct pmev_param param;
    int status, records = 0;

    pmev_cursor_init(&cursor, values, 0);
    for (; (status = pmev_cursor_record(&cursor, &record)) > 0; records++)
        while (pmev_cursor_param(&cursor, &param) > 0)
            touch(param.data, param.size);
    return status < 0 ? status : records;
}

static void touch_sets(pmValueSet **sets, int count)
{
    for (int i = 0; i < count; i++)
        if (sets[i]->valfmt != PM_VAL_INSITU)
            touch(sets[i]->vlist[0].value.pval, sets[i]->vlist[0].value.pval->vlen);
}

static int unpack(pmValueSet *values)
{
    pmLowResResult **results;
    int records = pmUnpackEventRecords(values, 0, &results);

    for (int i = 0; i < records; i++)
        touch_sets(results[i]->vset, results[i]->numpmid);
    pmFreeEventResult(results);
    return records;
}

static int unpack_high_res(pmValueSet *values)
{
    pmHighResResult **results;
    int records = pmUnpackHighResEventRecords(values, 0, &results);

    for (int i = 0; i < records; i++)
        touch_sets(results[i]->vset, results[i]->numpmid);
    pmFreeHighResEventResult(results);
    return records;
}

/* Twice, so that the second time has the stacks of the first. */
static void restore(const pmValueSet *values)
{
    static struct pmev_stacks *stacks;
    pmValueSet whole;

    if (!stacks && pmev_stacks_new(&stacks) < 0)
        abort();
    for (int i = 0; i < 2; i++)
        if (pmev_stacks_restore(stacks, values, &whole) > 0 && walk(&whole) != walk(values))
            abort();
    pmev_stacks_forget(stacks);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < sizeof(pmValueBlock) || size > PMEV_ARRAY_MAX)
        return 0;

    bool high_res = data[0] & 1;
    pmValueBlock *array = memcpy(malloc(size), data, size);
    pmValueSet values = { .numval = 1, .valfmt = PM_VAL_DPTR, .vlist[0].value.pval = array };

    array->vtype = high_res ? PM_TYPE_HIGHRES_EVENT : PM_TYPE_EVENT;
    array->vlen = size;
    if (walk(&values) != (high_res ? unpack_high_res(&values) : unpack(&values)))
        abort();
    restore(&values);
    free(array);
    return 0;
}
