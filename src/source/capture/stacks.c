#include "source/capture/stacks.h"

#include "base/clock.h"
#include "libpcp_event/seeded_hash.h"
#include "schema/frame.h"
#include "source/capture/kernel_names.h"
#include "symbols/stacks/namer.h"

#include <stdlib.h>
#include <sys/param.h>

enum { RECENT_SLOTS = 8192 };

#define SHARE 8 /* of the memory limit, for the table and again for stacks that wait for names */
#define TABLE_MAX ((size_t)32 << 20)
/* Events may still be in rings after the last subscription that wanted stacks has changed. */
#define KEEP_NSEC (600 * CLOCK_SEC)

struct stacks {
    struct namer_options options;
    struct stack_tools tools;
    uint64_t unused_since;
    uint64_t seed;
    pthread_mutex_t kernel_lock; /* of the rest */
    struct {
        uint64_t hash, id;
    } recent[RECENT_SLOTS]; /* of the kernel's stacks */
    char text[STACK_TEXT_MAX];
};

struct stacks *stacks_new(struct ring_account *account, void (*named)(void *context), void *context)
{
    struct stacks *stacks = calloc(1, sizeof(*stacks));
    size_t budget = account->budget / SHARE;
    struct stack_table *table =
        stacks ? stack_table_new(MIN(budget, TABLE_MAX), &account->table_memory) : NULL;

    if (!table) {
        free(stacks);
        return NULL;
    }
    stacks->options =
        (struct namer_options){ table, budget, &account->table_memory, named, context };
    stacks->seed = hash_seed();
    return stacks;
}

void stacks_free(struct stacks *stacks)
{
    if (stacks) {
        stacks_end_tools(&stacks->tools);
        stack_table_free(stacks->options.table);
    }
    free(stacks);
}

static size_t render(void *table, unsigned kinds, const char *bytes, size_t length, char *text,
                     size_t size)
{
    struct stack_ids ids;
    size_t written = 0;

    if (length < sizeof(ids))
        return 0;
    memcpy(&ids, bytes + length - sizeof(ids), sizeof(ids));
    if (kinds & 1U << SPEC_KERNEL_STACK)
        written = stack_table_append(table, ids.kernel, text, written, size);
    if (kinds & 1U << SPEC_USER_STACK)
        written = stack_table_append(table, ids.user, text, written, size);
    return written;
}

#define DEFINE_RENDER(name, stack)                                                                 \
    static size_t name(void *table, const struct pmev_event *event, const void *bytes,             \
                       size_t length, char *text, size_t size)                                     \
    {                                                                                              \
        (void)event;                                                                               \
        return render(table, spec_stack_kinds(stack), bytes, length, text, size);                  \
    }

DEFINE_RENDER(render_kernel, SPEC_KERNEL_STACK)
DEFINE_RENDER(render_user, SPEC_USER_STACK)
DEFINE_RENDER(render_both, SPEC_BOTH_STACKS)

void stacks_field(struct stacks *stacks, enum spec_stack stack, struct pmev_field *field)
{
    static pmev_render_fn *const renders[] = { [SPEC_KERNEL_STACK] = render_kernel,
                                               [SPEC_USER_STACK] = render_user,
                                               [SPEC_BOTH_STACKS] = render_both };

    *field = (struct pmev_field){
        .name = "stack",
        .source_name = "",
        .declared = "stack",
        .place = PMEV_TAIL,
        .kind = PMEV_CUSTOM,
        .render = renders[stack],
        .render_context = stacks->options.table,
    };
}

int stacks_start_tools(struct stacks *stacks, unsigned kinds, struct stack_tools *out,
                       struct why *why)
{
    int code = 0;

    *out = (struct stack_tools){ 0 };
    if ((kinds & 1U << SPEC_KERNEL_STACK) && !stacks->tools.kernel_symbols)
        code = kernel_names_new(&out->kernel_symbols, why);
    if (code >= 0 && (kinds & 1U << SPEC_USER_STACK) && !stacks->tools.namer)
        code = namer_new(&stacks->options, &out->namer, why);
    if (code < 0)
        stacks_end_tools(out);
    return code;
}

void stacks_swap_tools(struct stacks *stacks, unsigned kinds, struct stack_tools *tools)
{
    struct stack_tools old = stacks->tools;

    if (tools->kernel_symbols || !(kinds & 1U << SPEC_KERNEL_STACK)) {
        stacks->tools.kernel_symbols = tools->kernel_symbols;
        tools->kernel_symbols = old.kernel_symbols;
        stacks->seed++; /* modules may have changed */
    }
    if (tools->namer || !(kinds & 1U << SPEC_USER_STACK)) {
        stacks->tools.namer = tools->namer;
        tools->namer = old.namer;
    }
    if (kinds)
        stacks->unused_since = 0;
    else if (old.kernel_symbols || old.namer)
        stacks->unused_since = clock_now(CLOCK_MONOTONIC);
}

void stacks_end_tools(struct stack_tools *tools)
{
    kernel_names_free(tools->kernel_symbols);
    namer_free(tools->namer);
    *tools = (struct stack_tools){ 0 };
}

void stacks_keep_history(struct stacks *stacks, bool wanted)
{
    if (stacks->tools.namer)
        namer_keep_history(stacks->tools.namer, wanted);
}

void stacks_expect(struct stacks *stacks, int pid)
{
    if (stacks->tools.namer)
        namer_expect(stacks->tools.namer, pid);
}

static uint64_t name_kernel_stack(struct stacks *stacks, const struct stack_sample *sample)
{
    char *text = stacks->text, *to = text;

    for (size_t i = 0; i < sample->nkernel; i++) {
        if (i)
            *to++ = '\n';
        if (to + KALLSYMS_FRAME_MAX + sizeof(FRAME_CUT) > text + STACK_TEXT_MAX) {
            to = stpcpy(to, FRAME_CUT);
            break;
        }
        /* A call that never returns can be the last thing in its function. */
        to +=
            kernel_names_frame(stacks->tools.kernel_symbols,
                               sample->kernel[i] - (i && sample->is_sample), sample->is_sample, to);
    }
    return stack_table_add(stacks->options.table, text, (size_t)(to - text));
}

static uint64_t identify_kernel_stack(struct stacks *stacks, const struct stack_sample *sample)
{
    uint64_t hash = hash_bytes(hash_word(stacks->seed, sample->is_sample), sample->kernel,
                               sample->nkernel * sizeof(*sample->kernel));
    __typeof__(*stacks->recent) *slot = &stacks->recent[hash % RECENT_SLOTS];

    pthread_mutex_lock(&stacks->kernel_lock);
    if (slot->hash != hash || !stack_table_touch(stacks->options.table, slot->id)) {
        slot->hash = hash;
        slot->id = name_kernel_stack(stacks, sample);
    }
    uint64_t id = slot->id;
    pthread_mutex_unlock(&stacks->kernel_lock);
    return id;
}

bool stacks_identify(struct stacks *stacks, const struct stack_sample *sample,
                     struct stack_ids *out)
{
    *out = (struct stack_ids){ .kernel = STACK_EMPTY,
                               .user = sample->lacks_user ? STACK_UNTAKEN : STACK_EMPTY };
    if (sample->nkernel && stacks->tools.kernel_symbols)
        out->kernel = identify_kernel_stack(stacks, sample);
    if ((!sample->nuser && !sample->registers) || !stacks->tools.namer)
        return true;
    return namer_submit(stacks->tools.namer, sample, &out->user);
}

bool stacks_redeem(struct stacks *stacks, struct stack_ids *ids)
{
    uint64_t id = STACK_UNNAMED;

    if (stacks->tools.namer && !namer_redeem(stacks->tools.namer, ids->user, &id))
        return false;
    ids->user = id;
    return true;
}

struct stack_ids stacks_await(struct stacks *stacks, const struct stack_sample *sample,
                              uint64_t deadline)
{
    struct stack_ids ids;

    if (stacks_identify(stacks, sample, &ids))
        return ids;
    namer_await(stacks->tools.namer, ids.user, deadline);
    if (!stacks_redeem(stacks, &ids))
        ids.user = STACK_UNNAMED;
    return ids;
}

void stacks_tend(struct stacks *stacks, bool is_awaited)
{
    if (stacks->tools.namer)
        namer_tend(stacks->tools.namer, is_awaited);
    if (stacks->unused_since && clock_now(CLOCK_MONOTONIC) - stacks->unused_since > KEEP_NSEC) {
        stack_table_clear(stacks->options.table);
        stacks->unused_since = 0;
    }
}
