/* result.h - the two kinds of result, which differ only in the unit of their time. */
#ifndef PCP_EVENT_RESULT_H
#define PCP_EVENT_RESULT_H

#include "versions.h"
#include "wire.h"

_Static_assert(offsetof(pmLowResResult, numpmid) == offsetof(pmHighResResult, numpmid) &&
                   offsetof(pmLowResResult, vset) == offsetof(pmHighResResult, vset),
               "both kinds of result must have one shape");

enum resolution { MICROSECONDS, NANOSECONDS };

HOT size_t result_size(size_t sets)
{
    return offsetof(pmLowResResult, vset) + (sets > 0 ? sets : 1) * sizeof(pmValueSet *);
}

HOT int result_count(const void *result)
{
    return (int)wire_load((const char *)result + offsetof(pmLowResResult, numpmid));
}

HOT pmValueSet **result_sets(void *result)
{
    return (pmValueSet **)((char *)result + offsetof(pmLowResResult, vset));
}

HOT void result_set_head(void *result, enum resolution resolution, time_t sec, long nsec, int sets)
{
    if (resolution == NANOSECONDS) {
        pmHighResResult *fine = result;
        fine->timestamp = (struct timespec){ sec, nsec };
        fine->numpmid = sets;
    } else {
        pmLowResResult *coarse = result;
        coarse->timestamp = (struct timeval){ sec, (uint32_t)nsec / NSEC_PER_USEC };
        coarse->numpmid = sets;
    }
}

#endif
