/* last_calls.c - where a function has the result of the last call that it makes. */
#include "symbols/code/sites.h"

#include <stdlib.h>
#include <string.h>

static bool is_call(const struct instruction *at)
{
    return at->flow == FLOW_CALL || at->flow == FLOW_INDIRECT_CALL;
}

/* One that never returns, as after a failed check of the stack, has nothing to return to. */
static bool is_call_that_returns(struct program *program, const struct body *body,
                                 const struct instruction *at)
{
    return is_call(at) && at + 1 < body->instructions + body->count && at[1].flow != FLOW_TRAP &&
           strcmp(program_name_at(program, at->target), "__stack_chk_fail") != 0;
}

static bool runs_on(const struct instruction *at)
{
    return at->flow == FLOW_ONWARD || at->flow == FLOW_PADDING || at->flow == FLOW_BRANCH;
}

/* Marks each instruction from which a call can be reached, or a jump to unknown code. */
static void mark_callers(struct program *program, const struct body *body, bool *calls)
{
    for (bool has_news = true; has_news;) {
        has_news = false;
        for (size_t i = body->count; i-- > 0;) {
            const struct instruction *at = &body->instructions[i];
            bool jumps = at->flow == FLOW_JUMP || at->flow == FLOW_BRANCH;
            const struct instruction *target = jumps ? body_find(body, at->target) : NULL;
            bool leaves = at->flow == FLOW_INDIRECT_JUMP || (at->flow == FLOW_JUMP && !target);

            if (!calls[i] &&
                (leaves || is_call_that_returns(program, body, at) ||
                 (runs_on(at) && calls[i + 1]) || (target && calls[target - body->instructions])))
                has_news = calls[i] = true;
        }
    }
}

static const char *find_sites(struct program *program, const struct body *body, bool *calls,
                              struct exits *out)
{
    mark_callers(program, body, calls);
    for (size_t i = 0; i < body->count; i++) {
        const struct instruction *at = &body->instructions[i];

        if (!is_call_that_returns(program, body, at) || calls[i + 1])
            continue;
        for (const struct instruction *other = body->instructions;
             other < body->instructions + body->count; other++)
            if ((other->flow == FLOW_JUMP || other->flow == FLOW_BRANCH) &&
                other->target == at[1].address)
                return "the place to which its last call returns is also reached by a jump";
        if (at[1].is_unprobeable || out->count == SITES_EXITS_MAX)
            return "the kernel cannot probe every place to which its last call returns";
        out->items[out->count++] = (struct exit){ at[1].address, EXIT_OWN };
    }
    return out->count ? NULL : "it makes no call that is always its last";
}

const char *sites_after_last_calls(struct program *program, uint64_t function, struct exits *out)
{
    const char *refusal = "its code cannot be decoded to its end, so its calls cannot be found";
    struct body body = { .instructions = NULL };
    struct extent whole;
    bool *calls = NULL;

    out->count = 0;
    if (program_extent(program, function, &whole) &&
        program_decode(program, whole, SIZE_MAX, &body) &&
        (calls = calloc(body.count + 1, sizeof(*calls))))
        refusal = find_sites(program, &body, calls, out);
    free(calls);
    free(body.instructions);
    return refusal;
}
