#include "web/wishes.h"

#include "base/array.h"
#include "client/request.h"
#include "spec/named.h"
#include "spec/predicate.h"

#include <string.h>

static bool tests_end(const struct predicate *predicate)
{
    static const char *const fields[] = { "duration", "duration_ns", "ret", "retval", "error" };

    if (!predicate)
        return false;
    for (const struct predicate *member = predicate->members; member; member = member->next)
        if (tests_end(member))
            return true;
    for (size_t i = 0; !predicate_is_group(predicate) && i < ARRAY_COUNT(fields); i++)
        if (strcmp(predicate->field.text, fields[i]) == 0)
            return true;
    return false;
}

static void read_clause(const struct spec_clause *clause, struct wishes *wishes)
{
    bool is_bare = !clause->probe.text, is_span = !is_bare && named_is_span(clause);
    bool has_predicate = clause->predicate;

    for (size_t i = 0; i < clause->nlets; i++)
        has_predicate |= clause->lets[i].predicate != NULL;
    wishes->may_list_open |= is_span && strcasecmp(clause->probe.text, SPEC_OFFCPU) != 0;
    wishes->tests_ends |= (is_span || is_bare) && tests_end(clause->predicate);
    wishes->has_wait_ends |= !is_bare && named_starts_with(clause, "wait:end");
    wishes->filters_switches |=
        has_predicate && !is_span && (is_bare || named_starts_with(clause, "sched:sched_switch"));
}

struct wishes wishes_of(const char *text)
{
    struct wishes wishes = { .kind = SPEC_EVENTS };
    struct request request;
    struct why ignored;
    struct spec *spec;

    if (request_init(&request, text, &ignored) < 0)
        return wishes;
    wishes.kind = request.kind;
    if (spec_parse(request.text, strlen(request.text), &spec, &ignored) < 0) /* it names a tool */
        return wishes;
    read_clause(&spec->bare, &wishes);
    for (size_t i = 0; i < spec->nclauses; i++)
        read_clause(&spec->clauses[i], &wishes);
    wishes.may_list_open &=
        wishes.kind != SPEC_TABLE && !spec->open && !spec->settings[SPEC_TIMEOUT].given;
    if (spec->open == SPEC_OPEN_TOO)
        wishes.kind = SPEC_EVENTS;
    spec_free(spec);
    return wishes;
}
