#include "engine/spans/join.h"

#include "base/array.h"
#include "engine/plan/builder.h"
#include "schema/record.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { NAME_SIZE = 256, LOC_BITS = 16 };

#define HEAD_FIELD(title, member)                                                                  \
    .name = (title), .declared = "unsigned", .offset = offsetof(struct span_head, member),         \
    .size = sizeof(((struct span_head *)0)->member),                                               \
    .width = sizeof(((struct span_head *)0)->member)

struct draft {
    const struct probe_source *source;
    struct plan *plan;
    struct join *join;
    struct pmev_field *fields;
    char (*names)[NAME_SIZE];
    size_t count;
};

int join_merged_layout(const struct probe_source *source, struct pmev_layout **out, struct why *why)
{
    struct pmev_field fields[] = { { HEAD_FIELD(RECORD_DURATION, duration) },
                                   { HEAD_FIELD("span_merged", merged) } };
    int code = probe_name_field(source, &fields[0], why);

    if (code < 0 || (code = probe_name_field(source, &fields[1], why)) < 0)
        return code;
    return probe_lay_out(source, "spans:merged", fields, 2, out, why);
}

static bool is_variable(const struct pmev_field *field)
{
    return field->place != PMEV_INLINE && field->place != PMEV_HEADER;
}

static bool is_taken(const struct draft *draft, const char *name)
{
    for (size_t i = 0; i < draft->count; i++)
        if (strcmp(draft->fields[i].name, name) == 0)
            return true;
    return strcmp(name, "duration") == 0;
}

/* Whether the start, or the span's own task, says the same already. */
static bool repeats(const struct pmev_field *field, const struct half *start,
                    const struct half *half)
{
    if (start->subject_comm && strcmp(field->name, "comm") == 0)
        return true;
    for (size_t i = 0; i < half->nkeys && i < start->nkeys && half != start; i++)
        if (half->keys[i] == field && start->keys[i]->place != PMEV_HEADER &&
            strcmp(start->keys[i]->name, field->name) == 0)
            return true;
    return false;
}

static size_t render_within(void *context, const struct pmev_event *span, const void *bytes,
                            size_t length, char *to, size_t size)
{
    const struct computed *computed = context;
    const struct pmev_field *inner = computed->context;
    struct pmev_event half = *span;
    uint64_t word;

    if (pmev_field_integer(computed->operands[0], span, &word) < 0 ||
        (uint16_t)word + (word >> LOC_BITS) > span->size)
        return 0;
    half.data = (const char *)span->data + (uint16_t)word;
    half.size = (uint32_t)(word >> LOC_BITS);
    return inner->render(inner->render_context, &half, bytes, length, to, size);
}

/* A half that is a span may have lets, which are worked out from all of its bytes.  field is their
 * location word, and becomes the let. */
static bool reach_within(struct draft *draft, const struct pmev_field *from,
                         struct pmev_field *field)
{
    struct pmev_field word = { .offset = field->offset, .size = field->size, .width = field->size };
    struct computed *place = computed_rename(&draft->plan->pool, "", &word);
    const struct pmev_field *operands[FORMULA_OPERANDS_MAX] = { place ? &place->field : NULL };
    struct computed *let = computed_new(&draft->plan->pool, "", FORMULA_OTHER, operands);

    if (!place || !let)
        return false;
    let->context = from;
    let->unit = computed_of(from)->unit;
    let->cost += computed_of(from)->cost;
    let->uses = computed_of(from)->uses;
    field->place = PMEV_COMPUTED;
    field->size = from->size;
    field->render = render_within;
    field->render_context = let;
    return true;
}

/* Leaves the offsets of inline fields as they are in the half. */
static int add_fields(struct draft *draft, const struct rule *start, const struct rule *side,
                      struct why *why)
{
    struct join *join = draft->join;
    bool of_end = side != start;
    uint32_t *fixed = of_end ? &join->end_fixed : &join->start_fixed;
    size_t count;
    const struct pmev_field *from = pmev_layout_fields(side->layout, &count);

    for (; count > 0; count--, from++) {
        struct pmev_field *field = &draft->fields[draft->count];
        bool taken = is_taken(draft, from->name);

        if (repeats(from, start->half, side->half) || (taken && from->hidden))
            continue;
        *field = *from;
        if (taken) {
            snprintf(draft->names[draft->count], NAME_SIZE, "%s_%s", of_end ? "end" : "start",
                     from->name);
            field->name = field->source_name = draft->names[draft->count];
        }
        if (taken || (field->pmid == PM_ID_NULL && !field->hidden)) {
            int code = probe_name_field(draft->source, field, why);
            if (code < 0)
                return code;
        }
        uint32_t needs = from->offset + (is_variable(from) ? sizeof(uint32_t) : from->size);
        if (from->place < PMEV_TAIL && needs > *fixed)
            *fixed = needs;
        if (is_variable(from)) {
            field->place = PMEV_DATA_LOC;
            field->offset = (uint32_t)(sizeof(struct span_head) + join->nmoves * sizeof(uint32_t));
            field->size = sizeof(uint32_t);
            join->moves[join->nmoves++] =
                computed_of(from) ? (struct span_move){ 0, PMEV_TAIL, of_end }
                                  : (struct span_move){ from->offset, from->place, of_end };
        }
        if (computed_of(from) && !reach_within(draft, from, field))
            return why_no_memory(why);
        draft->count++;
    }
    return 0;
}

static int draw_up(struct draft *draft, const struct rule *start, const struct rule *end,
                   struct why *why)
{
    struct join *join = draft->join;

    draft->fields[draft->count++] =
        (struct pmev_field){ HEAD_FIELD(RECORD_DURATION, duration), .source_name = "duration" };
    if (!end && draft->plan->open)
        draft->fields[0] =
            (struct pmev_field){ HEAD_FIELD(RECORD_AGE, duration), .source_name = "age" };
    int code = probe_name_field(draft->source, draft->fields, why);
    if (code >= 0)
        code = add_fields(draft, start, start, why);
    size_t of_start = draft->count;
    if (code < 0 || (end && (code = add_fields(draft, start, end, why)) < 0))
        return code;

    join->end_at = (uint32_t)(sizeof(struct span_head) + join->nmoves * sizeof(uint32_t));
    join->start_at = join->end_at + join->end_fixed;
    for (size_t i = 1; i < draft->count; i++)
        if (draft->fields[i].place == PMEV_INLINE)
            draft->fields[i].offset += i < of_start ? join->start_at : join->end_at;
    return probe_lay_out(draft->source, pmev_layout_probe(start->probe->layout), draft->fields,
                         draft->count, &join->probe.layout, why);
}

int join_new(const struct builder *builder, const struct rule *start, const struct rule *end,
             struct join **out, struct why *why)
{
    size_t most, of_end = 0;

    pmev_layout_fields(start->layout, &most);
    if (end)
        pmev_layout_fields(end->layout, &of_end);
    most += of_end + 1;
    struct join *join = calloc(1, sizeof(*join));
    struct draft draft = { builder->source,
                           builder->plan,
                           join,
                           calloc(most, sizeof(*draft.fields)),
                           calloc(most, sizeof(*draft.names)),
                           0 };
    bool ready =
        join && draft.fields && draft.names && (join->moves = calloc(most, sizeof(*join->moves)));
    int code = ready ? draw_up(&draft, start, end, why) : why_no_memory(why);

    free(draft.fields);
    free(draft.names);
    if (!ready || code < 0) {
        join_free(join);
        return code;
    }
    join->end = end ? end->probe : NULL;
    join->end_layout = end ? end->layout : NULL;
    join->rule = (struct rule){
        .probe = &join->probe, .layout = join->probe.layout, .clause = start->clause, .last = true
    };
    *out = join;
    return 0;
}

void join_free(struct join *join)
{
    if (!join)
        return;
    filter_free(join->rule.filter);
    free(join->rule.reader);
    if (join->rule.layout != join->probe.layout)
        pmev_layout_free((struct pmev_layout *)join->rule.layout);
    pmev_layout_free(join->probe.layout);
    free(join->moves);
    free(join);
}

bool join_end_field(const struct join *join, const char *name, struct pmev_field *out)
{
    static const struct {
        size_t in_event, in_head;
    } task[] = {
        { offsetof(struct pmev_event, cpu), offsetof(struct span_head, end.cpu) },
        { offsetof(struct pmev_event, pid), offsetof(struct span_head, end.pid) },
        { offsetof(struct pmev_event, tid), offsetof(struct span_head, end.tid) },
        { offsetof(struct pmev_event, comm), offsetof(struct span_head, end.comm) },
    };
    const struct pmev_field *field = filter_field(join->end_layout, name);

    /* The span has one that is variable under its own name, or it would have been found already. */
    if (field && is_variable(field))
        field = filter_field(join->probe.layout, name);
    if (!field)
        return false;
    *out = *field;
    if (field->place == PMEV_INLINE) {
        out->offset += join->end_at;
        return field->offset + field->size <= join->end_fixed;
    }
    for (size_t i = 0; i < ARRAY_COUNT(task) && field->place == PMEV_HEADER; i++) {
        if (task[i].in_event == field->offset) {
            out->place = PMEV_INLINE;
            out->offset = (uint32_t)task[i].in_head;
        }
    }
    return out->place != PMEV_HEADER;
}

static bool locate(const struct span_move *move, const struct pmev_event *half, uint32_t *at,
                   uint32_t *length)
{
    uint32_t word;

    if (move->place == PMEV_TAIL) {
        *at = move->offset;
        *length = half->size - move->offset;
    } else {
        memcpy(&word, (const char *)half->data + move->offset, sizeof(word));
        *at = (uint16_t)word + (move->place == PMEV_REL_LOC ? move->offset + sizeof(word) : 0);
        *length = word >> LOC_BITS;
    }
    return *at <= half->size && *length <= half->size - *at;
}

/* Returns the new size, or 0. */
static uint32_t keep_end(const struct join *join, const struct pmev_event *end,
                         struct span_head *bytes, uint32_t size)
{
    uint32_t word = join->end_is_span ? span_head(end).start_loc : end->size << LOC_BITS;
    uint32_t length = word >> LOC_BITS;

    if (size + length > SPAN_BYTES_MAX)
        return 0;
    memcpy((char *)bytes + size, (const char *)end->data + (uint16_t)word, length);
    bytes->end_loc = length << LOC_BITS | size;
    return size + length;
}

uint32_t join_bytes(const struct join *join, const struct pmev_event *start,
                    const struct pmev_event *end, struct span_head *bytes)
{
    char *out = (char *)bytes;
    uint64_t size = (uint64_t)join->start_at + start->size;
    uint32_t at, length;

    if (start->size < join->start_fixed || end->size < join->end_fixed || size > SPAN_BYTES_MAX)
        return 0;
    bytes->start_loc = join->start_is_span ? span_head(start).start_loc + join->start_at
                                           : start->size << LOC_BITS | join->start_at;
    bytes->end.cpu = end->cpu;
    bytes->end.pid = end->pid;
    bytes->end.tid = end->tid;
    memcpy(bytes->end.comm, end->comm, sizeof(end->comm));
    memcpy(out + join->end_at, end->data, join->end_fixed);
    memcpy(out + join->start_at, start->data, start->size);
    for (size_t i = 0; i < join->nmoves; i++) {
        const struct span_move *move = &join->moves[i];

        if (!locate(move, move->of_end ? end : start, &at, &length) ||
            (move->of_end && size + length > SPAN_BYTES_MAX))
            return 0;
        uint32_t word = length << LOC_BITS | (move->of_end ? (uint32_t)size : join->start_at + at);
        memcpy(out + sizeof(*bytes) + i * sizeof(word), &word, sizeof(word));
        if (move->of_end) {
            memcpy(out + size, (const char *)end->data + at, length);
            size += length;
        }
    }
    return join->keeps_end ? keep_end(join, end, bytes, (uint32_t)size) : (uint32_t)size;
}
