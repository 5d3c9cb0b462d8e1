/* trace.objects.COLLECTION.{format,filter,dump,stats,events}.  A context has one stream for each
 * collection, that of its dump, and the filter is that stream's spec. */
#include "pmdas/trace/stream.h"
#include "schema/names.h"
#include "source/objects/collection.h"
#include "source/tracefs/tracepoints.h"

#include <errno.h>

#define NAMES_OBJECTS "trace.objects."
#define BASE_SIZE 64

enum leaf { FORMAT, FILTER, DUMP, STATS, EVENTS, LEAVES };

static const struct {
    const char *name;
    int type;
    const char *summary, *detail; /* the collection's summary follows the first */
} leaves[LEAVES] = {
    [FORMAT] = { "format", PM_TYPE_STRING, "the fields of",
                 "A line for each field: its name, its type and its meaning." },
    [FILTER] = { "filter", PM_TYPE_STRING, "this context's filter on",
                 "Store a predicate here, or in dump or stats, to narrow both for this context." },
    [DUMP] = { "dump", PM_TYPE_EVENT, "a record for each of the matching",
               "A record for each matching object, over as many fetches as it takes, and then\n"
               "one whose probe is " RECORD_DUMP_END ".  A store starts another dump." },
    [STATS] = { "stats", PM_TYPE_U64, "histograms of the matching",
                "How many objects match, in all and by the values of some fields.  A fetch starts\n"
                "a new count and gives the last that has finished." },
    [EVENTS] = { "events", PM_TYPE_STRING, "the tracepoints related to",
                 "A clause for each related tracepoint of this kernel.  Put an object's value in\n"
                 "place of each $FIELD to trace that object." },
};

struct place {
    const struct collection *collection; /* NULL if the name is not one of ours */
    enum leaf leaf;
};

static struct place place_of(const char *name)
{
    const char *rest = names_after(name, NAMES_OBJECTS), *dot = strchrnul(rest, '.');

    for (enum leaf leaf = 0; *dot && leaf < LEAVES; leaf++)
        if (strcmp(dot + 1, leaves[leaf].name) == 0)
            return (struct place){ collection_find(rest, (size_t)(dot - rest)), leaf };
    return (struct place){ 0 };
}

static const char *name_of(struct place place, char name[NAMES_SIZE])
{
    snprintf(name, NAMES_SIZE, NAMES_OBJECTS "%s.%s", place.collection->name,
             leaves[place.leaf].name);
    return name;
}

static int describe(const struct request *request, struct metric *metric)
{
    struct place place = place_of(metric->name);

    if (!place.collection)
        return PM_ERR_NAME;
    metric->readable = metrics_may_read(request->client, NULL);
    metric->desc.type = leaves[place.leaf].type;
    if (place.leaf != STATS)
        return 0;
    metric->desc.units.dimCount = 1;
    return metrics_indom(request, metric->name, &metric->desc.indom);
}

static void help(const struct metric *metric, bool one_line, char *text, size_t size)
{
    struct place place = place_of(metric->name);

    if (one_line)
        snprintf(text, size, "%s %s", leaves[place.leaf].summary, place.collection->summary);
    else
        snprintf(text, size, "%s\nSee ktrace-objects(7).", leaves[place.leaf].detail);
}

static void walk(const struct request *request, metrics_name_fn *visit, void *context)
{
    char name[NAMES_SIZE];
    struct place place;

    (void)request;
    for (size_t i = 0; (place.collection = collection_at(i)); i++)
        for (place.leaf = 0; place.leaf < LEAVES; place.leaf++)
            visit(context, name_of(place, name));
}

/* The dump metric of the same collection, which borrows base. */
static int find_dump(const struct request *request, const struct metric *metric,
                     struct metric *dump, char base[BASE_SIZE])
{
    struct place place = { place_of(metric->name).collection, DUMP };
    char name[NAMES_SIZE];
    pmID pmid;
    int code = metrics_resolve(request, name_of(place, name), &pmid);

    if (code < 0 || (code = metrics_find(request, pmid, dump)) < 0)
        return code;
    snprintf(base, BASE_SIZE, SPEC_OBJECTS_PREFIX "%s", place.collection->name);
    dump->base = base;
    return 0;
}

static int store(const struct request *request, const struct metric *metric, const char *text,
                 struct why *why)
{
    enum leaf leaf = place_of(metric->name).leaf;
    struct metric dump;
    char base[BASE_SIZE];

    if (leaf == FORMAT || leaf == EVENTS)
        return why_set(why, PM_ERR_PERMISSION, "%s can only be read", metric->name);
    int code = find_dump(request, metric, &dump, base);
    return code < 0 ? why_set(why, code, "%s", pmErrStr(code))
                    : stream_store(request, &dump, text, why);
}

static void write_format(FILE *out, const struct collection *collection)
{
    for (size_t i = 0; i < collection->nfields; i++) {
        const struct collection_field *each = &collection->fields[i];

        fprintf(out, "%-13s %-6s %s", each->field.name,
                each->field.kind == PMEV_INTEGER ? each->field.declared : "string", each->meaning);
        for (size_t j = 0; each->breakdown == BREAKDOWN_WORDS && each->words[j]; j++)
            fprintf(out, "%s%s", j ? ", " : ": ", each->words[j]);
        fputc('\n', out);
    }
}

static void write_events(FILE *out, const struct collection *collection)
{
    for (const struct collection_event *event = collection->events; event->tracepoint; event++)
        if (tracepoints_exists(event->tracepoint))
            fprintf(out, "%s if %s\n", event->tracepoint, event->predicate);
}

static int add_description(struct values *values, struct place place)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return -ENOMEM;
    (place.leaf == FORMAT ? write_format : write_events)(out, place.collection);
    int code = fclose(out) == 0 ? values_add_text(values, PM_IN_NULL, text) : -ENOMEM;
    free(text);
    return code;
}

struct census_values {
    const struct census *census;
    struct values *values;
};

static int add_bucket(void *context, int bucket, const char *name)
{
    const struct census_values *each = context;

    (void)name;
    return values_add_number(each->values, bucket, each->census->counts[bucket]);
}

static int add_stats(const struct request *request, const struct metric *dump,
                     struct values *values)
{
    struct census census;
    struct census_values each = { &census, values };
    struct stream *stream = stream_open(request->agent, request->client, dump->desc.pmid);
    int code = stream ? stream_run(request, dump, stream) : -ENOMEM;
    struct why why;

    if (code < 0)
        return code;
    code = subscription_census(stream->subscription, request->deadline, &census, &why);
    if (code < 0)
        return client_refuse(request->agent, request->client, code, &why);
    return code ? census_walk(place_of(dump->name).collection, add_bucket, &each) : 0;
}

/* A client that came upon the name by listing a subtree has to ask twice, or store. */
static bool is_passing_by(struct client *client, struct place place)
{
    uint64_t bit = UINT64_C(1) << place.leaf;

    for (size_t i = 0; collection_at(i) != place.collection; i++)
        bit <<= LEAVES;
    bool is_first = !(client->objects_fetched & bit);
    client->objects_fetched |= bit;
    return is_first && client->has_browsed;
}

static int add_no_records(struct values *values)
{
    enum { ROOM = 64 };
    struct pmev_packer packer;
    void *buffer = malloc(ROOM);

    if (!buffer)
        return -ENOMEM;
    pmev_packer_init(&packer, buffer, ROOM);
    return values_add_block(values, PM_IN_NULL, pmev_packer_finish(&packer));
}

static int fetch(const struct request *request, const struct metric *metric, struct values *values)
{
    struct place place = place_of(metric->name);
    struct metric dump;
    char base[BASE_SIZE];

    if (place.leaf == FORMAT || place.leaf == EVENTS)
        return add_description(values, place);
    int code = find_dump(request, metric, &dump, base);
    if (code < 0)
        return code;
    const struct stream *stream = stream_find(request->client, dump.desc.pmid);
    const char *filter = stream ? stream->spec.text : NULL;
    if (place.leaf == FILTER)
        return values_add_text(values, PM_IN_NULL, filter ? filter : "");
    if (is_passing_by(request->client, place) && !filter)
        return place.leaf == DUMP ? add_no_records(values) : 0;
    return (place.leaf == DUMP ? stream_fetch : add_stats)(request, &dump, values);
}

static int instances(const struct request *request, const struct metric *metric,
                     metrics_instance_fn *visit, void *context)
{
    (void)request;
    return census_walk(place_of(metric->name).collection, visit, context);
}

const struct family objects_family = {
    .prefix = NAMES_OBJECTS,
    .describe = describe,
    .help = help,
    .walk = walk,
    .fetch = fetch,
    .store = store,
    .instances = instances,
    .narrows = true,
};
