/* Random events go through each stage, the records and the printer, and come out as a naive model
 * says that they should. */
#include "base/array.h"
#include "pmktrace/print/printer.h"
#include "schema/arrays.h"
#include "unit/engine/span_rig.h"

#include <inttypes.h>

enum { EVENTS = 300, KEYS = 6, PERIOD = 100 };

struct fired {
    uint32_t probe, msec, key, n;
};

struct trial {
    struct rig *rig;
    struct printer printer;
    struct fired events[EVENTS];
    struct output expected;
};

static char *metric_name(void *context, pmID pmid)
{
    return strdup(pmid < PARAMS ? param_names[pmid] : "other");
}

static char *no_format(void *context, const char *probe)
{
    return NULL;
}

static void print_all(struct trial *trial)
{
    do {
        pmValueSet values = arrays_set(pipeline_take(trial->rig->pipeline));

        REQUIRE(printer_print(&trial->printer, &values) == 0);
        free(values.vlist[0].value.pval);
    } while (pipeline_counts(trial->rig->pipeline).held);
}

/* Fires events of the first few probes, and reads at random times.  Each has a different n. */
static void run(struct trial *trial, const char *spec, uint32_t probes, uint64_t seed)
{
    uint32_t msec = 0;

    *trial = (struct trial){ rig_start(spec, false) };
    printer_init(&trial->printer, true, (struct glossary){ NULL, metric_name, no_format });
    for (uint32_t i = 0; i < EVENTS; i++) {
        msec += 1 + (uint32_t)unit_below(&seed, unit_below(&seed, 40) ? 4 : 3 * PERIOD);
        struct fired *event = &trial->events[i];
        *event = (struct fired){ (uint32_t)unit_below(&seed, probes), msec,
                                 1 + (uint32_t)unit_below(&seed, KEYS), i * 7919 % 1009 };
        fire(trial->rig, event->probe, msec * MSEC, event->key, event->n);
        if (unit_below(&seed, 20) == 0) {
            pipeline_advance(trial->rig->pipeline, EPOCH + msec * MSEC);
            print_all(trial);
        }
    }
    pipeline_advance(trial->rig->pipeline, EPOCH + msec * MSEC);
    pipeline_finish(trial->rig->pipeline);
    print_all(trial);
    printer_finish(&trial->printer);
    output_print(&trial->printer.output, "%s", "");
    output_print(&trial->expected, "%s", "");
}

/* Keeps of each line the numbers that follow the names. */
static void expect(struct trial *trial, const char *const *names)
{
    struct output got = { 0 };

    output_print(&got, "%s", "");
    for (char *rest = trial->printer.output.text, *line; (line = strsep(&rest, "\n")) && *line;)
        for (const char *const *name = names; *name; name++)
            output_print(&got, "%ld%c",
                         strstr(line, *name) ? strtol(strstr(line, *name) + strlen(*name), NULL, 10)
                                             : -1,
                         name[1] ? ' ' : '\n');
    ck_assert_str_eq(got.text, trial->expected.text);
    free(got.text);
    free(trial->expected.text);
    printer_clear(&trial->printer);
    rig_free(trial->rig);
}

struct tally {
    long key, count, sum, most, first;
};

static int by_sum(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;

    return a->sum != b->sum ? (a->sum < b->sum) - (a->sum > b->sum) : (int)(a->first - b->first);
}

static void tally_up(const struct trial *trial, uint32_t from, uint32_t until,
                     struct tally rows[KEYS])
{
    memset(rows, 0, KEYS * sizeof(*rows));
    for (const struct fired *event = trial->events; event < trial->events + EVENTS; event++) {
        struct tally *row = &rows[event->key - 1];

        if (event->msec < from || event->msec >= until)
            continue;
        row->key = event->key;
        row->first = row->count++ ? row->first : event->msec;
        row->sum += event->n + 1;
        row->most = event->n > row->most ? event->n : row->most;
    }
    qsort(rows, KEYS, sizeof(*rows), by_sum);
}

START_TEST(each_period_has_the_top_rows_of_its_own_events)
{
    struct tally rows[KEYS];
    struct trial trial;

    run(&trial,
        "t:begin_a | let m = n + 1 | stats sum m, count, max n, avg m by key if count > 1 | top 3 "
        "| every 100ms; set batch=5",
        1, _i);
    for (uint32_t from = 0; from <= trial.events[EVENTS - 1].msec; from += PERIOD) {
        tally_up(&trial, from, from + PERIOD, rows);
        for (int i = 0, shown = 0; i < KEYS && shown < 3; i++)
            if (rows[i].count > 1 && ++shown)
                output_print(&trial.expected, "%u %ld %ld %ld %ld %ld\n", from % 1000 * 1000000,
                             rows[i].key, rows[i].sum, rows[i].count, rows[i].most,
                             rows[i].sum / rows[i].count);
    }
    ck_assert_uint_eq(trial.printer.events, EVENTS);
    expect(&trial, (const char *[]){
                       ".", "{\"key\":", "sum_m\":", "count\":", "max_n\":", "avg_m\":", NULL });
}
END_TEST

START_TEST(each_table_takes_its_own_clauses)
{
    long small = 0, sum = 0;
    struct trial trial;

    run(&trial, "t:begin_a if n < 500; t:begin_* if n < 100 | count; t:begin_a | sum n", 2, _i);
    for (const struct fired *event = trial.events; event < trial.events + EVENTS; event++) {
        small += event->n < (event->probe == BEGIN_A ? 500 : 100);
        sum += event->probe == BEGIN_A ? event->n : 0;
    }
    output_print(&trial.expected, "1 -1\n2 %ld\n", sum);
    ck_assert_int_eq(strtol(strstr(trial.printer.output.text, "count\":") + 7, NULL, 10), small);
    expect(&trial, (const char *[]){ "table\":", "sum\":", NULL });
}
END_TEST

START_TEST(top_alone_gives_the_greatest_events)
{
    struct trial trial;

    run(&trial, "t:begin_* | let less = 0 - n | top 7 by less | every 1h", 2, _i);
    for (uint32_t n = 0, shown = 0; shown < 7; n++)
        for (const struct fired *event = trial.events; event < trial.events + EVENTS; event++)
            if (event->n == n && ++shown)
                output_print(&trial.expected, "%u %u\n", event->key, n);
    expect(&trial, (const char *[]){ "tid\":", "\"n\":", NULL });
}
END_TEST

START_TEST(open_gives_the_starts_that_have_had_no_end)
{
    const struct fired *open[KEYS + 1] = { 0 };
    struct trial trial;

    run(&trial, "t:begin_a -> t:begin_b by key first | open | if age > 2ms", 2, _i);
    for (const struct fired *event = trial.events; event < trial.events + EVENTS; event++)
        open[event->key] = event->probe == BEGIN_B ? NULL : open[event->key] ?: event;
    for (const struct fired *event = trial.events; event < trial.events + EVENTS; event++) {
        uint64_t age = trial.events[EVENTS - 1].msec - event->msec;

        if (open[event->key] == event && age > 2)
            output_print(&trial.expected, "%u %" PRIu64 "\n", event->n, (uint64_t)(age * MSEC));
    }
    expect(&trial, (const char *[]){ "\"n\":", "\"other\":", NULL });
}
END_TEST

START_TEST(three_steps_are_joined_by_a_chain)
{
    const struct fired *first[KEYS + 1] = { 0 }, *joined[KEYS + 1] = { 0 };
    struct trial trial;

    run(&trial, "t:begin_a -> t:begin_b by key if n > 100 -> t:finish_a by key | select n", 3, _i);
    for (const struct fired *event = trial.events; event < trial.events + EVENTS; event++) {
        const struct fired **begun = &first[event->key], **half = &joined[event->key];

        if (event->probe == BEGIN_B && *begun && (*begun)->n > 100)
            *half = *begun;
        if (event->probe != FINISH_A)
            *begun = event->probe == BEGIN_A ? event : NULL;
        if (event->probe == FINISH_A && *half)
            output_print(&trial.expected, "%u %" PRIu64 "\n", (*half)->n,
                         (uint64_t)((event->msec - (*half)->msec) * MSEC));
        if (event->probe == FINISH_A)
            *half = NULL;
    }
    expect(&trial, (const char *[]){ "\"n\":", "duration_ns\":", NULL });
}
END_TEST

START_TEST(a_span_can_end_another_and_keeps_its_lets)
{
    struct rig *rig = rig_start(
        "t:begin_b -> spans:lettered by key | sum duration by twice, end_duration_ns, end_TGID",
        false);

    fire(rig, BEGIN_B, 1 * MSEC, 3, 0);
    fire(rig, BEGIN_A, 2 * MSEC, 3, 21);
    fire(rig, FINISH_A, 7 * MSEC, 3, 0);
    const struct summary_row *row = summary_row(pipeline_summary(rig->pipeline), 0);
    ck_assert_uint_eq(row->measures->sum, 6 * MSEC);
    ck_assert_uint_eq(row->parts[0].number, 42);
    ck_assert_uint_eq(row->parts[1].number, 5 * MSEC);
    ck_assert_uint_eq(row->parts[2].number, 3);
    rig_free(rig);
}
END_TEST

START_TEST(open_spans_and_rows_are_charged_and_what_finds_no_room_is_told)
{
    static const char *const specs[] = { "t:begin_a -> t:finish_a by key | open | count",
                                         "t:begin_a | hist n by key; set rows=100000" };
    struct rig *rig = rig_start(specs[_i], false);

    rig->account.budget = 1 << 20;
    for (uint32_t key = 1; key <= 20000; key++)
        fire(rig, BEGIN_A, key, key, 1);
    ck_assert(rig->account.table_memory > 0 && rig->account.table_memory <= rig->account.budget);
    pipeline_finish(rig->pipeline);
    const struct summary *table = pipeline_summary(rig->pipeline);
    ck_assert_uint_gt(_i ? summary_overflow(table)->count : summary_totals(table).lost, 0);
    ck_assert_uint_eq(summary_totals(table).events + summary_totals(table).lost, 20000);
    pipeline_free(rig->pipeline);
    rig->pipeline = NULL;
    ck_assert_uint_eq(rig->account.table_memory, 0);
    rig_free(rig);
}
END_TEST

START_TEST(top_and_every_keep_memory_flat)
{
    struct rig *rig =
        rig_start("t:begin_a | count by n | top 3; t:begin_a | top 3 by n | every 1ms", false);
    size_t most[2] = { 0 };

    for (uint32_t i = 0; i < 100000; i++) {
        fire(rig, BEGIN_A, i * 1000ULL, 1, 100000 + i);
        if (i % 1000 == 999)
            free(pipeline_take(rig->pipeline));
        size_t bytes = rig->account.table_memory + rig->account.memory;
        most[i >= 10000] = bytes > most[i >= 10000] ? bytes : most[i >= 10000];
    }
    ck_assert_uint_le(most[1], most[0]);
    rig_free(rig);
}
END_TEST

/* Deals the same events to that many hosts, and gives what one reader prints.  Free the result. */
static char *print_from_hosts(const char *table, size_t count, bool json, uint64_t seed)
{
    static const char *const names[] = { "alpha", "beta", "gamma" };
    struct rig *hosts[ARRAY_COUNT(names)];
    struct trial trial = { 0 };
    char spec[256];

    snprintf(spec, sizeof(spec), "t:begin_* | let less = 500 - n, wait_us = n, odd = n & 1 | %s%s",
             table, count > 1 ? "; set partial=yes" : "");
    printer_init(&trial.printer, json, (struct glossary){ NULL, metric_name, no_format });
    for (size_t i = 0; i < count; i++)
        hosts[i] = rig_start(spec, false);
    for (uint32_t i = 0; i < EVENTS; i++)
        fire(hosts[unit_below(&seed, 6) % count], i % 3 ? BEGIN_A : BEGIN_B, (i + 1) * MSEC,
             1 + (uint32_t)unit_below(&seed, KEYS), i * 7919 % 1009);
    for (size_t i = 0; i < count; i++) {
        trial.rig = hosts[i];
        trial.printer.tables.host = names[i];
        pipeline_finish(hosts[i]->pipeline);
        print_all(&trial);
        rig_free(hosts[i]);
    }
    printer_finish(&trial.printer);
    ck_assert_uint_eq(trial.printer.events, EVENTS);
    ck_assert_uint_gt(trial.printer.output.length, 0);
    char *text = strndup(trial.printer.output.text, trial.printer.output.length);
    printer_clear(&trial.printer);
    return text;
}

/* No two events have the same n, so no two rows tie for a place. */
START_TEST(the_tables_of_several_hosts_add_up_to_that_of_all_their_events)
{
    static const char *const tables[] = {
        "hist less",
        "hist wait_us by key, probe | top 5 by max",
        "stats min less, count, avg less, p90 n, p50 less, sum n by key",
        "stats max n, sum wait_us, count by key, probe | if count > 20 | if sum_wait_us > 9ms",
        "stats max n by probe, odd | if probe == t:begin_a || odd == 1 # three\n| top 2",
        "let slot = bucket(wait_us, 100us) | count by slot",
    };

    for (uint64_t seed = 1; seed <= 6; seed++) {
        char *whole = print_from_hosts(tables[_i], 1, seed % 2, seed);
        char *added = print_from_hosts(tables[_i], 3, seed % 2, seed);

        ck_assert_str_eq(added, whole);
        free(whole);
        free(added);
    }
}
END_TEST

#define PERIODS "t:begin_a | count | every 100ms; set partial=yes; set preview=yes"

START_TEST(a_host_that_stops_just_before_a_period_ends_is_added_to_it)
{
    static const char *const names[] = { "alpha", "beta" };
    struct trial trial = { 0 };

    printer_init(&trial.printer, true, (struct glossary){ NULL, metric_name, no_format });
    trial.printer.tables.nhosts = ARRAY_COUNT(names);
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        if (trial.rig)
            rig_free(trial.rig);
        trial.rig = rig_start(PERIODS, false);
        trial.printer.tables.host = names[i];
        fire(trial.rig, BEGIN_A, 50 * MSEC, 1, 0);
        if (i && _i)
            fire(trial.rig, BEGIN_A, 101 * MSEC, 1, 0);
        pipeline_advance(trial.rig->pipeline, EPOCH + (i ? 102 : 99) * MSEC);
        print_all(&trial);
        print_all(&trial);
        tables_end_host(&trial.printer.tables,
                        &(struct pmev_param){ .data = names[i], .size = strlen(names[i]) });
    }
    printer_finish(&trial.printer);
    output_print(&trial.printer.output, "%s", "");
    output_print(&trial.expected, "0 2\n%s", _i ? "100000000 1\n" : "");
    expect(&trial, (const char *[]){ ".", "count\":", NULL });
}
END_TEST

/* Hosts are merged by the times of their records. */
START_TEST(a_copy_of_a_table_has_a_time_within_its_period)
{
    struct rig *rig = rig_start(PERIODS, false);
    struct pmev_cursor cursor;
    struct pmev_record record;

    fire(rig, BEGIN_A, 50 * MSEC, 1, 0);
    pipeline_advance(rig->pipeline, EPOCH + 99 * MSEC);
    pipeline_pace(rig->pipeline, EPOCH + 105 * MSEC);
    pmValueSet values = arrays_set(pipeline_take(rig->pipeline));
    ck_assert_int_gt(pmev_cursor_init(&cursor, &values, 0), 0);
    ck_assert_int_gt(pmev_cursor_record(&cursor, &record), 0);
    ck_assert_uint_lt(arrays_time(&record), EPOCH + 100 * MSEC);
    free(values.vlist[0].value.pval);
    rig_free(rig);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_host_that_stops_just_before_a_period_ends_is_added_to_it, 0, 2);
    tcase_add_test(tests, a_copy_of_a_table_has_a_time_within_its_period);
    tcase_add_loop_test(tests, the_tables_of_several_hosts_add_up_to_that_of_all_their_events, 0,
                        6);
    tcase_add_loop_test(tests, each_period_has_the_top_rows_of_its_own_events, 0, 10);
    tcase_add_loop_test(tests, each_table_takes_its_own_clauses, 0, 5);
    tcase_add_loop_test(tests, top_alone_gives_the_greatest_events, 0, 5);
    tcase_add_loop_test(tests, open_gives_the_starts_that_have_had_no_end, 0, 10);
    tcase_add_loop_test(tests, three_steps_are_joined_by_a_chain, 0, 10);
    tcase_add_test(tests, a_span_can_end_another_and_keeps_its_lets);
    tcase_add_loop_test(tests, open_spans_and_rows_are_charged_and_what_finds_no_room_is_told, 0,
                        2);
    tcase_add_test(tests, top_and_every_keep_memory_flat);
}
