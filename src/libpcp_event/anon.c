/* anon.c - the table of anonymous metrics. */
#include "anon.h"
#include "stock.h"

#include <stdatomic.h>
#include <string.h>

#define TYPED(name, type, what)                                                                    \
    {                                                                                              \
        "anon." name, PMEV_ANON_PMID(type), type, "An anonymous " what " in an event record"       \
    }

const struct anon_metric anon_metrics[] = {
    TYPED("s32", PM_TYPE_32, "signed 32-bit integer"),
    TYPED("u32", PM_TYPE_U32, "unsigned 32-bit integer"),
    TYPED("s64", PM_TYPE_64, "signed 64-bit integer"),
    TYPED("u64", PM_TYPE_U64, "unsigned 64-bit integer"),
    TYPED("float", PM_TYPE_FLOAT, "single-precision number"),
    TYPED("double", PM_TYPE_DOUBLE, "double-precision number"),
    TYPED("string", PM_TYPE_STRING, "string"),
    TYPED("aggregate", PM_TYPE_AGGREGATE, "run of bytes"),
    { "event.flags", ANON_FLAGS, PM_TYPE_U32, "The flags of an event record" },
    { "event.missed", ANON_MISSED, PM_TYPE_U32, "The number of event records lost in a gap" },
};
const size_t anon_metric_count = sizeof(anon_metrics) / sizeof(anon_metrics[0]);

/* The PMIDs of event.flags and event.missed, or 0 until they are needed.  They belong to the
 * process, as libpcp's do. */
static _Atomic pmID settled[2];

static const struct anon_metric *by_item(unsigned item)
{
    for (size_t i = 0; i < anon_metric_count; i++)
        if (anon_metrics[i].item == item)
            return &anon_metrics[i];
    return NULL;
}

const struct anon_metric *anon_by_name(const char *name)
{
    for (size_t i = 0; name && i < anon_metric_count; i++)
        if (name[0] == anon_metrics[i].name[0] && strcmp(name, anon_metrics[i].name) == 0)
            return &anon_metrics[i];
    return NULL;
}

const struct anon_metric *anon_by_pmid(pmID pmid)
{
    if (pmid <= ANON_MISSED)
        return by_item(pmid);
    for (unsigned item = ANON_FLAGS; item <= ANON_MISSED; item++)
        if (pmid == settled[item - ANON_FLAGS] && pmWhichContext() < 0)
            return by_item(item);
    return NULL;
}

pmID anon_pmid(unsigned item)
{
    if (item < ANON_FLAGS)
        return item;

    _Atomic pmID *slot = &settled[item - ANON_FLAGS];
    if (*slot == 0) {
        const char *name = by_item(item)->name;
        pmID unset = 0, pmid;

        if (stock()->pmLookupName(1, &name, &pmid) < 0)
            pmid = item;
        atomic_compare_exchange_strong(slot, &unset, pmid);
    }
    return *slot;
}
