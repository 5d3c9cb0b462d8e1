/* plan_spans.c - turns a clause that is a span into the rules for its halves. */
#include "base/array.h"
#include "engine/plan/builder.h"
#include "engine/spans/join.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#define WILDCARDS "*?[]"

/* Ends that are known to be the return from their start. */
static const struct call {
    const char *end;
    const char *prefixes[2]; /* before the call's own name, in the start and in the end */
    bool nests;
} calls[] = {
    { "[ku]retprobe:*", { "", "" }, true },
    { "syscalls:sys_exit_*", { "sys_enter_", "sys_exit_" }, false },
    { "raw_syscalls:sys_exit", { NULL, NULL }, false },
    { "usdt:*return", { NULL, NULL }, true },
};

#define NEVER_RETURNS "syscalls:sys_enter_@(exit|exit_group|*sigreturn)"
#define COMPLETIONS                                                                                \
    "@(block:block_@(*_complete|rq_error|io_done)|nvme:*_complete_rq|scsi:*_cmd_done)"

/* One that can start or end a span: a probe's rule, or that of a join. */
struct side {
    struct rule *rule;
    struct join *join; /* or NULL */
    struct vocabulary vocabulary;
    const char *stem; /* of its name, which its partner must share if both are globs */
    size_t stem_length;
};

/* One clause.  The plan's rules for its starts are from first[0] up to first[1], where those for
 * its ends begin. */
struct sides {
    struct builder *builder;
    const struct spec_clause *clause;
    const struct spec_span *span;
    const struct call *call;
    enum spec_repeat repeat;
    size_t first[3];
    struct side *each[2]; /* its starts and its ends */
    size_t count[2];
    struct why *why;
};

void builder_free_half(struct half *half)
{
    if (!half)
        return;
    for (struct join *join; (join = half->joins);) {
        half->joins = join->next;
        builder_free_half(join->rule.half);
        join_free(join);
    }
    join_free(half->open);
    filter_free(half->late);
    free(half);
}

void builder_free_pairing(struct pairing *pairing)
{
    if (pairing)
        pmev_layout_free((struct pmev_layout *)pairing->merged.layout);
    free(pairing);
}

static const char *probe_of(const struct rule *rule)
{
    return pmev_layout_probe(rule->probe->layout);
}

static const struct call *find_call(const char *end)
{
    for (size_t i = 0; i < ARRAY_COUNT(calls); i++)
        if (fnmatch(calls[i].end, end, 0) == 0)
            return &calls[i];
    return NULL;
}

/* What the wildcards of a pattern stand for in a probe's name, or else the name of the call. */
static size_t find_stem(const struct sides *sides, bool of_end, const char **name)
{
    const char *pattern = of_end ? sides->span->end.text : sides->clause->probe.text;
    const char *prefix = sides->call ? sides->call->prefixes[of_end] : NULL;
    const char *end = pattern + strcspn(pattern, "(");
    const char *colon = memrchr(pattern, ':', (size_t)(end - pattern));
    size_t after = 0;

    pattern = colon ? colon + 1 : pattern;
    if (strchr(*name, ':'))
        *name = strrchr(*name, ':') + 1;
    size_t length = strlen(*name);
    size_t before = strcspn(pattern, WILDCARDS "(");
    if (prefix && strncmp(*name, prefix, strlen(prefix)) == 0)
        before = strlen(prefix);
    else
        while (end - after > pattern + before && !strchr(WILDCARDS, end[-1 - (long)after]))
            after++;
    if (before + after > length)
        return 0;
    *name += before;
    return length - before - after;
}

static bool is_glob(const char *probe)
{
    return strcspn(probe, WILDCARDS) < strcspn(probe, "(");
}

/* Returns whether only some starts and ends belong together. */
static bool find_stems(const struct sides *sides)
{
    if (sides->span->sides[0] || sides->span->sides[1] || !is_glob(sides->clause->probe.text) ||
        !is_glob(sides->span->end.text))
        return false;
    for (size_t of_end = 0; of_end < ARRAY_COUNT(sides->each); of_end++) {
        for (size_t i = 0; i < sides->count[of_end]; i++) {
            struct side *side = &sides->each[of_end][i];

            side->stem = probe_of(side->rule);
            side->stem_length = find_stem(sides, of_end, &side->stem);
        }
    }
    return true;
}

static bool belong_together(const struct sides *sides, const struct side *start,
                            const struct side *end)
{
    return start->stem_length == end->stem_length &&
           memcmp(start->stem, end->stem, end->stem_length) == 0 &&
           !(sides->call && fnmatch(NEVER_RETURNS, probe_of(start->rule), FNM_EXTMATCH) == 0);
}

static int find_fields(const struct side *side, const struct spec_word *names, size_t count,
                       const struct pmev_field **fields, struct why *why)
{
    for (size_t i = 0; i < count; i++) {
        if (!(fields[i] = vocabulary_field(&side->vocabulary, names[i].text))) {
            vocabulary_check(&names[i], &side->vocabulary, 1, why);
            return PM_ERR_NAME;
        }
    }
    return 0;
}

/* The kernel calls a thread "pid" or "X_pid", and its name "comm" or "X_comm". */
static void find_subject(struct half *half, const struct rule *rule)
{
    char comm[64];

    for (size_t i = 0; i < half->nkeys && !half->subject; i++) {
        const struct pmev_field *key = half->keys[i];

        if (key->place == PMEV_HEADER || key->kind != PMEV_INTEGER ||
            fnmatch("?(*_)pid", key->name, FNM_EXTMATCH) != 0)
            continue;
        snprintf(comm, sizeof(comm), "%.*scomm", (int)(strlen(key->name) - strlen("pid")),
                 key->name);
        const struct pmev_field *field = filter_field(rule->probe->layout, comm);
        half->subject = key;
        if (field && field->place != PMEV_HEADER && field->kind == PMEV_STRING)
            half->subject_comm = field;
    }
    half->members_only = half->subject && !rule->of_spans &&
                         fnmatch("sched:sched_@(switch|wak*)", probe_of(rule), FNM_EXTMATCH) == 0;
}

static void keep_hosts_apart(struct half *half, const struct rule *rule)
{
    const struct pmev_field *host = filter_field(rule->probe->layout, PROBE_HOST);

    if (host)
        half->keys[half->nkeys++] = host;
    if (host && half->nparent)
        half->parent[half->nparent++] = host;
}

/* Any number will do in the set's place, as the pairer writes each of its keys over that. */
static int find_keys_with_set(const struct sides *sides, const struct side *side, struct half *half)
{
    const struct spec_span *span = sides->span;
    const struct spec_word names[] = { span->start_keys[span->nkeys - 1], span->range_end };
    bool is_range = span->set == SPEC_KEY_RANGE;
    size_t count = span->set == SPEC_ALL_KEYS ? 0 : 1 + is_range;

    half->set = span->set;
    half->set_at = (uint8_t)(span->nkeys - 1);
    half->keys[half->set_at] = vocabulary_field(&side->vocabulary, "CPU");
    int code = find_fields(side, span->start_keys, half->set_at, half->keys, sides->why);
    if (code < 0 || (code = find_fields(side, names, count, half->set_fields, sides->why)) < 0)
        return code;
    for (size_t i = 0; i < half->set_at; i++)
        if (half->keys[i]->kind != PMEV_INTEGER)
            return why_set_at(sides->why, PM_ERR_TYPE, span->start_keys[i].at,
                              "beside a key in [ ], the others have to be numbers");
    for (size_t i = 0; i < count; i++) {
        sides->builder->plan->uses |= filter_field_uses(half->set_fields[i]);
        if (is_range != (half->set_fields[i]->kind == PMEV_INTEGER))
            return why_set_at(sides->why, PM_ERR_TYPE, names[i].at, "%.64s has to be %s",
                              names[i].text, is_range ? "a number" : "text that lists numbers");
    }
    return 0;
}

/* A predicate that would hide one end of a call is left until the call has been paired. */
static int make_half(const struct sides *sides, const struct side *side, enum half_role role,
                     uint32_t space)
{
    const struct spec_span *span = sides->span;
    bool starts = role == HALF_START;
    struct rule *rule = side->rule;
    bool late = side->join || sides->repeat == SPEC_NESTED || (sides->call && !starts);
    struct filter_part part = { starts ? span->start_if : span->end_if, side->vocabulary };
    struct plan *plan = sides->builder->plan;
    struct half *half = rule->half = calloc(1, sizeof(*half));

    if (!half) {
        why_no_memory(sides->why);
        return -ENOMEM;
    }
    *half = (struct half){ role, space, sides->repeat, .nkeys = span->nkeys,
                           .nparent = starts ? span->nparent : 0 };
    if (side->join) /* whose own filter has it */
        part.predicate = NULL;
    struct filter **filter = late ? &half->late : &rule->filter;
    int code = starts && span->set ? find_keys_with_set(sides, side, half)
                                   : find_fields(side, starts ? span->start_keys : span->end_keys,
                                                 half->nkeys, half->keys, sides->why);
    if (code < 0 ||
        (code = find_fields(side, span->parent, half->nparent, half->parent, sides->why)) < 0 ||
        (code = builder_charge(sides->builder, sides->why)) < 0 ||
        (code = filter_bind(&part, 1, filter, sides->why)) < 0)
        return code;
    plan->uses |= *filter ? filter_uses(*filter) : 0;
    for (size_t i = 0; i < half->nkeys; i++)
        plan->uses |= filter_field_uses(half->keys[i]) |
                      (half->nparent ? filter_field_uses(half->parent[i]) : 0);
    find_subject(half, rule);
    keep_hosts_apart(half, rule);
    half->first_lane = lane_map_group(&plan->pairing->lanes, sides->clause->probe.text);
    return 0;
}

static int check_kinds(const struct sides *sides, const struct rule *start,
                       const struct rule *other, const struct pmev_field *const *fields,
                       const struct spec_word *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bool number = start->half->keys[i]->kind == PMEV_INTEGER;

        if (number != (fields[i]->kind == PMEV_INTEGER))
            return why_set_at(sides->why, PM_ERR_TYPE, names[i].at,
                              "the key %.64s is %s in %.128s, but %.64s is %s in %.128s",
                              sides->span->start_keys[i].text, number ? "a number" : "text",
                              probe_of(start), names[i].text, number ? "text" : "a number",
                              probe_of(other));
    }
    return 0;
}

static int bind_join(const struct sides *sides, struct join *join, const struct layer *layer)
{
    struct builder *builder = sides->builder;

    /* An open span is sent as one record, unless it is a piece in a chart. */
    if (join->end || !builder->plan->open)
        join->rule.of_spans = builder->plan->pairing;
    join->is_side = builder->sides > 0;
    return builder_bind(builder, &join->rule, join, layer, sides->why);
}

static int add_open_join(const struct sides *sides, const struct rule *start,
                         const struct layer *layer)
{
    struct builder *builder = sides->builder;
    struct half *half = start->half;

    if (half->open || builder->sides || !(builder->plan->open || builder->request->lanes.count))
        return 0;
    int code = join_new(builder, start, NULL, &half->open, sides->why);
    if (code < 0)
        return code;
    half->open->start_is_span = half->joins->start_is_span;
    return bind_join(sides, half->open, layer);
}

/* A goroutine moves from one thread to another, so it takes the thread's place as a key. */
static void follow_goroutine(struct half *half, const struct side *side)
{
    const struct pmev_field *goroutine = user_frame_goroutine(side->rule->probe->layout);
    const struct pmev_field *thread = vocabulary_field(&side->vocabulary, "common_pid");

    for (size_t i = 0; i < half->nkeys && half->nkeys < ARRAY_COUNT(half->keys); i++) {
        if (half->keys[i]->place == PMEV_HEADER && half->keys[i]->offset == thread->offset) {
            half->keys[i] = goroutine;
            half->keys[half->nkeys++] = vocabulary_field(&side->vocabulary, "TGID");
        }
    }
}

static void use_frames(const struct sides *sides, const struct side *from, const struct side *to)
{
    const struct pmev_layout *entry = from->rule->probe->layout, *exit = to->rule->probe->layout;
    struct half *start = from->rule->half, *end = to->rule->half;

    if (sides->repeat == SPEC_NESTED && user_frame_is_pair(entry, exit)) {
        start->is_framed = user_frame_find(entry, &start->frame);
        end->is_framed = user_frame_find(exit, &end->frame);
    }
    if (user_frame_goroutine(entry) && user_frame_goroutine(exit) && !start->nparent) {
        follow_goroutine(start, from);
        follow_goroutine(end, to);
    }
}

static int add_join(const struct sides *sides, const struct side *from, const struct side *to,
                    uint32_t space, const struct layer *layer)
{
    const struct spec_span *span = sides->span;
    struct builder *builder = sides->builder;
    struct rule *start = from->rule, *end = to->rule;
    struct join *join = NULL;
    int code = start->half ? 0 : make_half(sides, from, HALF_START, space);

    if (code < 0 || (!end->half && (code = make_half(sides, to, HALF_END, space)) < 0))
        return code;
    struct half *half = start->half;
    if ((code = check_kinds(sides, start, end, end->half->keys, span->end_keys, span->nkeys)) < 0 ||
        (code = check_kinds(sides, start, start, half->parent, span->parent, span->nparent)) < 0 ||
        sides->repeat >= SPEC_CANCEL ||
        (code = join_new(builder, start, end, &join, sides->why)) < 0)
        return code;
    if (!from->join && !to->join)
        use_frames(sides, from, to);
    join->next = half->joins;
    join->start_is_span = from->join;
    join->end_is_span = to->join;
    half->joins = join;
    if (sides->call && sides->call->prefixes[0] && !sides->call->nests && !builder->sides &&
        is_glob(sides->clause->probe.text) && is_glob(span->end.text) && !from->join && !to->join)
        half->partner = end->half;
    if (builder->sides || builder->plan->open != SPEC_OPEN_ONLY)
        code = bind_join(sides, join, layer);
    half->choosy |= join->rule.filter || end->half->late;
    return code < 0 ? code : add_open_join(sides, start, layer);
}

/* A recorded span has the probe of its start, but is no half. */
static int drop_finished(const struct sides *sides, size_t first, const struct spec_word *probe)
{
    struct plan *plan = sides->builder->plan;
    size_t past = plan->nrules;

    plan->nrules = first;
    for (size_t i = first; i < past; i++) {
        if (plan->rules[i].of_spans)
            builder_drop_rule(&plan->rules[i]);
        else
            plan->rules[plan->nrules++] = plan->rules[i];
    }
    if (plan->nrules > first || past == first)
        return 0;
    return why_set_at(sides->why, PM_ERR_NAME, probe->at,
                      "the events of %.128s are finished spans; write the span as it was recorded, "
                      "or give only a predicate, such as 'duration > 1ms'",
                      probe->text);
}

static int add_side(struct sides *sides, int which, struct rule *rule, struct join *join)
{
    struct side *side = grow(sides->each[which], sides->count[which], sizeof(*side));

    if (!side)
        return why_no_memory(sides->why);
    sides->each[which] = side;
    side += sides->count[which]++;
    *side = (struct side){ .rule = rule, .join = join };
    if (!join)
        return builder_vocabulary(sides->builder, rule->probe, NULL, &side->vocabulary, sides->why);
    side->vocabulary = sides->builder->vocabularies[rule->vocabulary];
    return 0;
}

/* Takes the outermost joins that begin with a half. */
static int add_joins_as_sides(struct sides *sides, int which, const struct half *half)
{
    int code = 0;

    for (struct join *join = half->joins; join && code >= 0; join = join->next)
        code = join->rule.half ? add_joins_as_sides(sides, which, join->rule.half)
                               : add_side(sides, which, &join->rule, join);
    return code;
}

static int gather_side(struct sides *sides, int which, const struct predicate *predicate)
{
    struct rule *rules = sides->builder->plan->rules;
    int code = 0;

    for (size_t i = sides->first[which]; i < sides->first[which + 1] && code >= 0; i++) {
        if (!sides->span->sides[which])
            code = add_side(sides, which, &rules[i], NULL);
        else if (!rules[i].half)
            code = why_set_at(sides->why, PM_ERR_NAME, sides->clause->probe.at,
                              "spans can start or end others only if they are paired here, from "
                              "their own starts and ends");
        else
            code = add_joins_as_sides(sides, which, rules[i].half);
    }
    if (code < 0 || sides->span->sides[which] || !predicate)
        return code;
    struct vocabulary *all = calloc(sides->count[which] + 1, sizeof(*all));
    if (!all)
        return why_no_memory(sides->why);
    for (size_t i = 0; i < sides->count[which]; i++)
        all[i] = sides->each[which][i].vocabulary;
    code = filter_check(predicate, all, sides->count[which], sides->why);
    free(all);
    return code;
}

/* The predicate beside some spans is one more clause around them. */
static int add_inner_spans(struct sides *sides, const struct spec *spans,
                           const struct spec_word *name, struct predicate *predicate)
{
    struct builder *builder = sides->builder;
    struct spec_clause around = { .predicate = predicate };
    struct layer layer = layer_within(&around, NULL);
    size_t first = builder->nvocabularies;

    builder->sides++;
    int code = builder_add_spec(builder, spans, &layer, sides->why);
    builder->sides--;
    if (code < 0 && spans->has_spans) /* a place in another text */
        sides->why->at = name->at;
    return code < 0 ? code : builder_check(builder, &layer, first, false, sides->why);
}

static int resolve_sides(struct sides *sides)
{
    const struct plan *plan = sides->builder->plan;
    const struct spec_word *probes[] = { &sides->clause->probe, &sides->span->end };
    struct predicate *predicates[] = { sides->span->start_if, sides->span->end_if };
    int code = 0;

    sides->first[0] = plan->nrules;
    for (int which = 0; which < 2 && code >= 0; which++) {
        const struct spec *spans = sides->span->sides[which];

        if (spans)
            code = add_inner_spans(sides, spans, probes[which], predicates[which]);
        else if ((code = builder_resolve(sides->builder, probes[which], sides->why)) >= 0)
            code = drop_finished(sides, sides->first[which], probes[which]);
        sides->first[which + 1] = plan->nrules;
    }
    for (int which = 0; which < 2 && code >= 0; which++)
        code = gather_side(sides, which, predicates[which]);
    if (code < 0 || !sides->count[1] || sides->span->sides[0] || sides->span->sides[1])
        return code;
    sides->call = find_call(probe_of(sides->each[1]->rule));
    if (sides->repeat == SPEC_REPLACE && sides->call && sides->call->nests && !sides->span->set)
        sides->repeat = SPEC_NESTED;
    return 0;
}

static bool have_same_end_keys(const struct spec_span *a, const struct spec_span *b)
{
    for (size_t i = 0; i < a->nkeys && i < b->nkeys; i++)
        if (strcmp(a->end_keys[i].text, b->end_keys[i].text) != 0)
            return false;
    return a->nkeys == b->nkeys;
}

/* Clauses share their open spans if they nest by the same keys, or are other ways to start what
 * the same end finishes. */
static uint32_t choose_space(const struct sides *sides, const struct spec *spec,
                             const struct space *spaces, bool *has_ends)
{
    const struct builder *builder = sides->builder;
    const struct spec_span *span = sides->span;
    uint32_t space = 0;

    for (const struct spec_clause *other = spec->clauses; other < sides->clause; other++) {
        const struct space *theirs = &spaces[other - spec->clauses];
        bool apart = spec == builder->specs[0] &&
                     builder_table_of(builder, (size_t)(other - spec->clauses)) !=
                         builder_table_of(builder, builder->clause);

        if (apart || !other->span || !have_same_end_keys(span, other->span) ||
            theirs->nests != (sides->repeat == SPEC_NESTED))
            continue;
        bool same_end = strcmp(span->end.text, other->span->end.text) == 0;
        bool same_start =
            strcmp(sides->clause->probe.text, other->probe.text) == 0 &&
            (sides->repeat == SPEC_NESTED || !span->start_if || !other->span->start_if);

        if (same_end && !same_start && !span->end_if && !other->span->end_if &&
            !is_glob(span->end.text) && !span->sides[1]) {
            *has_ends = true;
            return theirs->number;
        }
        if (!space && !same_end && sides->repeat == SPEC_NESTED)
            space = theirs->number;
        if (same_end && space == theirs->number)
            space = 0;
    }
    return space ? space : ++sides->builder->plan->pairing->spaces;
}

/* Leaves out the probes that found no partner, so that they are not turned on. */
static void keep_halves(const struct sides *sides, bool has_ends)
{
    struct plan *plan = sides->builder->plan;

    plan->nrules = sides->first[0];
    for (size_t i = sides->first[0]; i < sides->first[2]; i++) {
        if (plan->rules[i].half && !(has_ends && i >= sides->first[1]))
            plan->rules[plan->nrules++] = plan->rules[i];
        else
            builder_drop_rule(&plan->rules[i]);
    }
}

static int pair_sides(const struct sides *sides, uint32_t space, const struct layer *layer)
{
    bool joined = false;
    int code = 0;

    sides->builder->pairs += sides->count[0] * sides->count[1];
    if (sides->builder->pairs > PLAN_PAIRS_MAX)
        return why_set_at(sides->why, -E2BIG, sides->clause->probe.at,
                          "the spec is too costly: its starts times its ends come to more than %d; "
                          "name fewer probes",
                          PLAN_PAIRS_MAX);
    bool by_stem = find_stems(sides);
    for (size_t i = 0; i < sides->count[0] && code >= 0; i++) {
        for (size_t j = 0; j < sides->count[1] && code >= 0; j++) {
            if (!by_stem || belong_together(sides, &sides->each[0][i], &sides->each[1][j])) {
                code = add_join(sides, &sides->each[0][i], &sides->each[1][j], space, layer);
                joined = true;
            }
        }
    }
    return joined ? code
                  : why_set_at(sides->why, PM_ERR_NAME, sides->span->end.at,
                               "two globs pair the probes whose wildcard parts are equal, and "
                               "these have none");
}

int builder_add_spans(struct builder *builder, const struct spec *spec, size_t index,
                      struct space *spaces, const struct layer *layer, struct why *why)
{
    const struct spec_clause *clause = &spec->clauses[index];
    struct sides sides = { builder, clause, clause->span, .repeat = clause->span->repeat,
                           .why = why };
    struct plan *plan = builder->plan;
    size_t first = builder->nvocabularies;
    bool has_ends = false;

    if (!plan->pairing && !(plan->pairing = calloc(1, sizeof(*plan->pairing))))
        return why_no_memory(why);
    plan->pairing->lanes = builder->request->lanes;
    int code = resolve_sides(&sides);
    builder->nvocabularies = first; /* inner spans are never given out */
    if (code >= 0) {
        plan->pairing->identified |=
            !builder->sides &&
            (sides.repeat == SPEC_NESTED || clause->span->nparent || builder->request->lanes.count);
        uint32_t space = choose_space(&sides, spec, spaces, &has_ends);
        spaces[index] = (struct space){ space, sides.repeat == SPEC_NESTED };
        code = pair_sides(&sides, space, layer);
    }
    free(sides.each[0]);
    free(sides.each[1]);
    if (code >= 0)
        keep_halves(&sides, has_ends);
    return code;
}

bool builder_wants(const struct plan *plan, const struct join *join)
{
    return join && !(join->rule.filter && filter_rejects_all(join->rule.filter)) &&
           (join->rule.reader || !plan->summary || plan->open == SPEC_OPEN_TOO);
}

void builder_prune_calls(struct plan *plan)
{
    for (size_t i = 0; i < plan->nrules; i++) {
        struct half *half = plan->rules[i].half;

        if (half && half->partner && !half->joins->next && !builder_wants(plan, half->joins) &&
            !builder_wants(plan, half->open))
            half->unwanted = half->partner->unwanted = true;
    }
}

static int add_tree_rule(struct builder *builder, const struct spec_clause *clause, struct why *why)
{
    struct plan *plan = builder->plan;
    size_t first = plan->nrules;
    int code = builder_resolve(builder, &clause->probe, why);

    if (code == PM_ERR_NAME) /* in an archive, whose reader follows the births by itself */
        return 0;
    for (struct rule *rule = plan->rules + first; rule < plan->rules + plan->nrules && code >= 0;
         rule++) {
        struct filter_part part = { clause->predicate, { .layout = rule->layout } };
        const struct pmev_field *thread = filter_field(rule->layout, clause->select->text);

        if (!(rule->half = calloc(1, sizeof(*rule->half))))
            return why_no_memory(why);
        *rule->half =
            (struct half){ HALF_BIRTH, .subject = thread, .departs = clause->predicate,
                           .unwanted = !thread || thread->place == PMEV_HEADER || rule->of_spans };
        code = filter_bind(&part, 1, &rule->filter, why);
    }
    return code;
}

/* A source shows only the births within a tree, so an id has to be given up when its thread leaves
 * a CPU for the last time.  A thread that executes a program takes over the id of a dead one. */
static int follow_tree(struct builder *builder, struct why *why)
{
    static const char text[] =
        "task:task_newtask | select pid; sched:sched_process_exec | select pid; "
        "sched:sched_switch if prev_state & 0x30 | select prev_pid";
    struct spec *spec = NULL;
    int code = spec_parse(text, strlen(text), &spec, why);

    for (size_t i = 0; code >= 0 && i < spec->nclauses; i++)
        code = add_tree_rule(builder, &spec->clauses[i], why);
    spec_free(spec);
    return code;
}

/* A tree's instance records only what its own tasks run. */
static int check_ends_in_tree(const struct plan *plan, struct why *why)
{
    for (const struct rule *rule = plan->rules; rule < plan->rules + plan->nrules; rule++)
        if (rule->half && rule->half->role == HALF_END &&
            fnmatch(COMPLETIONS, probe_of(rule), FNM_EXTMATCH) == 0)
            return why_set(why, -EINVAL,
                           "%s runs in an interrupt, outside any command or tree, so these spans "
                           "would never end; trace the whole machine, and add 'if comm == NAME'",
                           probe_of(rule));
    return 0;
}

typedef void half_fn(struct half *half, void *context);

/* With those that its spans are in turn. */
static void visit_halves(struct half *half, half_fn *visit, void *context)
{
    if (!half)
        return;
    visit(half, context);
    for (struct join *join = half->joins; join; join = join->next)
        visit_halves(join->rule.half, visit, context);
}

static void group_with(struct half *half, void *context)
{
    const struct half *seeker = context;

    if (half->role == HALF_START && half->space == seeker->space) {
        half->is_grouped = true;
        half->set_at = seeker->set_at;
    }
}

static void group_its_space(struct half *half, void *context)
{
    const struct plan *plan = context;

    if (half->set <= SPEC_LISTED_KEYS || half->is_grouped)
        return;
    for (size_t i = 0; i < plan->nrules; i++)
        visit_halves(plan->rules[i].half, group_with, half);
}

int builder_finish_spans(struct builder *builder, struct why *why)
{
    static const struct pmev_field params[] = {
        [SPAN_ID] = { "span_id", .width = 8 },
        [SPAN_PARENT] = { "span_parent", .width = 8 },
        [SPAN_PARENT_LANE] = { "span_parent_lane", .kind = PMEV_STRING },
        [SPAN_STATE] = { "span_state", .kind = PMEV_STRING },
    };
    struct plan *plan = builder->plan;
    struct pairing *pairing = plan->pairing;
    struct pmev_layout *merged = NULL;
    int code = plan->given[SPEC_TREE] ? check_ends_in_tree(plan, why) : 0;

    pairing->params[SPAN_END_TIME] = builder->source->common[PMEV_TIME];
    for (size_t i = 0; i < ARRAY_COUNT(params) && code >= 0; i++) {
        struct pmev_field field = params[i];
        code = probe_name_field(builder->source, &field, why);
        pairing->params[i] = field.pmid;
    }
    if (code >= 0 && pairing->lanes.count)
        code = join_merged_layout(builder->source, &merged, why);
    pairing->merged = (struct rule){ .layout = merged, .of_spans = pairing, .last = true };
    for (size_t i = 0; i < plan->nrules; i++)
        visit_halves(plan->rules[i].half, group_its_space, plan);
    for (size_t i = 0; i < plan->nrules && plan->given[SPEC_TREE]; i++)
        pairing->follows_tree |= plan->rules[i].half && plan->rules[i].half->members_only;
    return code >= 0 && pairing->follows_tree ? follow_tree(builder, why) : code;
}
