#include "spec/settings.h"

#include "base/nearest.h"
#include "spec/number.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BATCH_RANGE "1 to 1000000 records, or a size from 1KiB to 15MiB"

/* An option takes one of its words, or an amount.  Where two rows have one name, the amount's
 * unit picks between them. */
static const struct option {
    const char *name;
    const char *takes;
    const char *words[3]; /* for the values from 0 */
    unsigned units;
    uint64_t least, most;
} options[SPEC_OPTIONS] = {
    [SPEC_BUFFER] = { "buffer", "a size from 1KiB to 1GiB", .units = NUMBER_PLAIN | NUMBER_BYTES,
                      .least = 1 << 10, .most = 1 << 30 },
    [SPEC_OVERFLOW] = { "overflow", "drop-old or drop-new", .words = { "drop-old", "drop-new" } },
    [SPEC_BATCH] = { "batch", BATCH_RANGE, .units = NUMBER_PLAIN, .least = 1, .most = 1000000 },
    [SPEC_BATCH_BYTES] = { "batch", BATCH_RANGE, .units = NUMBER_BYTES, .least = 1 << 10,
                           .most = 15 << 20 },
    [SPEC_TREE] = { "tree", "a process id", .units = NUMBER_PLAIN, .least = 1, .most = INT32_MAX },
    [SPEC_IDLE] = { "idle", "a duration from 100ms to 30d", .units = NUMBER_NSEC,
                    .least = 100 * NUMBER_MSEC, .most = 30 * NUMBER_DAY },
    [SPEC_SELF] = { "self", "yes or no", .words = { "no", "yes" } },
    [SPEC_ROWS] = { "rows", "a number from 1 to 100000", .units = NUMBER_PLAIN, .least = 1,
                    .most = 100000 },
    [SPEC_READERS] = { "readers", "pcp or root", .words = { "root", "pcp" } },
    [SPEC_ALWAYS] = { "always", "yes or no", .words = { "no", "yes" } },
    [SPEC_STACKS] = { "stacks", "once or whole", .words = { "whole", "once" } },
    [SPEC_TIMEOUT] = { "timeout", "a duration from 1ms to 30d", .units = NUMBER_NSEC,
                       .least = NUMBER_MSEC, .most = 30 * NUMBER_DAY },
    [SPEC_OPEN] = { "open", "1 to 1000000 spans", .units = NUMBER_PLAIN, .least = 1,
                    .most = 1000000 },
    [SPEC_RESOLUTION] = { "resolution", "a duration from 0s to 1h", .units = NUMBER_NSEC,
                          .most = 3600 * NUMBER_SEC },
    [SPEC_LANES] = { "lanes", "a number from 1 to 256, or cpu", .words = { "cpu" },
                     .units = NUMBER_PLAIN, .least = 1, .most = SPEC_LANES_MAX },
    [SPEC_STACKS_OVER] = { "stacks_over", "a duration from 0s to 1h", .units = NUMBER_NSEC,
                           .most = 3600 * NUMBER_SEC },
    [SPEC_STACK_COPY] = { "stack_copy", "a size from 256 to 63KiB",
                          .units = NUMBER_PLAIN | NUMBER_BYTES, .least = 256, .most = 63 << 10 },
    [SPEC_DENSE] = { "dense", "1 for the dense form, 2 to have each stack only once too, or 0",
                     .units = NUMBER_PLAIN, .most = UINT16_MAX },
    [SPEC_PREVIEW] = { "preview", "yes or no", .words = { "no", "yes" } },
    [SPEC_PARTIAL] = { "partial", "yes or no", .words = { "no", "yes" } },
    [SPEC_WINDOW] = { "window", "a duration from 1s to 30d, or all", .words = { "all" },
                      .units = NUMBER_NSEC, .least = NUMBER_SEC, .most = 30 * NUMBER_DAY },
    [SPEC_SOURCE] = { "source", "tracefs, bpf or perf", .words = { "tracefs", "bpf", "perf" } },
    [SPEC_FLIGHT] = { "flight", "yes or no", .words = { "no", "yes" } },
    [SPEC_PERSIST] = { "persist", "yes or no", .words = { "no", "yes" } },
    [SPEC_KEEP] = { "keep", "a duration from 1ms to 30d", .units = NUMBER_NSEC,
                    .least = NUMBER_MSEC, .most = 30 * NUMBER_DAY },
    [SPEC_EVERY] = { "every", "a duration from 100ms to 30d", .units = NUMBER_NSEC,
                     .least = 100 * NUMBER_MSEC, .most = 30 * NUMBER_DAY },
    [SPEC_DISK] = { "disk", "a size from 1MiB to 1024GiB", .units = NUMBER_PLAIN | NUMBER_BYTES,
                    .least = 1 << 20, .most = 1ULL << 40 },
};

const char *spec_option_name(enum spec_option option)
{
    return options[option].name;
}

const char *spec_option_word(enum spec_option option, uint64_t value)
{
    return value < ARRAY_COUNT(options[option].words) ? options[option].words[value] : NULL;
}

static bool read_value(const struct option *option, const char *word, uint64_t *value)
{
    struct number number;

    for (*value = 0; *value < ARRAY_COUNT(option->words); ++*value)
        if (option->words[*value] && strcasecmp(word, option->words[*value]) == 0)
            return true;
    if (!option->units || number_parse_amount(word, option->units, &number))
        return false;
    *value = number.magnitude;
    return *value >= option->least && *value <= option->most;
}

static int find_option(const struct spec_word *name, struct why *why)
{
    struct nearest nearest;

    nearest_init(&nearest, name->text);
    for (int i = 0; i < SPEC_OPTIONS; i++) {
        if (strcasecmp(name->text, options[i].name) == 0)
            return i;
        nearest_offer(&nearest, options[i].name);
    }
    why_set_at(why, 0, name->at, "unknown option \"%.64s\"%s", name->text,
               nearest.count ? "" : "; see ktrace-spec(7)");
    nearest_suggest(&nearest, why);
    return -EINVAL;
}

static int parse_value(struct scan *scan, int first_row, int at, struct spec_setting *settings)
{
    const struct option *option = &options[first_row];
    struct spec_word word;
    uint64_t value;

    if (scan_sees(scan, "==") || !scan_take(scan, "="))
        return scan_expected(scan, "= after the option's name");
    int status = scan_word(scan, scan_word_length(scan, ",|"), option->takes, &word);
    if (status < 0)
        return status;

    int row = first_row;
    while (row < SPEC_OPTIONS && (strcmp(options[row].name, option->name) != 0 ||
                                  !read_value(&options[row], word.text, &value)))
        row++;
    if (row < SPEC_OPTIONS)
        settings[row] = (struct spec_setting){ true, value, at };
    else
        status = why_set_at(scan->why, -EINVAL, word.at, "%s takes %s, not \"%.64s\"", option->name,
                            option->takes, word.text);
    free(word.text);
    return status;
}

static int parse_setting(struct scan *scan, struct spec_setting *settings)
{
    struct spec_word name;
    int status = scan_word(scan, scan_name_length(scan), "an option, such as buffer=8MiB", &name);

    if (status < 0)
        return status;
    int row = find_option(&name, scan->why);
    free(name.text);
    return row < 0 ? row : parse_value(scan, row, name.at, settings);
}

int spec_parse_settings(struct scan *scan, struct spec_setting settings[SPEC_OPTIONS])
{
    int status;

    do
        status = parse_setting(scan, settings);
    while (status == 0 && scan_take(scan, ","));
    if (status == 0 && !scan_clause_ends(scan))
        return scan_expected(scan, "a comma before the next option, and no space before a unit");
    return status;
}

static int settle_source(struct spec *spec, struct why *why)
{
    struct spec_setting *source = &spec->settings[SPEC_SOURCE];
    const struct spec_setting *persist = &spec->settings[SPEC_PERSIST];

    if (!persist->value)
        return 0;
    if (source->given && source->value != SPEC_TRACEFS)
        return why_set_at(why, -EINVAL, source->at, "only tracefs can serve persist=yes");
    *source = (struct spec_setting){ true, SPEC_TRACEFS, persist->at };
    return 0;
}

int spec_check_flight(struct spec *spec, struct why *why)
{
    bool triggered = false;

    for (size_t i = 0; i < spec->nclauses; i++)
        triggered |= spec->clauses[i].trigger;
    if (spec->bare.trigger)
        return why_set(why, -EINVAL, "trigger has to follow a probe");
    if (spec->settings[SPEC_FLIGHT].value)
        return settle_source(spec, why);
    if (triggered)
        return why_set(why, -EINVAL, "trigger needs a flight recorder: add set flight=yes");
    for (int i = SPEC_KEEP; i <= SPEC_DISK; i++)
        /* A spec with no probe may be narrowing a flight recorder. */
        if (spec->settings[i].given && (i >= SPEC_PERSIST || (i == SPEC_KEEP && spec->nclauses)))
            return why_set_at(why, -EINVAL, spec->settings[i].at,
                              "%s needs a flight recorder: add set flight=yes", options[i].name);
    return 0;
}
