/* choices.h - what the user says about files that do not say it themselves.  Zero is no choice. */
#ifndef KTRACE_IMPORT_CHOICES_H
#define KTRACE_IMPORT_CHOICES_H

#include "import/dates.h"
#include "import/numeral.h"

struct import_choices {
    const char *time, *duration, *probe; /* columns of a table; "" is none */
    uint64_t time_unit, duration_unit;   /* in nanoseconds */
    enum date_order date_order;
    enum numeral_style decimal;
    uint64_t clock_rate; /* ticks in a second, of a clock that counts cycles */
};

#endif
