/* versions.h - one set of names for PCP 6 and PCP 7.
 * PCP 7 gave pmResult and its calls a time in nanoseconds, and kept the HighRes names as macros
 * for them.  The result in microseconds, which agents and unpacked records still use, got "_v2".
 * PMAPI_VERSION=2 does not help: its macros make the HighRes names mean microseconds too. */
#ifndef PCP_EVENT_VERSIONS_H
#define PCP_EVENT_VERSIONS_H

#include <pcp/pmapi.h>
#include <stdint.h>

#ifdef PMAPI_VERSION_4
#if PMAPI_VERSION != PMAPI_VERSION_4
#error "with PCP 7, build with the default PMAPI_VERSION, 4"
#endif
#define pmLowResResult pmResult_v2
#define pmFetchLowRes pmFetch_v2
#define pmFreeLowResResult pmFreeResult_v2
#define pmFreeLowResValues __pmFreeResultValues_v2
#define pmFreeHighResResult pmFreeResult
#define RESULT_FRACTION_NSEC(result) ((result)->timestamp.tv_nsec)
#else
#define pmLowResResult pmResult
#define pmFetchLowRes pmFetch
#define pmFreeLowResResult pmFreeResult
#define pmFreeLowResValues __pmFreeResultValues
#define RESULT_FRACTION_NSEC(result) ((result)->timestamp.tv_usec * 1000)
#endif

static inline uint64_t result_nsec(const pmResult *result)
{
    return (uint64_t)result->timestamp.tv_sec * 1000000000 + (uint64_t)RESULT_FRACTION_NSEC(result);
}

#endif
