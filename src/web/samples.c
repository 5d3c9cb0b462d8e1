#include "web/samples.h"

static void skip_breaks(struct line *line)
{
    while (line->next < line->past && !line->points[line->next].was_read)
        line->next++;
}

static int describe_instances(const struct graph *graph, uint64_t nsec, struct pmev_writer *writer,
                              struct why *why)
{
    int instances[GRAPH_LINES_MAX];
    char *names[GRAPH_LINES_MAX];

    for (size_t i = 0; i < graph->nlines; i++) {
        instances[i] = graph->lines[i].instance;
        names[i] = graph->lines[i].name;
    }
    return pmev_writer_instances(writer, nsec, graph->desc.indom, (int)graph->nlines, instances,
                                 names, why_text(why));
}

/* Metrics that share an instance domain may not have seen the same instances. */
static const struct graph *fullest_like(const struct graphs *graphs, const struct graph *graph)
{
    for (const struct graph *each = graphs->list; each < graphs->list + graphs->count; each++)
        if (each->desc.indom == graph->desc.indom && each->nlines >= graph->nlines)
            graph = each;
    return graph;
}

int samples_start(struct graphs *graphs, struct period period, struct recorder *recorder,
                  struct why *why)
{
    struct pmev_writer *writer = recorder_writer(recorder);
    int code = 0;

    for (struct graph *graph = graphs->list; graph < graphs->list + graphs->count; graph++) {
        for (struct line *line = graph->lines; line < graph->lines + graph->nlines; line++) {
            line->next = line_first_point(line, period.from);
            line->past = line_first_point(line, period.to) + 2;
            line->past = line->past < line->count ? line->past : line->count;
            if (line->count && (line->points[line->count - 1].nsec < period.from ||
                                line->points[0].nsec >= period.to))
                line->past = 0;
            skip_breaks(line);
        }
    }
    uint64_t first = samples_next(graphs);
    for (size_t i = 0; i < graphs->count && first != UINT64_MAX && code >= 0; i++) {
        const struct graph *graph = &graphs->list[i];

        code = pmev_writer_metric(
            writer, &(struct pmev_metric){ .name = graph->metric, .desc = graph->desc },
            why_text(why));
        if (code >= 0 && graph->desc.indom != PM_INDOM_NULL && graph->nlines &&
            fullest_like(graphs, graph) == graph)
            code = describe_instances(graph, first, writer, why);
    }
    return code;
}

uint64_t samples_next(const struct graphs *graphs)
{
    uint64_t nsec = UINT64_MAX;

    for (const struct graph *graph = graphs->list; graph < graphs->list + graphs->count; graph++)
        for (const struct line *line = graph->lines; line < graph->lines + graph->nlines; line++)
            if (line->next < line->past && line->points[line->next].nsec < nsec)
                nsec = line->points[line->next].nsec;
    return nsec;
}

static void free_set(pmValueSet *set)
{
    for (int i = 0; set && set->valfmt != PM_VAL_INSITU && i < set->numval; i++)
        free(set->vlist[i].value.pval);
    free(set);
}

/* Returns the value's format, or an error. */
static int put_value(const pmAtomValue *atom, int type, pmValue *value)
{
    size_t size = type == PM_TYPE_FLOAT ? sizeof(float) : sizeof(uint64_t);

    if (type == PM_TYPE_32 || type == PM_TYPE_U32) {
        value->value.lval = atom->l;
        return PM_VAL_INSITU;
    }
    char *block = calloc(1, PM_VAL_HDR_SIZE + sizeof(uint64_t));
    if (!block)
        return -ENOMEM;
    memcpy(block + PM_VAL_HDR_SIZE, atom, size);
    value->value.pval = (pmValueBlock *)(void *)block;
    value->value.pval->vtype = (unsigned)type;
    value->value.pval->vlen = PM_VAL_HDR_SIZE + size;
    return PM_VAL_DPTR;
}

/* Returns NULL if there is no memory. */
static pmValueSet *take_set(struct graph *graph, uint64_t nsec)
{
    pmValueSet *set = calloc(1, sizeof(*set) + graph->nlines * sizeof(pmValue));
    pmValue *value = set ? set->vlist : NULL;

    for (struct line *line = graph->lines; set && line < graph->lines + graph->nlines; line++) {
        if (line->next >= line->past || line->points[line->next].nsec != nsec)
            continue;
        int format = put_value(&line->points[line->next++].read, graph->desc.type, value);
        if (format < 0) {
            free_set(set);
            return NULL;
        }
        value++->inst = line->instance;
        set->valfmt = format;
        set->numval++;
        skip_breaks(line);
    }
    if (set)
        set->pmid = graph->desc.pmid;
    return set;
}

int samples_write_next(struct graphs *graphs, struct recorder *recorder, struct why *why)
{
    pmValueSet *sets[GRAPHS_MAX];
    struct pmev_result result = { .nsec = samples_next(graphs), .sets = sets };
    int code = 0;

    for (size_t i = 0; i < graphs->count && code == 0; i++) {
        pmValueSet *set = take_set(&graphs->list[i], result.nsec);

        if (!set)
            code = why_no_memory(why);
        else if (set->numval > 0)
            sets[result.count++] = set;
        else
            free_set(set);
    }
    if (code == 0)
        code = recorder_sample(recorder, &result, why);
    for (int i = 0; i < result.count; i++)
        free_set(sets[i]);
    return code;
}
