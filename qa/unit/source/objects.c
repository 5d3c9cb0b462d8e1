#include "engine/plan/scope.h"
#include "schema/format/format.h"
#include "source/objects/census.h"
#include "source/objects/container.h"
#include "source/objects/interrupts.h"
#include "unit/spec/sample.h"
#include "unit/unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

START_TEST(a_format_gives_back_the_fields)
{
    const struct collection *collection;
    struct format *format;
    struct why why;

    for (size_t i = 0; (collection = collection_at(i)); i++) {
        char *text = collection_format(collection);
        ck_assert_int_eq(format_parse(text, strlen(text), &format, &why), 0);
        ck_assert_uint_eq(format->count, collection->nfields);
        for (size_t j = 0; j < format->count; j++) {
            const struct pmev_field *ours = &collection->fields[j].field,
                                    *read = &format->fields[j];
            ck_assert_str_eq(read->name, ours->name);
            ck_assert_msg(read->kind == ours->kind && read->place == ours->place &&
                              read->offset == ours->offset && read->is_signed == ours->is_signed &&
                              (!ours->width || read->width == ours->width),
                          "%s differs", ours->name);
        }
        format_free(format);
        free(text);
    }
}
END_TEST

struct expectation {
    const struct census *census;
    uint64_t value;
    int hits;
};

static int check_bucket(void *context, int bucket, const char *name)
{
    struct expectation *expected = context;
    char *end;

    if (strncmp(name, "total:", strlen("total:")) != 0)
        return 0;
    uint64_t low = strtoull(name + strlen("total:"), &end, 10);
    uint64_t high = *end == '+' ? UINT64_MAX : *end ? strtoull(end + 1, NULL, 10) : low;
    bool inside = expected->value >= low && expected->value <= high;
    ck_assert_uint_eq(expected->census->counts[bucket], inside ? 3 : 0);
    expected->hits += inside;
    return 0;
}

START_TEST(a_value_is_in_the_one_bucket_that_names_it)
{
    uint64_t seed = 1;

    for (int i = 0; i < 300; i++) {
        uint64_t edge = (i % 2 ? 1000ULL : 1ULL) << unit_below(&seed, 20);
        uint64_t row[8] = { edge - unit_below(&seed, 2) };
        struct census census = { 0 };
        struct expectation expected = { &census, row[0], 0 };

        census_add(&census, &irq_collection,
                   &(struct pmev_event){ .data = row, .size = sizeof(row) }, 3);
        census_walk(&irq_collection, check_bucket, &expected);
        ck_assert_int_eq(expected.hits, 1);
        ck_assert_uint_eq(census.counts[0], 3);
    }
}
END_TEST

START_TEST(interrupts_are_counted_by_cpu_number)
{
    struct interrupts table;
    char device[] = " 24:     7  5000000000  IO-APIC   5-edge  ttyS0\n", errors[] = "ERR:   3\n";
    char named[] = "LOC:  1  2   3 timers\n", blank[] = "\n";

    interrupts_read_heading(&table, "      CPU0     CPU3\n");
    ck_assert(interrupts_read_line(&table, device));
    ck_assert_int_eq(table.irq, 24);
    ck_assert_uint_eq(table.ncounts, 4);
    ck_assert(!memcmp(table.counts, (uint64_t[]){ 7, 0, 0, 5000000000 }, 4 * sizeof(uint64_t)));
    ck_assert(interrupts_read_line(&table, errors));
    ck_assert(table.irq == -1 && table.total == 3 && table.ncounts == 0);
    ck_assert(interrupts_read_line(&table, named));
    ck_assert_str_eq(table.description, "3 timers");
    ck_assert(!interrupts_read_line(&table, blank));
}
END_TEST

START_TEST(containers_are_known_by_each_engines_naming)
{
    static const struct {
        const char *name, *cgroup;
        enum container_fit fit;
    } cases[] = {
        { ID, "/system.slice/docker-" ID ".scope", CONTAINER_BY_NAME },
        { "01234", "/docker/" ID, CONTAINER_BY_ID_PREFIX },
        { "01234", "/machine.slice/libpod-" ID ".scope", CONTAINER_BY_ID_PREFIX },
        { "01234", "/libpod_parent/libpod-" ID, CONTAINER_BY_ID_PREFIX },
        { "01234", "/machine.slice/libpod-conmon-" ID ".scope", CONTAINER_UNFIT },
        { "1234", "/docker/" ID, CONTAINER_UNFIT },
        { "", "/docker/" ID, CONTAINER_UNFIT },
        { "web", "/lxc.payload.web", CONTAINER_BY_NAME },
        { "web", "/lxc.monitor.web", CONTAINER_UNFIT },
        { "web", "/lxc.payload.web2", CONTAINER_UNFIT },
        { "web", "/lxc/web", CONTAINER_BY_NAME },
        { "my-web", "/machine.slice/machine-my\\x2dweb.scope", CONTAINER_BY_NAME },
        { "web", "/machine.slice/systemd-nspawn@web.service", CONTAINER_BY_NAME },
        { "/a/b", "/a/b", CONTAINER_BY_NAME },
        { "/a/b", "/c/a/b", CONTAINER_UNFIT },
    };

    for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++)
        ck_assert_msg(container_fit(cases[i].name, cases[i].cgroup) == cases[i].fit, "%s in %s",
                      cases[i].name, cases[i].cgroup);
}
END_TEST

static void random_path(uint64_t *seed, char *path, size_t most)
{
    static const char letters[] = "a/*?[]\\!";

    *path++ = '/';
    for (size_t left = 1 + unit_below(seed, most); left > 0; left--)
        *path++ = letters[unit_below(seed, strlen(letters))];
    *path = '\0';
}

START_TEST(a_scope_is_its_cgroup_and_those_below_whatever_the_name)
{
    struct pmev_layout *layout = sample_layout();
    uint64_t seed = 2;

    for (int i = 0; i < 300; i++) {
        char cgroup[8], other[8];
        struct scope scope;
        struct filter *filter;
        struct why why;

        random_path(&seed, cgroup, 3);
        ck_assert_int_eq(scope_init(&scope, cgroup, &why), 0);
        const struct predicate *predicate = &scope.either;
        ck_assert_int_eq(
            filter_bind(&(struct filter_part){ predicate, { layout } }, 1, &filter, &why), 0);
        for (size_t j = 0, length = strlen(cgroup); j < 300; j++) {
            random_path(&seed, other, 5);
            bool below = !strncmp(other, cgroup, length) && strchr("/", other[length]);
            ck_assert(filter_accepts(filter, &(struct pmev_event){ .cgroup = other }) == below);
        }
        filter_free(filter);
        scope_clear(&scope);
    }
    pmev_layout_free(layout);
}
END_TEST

static bool is_u8(void *context, const struct pmev_field *field)
{
    (void)context;
    return strcmp(field->name, "u8") == 0;
}

START_TEST(narrowing_never_skips_what_could_match)
{
    static const struct {
        const char *text;
        bool could; /* where u8 is 1, and nothing else is known */
    } cases[] = {
        { "u8 == 1 && u32 == 9", true },
        { "u8 == 2 && u32 == 9", false },
        { "u32 == 9 && u8 == 2", false },
        { "u8 == 2 || u32 == 9", true },
        { "!(u8 == 1 || u32 == 0)", false },
        { "!(u8 == 1 && u32 == 0)", true },
        { "(u32 == 9 || u8 == 3) && u8 != 1", false },
    };
    struct pmev_layout *layout = sample_layout();
    struct sample sample = { .u8 = 1 };
    struct pmev_event event = sample_event(&sample);

    for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
        struct filter *filter;
        struct spec *spec;
        struct why why;

        ck_assert_int_eq(spec_parse(cases[i].text, strlen(cases[i].text), &spec, &why), 0);
        const struct predicate *predicate = spec->bare.predicate;
        ck_assert_int_eq(
            filter_bind(&(struct filter_part){ predicate, { layout } }, 1, &filter, &why), 0);
        ck_assert_msg(filter_could_accept(filter, &event, is_u8, NULL) == cases[i].could, "%s",
                      cases[i].text);
        filter_free(filter);
        spec_free(spec);
    }
    pmev_layout_free(layout);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, a_format_gives_back_the_fields);
    tcase_add_test(tests, a_value_is_in_the_one_bucket_that_names_it);
    tcase_add_test(tests, interrupts_are_counted_by_cpu_number);
    tcase_add_test(tests, containers_are_known_by_each_engines_naming);
    tcase_add_test(tests, a_scope_is_its_cgroup_and_those_below_whatever_the_name);
    tcase_add_test(tests, narrowing_never_skips_what_could_match);
}
