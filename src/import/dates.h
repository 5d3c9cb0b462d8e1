/* dates.h - dates and times of day as programs and spreadsheets write them. */
#ifndef KTRACE_IMPORT_DATES_H
#define KTRACE_IMPORT_DATES_H

#include "import/text.h"

#include <time.h>

enum date_order { DATE_ANY_ORDER, DATE_DMY, DATE_MDY, DATE_YMD };

enum date_result {
    DATE_WRONG,
    DATE_READ,
    DATE_TIME_OF_DAY, /* there was no date, so the time counts from the first midnight */
    DATE_AMBIGUOUS,   /* as 01/02/2026 is, until order is set */
};

struct dates { /* set order, and leave the rest zero */
    enum date_order order;
    enum date_order shown; /* by the last date that could be read in only one order */
    uint64_t latest;       /* of times of day, to tell when midnight has passed */
    struct {
        int64_t key;
        time_t second;
    } minute; /* the last, as the C library is slow to convert one */
};

/* A time with no zone is local.  The result is in nanoseconds since the epoch. */
enum date_result dates_read(struct dates *dates, struct text text, uint64_t *nsec);
/* The nanoseconds in "ms", "msec", "milliseconds" and so on, in either case; or 0. */
uint64_t dates_unit(struct text name);

#endif
