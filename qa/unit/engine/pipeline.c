/* Clients subscribe, change, fetch and leave among the events of two made-up probes.  The model
 * of a client is the list of the events that it should match. */
#include "engine/router.h"
#include "unit/unit.h"

enum { PROBES = 2, CLIENTS = 4, STEPS = 6000, TIME_PMID = 2, VALUE_PMID = 10, VALUES = 10 };

struct wish {
    unsigned probes; /* a mask */
    unsigned least, limit, batch;
    bool select, tiny, drop_new;
};

struct expected {
    uint64_t nsec;
    unsigned value;
    bool select, limited, may_drop;
};

struct client {
    struct pipeline *pipeline;
    struct plan *plan;
    struct wish wish;
    struct expected matched[STEPS];
    size_t count, next, delivered, in_window;
    uint64_t window;
};

struct world {
    struct probe probes[PROBES];
    struct ring_account account;
    struct router *router;
    struct client clients[CLIENTS];
    uint64_t now;
};

static const pmID common[PMEV_COMMONS] = { 1, TIME_PMID, 3, 4, 5, 6 };

static int resolve(void *source, const char *text, probe_found_fn *found, void *context,
                   struct why *why)
{
    struct world *world = source;

    return found(context, &world->probes[text[strlen("qa:p")] - '0'], why);
}

static struct world *world_new(void)
{
    static const struct pmev_field fields[] = {
        { .name = "value", .declared = "u32", .pmid = VALUE_PMID, .size = 4, .width = 4 },
        { .name = "other", .declared = "u32", .pmid = 11, .offset = 4, .size = 4, .width = 4 },
    };
    struct world *world = calloc(1, sizeof(*world));

    world->account.budget = 1 << 30;
    world->router = router_new();
    for (uint32_t i = 0; i < PROBES; i++) {
        world->probes[i].id = 1 + 1000 * i;
        ck_assert_int_ge(pmev_layout_new("qa:p", common, fields, 2, &world->probes[i].layout), 0);
    }
    return world;
}

static struct plan *plan_for(struct world *world, const struct wish *wish)
{
    struct probe_source source = { .context = world, .common = common, .resolve = resolve };
    char text[512], *end = text;
    struct plan *plan;
    struct why why;

    for (int i = 0; i < PROBES; i++)
        if (wish->probes & 1 << i)
            end += sprintf(end, "qa:p%d if value >= %u%s;", i, wish->least,
                           wish->select ? " | select value" : "");
    if (wish->limit)
        end += sprintf(end, "value < %d | limit %u/s;", VALUES, wish->limit);
    sprintf(end, "set buffer=%s, overflow=drop-%s, batch=%u, batch=1MiB",
            wish->tiny ? "1KiB" : "8MiB", wish->drop_new ? "new" : "old", wish->batch);
    int code = plan_new(&(struct plan_request){ .text = text }, &source, &plan, &why);
    ck_assert_msg(code >= 0, "%s: %s", text, why.text);
    return plan;
}

static void unroute(struct world *world, struct client *client)
{
    const struct plan *plan = client->plan;

    for (const struct rule *rule = plan ? plan->rules : 0; rule; rule = plan_next_probe(plan, rule))
        router_remove(world->router, client->pipeline, rule);
    plan_release(client->plan);
}

static void subscribe(struct world *world, struct client *client, struct wish wish)
{
    struct plan *plan = plan_for(world, &wish);

    if (!client->pipeline)
        client->pipeline = pipeline_new(&world->account, &(struct pipeline_carriers){ 0 });
    for (const struct rule *rule = plan->rules; rule; rule = plan_next_probe(plan, rule))
        ck_assert_int_eq(router_add(world->router, client->pipeline, rule), 0);
    ck_assert_int_eq(pipeline_set_plan(client->pipeline, plan), 0);
    unroute(world, client);
    client->plan = plan;
    client->wish = wish;
    client->in_window = 0;
    for (size_t i = client->next; i < client->count; i++)
        client->matched[i].may_drop |= wish.tiny && !wish.drop_new;
}

static void leave(struct world *world, struct client *client)
{
    unroute(world, client);
    pipeline_free(client->pipeline);
    memset(client, 0, sizeof(*client));
}

static void world_free(struct world *world)
{
    for (int i = 0; i < CLIENTS; i++)
        leave(world, &world->clients[i]);
    ck_assert_uint_eq(world->account.memory, 0);
    for (int i = 0; i < PROBES; i++) {
        ck_assert_uint_eq(world->probes[i].holders, 0);
        pmev_layout_free(world->probes[i].layout);
    }
    router_free(world->router);
    free(world);
}

static void expect(struct client *client, uint64_t now, unsigned value)
{
    const struct wish *wish = &client->wish;

    if (client->in_window == 0 || now - client->window >= 1000000000) {
        client->window = now;
        client->in_window = 0;
    }
    bool limited = ++client->in_window > wish->limit && wish->limit;
    client->matched[client->count++] =
        (struct expected){ now, value, wish->select, limited, wish->tiny };
}

static void happen(struct world *world, unsigned probe, unsigned value)
{
    uint32_t data[] = { value, 0 };
    struct pmev_event event = { world->now += 50000000, .size = sizeof(data), .data = data };

    router_deliver(world->router, world->probes[probe].id, &event);
    for (struct client *client = world->clients; client < world->clients + CLIENTS; client++)
        if (client->wish.probes & 1 << probe && value >= client->wish.least)
            expect(client, world->now, value);
}

static bool agrees(struct client *client, const struct pmev_record *record,
                   struct pmev_cursor *cursor)
{
    const struct expected *expected = &client->matched[client->next];
    bool gap = record->flags == PM_EVENT_FLAG_MISSED;
    bool same = record->sec * 1000000000ULL + record->nsec == expected->nsec;

    client->next += gap ? record->missed : 1;
    client->delivered += !gap;
    if (client->next > client->count)
        return false;
    for (uint32_t i = 0; gap && i < record->missed; i++)
        same &= expected[i].limited || expected[i].may_drop;
    for (struct pmev_param param; pmev_cursor_param(cursor, &param) > 0;)
        same &= (param.pmid != TIME_PMID || param.atom.ull == expected->nsec) &&
                (param.pmid != VALUE_PMID || param.atom.ul == expected->value);
    return same &&
           (gap || (!expected->limited && record->nparams == PMEV_COMMONS + 2U - expected->select));
}

/* Returns the number of records. */
static int fetch(struct client *client)
{
    pmValueBlock *block = pipeline_take(client->pipeline);
    pmValueSet values = { 0, 1, PM_VAL_DPTR, { { PM_IN_NULL, { .pval = block } } } };
    struct pmev_cursor cursor;
    int records = pmev_cursor_init(&cursor, &values, 0);

    for (struct pmev_record record; pmev_cursor_record(&cursor, &record) > 0;)
        if (!agrees(client, &record, &cursor))
            ck_abort_msg("the record before match %zu is wrong", client->next);
    free(block);
    struct pipeline_counts counts = pipeline_counts(client->pipeline);
    ck_assert(records == (int)client->wish.batch ||
              (records < (int)client->wish.batch && client->next == client->count));
    ck_assert(counts.delivered == client->delivered &&
              counts.missed == client->next - client->delivered &&
              counts.held == client->count - client->next);
    return records;
}

static struct wish any_wish(uint64_t *seed)
{
    uint64_t bits = unit_random(seed);

    return (struct wish){ .probes = 1 + unit_below(seed, 3),
                          .least = unit_below(seed, VALUES),
                          .limit = bits & 8 ? 1 + unit_below(seed, 8) : 0,
                          .batch = 1 + unit_below(seed, 100),
                          .select = bits & 1,
                          .tiny = bits & 2,
                          .drop_new = bits & 4 };
}

START_TEST(clients_agree_with_the_model)
{
    struct world *world = world_new();
    uint64_t seed = _i;

    for (int step = 0; step < STEPS; step++) {
        struct client *client = &world->clients[unit_below(&seed, CLIENTS)];
        uint64_t choice = unit_below(&seed, 1000);

        if (choice < 930)
            happen(world, unit_below(&seed, PROBES), unit_below(&seed, VALUES));
        else if (choice < 945 || !client->pipeline)
            subscribe(world, client, any_wish(&seed));
        else if (choice < 997)
            fetch(client);
        else
            leave(world, client);
    }
    for (int i = 0; i < CLIENTS; i++)
        while (world->clients[i].pipeline && fetch(&world->clients[i]))
            continue;
    world_free(world);
}
END_TEST

static const struct wish everything = { .probes = 3, .batch = 1000 };

static struct world *world_with_events(int clients, struct wish wish, int events)
{
    struct world *world = world_new();

    for (int i = 0; i < clients; i++)
        subscribe(world, &world->clients[i], wish);
    while (events--)
        happen(world, 0, 0);
    return world;
}

/* The next three are what libpcp_pmda's event queues get wrong. */

START_TEST(fetching_twice_repeats_nothing_and_robs_nobody)
{
    struct world *world = world_with_events(2, everything, 5);

    ck_assert_int_eq(fetch(&world->clients[0]), 5);
    ck_assert_int_eq(fetch(&world->clients[0]), 0);
    ck_assert_int_eq(fetch(&world->clients[1]), 5);
    world_free(world);
}
END_TEST

START_TEST(what_does_not_fit_is_reported_missed)
{
    struct world *world = world_with_events(1, (struct wish){ 1, .batch = 1000, .tiny = true }, 99);
    int records = fetch(world->clients);

    ck_assert_int_lt(records, 30);
    ck_assert_uint_eq(pipeline_counts(world->clients->pipeline).missed, 99 - (records - 1));
    world_free(world);
}
END_TEST

START_TEST(a_newcomer_neither_empties_nor_reads_an_older_ring)
{
    struct world *world = world_with_events(1, everything, 5);

    subscribe(world, &world->clients[1], everything);
    ck_assert_int_eq(fetch(&world->clients[1]), 0);
    leave(world, &world->clients[1]);
    ck_assert_int_eq(fetch(&world->clients[0]), 5);
    world_free(world);
}
END_TEST

START_TEST(an_overrun_is_marked_once_however_many_probes_are_wanted)
{
    struct world *world = world_with_events(1, everything, 0);

    router_lose(world->router, 1, 7);
    ck_assert_uint_eq(pipeline_counts(world->clients->pipeline).held, 7);
    world_free(world);
}
END_TEST

START_TEST(events_outlast_many_changes_or_are_counted)
{
    struct world *world = world_with_events(1, everything, 0);

    for (int i = 0; i < 40; i++) {
        happen(world, 0, 0);
        world->clients->matched[i].may_drop = i < 30;
        subscribe(world, world->clients, (struct wish){ 1, .batch = 1000, .select = i % 2 });
    }
    fetch(world->clients);
    world_free(world);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, clients_agree_with_the_model, 0, 12);
    tcase_add_test(tests, fetching_twice_repeats_nothing_and_robs_nobody);
    tcase_add_test(tests, what_does_not_fit_is_reported_missed);
    tcase_add_test(tests, a_newcomer_neither_empties_nor_reads_an_older_ring);
    tcase_add_test(tests, an_overrun_is_marked_once_however_many_probes_are_wanted);
    tcase_add_test(tests, events_outlast_many_changes_or_are_counted);
}
