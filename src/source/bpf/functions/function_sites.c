#include "source/bpf/functions/function_sites.h"

#include "base/array.h"
#include "source/bpf/functions/function_probes.h"
#include "source/bpf/hooks/program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { SPARES_TRIED = 8, ADDRESS_BITS = 48 /* arm64 may sign the rest */ };

#ifdef __x86_64__
#define POPPED_BY_RETURN WORD
#else
#define POPPED_BY_RETURN 0
#endif

/* fentry and fexit get the same context, which is on the stack.  The verifier lets no pointer be
 * hashed, but the difference of two is a number. */
static void write_trampoline_depth(struct code *code)
{
    code_load(code, WORD, R1, FP, SLOT_CONTEXT);
    code_load(code, WORD, R2, FP, SLOT_TASK);
    code_op_reg(code, R1, BPF_SUB, R2);
    CODE_STORE(code, FRAME, struct frame, depth, R1);
}

/* As user_frame_read().  A goroutine's stack moves, so its frames count from the top. */
static void write_depth(struct code *code, struct fetch_site site, bool returns)
{
    const char *top = fetches_find(site, USER_FRAME_TOP);

    code_set(code, R6, returns ? POPPED_BY_RETURN : 0);
    if (top && fetches_write_word(code, site.context, top))
        code_op_reg(code, R6, BPF_ADD, R1);
    fetches_write_word(code, site.context, "%sp");
    code_op_reg(code, R6, BPF_SUB, R1);
    CODE_STORE(code, FRAME, struct frame, depth, R6);
}

static void write_caller(struct code *code, struct fetch_site site, bool returns)
{
    fetches_write_word(code, site.context,
                       returns ? arch_native()->program_counter : arch_native()->return_address);
    code_op(code, R1, BPF_LSH, 64 - ADDRESS_BITS);
    CODE_STORE(code, FRAME, struct frame, caller, R1);
}

static int write_fetches(struct code *code, const struct site_probe *probe, struct fetch_site site,
                         bool returns, struct why *why)
{
    const struct pmev_field *field =
        fetches_write_image(code, site, probe->rules->probe->layout, probe->needs);

    if (field)
        return why_set(why, -ENOTSUP, "a BPF program cannot fetch %s", field->name);
    if (probe->needs_depth && site.context == FETCH_FROM_TRAMPOLINE)
        write_trampoline_depth(code);
    else if (probe->needs_depth)
        write_depth(code, site, returns);
    if (probe->needs_caller)
        write_caller(code, site, returns);
    return code_finish(code) < 0 ? why_no_memory(why) : 0;
}

/* Takes over what the group has, which is one site. */
static int add_site(struct site_groups *groups, struct site_group *new, struct why *why)
{
    struct site_group *group = groups->each;
    char *lines;

    while (group < groups->each + groups->count &&
           (group->returns != new->returns || !code_equals(&group->fetches, &new->fetches)))
        group++;
    if (group < groups->each + groups->count) {
        if (asprintf(&lines, "%s%s", group->lines, new->lines) < 0)
            return why_no_memory(why);
        free(group->lines);
        group->lines = lines;
        return 0;
    }
    if (!(group = grow(groups->each, groups->count, sizeof(*group))))
        return why_no_memory(why);
    groups->each = group;
    group[groups->count++] = *new;
    *new = (struct site_group){ 0 };
    return 0;
}

static bool only_ends_calls(const struct rule *rule)
{
    while (!rule->last && rule->half && rule->half->repeat == SPEC_NESTED)
        rule++;
    return rule->half && rule->half->repeat == SPEC_NESTED;
}

/* Returns 1 if the site needs a program, and 0 if it does not.  Where a function ends by jumping,
 * the start that is held does the work of perf/tail_calls.c. */
static int judge_site(const struct plan *plan, const struct rule *rules, struct fetch_site site,
                      struct why *why)
{
    const char *fetch = fetches_find(site, USER_FRAME_SITE);
    long kind = fetch ? strtol(fetch + 1, NULL, 10) : CALL_SITE_RETURN;

    if (fetch && (!only_ends_calls(rules) || (kind == CALL_SITE_UNSEEN_RETURN && !plan->functions)))
        return why_set(why, -ENOTSUP, "%.200s can end by jumping to another function",
                       function_probe(rules->probe)->function);
    return kind != CALL_SITE_ENTRY && kind != CALL_SITE_UNSEEN_RETURN;
}

static int sort_sites(const struct plan *plan, const struct site_probe *probe,
                      struct dynamic_sites sites, enum fetch_context context,
                      struct site_groups *groups, struct why *why)
{
    int code = 0;

    for (const char *line = sites.lines; line && *line && code >= 0;
         line = strchr(line, '\n') + 1) {
        struct fetch_site site = { line, strcspn(line, "\n") + 1, context };

        if ((code = judge_site(plan, probe->rules, site, why)) <= 0)
            continue;
        struct site_group new = { strndup(line, site.length), sites.returns, .context = context };
        code = new.lines ? write_fetches(&new.fetches, probe, site, sites.returns, why)
                         : why_no_memory(why);
        if (code >= 0)
            code = add_site(groups, &new, why);
        free(new.lines);
        code_clear(&new.fetches);
    }
    return code;
}

int function_sites_sort(const struct plan *plan, const struct site_probe *probe, bool by_trampoline,
                        struct site_groups *out, struct why *why)
{
    const struct dynamic_probe *dynamic = function_probe(probe->rules->probe);
    enum dynamic_end end = dynamic->kind->returns ? DYNAMIC_RETURN : DYNAMIC_ENTRY;
    enum fetch_context context = dynamic->file ? FETCH_FROM_UPROBE : FETCH_FROM_KPROBE;

    *out = (struct site_groups){ 0 };
    if (by_trampoline && !dynamic->btf_id)
        return why_set(why, -ENOTSUP, "BTF does not describe %.200s", dynamic->function);
    if (by_trampoline)
        context = FETCH_FROM_TRAMPOLINE;
    int code = sort_sites(plan, probe, dynamic_probe_sites(dynamic, end), context, out, why);
    if (code < 0)
        return code;
    return sort_sites(plan, probe, dynamic_probe_sites(dynamic, DYNAMIC_JUMP), context, out, why);
}

void function_sites_clear(struct site_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        free(groups->each[i].lines);
        code_clear(&groups->each[i].fetches);
    }
    free(groups->each);
    *groups = (struct site_groups){ 0 };
}

/* These programs can be interrupted or preempted by one another, so each takes a frame for itself,
 * and with it a pair of areas: its CPU's if that is free, or else a spare.  Leaves the CPU in R7.
 */
static void write_take_frame(struct code *code, const struct kernel *kernel,
                             const struct shared_array *frames, int none)
{
    unsigned spares = kernel->frames - kernel->cpus;
    int again = code_label(code), taken = code_label(code);

    code_helper(code, BPF_FUNC_get_smp_processor_id);
    code_move(code, R7, R0);
    code_set(code, R6, 0);
    code_place(code, again);
    code_store(code, sizeof(uint32_t), FP, SLOT_CPU, R0);
    maps_write_entry(code, FRAME, frames, none);
    code_set(code, R1, 1);
    code_atomic(code, FRAME, offsetof(struct frame, is_taken), BPF_XCHG, R1);
    code_if(code, R1, BPF_JEQ, 0, taken);
    code_op(code, R6, BPF_ADD, 1);
    code_move(code, R0, R7);
    code_op_reg(code, R0, BPF_ADD, R6);
    code_op(code, R0, BPF_MOD, spares);
    code_op(code, R0, BPF_ADD, kernel->cpus);
    code_if(code, R6, BPF_JLE, MIN(spares, SPARES_TRIED), again);
    code_goto(code, none);
    code_place(code, taken);
}

/* Nothing counts until the run has a reader, so all its functions start together. */
void function_sites_write_program(struct code *code, const struct kernel *kernel,
                                  const struct piece *piece, size_t number,
                                  const struct site_group *group, const struct shared_array *frames,
                                  const struct shared_array *runs)
{
    const struct site_probe *probe = &piece->site->probes[number];
    bool stops_preemption = kernel->preempt_disable && group->context == FETCH_FROM_UPROBE;
    int idle = code_label(code), frameless = code_label(code), done = code_label(code);

    program_write_entry(code);
    if (runs) { /* no kprobe's program interrupts another */
        code_helper(code, BPF_FUNC_get_smp_processor_id);
        maps_write_entry(code, R1, runs, idle);
        code_increment(code, R1, (int32_t)(number * WORD));
    }
    code_map_value(code, R1, piece->maps[MAP_CONTROL], 0);
    CODE_LOAD(code, R1, R1, struct control, half);
    code_if(code, R1, BPF_JEQ, 0, idle);
    if (stops_preemption)
        code_kernel_function(code, kernel->preempt_disable);
    write_take_frame(code, kernel, frames, frameless);
    program_write_image(code, kernel, R7, probe->needs);
    code_append(code, &group->fetches);
    compile_link(code, piece, probe->variant);
    code_set(code, R1, 0);
    code_publish(code, FRAME, offsetof(struct frame, is_taken), R1);
    code_goto(code, done);
    code_place(code, frameless);
    code_map_value(code, R1, piece->maps[MAP_CONTROL], 0);
    code_set(code, R2, 1);
    code_atomic(code, R1, offsetof(struct control, frameless), BPF_ADD, R2);
    code_place(code, done);
    if (stops_preemption)
        code_kernel_function(code, kernel->preempt_enable);
    code_place(code, idle);
    code_return(code, 0); /* the event is ours alone, so perf need make no record of it */
}
