/* entry.c - where a call is seen to start. */
#include "symbols/code/sites.h"

#include <stdlib.h>

#define PROLOGUE_MAX 8 /* instructions */
#define PROLOGUE_BYTES 64

/* Whether the code there calls the runtime for more stack, and then starts the function again. */
static bool restarts(const struct body *body, uint64_t address)
{
    const struct instruction *at = body_find(body, address);
    bool called = false;

    for (; at && at < body->instructions + body->count; at++) {
        if (at->flow == FLOW_JUMP)
            return called && at->target == body->extent.start;
        if (at->flow > FLOW_PADDING && at->flow != FLOW_CALL)
            break;
        called |= at->flow == FLOW_CALL;
    }
    return false;
}

/* A Go function's first instructions run again whenever its stack grows or it is preempted. */
static size_t past_stack_check(const struct body *body)
{
    size_t past = 0;

    for (size_t i = 0; i < body->count && i < PROLOGUE_MAX; i++)
        if (body->instructions[i].flow == FLOW_BRANCH &&
            restarts(body, body->instructions[i].target))
            past = i + 1;
    return past;
}

static bool is_jumped_to(const struct body *body, uint64_t address)
{
    for (size_t i = 0; i < body->count; i++)
        if (body->instructions[i].target == address)
            return true;
    return false;
}

static const char *choose(const struct body *body, bool is_whole, size_t first, uint64_t *entry)
{
    for (const struct instruction *at = body->instructions + first;
         at < body->instructions + body->count; at++) {
        bool is_first = at == body->instructions + first;

        if (!is_first && (!is_whole || is_jumped_to(body, at->address)))
            break;
        if (!at->is_unprobeable) {
            *entry = at->address;
            return NULL;
        }
        if (!at->keeps_arguments)
            break;
    }
    return "the kernel cannot probe its first instruction, which has a lock prefix or is a vector "
           "instruction, a trap or the like, and no later one can stand for it";
}

const char *sites_entry(struct program *program, uint64_t function, uint64_t *entry)
{
    struct extent extent = { function, function + PROLOGUE_BYTES };
    bool is_go = program_is_go(program, function), is_bounded = false;
    const char *refusal = NULL;
    struct extent known;
    struct body body;

    if (program_extent(program, function, &known)) {
        extent.end = known.end;
        is_bounded = true;
    }
    *entry = function;
    program_decode(program, extent, 1, &body);
    if (body.count && (is_go || body.instructions->is_unprobeable)) {
        free(body.instructions);
        bool is_whole = program_decode(program, extent, SIZE_MAX, &body) && is_bounded;
        refusal = choose(&body, is_whole, is_go && is_whole ? past_stack_check(&body) : 0, entry);
    }
    free(body.instructions);
    return refusal;
}

/* Go's way back from making more stack is no loop, as the entry is past its check.  Nor is a jump
 * to an instruction that makes the frame, which is a tail call of the function itself. */
bool sites_entry_repeats(struct program *program, uint64_t function, uint64_t entry)
{
    struct extent extent;
    struct body body;
    bool repeats = false;

    if (!program_extent(program, function, &extent))
        return false;
    extent.start = function;
    if (!program_may_restart(program, extent))
        return false;
    bool is_go = program_is_go(program, function);
    program_decode(program, extent, SIZE_MAX, &body);
    bool is_safe = (is_go && entry != function) ||
                   (body.count > 1 && program_has_frame(program, body.instructions[1].address));
    for (size_t i = 0; i < body.count && !is_safe; i++) {
        const struct instruction *at = &body.instructions[i];

        repeats |= (at->flow == FLOW_JUMP || at->flow == FLOW_BRANCH) && at->target == function;
    }
    free(body.instructions);
    return repeats;
}
