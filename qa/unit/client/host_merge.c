/* merge.c - hosts that deliver at random, with PMIDs that clash. */
#include "client/host_merge.h"
#include "schema/names.h"
#include "schema/shapes.h"
#include "unit/unit.h"

#define HOSTS 3
#define EVENTS 300
#define EPOCH UINT64_C(1700000000000000000)

static char *const names[HOSTS] = { "0", "1", "2" };

struct sender {
    uint64_t nsec, sent, received;
    uint64_t buffer[1024];
};

struct world {
    struct host_merge *merge;
    struct sender senders[HOSTS];
    struct shapes shapes;
    struct shaped record;
    uint64_t latest, late;
    char notes[64];
};

static pmID pmid_of_number(size_t host)
{
    return pmID_build(NAMES_DOMAIN, NAMES_FIRST_CLUSTER, host);
}

/* Each host's PMID for "number" is another name's on the host before it. */
static void start(struct world *world)
{
    ck_assert_ptr_nonnull(world->merge = host_merge_new(names, HOSTS));
    for (int i = 0; i < PMEV_COMMONS; i++)
        world->shapes.common[i] = shapes_common(i)->desc.pmid;
    for (size_t host = 0; host < HOSTS; host++) {
        struct pmev_metric other = { names[host], .desc = { .pmid = pmid_of_number(host + 1) } };
        struct pmev_metric number = { "number", .desc = { .pmid = pmid_of_number(host) } };

        ck_assert_int_eq(host_merge_describe(world->merge, host, &other), 0);
        ck_assert_int_eq(host_merge_describe(world->merge, host, &number), 0);
        world->senders[host].nsec = EPOCH;
    }
}

static void finish(struct world *world)
{
    host_merge_free(world->merge);
    shapes_clear(&world->shapes, NULL);
}

static void give(struct world *world, size_t host, unsigned count, uint64_t step)
{
    struct sender *sender = &world->senders[host];
    struct pmev_packer packer;

    pmev_packer_init(&packer, sender->buffer, sizeof(sender->buffer));
    for (unsigned i = 0; i < count; i++) {
        struct pmev_param number = { pmid_of_number(host), PM_TYPE_U64,
                                     .atom.ull = sender->sent++ };

        pmev_packer_record(&packer, sender->nsec += step, PM_EVENT_FLAG_POINT);
        for (int c = 0; c < PMEV_COMMONS; c++)
            pmev_packer_param(&packer, &(struct pmev_param){ world->shapes.common[c],
                                                             shapes_common(c)->desc.type,
                                                             { .ull = sender->nsec },
                                                             "p",
                                                             1 });
        ck_assert_int_eq(pmev_packer_param(&packer, &number), 0);
    }
    struct host_merge_fetch fetch = { pmev_packer_finish(&packer), sender->nsec += step,
                                      UINT64_MAX };
    ck_assert_int_eq(host_merge_give(world->merge, host, &fetch), 0);
}

static int take(struct world *world, uint64_t now)
{
    const struct pmev_param *fields = world->record.fields;
    const pmValueSet *batch;
    struct pmev_cursor cursor;
    int taken = host_merge_take(world->merge, now, &batch);

    ck_assert_int_ge(taken, 0);
    ck_assert_int_ge(pmev_cursor_init(&cursor, batch, 0), taken);
    while (shapes_read(&world->shapes, &cursor, NULL, &world->record) > 0) {
        ck_assert_str_eq(host_merge_metric(world->merge, fields[1].pmid)->name, NAMES_HOST);
        if (strcmp(world->record.shape->probe, RECORD_HOST_NOTE) == 0) {
            sprintf(strchr(world->notes, '\0'), "%c %.*s;", *fields[1].data, (int)fields[0].size,
                    fields[0].data);
            continue;
        }
        ck_assert_str_eq(host_merge_metric(world->merge, fields[0].pmid)->name, "number");
        ck_assert_uint_eq(fields[0].atom.ull, world->senders[*fields[1].data - '0'].received++);
        if (world->record.nsec < world->latest)
            world->late++;
        else
            world->latest = world->record.nsec;
    }
    return taken;
}

START_TEST(every_event_comes_once_and_in_order)
{
    struct world world = { 0 };
    uint64_t seed = (uint64_t)_i;
    uint64_t received = 0;

    start(&world);
    for (int turn = 0; turn < 100 * EVENTS; turn++) {
        size_t host = unit_below(&seed, HOSTS);

        if (host_merge_wants(world.merge, host) && world.senders[host].sent >= EVENTS)
            host_merge_end(world.merge, host);
        else if (host_merge_wants(world.merge, host))
            give(&world, host, (unsigned)unit_below(&seed, 8), unit_below(&seed, 1000));
        received += (uint64_t)take(&world, 0);
    }
    ck_assert_uint_ge(received, (uint64_t)HOSTS * EVENTS);
    for (size_t host = 0; host < HOSTS; host++)
        ck_assert_uint_eq(world.senders[host].received, world.senders[host].sent);
    ck_assert_uint_eq(world.late, 0);
    ck_assert_str_eq(world.notes, "");
    finish(&world);
}
END_TEST

START_TEST(a_host_whose_clock_is_slow_is_waited_for_once)
{
    struct world world = { 0 };
    uint64_t now = 0;

    start(&world);
    host_merge_end(world.merge, 2);
    world.senders[1].nsec -= 60 * HOST_MERGE_PATIENCE;
    give(&world, 0, 1, 1000);
    for (; take(&world, now) == 0 && now < 2 * HOST_MERGE_PATIENCE; now += HOST_MERGE_PATIENCE / 20)
        give(&world, 1, 0, 1000);
    ck_assert_uint_ge(now, HOST_MERGE_PATIENCE);
    ck_assert_str_eq(world.notes, "1 behind;");

    give(&world, 0, 1, 1000);
    give(&world, 1, 1, 1000);
    ck_assert_int_eq(take(&world, now), 1);
    ck_assert_int_eq(take(&world, now), 1);
    ck_assert_uint_eq(world.late, 1);
    give(&world, 1, 0, 61 * HOST_MERGE_PATIENCE);
    take(&world, now);
    ck_assert_str_eq(world.notes, "1 behind;1 back;");
    finish(&world);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_event_comes_once_and_in_order, 0, 5);
    tcase_add_test(tests, a_host_whose_clock_is_slow_is_waited_for_once);
}
