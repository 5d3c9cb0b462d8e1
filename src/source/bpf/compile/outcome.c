/* outcome.c - what becomes of an event or a span that a plan accepts. */
#include "base/array.h"
#include "source/bpf/code/maps.h"
#include "source/bpf/compile/compiler.h"

#include <errno.h>
#include <sys/param.h>

enum { WAKE_UP_EVERY = 256 }; /* messages of one CPU; the agent also looks now and then */

#define SENT_WITH_EVERY_EVENT (IMAGE_MEMBER(pid) | IMAGE_MEMBER(cpu) | IMAGE_MEMBER(comm))

struct output {
    struct compiler *compiler;
    struct view view;
};

const struct summary_shape *outcome_shape(const struct plan *plan, const struct outcome *outcome)
{
    const struct summary_shape *shape = plan->summary;

    while (shape && shape->index != outcome_rule(outcome)->reader->table)
        shape = shape->next;
    return shape;
}

void outcome_write_audience(struct code *code, int32_t audience)
{
    CODE_LOAD(code, R1, FRAME, struct frame, bit);
    code_load(code, WORD, R2, FRAME, audience);
    code_op_reg(code, R2, BPF_OR, R1);
    code_store(code, WORD, FRAME, audience, R2);
}

/* Points R0 at the first of this CPU's areas. */
static void write_area(struct compiler *compiler, int missing)
{
    struct code *code = compiler->code;

    compiler->site->has_areas = true;
    code_load(code, sizeof(uint32_t), R1, FP, SLOT_CPU);
    code_op(code, R1, BPF_LSH, 1);
    code_store(code, sizeof(uint32_t), FP, SLOT_INDEX, R1);
    maps_write_lookup(code, MAP_AREAS, SLOT_INDEX, missing);
}

void outcome_write_counter(struct compiler *compiler, enum area_counter counter)
{
    int done = code_label(compiler->code);

    write_area(compiler, done);
    code_move(compiler->code, R1, R0);
    code_increment(compiler->code, R1, (int32_t)(counter * WORD));
    code_place(compiler->code, done);
}

static void need_field(void *context, const struct pmev_field *field)
{
    const struct output *output = context;
    struct spot spot;

    if (!fields_locate(output->compiler, output->view, field, &spot))
        compiler_decline(output->compiler, "the kernel has no fixed place for %s", field->name);
}

static int32_t message_bytes(const struct compiler *compiler, bool is_span)
{
    uint32_t needs =
        (is_span ? compiler->compiled->start_needs : compiler->site->needs) | IMAGE_MEMBER(cgroup);

    return (int32_t)(image_bytes(needs) + (is_span ? offsetof(struct message, held.image)
                                                   : offsetof(struct message, now)));
}

static void write_message(struct compiler *compiler, const struct outcome *outcome, size_t ordinal)
{
    struct code *code = compiler->code;
    int post = code_label(code), done = code_label(code);

    if (outcome->join)
        fields_write_start(compiler, FRAME, offsetof(struct frame, message.held.image), HELD,
                           offsetof(struct held, image));
    fields_write_clock(code);
    CODE_PUT(code, FRAME, struct message, run, (int32_t)compiler->compiled->id);
    CODE_PUT(code, FRAME, struct message, site, compiler->site - compiler->compiled->sites);
    CODE_PUT(code, FRAME, struct message, outcome, (int32_t)ordinal);
    fields_load_number(compiler, R1);
    CODE_STORE(code, FRAME, struct message, number, R1);
    write_area(compiler, done);
    code_move(code, R7, R0);
    code_increment(code, R7, AREA_POSTED * WORD);
    code_set(code, R4, BPF_RB_NO_WAKEUP);
    code_if(code, R0, BPF_JSET, WAKE_UP_EVERY - 1, post);
    code_set(code, R4, BPF_RB_FORCE_WAKEUP);
    code_place(code, post);
    code_map(code, R1, MAP_MAILBOX);
    code_move(code, R2, FRAME);
    code_set(code, R3, message_bytes(compiler, outcome->join));
    code_helper(code, BPF_FUNC_ringbuf_output);
    code_if(code, R0, BPF_JEQ, 0, done);
    code_increment(code, R7, AREA_LOST * WORD);
    code_place(code, done);
}

static struct outcome *add_outcome(struct compiler *compiler, struct outcome outcome)
{
    struct site *site = compiler->site;
    struct outcome *outcomes = grow(site->outcomes, site->noutcomes, sizeof(*outcomes));

    if (!outcomes) {
        compiler->error = why_no_memory(compiler->why);
        return NULL;
    }
    site->outcomes = outcomes;
    outcomes[site->noutcomes] = outcome;
    compiler->probe->noutcomes++;
    return &outcomes[site->noutcomes++];
}

void outcome_write(struct compiler *compiler, struct outcome wanted)
{
    const struct rule *rule = outcome_rule(&wanted);
    struct code *code = compiler->code;
    size_t ordinal = compiler->probe->noutcomes;

    if (compiler->plan->summary && !rule->reader)
        return;
    if (wanted.join && MAX(wanted.join->start_fixed, wanted.join->end_fixed) > IMAGE_EVENT_BYTES)
        compiler_decline(compiler, "the events of its spans are too large");
    struct outcome *outcome = add_outcome(compiler, wanted);
    int message = code_label(code), done = code_label(code);
    if (!outcome)
        return;
    fields_visit_output(compiler->plan, rule, need_field,
                        &(struct output){ compiler, { outcome->join, false } });
    if (compiler->plan->summary) {
        predicate_write_if_undecided(compiler, message);
        table_write(compiler, outcome, ordinal, message);
        code_goto(code, done);
    } else {
        compiler->site->needs |= SENT_WITH_EVERY_EVENT;
        compiler->compiled->start_needs |= SENT_WITH_EVERY_EVENT;
    }
    code_place(code, message);
    write_message(compiler, outcome, ordinal);
    code_place(code, done);
}
