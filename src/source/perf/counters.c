#include "source/perf/counters.h"

#include "base/array.h"
#include "base/clock.h"
#include "source/source.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "profile:"
#define NAME_SIZE 64
#define RATE_MAX 10000
#define USUAL_CLOCK "99hz"
#define USUAL_RATE 200
#define PERIOD_MAX (UINT64_C(1) << 40)
#define FIRST_ID ((1U << 16) + 4096) /* past those of tracefs and of system calls */

/* A fixed period, unlike a fixed rate, makes the number of samples follow what is counted. */
static const struct counter {
    const char *name;
    uint32_t type;
    uint64_t config, period;
} counters[] = {
    { USUAL_CLOCK, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 0 },
    { "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 20000003 },
    { "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 20000003 },
    { "cache_references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, 100003 },
    { "cache_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, 100003 },
    { "branch_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, 100003 },
    { "page_faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 1009 },
};
#define CLOCK (&counters[0])

struct choice {
    const struct counter *counter;
    uint64_t period, rate;
    char name[NAME_SIZE];
};

bool counters_know(const char *text)
{
    return strncasecmp(text, PREFIX, strlen(PREFIX)) == 0;
}

static struct perf_event_attr attributes_of(const struct choice *choice)
{
    struct perf_event_attr attributes =
        perf_attributes(choice->counter->type, choice->counter->config);

    attributes.sample_period = choice->period;
    attributes.exclude_idle = choice->counter == CLOCK;
    return attributes;
}

static int parse_rate(const char *text, struct choice *choice, struct why *why)
{
    char *end;

    choice->rate = strtoull(text, &end, 10);
    if (strcasecmp(end, "hz") != 0 || choice->rate < 1 || choice->rate > RATE_MAX)
        return why_set_at(why, -EINVAL, (int)strlen(PREFIX),
                          "expected a rate from 1hz to %dhz, as in " PREFIX USUAL_CLOCK, RATE_MAX);
    choice->counter = CLOCK;
    choice->period = CLOCK_SEC / choice->rate;
    snprintf(choice->name, NAME_SIZE, PREFIX "%" PRIu64 "hz", choice->rate);
    return 0;
}

static int parse_period(const char *text, int at, struct choice *choice, struct why *why)
{
    char *end;

    choice->period = strtoull(text + at, &end, 10);
    if (!isdigit((unsigned char)text[at]) || *end || !choice->period || choice->period > PERIOD_MAX)
        return why_set_at(why, -EINVAL, at,
                          "expected how many %s make one sample, such as %" PRIu64,
                          choice->counter->name, choice->counter->period);
    choice->rate = USUAL_RATE * choice->counter->period / choice->period;
    snprintf(choice->name, NAME_SIZE, PREFIX "%s:%" PRIu64, choice->counter->name, choice->period);
    return 0;
}

static int parse(const char *text, struct choice *choice, struct why *why)
{
    const char *name = text + strlen(PREFIX);
    size_t length = strcspn(name, ":");

    if (isdigit((unsigned char)*name))
        return parse_rate(name, choice, why);
    for (const struct counter *each = CLOCK + 1; each < counters + ARRAY_COUNT(counters); each++) {
        if (strlen(each->name) != length || strncasecmp(name, each->name, length) != 0)
            continue;
        *choice = (struct choice){ .counter = each, .period = each->period, .rate = USUAL_RATE };
        snprintf(choice->name, NAME_SIZE, PREFIX "%s", each->name);
        return name[length] ? parse_period(text, (int)(name + length + 1 - text), choice, why) : 0;
    }
    return why_set_at(why, -ENOENT, (int)strlen(PREFIX),
                      "expected a rate such as " USUAL_CLOCK ", or cycles, instructions, "
                      "cache_references, cache_misses, branch_misses or page_faults");
}

static int choose(const char *text, struct choice *choice, struct why *why)
{
    int code = parse(text, choice, why);

    if (code < 0 || !choice->counter)
        return code;
    struct perf_event_attr attributes = attributes_of(choice);
    attributes.disabled = 1;
    int fd = perf_open(&attributes, 0, PERF_EVERY);
    if (fd >= 0)
        return close(fd);
    if (fd != -ENOENT && fd != -EOPNOTSUPP && fd != -ENODEV)
        return perf_explain(fd, choice->name, why);
    return why_set_at(
        why, -ENOTSUP, (int)strlen(PREFIX),
        "this CPU cannot sample %s, as is usual in a virtual machine; use " PREFIX USUAL_CLOCK,
        choice->counter->name);
}

static char *format_of(const struct choice *choice)
{
    char *text;

    if (asprintf(&text,
                 "name: profile\nID: 0\nformat:\n"
                 "\tfield:u64 %s;\toffset:%zu;\tsize:8;\tsigned:0;\n"
                 "\tfield:u8 in_kernel;\toffset:%zu;\tsize:1;\tsigned:0;\n\nprint fmt: \"\"\n",
                 choice->counter == CLOCK ? "period_ns" : "period",
                 offsetof(struct counter_event, period),
                 offsetof(struct counter_event, in_kernel)) < 0)
        return NULL;
    return text;
}

static int make(struct catalog *catalog, struct catalog_entry *entry, const void *argument,
                struct why *why)
{
    struct counter_probe *probe = (struct counter_probe *)entry;
    const struct choice *choice = argument;
    int code = catalog_lay_out_text(catalog, entry, choice->name, format_of(choice), why);

    entry->probe.id = FIRST_ID + (uint32_t)(choice->counter - counters);
    probe->attributes = attributes_of(choice);
    probe->rate = choice->rate;
    return code;
}

static const struct catalog_kind kind = { .size = sizeof(struct counter_probe), .make = make };

const struct counter_probe *counter_probe(const struct probe *probe)
{
    const struct catalog_entry *entry = (const struct catalog_entry *)probe;

    return entry->kind == &kind ? (const struct counter_probe *)entry : NULL;
}

int counters_resolve(struct catalog *catalog, const char *text, probe_found_fn *found,
                     void *context, struct why *why)
{
    struct choice choice = { 0 };
    int code = choose(text, &choice, why);

    return code < 0 ? code
                    : catalog_find(catalog, &kind, choice.name, &choice, found, context, why);
}

int counters_list(const char *pattern, FILE *out, struct why *why)
{
    struct choice choice = { 0 };
    struct why ignored;
    char name[NAME_SIZE];
    int code = choose(pattern, &choice, why);

    if (code >= 0) {
        source_describe(out, choice.name, format_of(&choice));
        return 0;
    }
    for (size_t i = 0; i < ARRAY_COUNT(counters); i++) {
        snprintf(name, sizeof(name), PREFIX "%s", counters[i].name);
        if (fnmatch(pattern, name, FNM_CASEFOLD) == 0 && choose(name, &choice, &ignored) >= 0) {
            source_describe(out, name, format_of(&choice));
            code = 0;
        }
    }
    return code;
}
