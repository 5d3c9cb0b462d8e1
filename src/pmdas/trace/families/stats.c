/* trace.stats.NAME.*: a definition's table, as ordinary numeric metrics. */
#include "engine/stats/summary_records.h"
#include "pmdas/trace/definitions/definitions.h"
#include "pmdas/trace/families/shared.h"
#include "schema/names.h"

#include <errno.h>
#include <inttypes.h>
#include <pcp/pmda.h>

/* A key's buckets are numbered after it.  The first takes all that is below zero. */
enum {
    MISSED = SPEC_COLUMNS_MAX, /* the leaves before this are the columns */
    TOTAL,
    LEAVES,
    BOUND_BITS = 31 - ROW_NUMBER_BITS,
    FIRST_BOUND = HISTOGRAM_ZERO - 1,
    NO_BOUND = HISTOGRAM_BUCKETS,
    /* All of pmcd waits while they are listed.  A table of the default size never has this many. */
    BUCKETS_MAX = 300000,
};

struct leaf {
    const char *name; /* NULL if it is the column's */
    int sem;
    bool counts; /* events, rather than being in the value's units */
    const char *summary;
};

static const struct leaf figures[] = {
    [SPEC_FIGURE_COUNT] = { NULL, PM_SEM_COUNTER, true, "events counted" },
    [SPEC_FIGURE_SUM] = { NULL, PM_SEM_COUNTER, false, "the sum of the values" },
    [SPEC_FIGURE_AVG] = { NULL, PM_SEM_INSTANT, false, "the mean of the values" },
    [SPEC_FIGURE_MIN] = { NULL, PM_SEM_INSTANT, false, "the least recent value" },
    [SPEC_FIGURE_MAX] = { NULL, PM_SEM_INSTANT, false, "the greatest recent value" },
    [SPEC_FIGURE_PERCENTILE] = { NULL, PM_SEM_INSTANT, false,
                                 "a percentile of the recent values, within 2%" },
    [SPEC_FIGURE_BUCKETS] = { "bucket", PM_SEM_COUNTER, true,
                              "events with a value up to the bound le" },
};

static const struct leaf totals_leaves[] = {
    { "missed", PM_SEM_COUNTER, true, "events lost before they could be counted" },
    { "total", PM_SEM_COUNTER, true, "events counted, under all keys" },
};

/* One value of a metric. */
struct cell {
    const struct summary_shape *shape; /* this and row are NULL while the table is not running */
    const struct summary_row *row;
    struct row_name name;
    unsigned bound; /* the last bucket that it takes in, or 0 if it is not a bucket */
    uint64_t below; /* the events up to that */
};

typedef int cell_fn(void *context, const struct cell *cell);

/* For a visit to instances or labels. */
struct forwarding {
    metrics_instance_fn *visit;
    void *context;
};

static const struct leaf *leaf_at(const struct definition *definition, unsigned leaf)
{
    return leaf < MISSED ? &figures[definition->traits.columns[leaf].figure]
                         : &totals_leaves[leaf - MISSED];
}

static const char *leaf_name(const struct definition *definition, unsigned leaf)
{
    return leaf_at(definition, leaf)->name ?: definition->traits.columns[leaf].name;
}

static bool has_leaf(const struct definition *definition, unsigned leaf)
{
    return definition->traits.kind == SPEC_TABLE &&
           (leaf == MISSED || (leaf == TOTAL && definition->traits.keyed) ||
            leaf < definition->traits.ncolumns);
}

/* LEAVES if there is none. */
static unsigned find_leaf(const struct definition *definition, const char *metric)
{
    unsigned leaf = 0;

    while (leaf < LEAVES && (!has_leaf(definition, leaf) ||
                             strcmp(strrchr(metric, '.') + 1, leaf_name(definition, leaf)) != 0))
        leaf++;
    return leaf;
}

static unsigned leaf_of(const struct metric *metric)
{
    return find_leaf(metric->definition, metric->name);
}

static bool is_buckets(const struct metric *metric)
{
    return leaf_at(metric->definition, leaf_of(metric)) == &figures[SPEC_FIGURE_BUCKETS];
}

/* pmrep cannot show the raw value of a counter that has no units. */
static pmUnits units_of(const struct leaf *leaf, pmUnits value)
{
    if (leaf->counts || (leaf->sem == PM_SEM_COUNTER && !value.dimTime && !value.dimSpace))
        return (pmUnits)PMDA_PMUNITS(0, 0, 1, 0, 0, PM_COUNT_ONE);
    return value;
}

static int describe(const struct request *request, struct metric *metric)
{
    const char *rest = names_after(metric->name, NAMES_STATS);
    char name[NAMES_SIZE];

    snprintf(name, sizeof(name), "%.*s", (int)strcspn(rest, "."), rest);
    const struct definition *definition = definitions_find(request->agent, name);
    if (!metrics_may_read(request->client, definition))
        return PM_ERR_PERMISSION;
    unsigned leaf = definition ? find_leaf(definition, metric->name) : LEAVES;
    if (leaf == LEAVES || rest + strlen(name) != strrchr(rest, '.'))
        return PM_ERR_NAME;
    const struct definition_traits *traits = &definition->traits;
    const struct leaf *kind = leaf_at(definition, leaf);
    metric->definition = definition;
    metric->desc.sem = kind->sem;
    metric->desc.type = kind->counts ? PM_TYPE_U64 : PM_TYPE_64;
    metric->desc.units =
        units_of(kind, traits->units[leaf < MISSED ? traits->columns[leaf].value : 0]);
    if (leaf >= MISSED || (!is_buckets(metric) && !traits->keyed))
        return 0;
    snprintf(name, sizeof(name), NAMES_STATS "%s.%s", definition->name,
             is_buckets(metric) ? kind->name : "count");
    return metrics_indom(request, name, &metric->desc.indom);
}

static void help(const struct metric *metric, bool one_line, char *text, size_t size)
{
    const struct definition *definition = metric->definition;

    snprintf(text, size, one_line ? "%s: %s" : "%s: %s, from:\n%s", definition->name,
             leaf_at(definition, leaf_of(metric))->summary, definition->spec);
}

static void walk(const struct request *request, metrics_name_fn *visit, void *context)
{
    char name[NAMES_SIZE];

    for (const struct definition *each = request->agent->definitions; each; each = each->next) {
        for (unsigned leaf = 0; leaf < LEAVES; leaf++) {
            if (!has_leaf(each, leaf) || !metrics_may_read(request->client, each))
                continue;
            snprintf(name, sizeof(name), NAMES_STATS "%s.%s", each->name, leaf_name(each, leaf));
            visit(context, name);
        }
    }
}

/* A table with keys always has its overflow row, so that its instance domain is never empty. */
static int visit_rows(const struct metric *metric, const struct shared_table *view, cell_fn *visit,
                      void *context)
{
    const struct summary *summary = view->summary;
    bool keyed = metric->definition->traits.keyed;
    struct cell cell = { .name = { 0, keyed ? ROW_NAMES_OVERFLOW : "" } };

    if (summary) {
        cell.shape = summary_shape(summary);
        cell.row = keyed ? summary_overflow(summary) : summary_row(summary, 0);
    }
    int code = visit(context, &cell);
    for (size_t i = 0; summary && keyed && i < view->names->count && code >= 0; i++) {
        cell.row = summary_row(summary, i);
        cell.name = row_names_at(view->names, i);
        code = visit(context, &cell);
    }
    return code;
}

/* Every key has the same bounds, so that they can be added up: those that any has used. */
struct bounds {
    unsigned first, last;
    cell_fn *visit;
    void *context;
};

static int widen_bounds(void *context, const struct cell *cell)
{
    struct bounds *bounds = context;

    for (unsigned i = 0; cell->row && i < HISTOGRAM_BUCKETS; i++) {
        unsigned bound = i > FIRST_BOUND ? i : FIRST_BOUND;
        /* The empty one below says where the lowest starts. */
        unsigned below = bound > HISTOGRAM_ZERO ? bound - 1 : bound;

        if (histogram_count(cell->row->measures->histogram, i) == 0)
            continue;
        bounds->first = below < bounds->first ? below : bounds->first;
        bounds->last = bound > bounds->last ? bound : bounds->last;
    }
    return 0;
}

static int visit_bounds(void *context, const struct cell *row)
{
    const struct bounds *bounds = context;
    struct cell cell = *row;
    int code = 0;

    for (cell.bound = 0; cell.bound <= NO_BOUND && code >= 0; cell.bound++) {
        if (cell.row && cell.bound < NO_BOUND)
            cell.below += histogram_count(cell.row->measures->histogram, cell.bound);
        if (cell.bound == NO_BOUND || (cell.bound >= bounds->first && cell.bound <= bounds->last))
            code = bounds->visit(bounds->context, &cell);
    }
    return code;
}

static int lock_table(const struct request *request, const struct metric *metric,
                      struct shared_table *view)
{
    struct shared *shared = shared_of_definition(request->agent, metric->definition);

    return shared ? shared_lock_table(request, shared, view) : -ENOMEM;
}

static int join(const struct request *request, const struct metric *metric)
{
    struct shared *shared = shared_of_definition(request->agent, metric->definition);
    struct why why;
    int code = shared ? shared_join(request, shared, &why) : why_no_memory(&why);

    return code < 0 ? client_refuse(request->agent, request->client, code, &why) : 0;
}

static int ready(const struct request *request, const struct metric *metric)
{
    return client_glances(request->client, metric->desc.pmid) ? 0 : join(request, metric);
}

static int visit_cells(const struct request *request, const struct metric *metric, cell_fn *visit,
                       void *context)
{
    struct bounds bounds = { NO_BOUND, 0, visit, context };
    struct shared_table view;
    int code = lock_table(request, metric, &view);

    if (code < 0)
        return code;
    if (!is_buckets(metric))
        return visit_rows(metric, &view, visit, context);
    visit_rows(metric, &view, widen_bounds, &bounds);
    if (bounds.first <= bounds.last &&
        (view.names->count + 1) * (bounds.last - bounds.first + 2) > BUCKETS_MAX)
        return PM_ERR_TOOBIG;
    return visit_rows(metric, &view, visit_bounds, &bounds);
}

static int instance_of(const struct cell *cell)
{
    if (!cell->bound)
        return cell->name.number;
    return cell->name.number << BOUND_BITS | (int)(cell->bound - FIRST_BOUND);
}

static const char *bound_text(const struct cell *cell, char text[KEY_NAME_SIZE])
{
    if (cell->bound == NO_BOUND)
        return "+Inf";
    snprintf(text, KEY_NAME_SIZE, cell->bound == FIRST_BOUND ? "%" PRId64 : "%" PRIu64,
             histogram_high(cell->bound));
    return text;
}

struct reading {
    struct values *values;
    unsigned leaf;
};

static int add_value(void *context, const struct cell *cell)
{
    const struct reading *reading = context;
    struct values *values = reading->values;
    uint64_t figure = cell->below;

    if (!cell->row ||
        (!cell->bound && !summary_figure(cell->shape, cell->row, reading->leaf, &figure)))
        return 0;
    return values_add_number(
        values, values->desc->indom == PM_INDOM_NULL ? (int)PM_IN_NULL : instance_of(cell), figure);
}

static int fetch(const struct request *request, const struct metric *metric, struct values *values)
{
    struct reading reading = { values, leaf_of(metric) };
    struct shared_table view;
    int code;

    if (reading.leaf < MISSED)
        return visit_cells(request, metric, add_value, &reading);
    if ((code = lock_table(request, metric, &view)) < 0 || !view.summary)
        return code;
    struct summary_totals totals = summary_totals(view.summary);
    return values_add_number(values, PM_IN_NULL,
                             reading.leaf == TOTAL ? totals.events : totals.lost);
}

static int relay_name(void *context, const struct cell *cell)
{
    const struct forwarding *relay = context;
    char name[ROW_NAME_SIZE + 2 * KEY_NAME_SIZE], bound[KEY_NAME_SIZE];

    if (cell->bound)
        snprintf(name, sizeof(name), "%s%sle=%s", cell->name.text, *cell->name.text ? "," : "",
                 bound_text(cell, bound));
    return relay->visit(relay->context, instance_of(cell), cell->bound ? name : cell->name.text);
}

static int instances(const struct request *request, const struct metric *metric,
                     metrics_instance_fn *visit, void *context)
{
    int code = request->client->walked ? 0 : join(request, metric);

    return code < 0
               ? code
               : visit_cells(request, metric, relay_name, &(struct forwarding){ visit, context });
}

static int relay_labels(void *context, const struct cell *cell)
{
    const struct forwarding *relay = context;
    char json[ROW_LABELS_SIZE + 2 * KEY_NAME_SIZE], bound[KEY_NAME_SIZE];

    if (!cell->row)
        return 0;
    json[0] = '{';
    row_labels(cell->shape, cell->row, json + 1);
    if (cell->bound)
        sprintf(strchr(json, '\0'), "\"le\":\"%s\",", bound_text(cell, bound));
    json[strlen(json) - 1] = '}';
    return relay->visit(relay->context, instance_of(cell), json);
}

static int labels(const struct request *request, const struct metric *metric,
                  metrics_instance_fn *visit, void *context)
{
    return visit_cells(request, metric, relay_labels, &(struct forwarding){ visit, context });
}

const struct family stats_family = {
    .prefix = NAMES_STATS,
    .describe = describe,
    .help = help,
    .walk = walk,
    .ready = ready,
    .fetch = fetch,
    .instances = instances,
    .labels = labels,
};
