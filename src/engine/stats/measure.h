/* measure.h - what one row of a table knows about one field's values.  Not thread-safe. */
#ifndef KTRACE_ENGINE_STATS_MEASURE_H
#define KTRACE_ENGINE_STATS_MEASURE_H

#include "engine/stats/histogram.h"
#include "engine/stats/summary_shape.h"

/* A window is this many whole steps, and the step that is going on. */
#define MEASURE_STEPS 6

/* Values that a source has counted. */
struct measure_counted {
    uint64_t sum;
    uint64_t least, greatest;           /* if the value has_extremes */
    const struct histogram_cell *cells; /* if it has_histogram; one count for each event */
    size_t ncells;
};

struct measure {
    uint64_t sum; /* modulo 2^64 */
    /* NULL unless the value has_extremes.  It has cells only if the value has_histogram. */
    struct histogram *histogram;
    struct histogram **recent; /* the window's steps, newest first, or NULL; any may be NULL */
};

/* Clear it even if this returns false, for want of memory. */
bool measure_init(struct measure *measure, const struct summary_value *value, bool windowed);
void measure_clear(struct measure *measure);
/* Forgets all values.  It has no window. */
void measure_reset(struct measure *measure);
/* About how much memory one comes to take. */
size_t measure_bytes(const struct summary_value *value, bool windowed);

/* These return false if there is no memory. */
bool measure_add_to_histograms(struct measure *measure, const struct summary_value *value,
                               uint64_t number, uint64_t copies);
bool measure_merge(struct measure *measure, const struct summary_value *value,
                   const struct measure_counted *counted);

static inline bool measure_add(struct measure *measure, const struct summary_value *value,
                               uint64_t number, uint64_t copies)
{
    bool is_usual = value->has_histogram && !measure->recent;

    if (is_usual ? !histogram_add_copies(measure->histogram, number, copies)
                 : measure->histogram && !measure_add_to_histograms(measure, value, number, copies))
        return false;
    measure->sum += number * copies;
    return true;
}

/* Starts a new step of the window, and forgets the oldest. */
void measure_step(struct measure *measure);
/* Gives a figure of count values.  The least, greatest and percentiles are those of the window, if
 * there is one.  Returns false, and gives 0, if the figure has no values to be of. */
bool measure_figure(const struct measure *measure, const struct summary_value *value,
                    const struct spec_column *column, uint64_t count, uint64_t *figure);

#endif
