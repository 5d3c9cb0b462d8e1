/* pairing.c - makes spans in the kernel, as engine/spans/pairer.c does outside it.
 *
 * A start is held in the storage of its task if every key is a task's id, or else in a hash map.
 * The calls of functions are left to nesting.c.
 * In a stream only system calls are paired, and only to learn which of them need not be sent. */
#include "base/array.h"
#include "source/bpf/code/maps.h"
#include "source/bpf/compile/compiler.h"
#include "source/bpf/compile/scheduler.h"
#include "source/bpf/compile/task.h"
#include "source/bpf/syscalls/probe_ids.h"
#include "spec/program.h"

#include <fnmatch.h>
#include <sys/param.h>

enum { SPACES_MAX = 8, TAG_OF_CALL = 1 << 16, TAG_OF_RULE = 1 << 17 };

/* By the time that these return, their descriptors or strings no longer mean what they did. */
#define CHANGES_ITS_ARGUMENTS "@(close*|dup[23]|exec*|*chdir|chroot|pivot_root|setns|unshare)"
#define TASK_WORDS                                                                                 \
    (IMAGE_MEMBER(pid) | IMAGE_MEMBER(uid) | IMAGE_MEMBER(comm) | IMAGE_MEMBER(cgroup))
#define HELD_AT(member) (int32_t) offsetof(struct held, image.member)

struct space_facts {
    bool mixed;      /* it has more than system calls that are each paired with their return */
    bool is_choosy;  /* some spans will be rejected */
    bool awaits_end; /* for what only their ends can tell */
};

static int32_t task_slot(const struct compiler *compiler, const struct rule *rule)
{
    const struct pmev_field *key = rule->half->keys[0];

    if (rule->half->nkeys != 1)
        return 0;
    if (filter_is_task_field(key, offsetof(struct pmev_event, tid)))
        return SLOT_TASK;
    return scheduler_task_slot(compiler->kernel, rule->probe, key);
}

static bool is_call_half(const struct compiler *compiler, const struct rule *rule)
{
    const struct half *half = rule->half;
    struct syscall_probe probe, end;

    if (!probe_ids_decode(rule->probe, &probe) || task_slot(compiler, rule) != SLOT_TASK ||
        half->repeat != SPEC_REPLACE || half->nparent)
        return false;
    if (half->role != HALF_START)
        return probe.side == SYSCALL_EXIT;
    return probe.side == SYSCALL_ENTER && half->joins && !half->joins->next &&
           !half->joins->end_is_span && probe_ids_decode(half->joins->end, &end) &&
           end.call == probe.call;
}

struct lateness {
    const struct join *join;
    bool found;
};

static void note_if_late(void *context, const struct pmev_field *field)
{
    struct lateness *lateness = context;

    lateness->found |= field->place == PMEV_INLINE && field->offset < lateness->join->start_at;
}

static void note_filters(struct space_facts *space, const struct rule *rule)
{
    const struct join *join = rule->half->joins;
    struct lateness lateness = { join, rule->half->late != NULL };

    if (join && join->rule.filter)
        filter_visit_fields(join->rule.filter, note_if_late, &lateness);
    space->is_choosy |= rule->filter || rule->half->late || (join && join->rule.filter);
    space->awaits_end |= lateness.found;
}

static bool is_half(const struct rule *rule)
{
    return rule->half && (rule->half->role == HALF_START || rule->half->role == HALF_END);
}

static bool is_paired(const struct compiler *compiler, const struct rule *rule)
{
    const struct space_facts *space = &compiler->spaces[rule->half->space];

    return compiler_is_whole(compiler) ||
           (!space->mixed && space->is_choosy && rule->half->space <= SPACES_MAX);
}

static void choose_holding(struct compiler *compiler, const struct rule *rule)
{
    struct compiled *compiled = compiler->compiled;
    const struct half *half = rule->half;
    bool nests = half->repeat == SPEC_NESTED;

    if (half->nparent)
        compiler_decline(compiler, "the spans have parents");
    if (compiled->holding && nests != (compiled->holding == HOLD_BY_FRAME))
        compiler_decline(compiler, "it has the calls of functions beside other spans");
    if (nests) {
        compiled->holding = HOLD_BY_FRAME;
        nesting_check(compiler, rule);
        return;
    }
    if (half->set)
        compiler_decline(compiler, "a start stands for several keys");
    if (half->repeat == SPEC_HOLD)
        compiler_decline(compiler, "the spans are held by several starts");
    if (compiler_is_whole(compiler) && rule->filter &&
        filter_uses(rule->filter) & FILTER_USES_CGROUP)
        compiler_decline(compiler, "half of a span is chosen by its cgroup");
    bool by_task = task_slot(compiler, rule) && half->space <= SPACES_MAX;
    compiled->holding = MAX(compiled->holding, by_task ? HOLD_BY_TASK : HOLD_BY_KEY);
    compiled->held_bytes = MAX(compiled->held_bytes, half->space * sizeof(struct held));
    bool has_cpu = false;
    for (size_t i = 0; i < half->nkeys; i++)
        has_cpu |= filter_is_task_field(half->keys[i], offsetof(struct pmev_event, cpu));
    compiled->is_keyed_by_cpu &= has_cpu;
    compiled->key_bytes = MAX(compiled->key_bytes, (1 + half->nkeys) * WORD);
}

void pairing_prepare(struct compiler *compiler)
{
    const struct plan *plan = compiler->plan;
    struct compiled *compiled = compiler->compiled;

    if (!(compiler->spaces = calloc(plan->pairing->spaces + 1, sizeof(*compiler->spaces)))) {
        compiler->error = why_no_memory(compiler->why);
        return;
    }
    compiled->is_keyed_by_cpu = true;
    for (const struct rule *rule = plan->rules; rule < plan->rules + plan->nrules; rule++) {
        if (is_half(rule)) {
            compiler->spaces[rule->half->space].mixed |= !is_call_half(compiler, rule);
            note_filters(&compiler->spaces[rule->half->space], rule);
        }
    }
    for (const struct rule *rule = plan->rules; rule < plan->rules + plan->nrules; rule++)
        if (is_half(rule) && is_paired(compiler, rule))
            choose_holding(compiler, rule);
    compiled->start_needs = IMAGE_MEMBER(nsec);
}

static void write_key(struct compiler *compiler, const struct half *half)
{
    struct code *code = compiler->code;

    code_put(code, WORD, FP, SLOT_KEY, (int32_t)half->space);
    for (size_t i = 1; i < compiler->compiled->key_bytes / WORD; i++) {
        if (i > half->nkeys)
            code_set(code, R1, 0);
        else if (!fields_load(compiler, (struct view){ 0 }, half->keys[i - 1], R1))
            compiler_decline(compiler, "the spans' key %s is text", half->keys[i - 1]->name);
        code_store(code, WORD, FP, SLOT_KEY + (int32_t)i * WORD, R1);
    }
}

static void write_by_key(struct code *code, enum bpf_func_id helper)
{
    code_map(code, R1, MAP_SPANS);
    code_address(code, R2, FP, SLOT_KEY);
    code_helper(code, helper);
}

/* Points HELD at the place for the rule's span, whose tag may be 0. */
static void write_find(struct compiler *compiler, const struct rule *rule, bool create, int missing)
{
    struct code *code = compiler->code;

    if (compiler->compiled->holding == HOLD_BY_TASK) {
        code_load(code, WORD, R2, FP, task_slot(compiler, rule));
        maps_write_task_lookup(code, MAP_SPANS, create, missing);
        code_address(code, HELD, R0, (int32_t)((rule->half->space - 1) * sizeof(struct held)));
        return;
    }
    /* Another CPU may use an entry again as soon as it is deleted, so this works on a copy. */
    int done = code_label(code);
    write_key(compiler, rule->half);
    code_address(code, HELD, FRAME, FRAME_HELD);
    CODE_PUT(code, HELD, struct held, tag, 0);
    write_by_key(code, BPF_FUNC_map_lookup_elem);
    code_if(code, R0, BPF_JEQ, 0, create ? done : missing);
    code_move(code, R1, R0);
    code_copy(code, HELD, 0, R1, 0, WORD);
    fields_write_start(compiler, HELD, HELD_AT(nsec), R1, HELD_AT(nsec));
    code_place(code, done);
}

static void write_close(struct compiler *compiler)
{
    if (compiler->compiled->holding == HOLD_BY_TASK)
        CODE_PUT(compiler->code, HELD, struct held, tag, 0);
    else if (compiler->compiled->holding == HOLD_BY_KEY)
        write_by_key(compiler->code, BPF_FUNC_map_delete_elem);
}

static void write_tag(struct compiler *compiler, const struct rule *start, enum reg to)
{
    if (compiler->spaces[start->half->space].mixed) {
        code_set(compiler->code, to, TAG_OF_RULE + (start - compiler->plan->rules));
        return;
    }
    fields_load_number(compiler, to);
    code_op(compiler->code, to, BPF_OR, TAG_OF_CALL);
}

/* Leaves in R1 how long the span has been open, and goes to overdue if that is too long. */
static void write_age(struct compiler *compiler, int overdue)
{
    struct code *code = compiler->code;

    fields_write_clock(code);
    code_load(code, WORD, R1, FRAME, FRAME_NOW(nsec));
    code_load(code, WORD, R2, HELD, HELD_AT(nsec));
    code_op_reg(code, R1, BPF_SUB, R2);
    code_if(code, R1, BPF_JGT, (int64_t)compiler->plan->settings[SPEC_TIMEOUT], overdue);
}

/* An event that two clauses take as a start belongs to the first.  Takes the open span's age in R1.
 * Its time alone cannot tell, as a coarse clock gives one to several events. */
static void write_if_same_event(struct compiler *compiler, const struct rule *rule, int same)
{
    struct code *code = compiler->code;

    for (const struct rule *other = compiler->probe->rules; other < rule; other++) {
        if (!other->half || other->half->role != HALF_START ||
            other->half->space != rule->half->space)
            continue;
        CODE_LOAD(code, R2, HELD, struct held, tag);
        write_tag(compiler, other, R3);
        code_op_reg(code, R2, BPF_XOR, R3);
        code_op_reg(code, R2, BPF_OR, R1);
        code_if(code, R2, BPF_JEQ, 0, same);
    }
}

/* Deals with a span that is open already.  Goes to done if that one stays. */
static void write_repeat(struct compiler *compiler, const struct rule *rule, int done)
{
    const struct half *half = rule->half;
    struct code *code = compiler->code;
    int closed = code_label(code), abandoned = code_label(code);

    CODE_LOAD(code, R1, HELD, struct held, tag);
    code_if(code, R1, BPF_JEQ, 0, half->repeat == SPEC_CANCEL ? done : closed);
    write_age(compiler, abandoned);
    if (half->repeat == SPEC_FIRST)
        code_goto(code, done);
    write_if_same_event(compiler, rule, done);
    code_place(code, abandoned);
    if (half->repeat == SPEC_CANCEL)
        write_close(compiler);
    else
        outcome_write_counter(compiler, AREA_INCOMPLETE);
    code_place(code, closed);
}

/* A span that is keyed by a task is about that task, whichever was running. */
static void write_subject(struct compiler *compiler, const struct rule *rule)
{
    uint32_t needs = compiler->compiled->start_needs & TASK_WORDS;

    if (!rule->half->subject || !needs)
        return;
    int32_t task = scheduler_task_slot(compiler->kernel, rule->probe, rule->half->subject);
    if (task)
        task_write_image(compiler->code, compiler->kernel, task, HELD, HELD_AT(nsec), needs);
    else
        compiler_decline(compiler, "the kernel does not say which task %s is",
                         rule->half->subject->name);
}

void pairing_write_keep(struct compiler *compiler, const struct rule *start)
{
    compiler->site->needs |= compiler->compiled->start_needs;
    fields_write_clock(compiler->code);
    fields_write_start(compiler, HELD, HELD_AT(nsec), FRAME, FRAME_NOW(nsec));
    write_subject(compiler, start);
}

static void write_hold(struct compiler *compiler, const struct rule *rule, int full)
{
    struct code *code = compiler->code;

    pairing_write_keep(compiler, rule);
    write_tag(compiler, rule, R1);
    CODE_STORE(code, HELD, struct held, tag, R1);
    if (compiler->compiled->holding == HOLD_BY_KEY) {
        code_move(code, R3, HELD);
        code_set(code, R4, BPF_ANY);
        write_by_key(code, BPF_FUNC_map_update_elem);
        code_if(code, R0, BPF_JNE, 0, full);
    }
}

/* If any rule of the probe sent the event at once, its end would send it a second time. */
static bool can_all_wait(const struct compiler *compiler, const struct probe *probe)
{
    const struct plan *plan = compiler->plan;

    for (const struct rule *rule = plan->rules; rule < plan->rules + plan->nrules; rule++)
        if (rule->probe == probe &&
            (!rule->half || rule->half->role != HALF_START || rule->half->open ||
             !is_paired(compiler, rule) || !compiler->spaces[rule->half->space].awaits_end))
            return false;
    return true;
}

/* Whether a stream's call is sent only once its end has shown it to be wanted. */
static bool is_deferred(const struct compiler *compiler, const struct rule *start)
{
    const struct compiled *compiled = compiler->compiled;
    struct syscall_probe probe;
    uint8_t captures = 0;

    if (compiler_is_whole(compiler) || !compiler->spaces[start->half->space].awaits_end ||
        !probe_ids_decode(start->probe, &probe) || !can_all_wait(compiler, start->probe))
        return false;
    /* The user's stack is the same at the end, unless the call has replaced the program. */
    if (compiler->plan->stacks && (compiler->plan->stacks != 1U << SPEC_USER_STACK || !probe.call ||
                                   fnmatch("exec*", probe.call->name, 0) == 0))
        return false;
    for (size_t i = 0; probe.call && i < compiled->nsites; i++)
        if (compiled->sites[i].kind == SITE_ENTER)
            captures = compiled->sites[i].probes[probe.call->index].captures;
    for (size_t i = 0; captures >> i; i++) {
        enum syscall_method method = probe.call->captures[SYSCALL_ENTER][i].method;

        /* The kernel may write over a struct, though not over futex's timeout. */
        if (captures >> i & 1 && method != SYSCALL_TAKE_FILE && method != SYSCALL_TAKE_DIRECTORY &&
            method != SYSCALL_TAKE_STRING && strcmp(probe.call->name, "futex") != 0)
            return false;
    }
    return !captures || fnmatch(CHANGES_ITS_ARGUMENTS, probe.call->name, FNM_EXTMATCH) != 0;
}

/* Another thread may close the descriptor while this one waits, but the file outlasts the call. */
static void write_keep_file(struct compiler *compiler, const struct rule *start)
{
    struct syscall_probe probe;

    probe_ids_decode(start->probe, &probe);
    const struct syscall_capture *first = probe.call ? probe.call->captures[SYSCALL_ENTER] : NULL;
    if (!first || !(compiler->probe->captures & 1) || first->method != SYSCALL_TAKE_FILE) {
        CODE_PUT(compiler->code, HELD, struct held, file, 0);
        return;
    }
    code_load(compiler->code, WORD, R6, FRAME,
              FRAME_NOW(event) + (int32_t)sizeof(struct syscall_head) + first->arg * WORD);
    task_write_file(compiler->code, compiler->kernel, R6);
    CODE_STORE(compiler->code, HELD, struct held, file, R6);
}

static void write_start(struct compiler *compiler, const struct rule *rule, int done)
{
    const struct half *half = rule->half;
    struct code *code = compiler->code;
    bool opens = half->repeat != SPEC_CANCEL;
    int full = code_label(code);

    if (!compiler->spaces[half->space].mixed)
        predicate_write(compiler, (struct view){ half->joins, true }, half->joins->rule.filter,
                        done);
    write_find(compiler, rule, opens, opens ? full : done);
    if (compiler->spaces[half->space].mixed)
        write_repeat(compiler, rule, done);
    if (is_deferred(compiler, rule)) {
        compiler->compiled->start_needs |= compiler->site->needs;
        write_hold(compiler, rule, full);
        write_keep_file(compiler, rule);
    } else if (!compiler_is_whole(compiler)) {
        write_tag(compiler, rule, R1);
        CODE_STORE(code, HELD, struct held, tag, R1);
        outcome_write_audience(code, offsetof(struct frame, audience));
    } else if (opens) {
        write_hold(compiler, rule, full);
    }
    code_goto(code, done);
    code_place(code, full);
    outcome_write_counter(compiler, AREA_UNHELD);
}

void pairing_write_finish(struct compiler *compiler, struct outcome outcome, int done)
{
    struct code *code = compiler->code;
    bool deferred = is_deferred(compiler, outcome.start);
    int overdue = code_label(code);

    write_close(compiler);
    if (compiler_is_whole(compiler) || deferred) {
        write_age(compiler, overdue);
        CODE_STORE(code, FRAME, struct frame, duration, R1);
        predicate_write_reset(compiler);
        predicate_write(compiler, (struct view){ 0 }, outcome.rule->half->late, done);
        predicate_write(compiler, (struct view){ outcome.join, false }, outcome.join->rule.filter,
                        done);
    }
    if (deferred) {
        code_copy(code, FRAME, FRAME_HELD + WORD, HELD, offsetof(struct held, file), WORD);
        fields_write_start(compiler, FRAME, FRAME_HELD + HELD_AT(nsec), HELD, HELD_AT(nsec));
        outcome_write_audience(code, offsetof(struct frame, start_audience));
        compiler->site->sends_starts = true;
    }
    if (compiler_is_whole(compiler))
        outcome_write(compiler, outcome);
    else
        outcome_write_audience(code, offsetof(struct frame, audience));
    code_goto(code, done);
    code_place(code, overdue);
    outcome_write_counter(compiler, AREA_INCOMPLETE);
    code_goto(code, done);
}

const struct join *pairing_find_join(const struct rule *start, const struct rule *end)
{
    if (!start->half || start->half->role != HALF_START || start->half->space != end->half->space)
        return NULL;
    const struct join *join = start->half->joins;
    while (join && join->end != end->probe)
        join = join->next;
    return join;
}

static void write_end(struct compiler *compiler, const struct rule *rule, int done)
{
    const struct plan *plan = compiler->plan;
    struct code *code = compiler->code;
    int unpaired = code_label(code);

    write_find(compiler, rule, false, unpaired);
    for (const struct rule *start = plan->rules; start < plan->rules + plan->nrules; start++) {
        const struct join *join = pairing_find_join(start, rule);

        if (!join)
            continue;
        int other = code_label(code);
        CODE_LOAD(code, R1, HELD, struct held, tag);
        write_tag(compiler, start, R2);
        code_if_reg(code, R1, BPF_JNE, R2, other);
        pairing_write_finish(compiler,
                             (struct outcome){ .rule = rule, .start = start, .join = join }, done);
        code_place(code, other);
    }
    code_place(code, unpaired);
    /* A call's start may have been left out only because its span would have been rejected. */
    const struct space_facts *space = &compiler->spaces[rule->half->space];
    if (space->mixed || !space->is_choosy)
        outcome_write_counter(compiler, AREA_UNPAIRED);
}

void pairing_write(struct compiler *compiler, const struct rule *rule)
{
    struct code *code = compiler->code;
    int done = code_label(code);

    predicate_write(compiler, (struct view){ 0 }, rule->filter, done);
    if (!is_half(rule) || !is_paired(compiler, rule)) {
        outcome_write_audience(code, offsetof(struct frame, audience));
    } else {
        scope_write_subject(compiler, rule->half, done);
        bool nests = compiler->compiled->holding == HOLD_BY_FRAME;
        if (rule->half->role == HALF_START)
            (nests ? nesting_write_start : write_start)(compiler, rule, done);
        else
            (nests ? nesting_write_end : write_end)(compiler, rule, done);
    }
    code_place(code, done);
}
