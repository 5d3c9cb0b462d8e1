#include "source/offcpu/omissions.h"

#include "source/offcpu/events.h"
#include "spec/named.h"

#include <string.h>

static bool is_narrowed(const struct spec_clause *clause)
{
    bool is = clause->predicate;

    for (size_t i = 0; i < clause->nlets; i++)
        is |= clause->lets[i].predicate != NULL;
    return is;
}

bool omissions_test_end(const struct spec_clause *clause)
{
    return offcpu_tests_end(clause->predicate) || (clause->nlets > 0 && is_narrowed(clause));
}

static bool gives(const struct spec_clause *clause, const char *probe)
{
    return !clause->span && !clause->named && named_starts_with(clause, probe);
}

static struct omissions read_spec(const struct spec *spec)
{
    bool all_ends = false, same_ends = true, some_switches = false, all_switches = false;
    bool has_long_waits = false;

    for (size_t i = 0; i < spec->nclauses; i++) {
        const struct spec_clause *clause = &spec->clauses[i];
        bool ends = gives(clause, "wait:end") || gives(clause, SPEC_OFFCPU);

        all_ends |= ends && !is_narrowed(clause);
        if (gives(clause, "wait:long")) {
            has_long_waits = true;
            same_ends &= ends && !omissions_test_end(clause);
        }
        some_switches |= gives(clause, "sched:sched_switch");
        all_switches |= gives(clause, "sched:sched_switch") && !is_narrowed(clause);
    }
    bool has_table = spec->summary.kind != SPEC_NO_SUMMARY;
    return (struct omissions){
        .waits = !all_ends || is_narrowed(&spec->bare) || has_table,
        .ends = !(all_ends || (has_long_waits && same_ends)) || omissions_test_end(&spec->bare) ||
                has_table,
        .long_waits = !has_long_waits,
        .switches = some_switches && (!all_switches || is_narrowed(&spec->bare)),
    };
}

struct omissions omissions_of(const char *text)
{
    struct omissions omissions = { .waits = true, .ends = true, .long_waits = true };
    struct spec *spec;
    struct why ignored;

    if (text && spec_parse(text, strlen(text), &spec, &ignored) >= 0) {
        omissions = read_spec(spec);
        spec_free(spec);
    }
    return omissions;
}
