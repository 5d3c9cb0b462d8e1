#include "pmdas/trace/families/shared_stats.h"

#include "base/clock.h"
#include "pmdas/trace/definitions/definitions.h"

#include <errno.h>
#include <utlist.h>

struct reader {
    const struct client *client;
    struct reader *next;
};

struct tally {
    const struct definition *definition;
    struct feed *own;    /* NULL if it is always on, or has no reader */
    struct order *order; /* to start that */
    struct reader *readers;
    struct row_names names;
    const struct feed *named; /* whose table those are of, */
    unsigned named_switches;  /* and which of its tables */
    struct tally *next;
};

static struct tally *find(const struct agent *agent, const struct definition *definition)
{
    struct tally *tally;

    LL_SEARCH_SCALAR(agent->tallies, tally, definition, definition);
    return tally;
}

static struct tally *get(struct agent *agent, const struct definition *definition)
{
    struct tally *tally = find(agent, definition);

    if (!tally && (tally = calloc(1, sizeof(*tally)))) {
        tally->definition = definition;
        LL_PREPEND(agent->tallies, tally);
    }
    return tally;
}

static struct reader *find_reader(const struct tally *tally, const struct client *client)
{
    struct reader *reader;

    LL_SEARCH_SCALAR(tally->readers, reader, client, client);
    return reader;
}

static bool is_running(const struct feed *feed)
{
    return feed && feed->demand;
}

/* The definition's own feed, unless that could not start. */
static struct feed *feed_of(const struct tally *tally)
{
    return is_running(tally->definition->leader) ? tally->definition->leader : tally->own;
}

static void stop(struct agent *agent, struct tally *tally)
{
    tracer_release(agent->tracer, tally->order);
    tracer_close(agent->tracer, tally->own);
    tally->order = NULL;
    tally->own = NULL;
    row_names_clear(&tally->names);
}

static int order_start(struct agent *agent, struct tally *tally)
{
    struct order wanted = { .kind = ORDER_START,
                            .request = { .text = tally->definition->spec, .definition = true },
                            .feed = tally->own };

    return (tally->order = tracer_order(agent->tracer, &wanted)) ? 0 : -ENOMEM;
}

static int start(struct agent *agent, struct tally *tally)
{
    stop(agent, tally);
    tally->own = tracer_open(agent->tracer, 0);
    return tally->own ? order_start(agent, tally) : -ENOMEM;
}

static int settle(const struct request *request, struct tally *tally)
{
    struct agent *agent = request->agent;
    struct order *order = tally->order;

    if (!order || !tracer_await(agent->tracer, order, request->deadline))
        return 0;
    /* If it was only trying to get a probe back, the others go on. */
    int code = order->code < 0 && !is_running(tally->own)
                   ? client_refuse(agent, request->client, order->code, &order->why)
                   : 0;
    tracer_release(agent->tracer, order);
    tally->order = NULL;
    return code;
}

int tally_join(const struct request *request, const struct definition *definition)
{
    struct tally *tally = get(request->agent, definition);

    if (!tally)
        return -ENOMEM;
    if (!find_reader(tally, request->client)) {
        struct reader *reader = calloc(1, sizeof(*reader));
        if (!reader)
            return -ENOMEM;
        reader->client = request->client;
        LL_PREPEND(tally->readers, reader);
    }
    bool coming = tally->order || (definition->leader && !definition->order->done);
    bool starts = !coming && !is_running(feed_of(tally));
    if (starts && start(request->agent, tally) < 0)
        return -ENOMEM;
    if (!tally->order && tally->own && feed_lacks_a_probe(tally->own) && feed_may_retry(tally->own))
        order_start(request->agent, tally);
    if (tally->own)
        tally->own->read_at = clock_now(CLOCK_MONOTONIC);
    int code = settle(request, tally);
    /* Some tools show only the instances that they find at first, so let the busy keys come. */
    if (code >= 0 && starts && definition->traits.keyed)
        tracer_await(request->agent->tracer, &(struct order){ .done = false }, request->deadline);
    return code;
}

void tally_leave(struct agent *agent, const struct client *client)
{
    for (struct tally *tally = agent->tallies; tally; tally = tally->next) {
        struct reader *reader = find_reader(tally, client);

        if (!reader)
            continue;
        LL_DELETE(tally->readers, reader);
        free(reader);
        if (!tally->readers && tally->own)
            stop(agent, tally);
    }
}

bool tally_feeds(const struct agent *agent, const struct client *client)
{
    for (const struct tally *tally = agent->tallies; tally; tally = tally->next)
        if (is_running(feed_of(tally)) && find_reader(tally, client))
            return true;
    return false;
}

int tally_view(const struct request *request, const struct definition *definition,
               struct tally_view *view)
{
    struct agent *agent = request->agent;
    struct tally *tally = get(agent, definition);

    if (!tally)
        return -ENOMEM;
    *view = (struct tally_view){ .names = &tally->names };
    const struct feed *feed = feed_of(tally);
    if (!is_running(feed) || feed != tally->named || feed->switches != tally->named_switches)
        row_names_clear(&tally->names);
    if (!is_running(feed))
        return 0;
    tally->named = feed;
    tally->named_switches = feed->switches;
    /* Only once for a request, so that all of its figures are of one instant. */
    if (agent->tallied_for != request->deadline)
        agent->tallied_to = tracer_horizon(agent->tracer);
    agent->tallied_for = request->deadline;
    pipeline_advance(feed->pipeline, agent->tallied_to);
    view->summary = pipeline_summary(feed->pipeline);
    return row_names_update(&tally->names, view->summary);
}

void tally_forget(struct agent *agent, const struct definition *definition)
{
    struct tally *tally = find(agent, definition);

    if (!tally)
        return;
    stop(agent, tally);
    for (struct reader *reader; (reader = tally->readers); free(reader))
        tally->readers = reader->next;
    LL_DELETE(agent->tallies, tally);
    free(tally);
}
