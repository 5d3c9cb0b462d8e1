#include "web/graphs.h"

#include "base/by_address.h"
#include "web/json.h"

#include <inttypes.h>
#include <math.h>

#define UNITS_TEXT_MAX 128

static struct graph *find(struct graphs *graphs, const char *metric)
{
    for (size_t i = 0; i < graphs->count; i++)
        if (strcmp(graphs->list[i].metric, metric) == 0)
            return &graphs->list[i];
    return NULL;
}

int graphs_add(struct graphs *graphs, const char *metric, const pmDesc *desc, struct why *why)
{
    if (find(graphs, metric))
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
    struct graph *graph = find(graphs, metric);

    if (!graph)
        return;
    for (size_t i = 0; i < graph->nlines; i++) {
        free(graph->lines[i].name);
        free(graph->lines[i].points);
    }
    free(graph->metric);
    memmove(graph, graph + 1, (size_t)(graphs->list + --graphs->count - graph) * sizeof(*graph));
}

void graphs_clear(struct graphs *graphs)
{
    while (graphs->count > 0)
        graphs_remove(graphs, graphs->list[0].metric);
}

static int append(const struct graphs *graphs, struct line *line, struct point point)
{
    if (line->count >= graphs->points_max) {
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

/* A point of NAN breaks the line. */
static int extend(const struct graphs *graphs, const pmDesc *desc, struct line *line,
                  struct point point)
{
    struct point before = line->previous;

    if (point.nsec <= before.nsec ||
        (line->count && point.nsec <= line->points[line->count - 1].nsec))
        return 0;
    line->previous = isfinite(point.value) ? point : (struct point){ 0 };
    if (!before.nsec && (desc->sem == PM_SEM_COUNTER || !isfinite(point.value)))
        return 0;
    if (desc->sem == PM_SEM_COUNTER)
        point.value = point.value >= before.value
                          ? (point.value - before.value) * 1e9 / (double)(point.nsec - before.nsec)
                          : NAN;
    point.value = isfinite(point.value) ? point.value : NAN;
    return append(graphs, line, point);
}

static struct line *line_for(const struct graphs *graphs, struct graph *graph, int instance,
                             uint64_t nsec)
{
    struct line *line = graph->lines;

    while (line < graph->lines + graph->nlines && line->instance != instance)
        line++;
    if (line == graph->lines + GRAPH_LINES_MAX)
        return NULL;
    if (line == graph->lines + graph->nlines) {
        graph->nlines++;
        line->instance = instance;
        if (graph->desc.indom != PM_INDOM_NULL)
            line->name = graphs->instance_name(graphs->context, graph->desc.indom, instance, nsec);
    }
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
        struct line *line = line_for(graphs, graph, values->vlist[i].inst, nsec);

        if (line &&
            pmExtractValue(values->valfmt, &values->vlist[i], graph->desc.type, &read,
                           PM_TYPE_DOUBLE) >= 0 &&
            pmConvScale(PM_TYPE_DOUBLE, &read, &graph->desc.units, &plain, &units) >= 0)
            code = extend(graphs, &graph->desc, line, (struct point){ nsec, plain.d });
    }
    return code;
}

int graphs_take(struct graphs *graphs, uint64_t nsec, pmValueSet *const *sets, int count)
{
    int code = 0;

    for (struct graph *graph = graphs->list; graph < graphs->list + graphs->count; graph++) {
        for (size_t i = 0; count == 0 && i < graph->nlines && code == 0; i++)
            code = extend(graphs, &graph->desc, &graph->lines[i], (struct point){ nsec, NAN });
        for (int i = 0; i < count && code == 0; i++)
            if (sets[i]->pmid == graph->desc.pmid)
                code = take_values(graphs, graph, nsec, sets[i]);
    }
    return code;
}

/* The last point before the view, or else the first. */
static size_t first_point(const struct line *line, uint64_t nsec)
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

static void write_line(const struct line *line, const struct view *view, struct output *out)
{
    const struct point *points = line->points;

    output_print(out, "{");
    json_text(out, "name", line->name ? line->name : "");
    output_print(out, "\"points\":[");
    for (size_t i = first_point(line, view->period.from); i < line->count;) {
        double x = pixel_of(view, points[i].nsec), least = points[i].value, most = least;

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

void graphs_write(const struct graphs *graphs, const struct view *view, struct output *out)
{
    char text[UNITS_TEXT_MAX];

    output_print(out, "\"charts\":[");
    for (const struct graph *graph = graphs->list; graph < graphs->list + graphs->count; graph++) {
        pmUnits units = plain_units(graph->desc.units);

        output_print(out, "{\"rate\":%s,\"instances\":%d,",
                     graph->desc.sem == PM_SEM_COUNTER ? "true" : "false", graph->instances);
        json_text(out, "metric", graph->metric);
        json_text(out, "units", pmUnitsStr_r(&units, text, sizeof(text)));
        output_print(out, "\"lines\":[");
        for (size_t i = 0; i < graph->nlines; i++)
            write_line(&graph->lines[i], view, out);
        json_close(out, ']');
        json_close(out, '}');
    }
    json_close(out, ']');
}
