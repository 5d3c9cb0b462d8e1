#include "engine/stats/measure.h"

#include <stdlib.h>
#include <string.h>

enum { PARTS = MEASURE_STEPS + 1, USUAL_BUCKETS = 8 };

bool measure_init(struct measure *measure, const struct summary_value *value, bool windowed)
{
    *measure = (struct measure){ 0 };
    if (!value->has_extremes)
        return true;
    return (measure->histogram = histogram_new(value->is_signed)) &&
           (!windowed || (measure->recent = (struct histogram **)calloc(PARTS, sizeof(void *))));
}

void measure_clear(struct measure *measure)
{
    histogram_free(measure->histogram);
    for (size_t i = 0; measure->recent && i < PARTS; i++)
        histogram_free(measure->recent[i]);
    free((void *)measure->recent);
}

void measure_reset(struct measure *measure)
{
    measure->sum = 0;
    if (measure->histogram)
        histogram_reset(measure->histogram);
}

size_t measure_bytes(const struct summary_value *value, bool windowed)
{
    size_t each = histogram_bytes(value->has_histogram ? USUAL_BUCKETS : 0);

    return sizeof(struct measure) + (value->has_extremes ? each : 0) * (windowed ? 1 + PARTS : 1);
}

/* Returns false if there is a window, and no memory for this step of it. */
static bool begin_step(struct measure *measure, const struct summary_value *value)
{
    return !measure->recent || measure->recent[0] ||
           (measure->recent[0] = histogram_new(value->is_signed));
}

bool measure_add_to_histograms(struct measure *measure, const struct summary_value *value,
                               uint64_t number, uint64_t copies)
{
    if (!value->has_histogram)
        return measure_merge(measure, value,
                             &(struct measure_counted){ .least = number, .greatest = number });
    return begin_step(measure, value) &&
           (!measure->recent || histogram_add_copies(measure->recent[0], number, copies)) &&
           histogram_add_copies(measure->histogram, number, copies);
}

static bool merge_into(struct histogram *histogram, const struct summary_value *value,
                       const struct measure_counted *counted)
{
    return histogram_merge(histogram, counted->cells, value->has_histogram ? counted->ncells : 0,
                           counted->least, counted->greatest);
}

bool measure_merge(struct measure *measure, const struct summary_value *value,
                   const struct measure_counted *counted)
{
    if (measure->histogram &&
        !(begin_step(measure, value) &&
          (!measure->recent || merge_into(measure->recent[0], value, counted)) &&
          merge_into(measure->histogram, value, counted)))
        return false;
    measure->sum += counted->sum;
    return true;
}

void measure_step(struct measure *measure)
{
    if (!measure->recent)
        return;
    histogram_free(measure->recent[MEASURE_STEPS]);
    memmove((void *)(measure->recent + 1), (void *)measure->recent, MEASURE_STEPS * sizeof(void *));
    measure->recent[0] = NULL;
}

bool measure_figure(const struct measure *measure, const struct summary_value *value,
                    const struct spec_column *column, uint64_t count, uint64_t *figure)
{
    unsigned permille = column->figure == SPEC_FIGURE_MAX ? 1000 : column->permille;

    *figure = column->figure == SPEC_FIGURE_SUM ? measure->sum : 0;
    if (column->figure == SPEC_FIGURE_SUM || count == 0)
        return column->figure == SPEC_FIGURE_SUM;
    if (column->figure != SPEC_FIGURE_AVG)
        return histogram_quantile(measure->recent ? measure->recent : &measure->histogram,
                                  measure->recent ? PARTS : 1, permille, figure);
    *figure = value->is_signed ? (uint64_t)((int64_t)measure->sum / (int64_t)count)
                               : measure->sum / count;
    return true;
}
