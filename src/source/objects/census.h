/* census.h - a collection's statistics: a total, and a histogram of each field that has a
 * breakdown.  The buckets depend on the collection alone, so they can be PCP's instances. */
#ifndef KTRACE_SOURCE_OBJECTS_CENSUS_H
#define KTRACE_SOURCE_OBJECTS_CENSUS_H

#include "source/objects/collection.h"

#define CENSUS_BUCKETS_PER_FIELD 64

struct census {
    uint64_t counts[1 + COLLECTION_FIELDS_MAX * CENSUS_BUCKETS_PER_FIELD]; /* by bucket */
};

void census_add(struct census *census, const struct collection *collection,
                const struct pmev_event *event, uint64_t copies);

/* Visits "total", then names such as "state:R" and "mapcount:2-7".  An error ends the walk. */
typedef int census_bucket_fn(void *context, int bucket, const char *name);
int census_walk(const struct collection *collection, census_bucket_fn *visit, void *context);

#endif
