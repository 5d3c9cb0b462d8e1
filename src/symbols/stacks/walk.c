/* walk.c - the confined child's part in naming stacks: it finds each caller, and writes its frame.
 * Where the tables for unwinding or the copy of the stack give out, it goes by frame pointers. */
#include "base/array.h"
#include "schema/frame.h"
#include "symbols/stacks/module.h"
#include "symbols/stacks/perf_map.h"
#include "symbols/stacks/table.h"

#include <inttypes.h>

#define PERF_MAPS_MAX 16
#ifdef __aarch64__
#define ADDRESS_MASK 0xffffffffffffULL /* without its pointer authentication code */
#else
#define ADDRESS_MASK UINT64_MAX
#endif

struct process {
    const struct batch_process *head;
    const struct batch_mapping **mappings;
    size_t count;
    bool sought_map;
    struct perf_map *map;
};

struct walk {
    struct process *process;
    const struct batch_stack *stack;
    struct output text;
    size_t frames;
    size_t sized_steps; /* taken by the sizes of Go's frames */
    bool has_guessed;   /* a step by the frame pointer has left the stack pointer unsure */
    bool is_finished, is_passing, is_cut;
    bool may_have_skipped; /* callers, in code that has no table and may keep no frame pointer */
};

static struct perf_map *find_perf_map(const struct batch_process *process)
{
    static struct {
        uint64_t step;
        struct perf_map *map;
    } kept[PERF_MAPS_MAX];
    static size_t next;

    confined_step(process->step);
    for (size_t i = 0; i < PERF_MAPS_MAX; i++)
        if (kept[i].step == process->step)
            return kept[i].map;
    int fd = confined_ask(NULL, 0);
    if (fd < 0)
        return NULL;
    next = (next + 1) % PERF_MAPS_MAX;
    perf_map_free(kept[next].map);
    kept[next].step = process->step;
    return kept[next].map = perf_map_new(fd);
}

static void put_generated(struct walk *walk, uint64_t pc, bool is_return)
{
    struct process *process = walk->process;
    uint64_t start;

    if (!process->sought_map && !process->head->has_bad_map &&
        (process->map = find_perf_map(process->head)))
        perf_map_update(process->map);
    process->sought_map = true;
    walk->is_passing = true;
    const char *name = process->map ? perf_map_name(process->map, pc - is_return, &start) : NULL;
    if (name)
        frame_put_text(&walk->text, name);
    if (name && walk->stack->is_sample)
        output_print(&walk->text, " ([jit])\n");
    else if (name)
        output_print(&walk->text, "+0x%" PRIx64 " ([jit])\n", pc - start);
    else if (walk->stack->is_sample)
        output_print(&walk->text, FRAME_UNKNOWN "\n");
    else
        output_print(&walk->text, "0x%" PRIx64 "\n", pc);
}

static const struct batch_mapping *mapping_at(const struct process *process, uint64_t address)
{
    for (size_t i = process->count; i-- > 0;)
        if (address >= process->mappings[i]->start && address < process->mappings[i]->end)
            return process->mappings[i]->file ? process->mappings[i] : NULL;
    return NULL;
}

/* Writes the frame, and gives what is known of its code, if anything. */
static const struct site *visit(struct walk *walk, uint64_t pc, bool is_return)
{
    struct site_query query = { .pc = pc & ADDRESS_MASK,
                                .is_return = is_return,
                                .is_sample = walk->stack->is_sample };
    const struct site *site = NULL;

    if ((query.mapping = mapping_at(walk->process, query.pc - is_return)))
        site = modules_site(&query);
    if (site)
        output_commit(&walk->text, put_bytes(output_reserve(&walk->text, site->length), site->text,
                                             site->length));
    else
        put_generated(walk, query.pc, is_return);
    walk->is_finished |= site && site->is_root;
    walk->is_passing |= site && !site->is_read;
    walk->is_cut = ++walk->frames == STACK_FRAMES_MAX || walk->text.length > STACK_TEXT_MAX;
    return site;
}

/* A function that has not set the frame pointer leaves its caller out of the chain. */
static bool hides_caller(const struct site *site, bool is_return)
{
    const struct rule *rule = &site->rule;

    if (!rule->is_known)
        return site->is_go && !is_return && site->go_frame_size == 0;
#ifdef __x86_64__
    return !rule->intricate && rule->base == RULE_SP;
#else
    return !rule->intricate && rule->base == RULE_SP && !rule->saved[RULE_FP];
#endif
}

static void follow_chain(struct walk *walk, size_t first)
{
    for (size_t i = first; i < walk->stack->nchain && !walk->is_cut; i++) {
        const struct site *site = visit(walk, walk->stack->chain[i], i > 0);

        if (site && site->rule.is_outermost)
            return;
        if (site && !walk->is_finished && !walk->is_cut && i + 1 < walk->stack->nchain &&
            hides_caller(site, i > 0))
            output_print(&walk->text, FRAME_INCOMPLETE "\n");
    }
}

/* The kernel has followed frame pointers beyond the copy.  Goes on from the frame to which that
 * many of its steps lead.  At a function's entry, some kernels add a step. */
static void join_chain_at(struct walk *walk, size_t steps, uint64_t pc)
{
    for (size_t i = steps; i <= steps + 1 && i < walk->stack->nchain; i++) {
        if (walk->stack->chain[i] == (pc & ADDRESS_MASK)) {
            follow_chain(walk, i + 1);
            return;
        }
    }
}

static void join_chain(struct walk *walk, const struct machine *first, uint64_t pointer)
{
    uint64_t at = first->registers[RULE_FP], pc = first->pc;
    size_t steps = 0;

    for (; at != pointer && steps < walk->stack->nchain; steps++)
        if (!machine_read(first, at + sizeof(at), &pc) || !machine_read(first, at, &at))
            return;
    join_chain_at(walk, steps, pc);
}

static bool step_by_pointer(struct machine *machine)
{
    uint64_t *registers = machine->registers, frame = registers[RULE_FP], pc;

    if (frame < registers[RULE_SP] || !machine_read(machine, frame + sizeof(frame), &pc) ||
        !machine_read(machine, frame, &registers[RULE_FP]))
        return false;
    registers[RULE_SP] = frame + 2 * sizeof(frame);
    machine->pc = registers[RULE_RETURN] = pc;
    return true;
}

/* A Go function has set its frame pointer by the time that it calls, but perhaps not yet. */
static bool is_frameless_go(const struct site *site, const struct machine *machine)
{
#ifdef __x86_64__
    const uint64_t *registers = machine->registers;

    return site->is_go && site->go_frame_size >= 0 &&
           registers[RULE_FP] != registers[RULE_SP] + site->go_frame_size - sizeof(uint64_t);
#else
    (void)machine;
    return site->is_go && site->go_frame_size == 0;
#endif
}

static bool step_from_frameless_go(const struct site *site, struct machine *machine)
{
#ifdef __x86_64__
    uint64_t slot = machine->registers[RULE_SP] + site->go_frame_size;

    machine->registers[RULE_SP] = slot + sizeof(slot);
    return machine_read(machine, slot, &machine->pc);
#else
    (void)site;
    machine->pc = machine->registers[RULE_RETURN];
    return true;
#endif
}

/* On arm64, Go before 1.21 leaves stale frame pointers when it moves a stack. */
static bool goes_by_size(const struct walk *walk, const struct site *site)
{
#ifdef __aarch64__
    return site->has_plain_go_frame && site->go_frame_size > 0 && !walk->has_guessed;
#else
    (void)walk, (void)site;
    return false;
#endif
}

/* The return address is at the bottom of the frame, and a frame pointer is just below that. */
static bool step_by_size(struct walk *walk, const struct site *site, struct machine *machine)
{
    uint64_t *registers = machine->registers;

    if (!machine_read(machine, registers[RULE_SP], &machine->pc))
        return false;
    registers[RULE_SP] += site->go_frame_size;
    registers[RULE_FP] = registers[RULE_SP] - sizeof(uint64_t);
    walk->sized_steps++;
    return true;
}

/* On arm64 the tables go by the stack pointer even then, so it shows in where the caller's is
 * saved. */
static bool uses_frame_pointer(const struct site *site, const struct machine *machine)
{
    if (!site || !site->rule.is_known)
        return true;
    const struct rule *rule = &site->rule;
    if (rule->intricate)
        return false;
    uint64_t slot = machine->registers[rule->base] + rule->offset + rule->saved[RULE_FP];
    return rule->base == RULE_FP || (rule->saved[RULE_FP] && slot == machine->registers[RULE_FP]);
}

static bool step(struct walk *walk, const struct site *site, bool is_return,
                 struct machine *machine)
{
    if (site && site->rule.is_known)
        return rule_apply(&site->rule, machine);
    if (site && !is_return && is_frameless_go(site, machine))
        return step_from_frameless_go(site, machine);
    if (site && goes_by_size(walk, site))
        return step_by_size(walk, site, machine);
    walk->has_guessed = true;
    walk->may_have_skipped |= site && site->is_read && !site->is_go;
    return step_by_pointer(machine);
}

static void unwind(struct walk *walk)
{
    const struct batch_stack *stack = walk->stack;
    struct machine first, machine;
    bool is_return = false;

    machine_init(&first, stack->registers, stack->chain + stack->nchain, stack->copy_size);
    for (machine = first; machine.pc && !walk->is_cut;) {
        const struct site *site = visit(walk, machine.pc, is_return);
        uint64_t pc = machine.pc, sp = machine.registers[RULE_SP];

        if (site && site->rule.is_outermost)
            return;
        if (!step(walk, site, is_return, &machine)) {
            if (walk->sized_steps)
                join_chain_at(walk, walk->sized_steps, pc);
            else if (uses_frame_pointer(site, &machine))
                join_chain(walk, &first, machine.registers[RULE_FP]);
            return;
        }
        if (machine.pc == pc && machine.registers[RULE_SP] == sp)
            return;
        is_return = !site || !site->rule.is_signal;
    }
}

static void name_stack(struct process *process, const struct batch_stack *stack, FILE *reply)
{
    static struct output text;
    struct walk walk = { .process = process, .stack = stack, .text = text };

    if (stack->has_registers)
        unwind(&walk);
    else
        follow_chain(&walk, 0);
    if (walk.is_cut || !walk.is_finished || walk.may_have_skipped)
        output_print(&walk.text, "%s\n", walk.is_cut ? FRAME_CUT : FRAME_INCOMPLETE);
    walk.text.text[walk.text.length - 1] = '\0';
    fputc(walk.is_passing ? BATCH_PASSING : BATCH_LASTING, reply);
    fwrite(walk.text.text, walk.text.length, 1, reply);
    text = (struct output){ .text = walk.text.text, .capacity = walk.text.capacity };
}

int batch_name_stacks(const void *input, size_t size, int fd, FILE *reply, struct why *why)
{
    struct process process = { 0 };
    const struct batch_part *part;
    int result = 0;

    (void)fd;
    modules_tidy();
    for (size_t at = 0; at < size && result >= 0; at += part->size) {
        part = (const void *)((const char *)input + at);
        if (part->kind == BATCH_PROCESS) {
            free(process.mappings);
            process = (struct process){ .head = (const void *)part };
        } else if (part->kind == BATCH_STACK && process.head) {
            name_stack(&process, (const void *)part, reply);
        } else {
            const struct batch_mapping **mappings =
                grow(process.mappings, process.count, sizeof(void *));
            if (mappings)
                (process.mappings = mappings)[process.count++] = (const void *)part;
            else
                result = why_no_memory(why);
        }
    }
    free(process.mappings);
    return result;
}
