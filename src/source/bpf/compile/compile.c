#include "base/array.h"
#include "schema/syscalls/probes.h"
#include "source/bpf/compile/compiler.h"
#include "source/bpf/functions/function_probes.h"
#include "source/bpf/syscalls/probe_ids.h"

#include <errno.h>
#include <stdarg.h>

/* Each pass learns sizes and needs that the code of the next depends on. */
enum {
    PASSES = 3,
    VARIANTS_MAX = 255,
    SITES_MAX = 16,
    FUNCTIONS_MAX = 4096,
    INSTRUCTIONS_MAX = 12000
};

#define HEAD_AND_ARGUMENTS                                                                         \
    IMAGE_WORDS(offsetof(struct image, event), sizeof(struct syscall_raw_enter))

void compiler_decline(struct compiler *compiler, const char *format, ...)
{
    char reason[sizeof(compiler->why->text)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reason, sizeof(reason), format, arguments);
    va_end(arguments);
    if (!compiler->error)
        compiler->error = why_set(compiler->why, -ENOTSUP, "%s", reason);
}

static void clear_code(struct site *site)
{
    for (size_t i = 0; i < site->nvariants; i++)
        code_clear(&site->variants[i]);
    free(site->variants);
    free(site->outcomes);
    site->variants = NULL;
    site->outcomes = NULL;
    site->nvariants = site->noutcomes = 0;
}

void compile_free(struct compiled *compiled)
{
    if (!compiled)
        return;
    for (size_t i = 0; i < compiled->nsites; i++) {
        clear_code(&compiled->sites[i]);
        free(compiled->sites[i].probes);
    }
    free(compiled->sites);
    free(compiled);
}

static struct site *find_site(struct compiler *compiler, enum site_kind kind,
                              const struct probe *probe)
{
    struct compiled *compiled = compiler->compiled;
    struct site *site = compiled->sites;

    while (site < compiled->sites + compiled->nsites &&
           (site->kind != kind || site->probe != probe))
        site++;
    if (site < compiled->sites + compiled->nsites)
        return site;
    if (compiled->nsites == SITES_MAX) {
        compiler_decline(compiler, "it has more than %d tracepoints", SITES_MAX);
        return NULL;
    }
    size_t count = kind == SITE_ENTER || kind == SITE_EXIT ? syscall_count() : 1;
    if (kind == SITE_FUNCTIONS)
        count = compiler->plan->nrules;
    *site = (struct site){ kind, probe, .probes = calloc(count, sizeof(*site->probes)), count };
    if (!site->probes) {
        compiler->error = why_no_memory(compiler->why);
        return NULL;
    }
    if (kind == SITE_FUNCTIONS)
        site->nprobes = 0;
    compiled->nsites++;
    return site;
}

static void add_system_call(struct compiler *compiler, const struct rule *rules,
                            struct syscall_probe probe)
{
    static const enum site_kind kinds[SYSCALL_SIDES][2] = { { SITE_RAW_ENTER, SITE_ENTER },
                                                            { SITE_RAW_EXIT, SITE_EXIT } };
    struct site *site = find_site(compiler, kinds[probe.side][probe.call != NULL], NULL);

    if (!site)
        return;
    struct site_probe *wanted = &site->probes[probe.call ? probe.call->index : 0];
    wanted->rules = rules;
    if (compiler_is_whole(compiler))
        return;
    site->streams = true;
    site->needs |= IMAGE_MEMBER(pid) | IMAGE_MEMBER(uid) | IMAGE_MEMBER(comm) | HEAD_AND_ARGUMENTS;
    if (compiler->compiled->uses_cgroup)
        site->needs |= IMAGE_MEMBER(cgroup);
}

static bool is_function(const struct plan *plan, const struct rule *rule)
{
    const struct dynamic_probe *probe = function_probe(rule->probe);

    if (!probe || probe->file || plan->functions)
        return probe;
    while (!rule->last && !(rule->half && rule->half->repeat == SPEC_NESTED))
        rule++;
    return rule->half && rule->half->repeat == SPEC_NESTED;
}

static void add_probe(struct compiler *compiler, const struct rule *rules)
{
    bool shares = is_function(compiler->plan, rules);
    struct site *site = shares ? find_site(compiler, SITE_FUNCTIONS, NULL)
                               : find_site(compiler, SITE_TRACEPOINT, rules->probe);

    if (site && site->nprobes == FUNCTIONS_MAX)
        compiler_decline(compiler, "it has more than %d probes on functions", FUNCTIONS_MAX);
    else if (site)
        site->probes[shares ? site->nprobes++ : 0].rules = rules;
}

static void add_sites(struct compiler *compiler)
{
    const struct plan *plan = compiler->plan;
    struct site *site;

    if (plan->given[SPEC_TREE] && (site = find_site(compiler, SITE_BIRTHS, NULL)))
        site->probes->rules = plan->rules;
    for (const struct rule *rule = plan->rules; rule && !compiler->error;
         rule = plan_next_probe(plan, rule)) {
        struct syscall_probe probe;

        if (probe_ids_decode(rule->probe, &probe))
            add_system_call(compiler, rule, probe);
        else if (compiler_is_whole(compiler) &&
                 !(rule->last && rule->half && rule->half->role == HALF_BIRTH))
            add_probe(compiler, rule);
    }
}

/* The first rule that accepts an event has it, as in pipeline_offer(). */
static void write_rules(struct compiler *compiler, const struct rule *rules)
{
    struct code *code = compiler->code;
    int done = code_label(code);

    scope_write(compiler, rules, done);
    for (const struct rule *rule = rules;; rule++) {
        int next = code_label(code);

        if (!rule->half) {
            predicate_write_reset(compiler);
            compiler->has_guessed = false;
            predicate_write(compiler, (struct view){ 0 }, rule->filter, next);
            limit_write(compiler, rule, done);
            if (compiler_is_whole(compiler))
                outcome_write(compiler, (struct outcome){ .rule = rule });
            else
                outcome_write_audience(code, offsetof(struct frame, audience));
            code_goto(code, done);
        } else if (rule->half->role != HALF_BIRTH) {
            pairing_write(compiler, rule);
        }
        code_place(code, next);
        if (rule->last)
            break;
    }
    code_place(code, done);
}

static void finish(struct compiler *compiler, struct code *code)
{
    int result = code_finish(code);

    if (result == -E2BIG)
        compiler_decline(compiler, "its program would be too long");
    else if (result < 0 && !compiler->error)
        compiler->error = why_no_memory(compiler->why);
}

/* Takes over code, and returns its number. */
static uint16_t add_variant(struct compiler *compiler, struct code *code)
{
    struct site *site = compiler->site;
    bool is_alone = site->kind == SITE_FUNCTIONS; /* in its program */
    size_t index = is_alone ? site->nvariants : 0, length = code->count;

    for (; index < site->nvariants && !code_equals(&site->variants[index], code); index++)
        length += site->variants[index].count;
    if (index == site->nvariants &&
        ((index == VARIANTS_MAX && !is_alone) || length > INSTRUCTIONS_MAX))
        compiler_decline(compiler, "its program would be too long");
    if (index == site->nvariants && !compiler->error) {
        struct code *variants = grow(site->variants, index, sizeof(*variants));

        if (variants) {
            site->variants = variants;
            variants[site->nvariants++] = *code;
            return (uint16_t)site->nvariants;
        }
        compiler->error = why_no_memory(compiler->why);
    }
    code_clear(code);
    return (uint16_t)(index + 1);
}

/* Each function fetches only the words that its own code needs. */
static void write_function(struct compiler *compiler, struct site_probe *probe)
{
    struct site *site = compiler->site;
    uint32_t others = site->needs;

    site->needs = probe->needs;
    write_rules(compiler, probe->rules);
    probe->needs = site->needs;
    site->needs |= others;
}

static void compile_site(struct compiler *compiler, struct site *site)
{
    clear_code(site);
    compiler->site = site;
    for (size_t i = 0; i < site->nprobes && !compiler->error; i++) {
        struct site_probe *probe = compiler->probe = &site->probes[i];
        struct code code = { 0 };

        if (!probe->rules)
            continue;
        probe->first_outcome = site->noutcomes;
        probe->noutcomes = 0;
        compiler->code = &code;
        if (site->kind == SITE_BIRTHS)
            scope_write_births(compiler);
        else if (site->kind == SITE_FUNCTIONS)
            write_function(compiler, probe);
        else
            write_rules(compiler, probe->rules);
        finish(compiler, &code);
        probe->variant = add_variant(compiler, &code);
    }
    compiler->code = NULL;
}

/* Returns whether the pass found nothing new, so that its code stands. */
static bool run_pass(struct compiler *compiler)
{
    struct compiled *compiled = compiler->compiled;
    struct compiled before = *compiled;
    bool is_settled = true;

    if (compiled->holding >= HOLD_BY_KEY)
        compiled->held_bytes = offsetof(struct held, image) + image_bytes(compiled->start_needs);
    if (compiled->holding == HOLD_BY_FRAME)
        nesting_choose_rows(compiled);
    for (size_t i = 0; i < compiled->nsites; i++) {
        uint32_t needs = compiled->sites[i].needs;

        compile_site(compiler, &compiled->sites[i]);
        is_settled &= needs == compiled->sites[i].needs;
    }
    if (compiler_is_whole(compiler) && compiler->plan->summary)
        table_choose_rows(compiler);
    return is_settled && before.start_needs == compiled->start_needs &&
           before.can_be_undecided == compiled->can_be_undecided &&
           memcmp(&before.table, &compiled->table, sizeof(before.table)) == 0;
}

static void check_stages(struct compiler *compiler)
{
    const struct plan *plan = compiler->plan;
    /* The engine can still limit the spans that it is sent, and choose among a table's rows. */
    unsigned after = STAGE_BIT(STAGE_SELECT) | STAGE_BIT(plan->summary ? STAGE_ROWS : STAGE_LIMIT);
    size_t able = stage_prefix(plan, COMPILE_STAGES | after);

    if (able < plan->nstages)
        compiler_decline(compiler, "the stage \"%s\" needs the engine",
                         stage_name(plan->stages[able]));
    for (size_t i = 0; i < plan->nrules; i++)
        if (plan->rules[i].next_table)
            compiler_decline(compiler, "one event can count in several tables");
    if (plan->pairing && plan->pairing->twins)
        compiler_decline(compiler, "several clauses can make the same span");
    if (plan->pairing && plan->pairing->identified && !plan->summary)
        compiler_decline(compiler, "only the engine gives spans their ids and parents");
}

int compile_plan(const struct plan *plan, enum compile_mode mode, const struct kernel *kernel,
                 uint32_t id, struct compiled **out, struct why *why)
{
    struct compiled *compiled = calloc(1, sizeof(*compiled));
    struct compiler compiler = { compiled, plan, kernel, .why = why };

    if (!compiled || !(compiled->sites = calloc(SITES_MAX, sizeof(*compiled->sites)))) {
        free(compiled);
        return why_no_memory(why);
    }
    compiled->mode = mode;
    compiled->plan = plan;
    compiled->id = id;
    compiled->uses_cgroup = plan->uses & FILTER_USES_CGROUP;
    if (mode == COMPILE_WHOLE)
        check_stages(&compiler);
    else
        limit_choose(compiled);
    if (plan->nrules)
        add_sites(&compiler);
    if (mode == COMPILE_STREAM && !compiler.error)
        wanted_find_captures(&compiler);
    if (plan->pairing && !compiler.error)
        pairing_prepare(&compiler);
    for (int pass = 0; !compiler.error && !run_pass(&compiler); pass++)
        if (pass == PASSES)
            compiler_decline(&compiler, "its program does not settle");
    free(compiler.spaces);
    if (compiler.error)
        compile_free(compiled);
    else
        *out = compiled;
    return compiler.error;
}

void compile_link(struct code *code, const struct piece *piece, size_t variant)
{
    size_t from = code->count;

    code_append(code, &piece->site->variants[variant - 1]);
    code_bind_maps(code, from, piece->maps);
}
