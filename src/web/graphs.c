#include "web/graphs.h"

#include "base/array.h"
#include "base/by_address.h"
#include "web/json.h"

#include <inttypes.h>
#include <math.h>

#define UNITS_TEXT_MAX 128

struct graph *graphs_find(struct graphs *graphs, const char *metric)
{
    for (size_t i = 0; i < graphs->count; i++)
        if (strcmp(graphs->list[i].metric, metric) == 0)
            return &graphs->list[i];
    return NULL;
}

int graphs_add(struct graphs *graphs, const char *metric, const pmDesc *desc, struct why *why)
{
    if (graphs_find(graphs, metric))
        return 0;
    if (desc->type < PM_TYPE_32 || desc->type > PM_TYPE_DOUBLE)
        return why_set(why, PM_ERR_TYPE, "%.200s is not a number, so it has no chart", metric);
    if (graphs->count == GRAPHS_MAX)
        return why_set(why, -E2BIG, "there is room for %d charts; remove one", GRAPHS_MAX);
    struct graph graph = { .metric = strdup(metric), .desc = *desc };
    if (!graph.metric)
        return why_no_memory(why);
    graphs->list[graphs->count++] = graph;
    return 0;
}

void graphs_remove(struct graphs *graphs, const char *metric)
{
    struct graph *graph = graphs_find(graphs, metric);

    if (!graph)
        return;
    for (size_t i = 0; i < graph->nlines; i++) {
        free(graph->lines[i].name);
        free(graph->lines[i].points);
    }
    free(graph->lines);
    free(graph->metric);
    memmove(graph, graph + 1, (size_t)(graphs->list + --graphs->count - graph) * sizeof(*graph));
}

void graphs_clear(struct graphs *graphs)
{
    while (graphs->count > 0)
        graphs_remove(graphs, graphs->list[0].metric);
}

static int append(const struct graphs *graphs, const struct graph *graph, struct line *line,
                  struct point point)
{
    if (line->count >= graphs->points_max / ((graph->nlines - 1) / GRAPH_LINES_SHOWN + 1)) {
        size_t kept = line->count / 2;
        memmove(line->points, line->points + line->count - kept, kept * sizeof(point));
        line->count = kept;
    }
    if (line->count == line->capacity) {
        struct point *points = reallocarray(line->points, 2 * line->count + 64, sizeof(point));
        if (!points)
            return -ENOMEM;
        line->points = points;
        line->capacity = 2 * line->count + 64;
    }
    line->points[line->count++] = point;
    return 0;
}

static int extend(const struct graphs *graphs, const struct graph *graph, struct line *line,
                  struct point point)
{
    struct point before = line->count ? line->points[line->count - 1] : (struct point){ 0 };
    double value = point.value;

    if (point.nsec <= before.nsec || (!point.was_read && !before.was_read))
        return 0;
    if (graph->desc.sem == PM_SEM_COUNTER)
        point.value = before.was_read && value >= line->previous
                          ? (value - line->previous) * 1e9 / (double)(point.nsec - before.nsec)
                          : NAN;
    line->previous = value;
    point.value = isfinite(point.value) ? point.value : NAN;
    return append(graphs, graph, line, point);
}

/* Breaks each line that has no value at that time. */
static int break_lines(const struct graphs *graphs, struct graph *graph, uint64_t nsec)
{
    int code = 0;

    for (size_t i = 0; i < graph->nlines && code == 0; i++)
        code =
            extend(graphs, graph, &graph->lines[i], (struct point){ .nsec = nsec, .value = NAN });
    return code;
}

/* Instances mostly come in the same order, so the search starts at a guess. */
static struct line *line_for(const struct graphs *graphs, struct graph *graph, int instance,
                             size_t guess, uint64_t nsec)
{
    for (size_t i = 0; i < graph->nlines; i++)
        if (graph->lines[(guess + i) % graph->nlines].instance == instance)
            return &graph->lines[(guess + i) % graph->nlines];
    struct line *lines =
        graph->nlines < GRAPH_LINES_MAX ? grow(graph->lines, graph->nlines, sizeof(*lines)) : NULL;
    if (!lines)
        return NULL;
    graph->lines = lines;
    struct line *line = &lines[graph->nlines];
    *line = (struct line){ .instance = instance };
    if (graph->desc.indom != PM_INDOM_NULL &&
        !(line->name = graphs->instance_name(graphs->context, graph->desc.indom, instance, nsec)) &&
        asprintf(&line->name, "%d", instance) < 0)
        return NULL;
    graph->nlines++;
    return line;
}

/* Sizes are shown in bytes and times in seconds, whatever scale they come in. */
static pmUnits plain_units(pmUnits units)
{
    units.scaleSpace = PM_SPACE_BYTE;
    units.scaleTime = units.dimTime ? PM_TIME_SEC : 0;
    units.scaleCount = 0;
    return units;
}

static int take_values(const struct graphs *graphs, struct graph *graph, uint64_t nsec,
                       const pmValueSet *values)
{
    pmUnits units = plain_units(graph->desc.units);
    pmAtomValue read, plain;
    int code = 0;

    graph->instances = values->numval > graph->instances ? values->numval : graph->instances;
    for (int i = 0; i < values->numval && code == 0; i++) {
        struct line *line = line_for(graphs, graph, values->vlist[i].inst, (size_t)i, nsec);

        if (line &&
            pmExtractValue(values->valfmt, &values->vlist[i], graph->desc.type, &read,
                           PM_TYPE_DOUBLE) >= 0 &&
            pmConvScale(PM_TYPE_DOUBLE, &read, &graph->desc.units, &plain, &units) >= 0)
            code = extend(graphs, graph, line, (struct point){ nsec, plain.d, read, true });
    }
    graph->error = values->numval < 0 ? values->numval : 0;
    return code < 0 ? code : break_lines(graphs, graph, nsec);
}

int graphs_take(struct graphs *graphs, uint64_t nsec, pmValueSet *const *sets, int count)
{
    int code = 0;

    for (struct graph *graph = graphs->list; graph < graphs->list + graphs->count; graph++) {
        if (count == 0 && code == 0)
            code = break_lines(graphs, graph, nsec);
        for (int i = 0; i < count && code == 0; i++)
            if (sets[i]->pmid == graph->desc.pmid)
                code = take_values(graphs, graph, nsec, sets[i]);
    }
    return code;
}

size_t line_first_point(const struct line *line, uint64_t nsec)
{
    size_t before = count_up_to(nsec - 1, line->points, line->count, sizeof(struct point),
                                offsetof(struct point, nsec));

    return before > 0 && nsec > 0 ? before - 1 : 0;
}

/* Not view_place(): a line must slope towards where its next point really is. */
static double pixel_of(const struct view *view, uint64_t nsec)
{
    return (double)(int64_t)(nsec - view->period.from) * view->width /
           (double)(view->period.to - view->period.from);
}

/* A rate is level across the time that it measures, which ends at its point. */
static void write_line(const struct line *line, bool is_rate, const struct view *view,
                       struct output *out)
{
    const struct point *points = line->points;
    size_t first = line_first_point(line, view->period.from);

    output_print(out, "{");
    json_text(out, "name", line->name ? line->name : "");
    output_print(out, "\"points\":[");
    for (size_t i = first + is_rate; i < line->count;) {
        double x = pixel_of(view, points[i].nsec), least = points[i].value, most = least;

        if (is_rate && !isnan(least))
            output_print(out, "[%.0f,%.6g,%.6g],", pixel_of(view, points[i - 1].nsec) * VIEW_UNITS,
                         least, most);
        for (i++; i < line->count && pixel_of(view, points[i].nsec) < x + 1; i++) {
            least = fmin(least, points[i].value);
            most = fmax(most, points[i].value);
        }
        if (!isnan(least))
            output_print(out, "[%.0f,%.6g,%.6g],", x * VIEW_UNITS, least, most);
        if (isnan(points[i - 1].value))
            output_print(out, "null,");
        if (x > view->width)
            break;
    }
    json_close(out, ']');
    json_close(out, '}');
}

static double peak_of(const struct line *line, const struct view *view)
{
    double peak = -INFINITY;

    for (size_t i = line_first_point(line, view->period.from); i < line->count; i++) {
        peak = fmax(peak, line->points[i].value);
        if (line->points[i].nsec >= view->period.to)
            break;
    }
    return peak;
}

/* Marks those that were chosen, or else the few that go highest.  Returns whether any was chosen.
 */
static bool pick_lines(const struct graph *graph, const struct view *view,
                       bool shown[GRAPH_LINES_MAX])
{
    double peaks[GRAPH_LINES_MAX];
    bool has_choice = false, all_fit = graph->nlines <= GRAPH_LINES_SHOWN;

    for (size_t i = 0; i < graph->nlines; i++)
        has_choice |= graph->lines[i].is_chosen;
    for (size_t i = 0; i < graph->nlines; i++) {
        shown[i] = has_choice ? graph->lines[i].is_chosen : all_fit;
        peaks[i] = has_choice || all_fit ? 0 : peak_of(&graph->lines[i], view);
    }
    for (int picked = 0; !has_choice && !all_fit && picked < GRAPH_LINES_SHOWN; picked++) {
        size_t best = SIZE_MAX;

        for (size_t i = 0; i < graph->nlines; i++)
            if (!shown[i] && (best == SIZE_MAX || peaks[i] > peaks[best]))
                best = i;
        shown[best] = true;
    }
    return has_choice;
}

void graphs_write(const struct graphs *graphs, const struct view *view, struct output *out)
{
    char text[UNITS_TEXT_MAX];
    bool shown[GRAPH_LINES_MAX];

    output_print(out, "\"charts\":[");
    for (const struct graph *graph = graphs->list; graph < graphs->list + graphs->count; graph++) {
        pmUnits units = plain_units(graph->desc.units);

        output_print(out, "{\"rate\":%s,\"instances\":%d,",
                     graph->desc.sem == PM_SEM_COUNTER ? "true" : "false", graph->instances);
        json_text(out, "metric", graph->metric);
        json_text(out, "units", pmUnitsStr_r(&units, text, sizeof(text)));
        json_text(out, "error", graph->error ? pmErrStr(graph->error) : "");
        output_print(out, "\"chosen\":%s,\"lines\":[",
                     pick_lines(graph, view, shown) ? "true" : "false");
        for (size_t i = 0; i < graph->nlines; i++)
            if (shown[i])
                write_line(&graph->lines[i], graph->desc.sem == PM_SEM_COUNTER, view, out);
        json_close(out, ']');
        json_close(out, '}');
    }
    json_close(out, ']');
}
