/* result.h - pmResult and pmHighResResult, which differ only in the unit of their time. */
#ifndef PCP_EVENT_RESULT_H
#define PCP_EVENT_RESULT_H

#include "wire.h"

_Static_assert(offsetof(pmResult, numpmid) == offsetof(pmHighResResult, numpmid) &&
                   offsetof(pmResult, vset) == offsetof(pmHighResResult, vset),
               "both kinds of result must have one shape");

enum resolution { MICROSECONDS, NANOSECONDS };

HOT size_t result_size(size_t sets)
{
    return offsetof(pmResult, vset) + (sets > 0 ? sets : 1) * sizeof(pmValueSet *);
}

HOT int result_count(const void *result)
{
    return (int)wire_load((const char *)result + offsetof(pmResult, numpmid));
}

HOT pmValueSet **result_sets(void *result)
{
    return (pmValueSet **)((char *)result + offsetof(pmResult, vset));
}

HOT void result_set_head(void *result, enum resolution resolution, time_t sec, long nsec, int sets)
{
    if (resolution == NANOSECONDS) {
        pmHighResResult *fine = result;
        fine->timestamp = (struct timespec){ sec, nsec };
        fine->numpmid = sets;
    } else {
        pmResult *coarse = result;
        coarse->timestamp = (struct timeval){ sec, (uint32_t)nsec / NSEC_PER_USEC };
        coarse->numpmid = sets;
    }
}

#endif
