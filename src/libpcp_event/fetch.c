/* fetch.c - libpcp's fetch calls, in which anonymous metrics succeed with no values. */
#include "anon.h"
#include "result.h"
#include "stock.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

static int stock_fetch(enum resolution resolution, int count, pmID *pmids, void **result)
{
    if (resolution == NANOSECONDS)
        return stock()->pmFetchHighRes(count, pmids, (pmHighResResult **)result);
    return stock()->pmFetchLowRes(count, pmids, (pmLowResResult **)result);
}

/* Steps the context on as any fetch does.  Every context has event.flags, but libpcp 6.0 frees
 * memory twice if it is fetched alone from an archive without interpolation. */
static int fetch_anything(pmHighResResult **result)
{
    const char *name = "event.flags";
    pmID flags;
    int status = pmFetchHighResArchive(result);

    if (status != PM_ERR_NOTARCHIVE && status != PM_ERR_MODE)
        return status;
    status = stock()->pmLookupName(1, &name, &flags);
    return status < 0 ? status : stock()->pmFetchHighRes(1, &flags, result);
}

static int fetch_time(struct timespec *time)
{
    pmHighResResult *result = NULL;

    if (pmWhichContext() < 0)
        return clock_gettime(CLOCK_REALTIME, time);
    int status = fetch_anything(&result);
    if (status >= 0) {
        *time = result->timestamp;
        stock()->pmFreeHighResResult(result);
    }
    return status;
}

/* Made of separate blocks, which is what libpcp's pmFreeResult() expects of a stranger. */
static int fetch_nothing(enum resolution resolution, int count, const pmID *pmids, void **out)
{
    struct timespec time = { 0 };
    int status = fetch_time(&time);

    if (status < 0)
        return status;
    void *result = malloc(result_size((size_t)count));
    if (!result)
        return -ENOMEM;
    pmValueSet **sets = result_sets(result);
    for (int i = 0; i < count; i++) {
        sets[i] = calloc(1, sizeof(*sets[i]));
        if (!sets[i]) {
            while (i > 0)
                free(sets[--i]);
            free(result);
            return -ENOMEM;
        }
        sets[i]->pmid = pmids[i];
    }
    result_set_head(result, resolution, time.tv_sec, time.tv_nsec, count);
    *out = result;
    return status;
}

/* An archive may hold values of an anonymous metric, as of any other. */
static bool source_has_any(int count, const pmID *pmids)
{
    pmDesc desc;

    for (int i = 0; i < count && pmWhichContext() >= 0; i++)
        if (stock()->pmLookupDesc(pmids[i], &desc) >= 0)
            return true;
    return false;
}

static void clear_errors(void *result)
{
    pmValueSet **sets = result_sets(result);

    for (int i = 0; i < result_count(result); i++)
        if (sets[i]->numval < 0 && anon_by_pmid(sets[i]->pmid))
            sets[i]->numval = 0;
}

static int fetch(enum resolution resolution, int count, pmID *pmids, void **result)
{
    int anonymous = 0;

    for (int i = 0; i < count; i++)
        anonymous += anon_by_pmid(pmids[i]) != NULL;
    if (anonymous > 0 && anonymous == count && !source_has_any(count, pmids))
        return fetch_nothing(resolution, count, pmids, result);

    int status = stock_fetch(resolution, count, pmids, result);
    if (anonymous > 0 && status >= 0)
        clear_errors(*result);
    return status;
}

int pmFetchLowRes(int count, pmID *pmids, pmLowResResult **result)
{
    return fetch(MICROSECONDS, count, pmids, (void **)result);
}

int pmFetchHighRes(int count, pmID *pmids, pmHighResResult **result)
{
    return fetch(NANOSECONDS, count, pmids, (void **)result);
}

#ifndef pmHighResFetch
int pmHighResFetch(int count, pmID *pmids, pmHighResResult **result)
{
    return fetch(NANOSECONDS, count, pmids, (void **)result);
}
#endif
