#include "pmdas/trace/values.h"

#include <errno.h>
#include <pcp/event.h>

bool values_wanted(const struct values *values, int instance)
{
    const pmProfile *profile = values->profile;

    if (!profile || values->desc->indom == PM_INDOM_NULL)
        return true;
    for (int i = 0; i < profile->profile_len; i++) {
        const pmInDomProfile *rule = &profile->profile[i];
        bool excepted = false;

        if (rule->indom != values->desc->indom)
            continue;
        for (int j = 0; j < rule->instances_len && !excepted; j++)
            excepted = rule->instances[j] == instance;
        return (rule->state == PM_PROFILE_INCLUDE) != excepted;
    }
    return profile->state == PM_PROFILE_INCLUDE;
}

static int append(struct values *values, int format, pmValue value)
{
    int count = values->set ? values->set->numval : 0;

    if (!values->set || count == values->capacity) {
        int capacity = 2 * count + 1;
        pmValueSet *set = realloc(values->set, sizeof(*set) + (size_t)capacity * sizeof(pmValue));
        if (!set)
            return -ENOMEM;
        values->set = set;
        values->capacity = capacity;
    }
    values->set->valfmt = format;
    values->set->vlist[count] = value;
    values->set->numval = count + 1;
    return 0;
}

int values_add_block(struct values *values, int instance, pmValueBlock *block)
{
    int code = block ? 0 : -ENOMEM;

    if (block && values_wanted(values, instance) &&
        (code = append(values, PM_VAL_DPTR, (pmValue){ instance, { .pval = block } })) == 0)
        return 0;
    free(block);
    return code;
}

static int add_bytes(struct values *values, int instance, const void *bytes, size_t size)
{
    if (size > PMEV_ARRAY_MAX - PM_VAL_HDR_SIZE)
        return PM_ERR_TOOBIG;
    pmValueBlock *block = calloc(1, sizeof(*block) + size);
    if (block) {
        block->vtype = (unsigned)values->desc->type;
        block->vlen = (unsigned)(PM_VAL_HDR_SIZE + size);
        memcpy((char *)block + PM_VAL_HDR_SIZE, bytes, size);
    }
    return values_add_block(values, instance, block);
}

int values_add_number(struct values *values, int instance, uint64_t number)
{
    if (values->desc->type == PM_TYPE_64 || values->desc->type == PM_TYPE_U64)
        return add_bytes(values, instance, &number, sizeof(number));
    if (!values_wanted(values, instance))
        return 0;
    return append(values, PM_VAL_INSITU, (pmValue){ instance, { .lval = (int)number } });
}

int values_add_text(struct values *values, int instance, const char *text)
{
    return add_bytes(values, instance, text, strlen(text) + 1);
}

void values_free_set(pmValueSet *set)
{
    for (int i = 0; set && i < set->numval && set->valfmt == PM_VAL_DPTR; i++)
        free(set->vlist[i].value.pval);
    free(set);
}

pmValueSet *values_finish(struct values *values, pmID pmid, int code)
{
    pmValueSet *set = values->set;

    if (code < 0 || !set) {
        values_free_set(set);
        if ((set = calloc(1, sizeof(*set))))
            set->numval = code < 0 ? code : 0;
    }
    if (set)
        set->pmid = pmid;
    values->set = NULL;
    return set;
}
