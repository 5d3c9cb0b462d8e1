#include "source/objects/census.h"

#include <inttypes.h>

enum { RANGES = 9 };

static int first_bucket(size_t field)
{
    return 1 + (int)field * CENSUS_BUCKETS_PER_FIELD;
}

static uint64_t range_start(const struct collection_field *field, int range)
{
    return range < 2 ? (uint64_t)range : field->unit << 2 * (range - 2);
}

static void add_field(uint64_t *counts, const struct collection_field *field,
                      const struct pmev_event *event, uint64_t copies)
{
    const char *word = (const char *)event->data + field->field.offset;
    uint64_t value = 0;

    pmev_field_integer(&field->field, event, &value);
    if (field->breakdown == BREAKDOWN_RANGES) {
        int range = RANGES - 1;
        while (value < range_start(field, range))
            range--;
        counts[range] += copies;
        return;
    }
    for (size_t i = 0; field->words[i]; i++)
        if (field->breakdown == BREAKDOWN_BITS ? value >> i & 1 : !strcmp(word, field->words[i]))
            counts[i] += copies;
}

void census_add(struct census *census, const struct collection *collection,
                const struct pmev_event *event, uint64_t copies)
{
    census->counts[0] += copies;
    for (size_t i = 0; i < collection->nfields; i++)
        if (collection->fields[i].breakdown)
            add_field(census->counts + first_bucket(i), &collection->fields[i], event, copies);
}

/* Returns false after the last. */
static bool name_bucket(const struct collection_field *field, int index, char *name, size_t size)
{
    const char *title = field->field.name;
    uint64_t low = range_start(field, index % RANGES),
             high = range_start(field, index % RANGES + 1);

    if (field->breakdown != BREAKDOWN_RANGES)
        return field->words && field->words[index] &&
               snprintf(name, size, "%s:%s", title, field->words[index]) > 0;
    if (index == RANGES - 1)
        snprintf(name, size, "%s:%" PRIu64 "+", title, low);
    else if (high == low + 1)
        snprintf(name, size, "%s:%" PRIu64, title, low);
    else
        snprintf(name, size, "%s:%" PRIu64 "-%" PRIu64, title, low, high - 1);
    return index < RANGES;
}

int census_walk(const struct collection *collection, census_bucket_fn *visit, void *context)
{
    int code = visit(context, 0, "total");
    char name[128];

    for (size_t i = 0; i < collection->nfields; i++)
        for (int at = 0; code >= 0 && name_bucket(&collection->fields[i], at, name, sizeof(name));
             at++)
            code = visit(context, first_bucket(i) + at, name);
    return code;
}
