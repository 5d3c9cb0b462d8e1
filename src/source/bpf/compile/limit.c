/* limit.c - drops in the kernel the events that a limit is sure to refuse.
 *
 * The engine keeps the window, since all CPUs share it.  Once that is full it says until when. */
#include "source/bpf/compile/compiler.h"

/* An event that one limit refuses may still count against another. */
void limit_choose(struct compiled *compiled)
{
    const struct plan *plan = compiled->plan;
    size_t count = 0;

    for (size_t i = 0; i < plan->nlimits; i++) {
        if (plan->limits[i].events) {
            compiled->limit = &plan->limits[i];
            count++;
        }
    }
    if (count != 1 || plan->pairing || plan->stacks || plan->settings[SPEC_FLIGHT] ||
        (plan->summary && (plan->summary->next || plan->period)))
        compiled->limit = NULL;
}

void limit_write(struct compiler *compiler, const struct rule *rule, int limited)
{
    const struct plan *plan = compiler->plan;
    const struct plan_limit *limit = compiler->compiled->limit;
    struct code *code = compiler->code;

    if (!limit || compiler->has_guessed ||
        (limit < plan->limits + plan->nclauses && limit != &plan->limits[rule->clause]))
        return;
    int admitted = code_label(code);
    predicate_write_if_undecided(compiler, admitted);
    fields_write_clock(code);
    code_map_value(code, R1, MAP_CONTROL, 0);
    CODE_LOAD(code, R1, R1, struct control, limited_until);
    code_load(code, WORD, R2, FRAME, FRAME_NOW(nsec));
    code_if_reg(code, R2, BPF_JGE, R1, admitted);
    outcome_write_counter(compiler, AREA_LIMITED);
    code_goto(code, limited);
    code_place(code, admitted);
}
