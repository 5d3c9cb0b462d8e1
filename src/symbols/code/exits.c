/* exits.c - a function's return instructions, wherever its jumps take it. */
#include "symbols/code/sites.h"

#include <stdlib.h>
#include <string.h>

#define PARTS_MAX 32
#define FUNCTION_ALIGNMENT 16
#define UNFOLLOWED "it goes on in code that cannot be followed"

struct search {
    struct program *program;
    struct exits *exits;
    struct extent parts[PARTS_MAX]; /* that have been searched, or are being */
    size_t nparts;
    bool is_go;
};

static const char *search_part(struct search *search, struct extent part, enum exit_kind kind);

static bool is_searched(const struct search *search, uint64_t address)
{
    for (size_t i = 0; i < search->nparts; i++)
        if (address >= search->parts[i].start && address < search->parts[i].end)
            return true;
    return false;
}

static const char *add(struct search *search, const struct instruction *at, enum exit_kind kind)
{
    struct exits *exits = search->exits;

    if (exits->count == SITES_EXITS_MAX)
        return "it has too many return instructions";
    if (at->is_unprobeable)
        return "the kernel cannot probe an instruction by which it ends";
    exits->items[exits->count++] = (struct exit){ at->address, kind };
    return NULL;
}

/* Leaves the search as it was unless all of that code can be followed. */
static bool follow(struct search *search, uint64_t target, enum exit_kind kind)
{
    size_t nparts = search->nparts, nexits = search->exits->count;
    struct extent part;

    if (is_searched(search, target))
        return true;
    if (nparts < PARTS_MAX && program_extent(search->program, target, &part) &&
        !search_part(search, part, kind))
        return true;
    search->nparts = nparts;
    search->exits->count = nexits;
    return false;
}

static const char *search_import(struct search *search, const struct instruction *jump,
                                 const struct import *import)
{
    if (import->address && follow(search, import->address, EXIT_SHARED))
        return NULL;
    if (jump->flow == FLOW_BRANCH)
        return UNFOLLOWED;
    return add(search, jump,
               program_is_harmless(search->program, import) ? EXIT_HARMLESS : EXIT_UNSEEN);
}

/* A branch that leads to unknown code is not an exit each time, so it cannot be counted as one. */
static const char *search_jump(struct search *search, const struct instruction *jump,
                               enum exit_kind kind)
{
    struct program *program = search->program;
    struct import import;

    if (is_searched(search, jump->target))
        return NULL;
    bool is_fragment = program_has_frame(program, jump->address) ||
                       strstr(program_name_at(program, jump->target), ".cold");
    if (!is_fragment && program_import(program, jump, &import))
        return search_import(search, jump, &import);
    if (follow(search, jump->target, is_fragment ? kind : EXIT_SHARED))
        return NULL;
    if (is_fragment || jump->flow == FLOW_BRANCH)
        return UNFOLLOWED;
    return add(search, jump, EXIT_UNSEEN);
}

static const char *search_indirect_jump(struct search *search, const struct instruction *jump)
{
    struct program *program = search->program;
    struct import import;
    uint64_t first;

    if (jump->is_relative || (jump->is_indexed && search->is_go) ||
        program_has_frame(program, jump->address))
        return NULL;
    if (jump->is_indexed && jump->target && program_read_pointer(program, jump->target, &first) &&
        is_searched(search, first))
        return NULL;
    if (program_import(program, jump, &import))
        return search_import(search, jump, &import);
    return add(search, jump, EXIT_UNSEEN);
}

/* Hand-written code can run on into the next function. */
static void search_next_function(struct search *search, const struct body *body)
{
    size_t count = body->count;
    uint64_t end = body->extent.end;

    while (count && body->instructions[count - 1].flow == FLOW_PADDING)
        count--;
    enum flow last = count ? body->instructions[count - 1].flow : FLOW_ONWARD;
    if ((last == FLOW_ONWARD || last == FLOW_BRANCH) && !follow(search, end, EXIT_SHARED))
        follow(search, end + -end % FUNCTION_ALIGNMENT, EXIT_SHARED);
}

static const char *search_part(struct search *search, struct extent part, enum exit_kind kind)
{
    const char *refusal = NULL;
    struct body body;

    search->parts[search->nparts++] = part;
    if (!program_decode(search->program, part, SIZE_MAX, &body))
        refusal = "its code cannot be decoded to its end, so its returns cannot be found";
    for (size_t i = 0; !refusal && i < body.count; i++) {
        const struct instruction *at = &body.instructions[i];

        if (at->flow == FLOW_RETURN)
            refusal = add(search, at, kind);
        else if (at->flow == FLOW_JUMP || at->flow == FLOW_BRANCH)
            refusal = search_jump(search, at, kind);
        else if (at->flow == FLOW_INDIRECT_JUMP)
            refusal = search_indirect_jump(search, at);
    }
    if (!refusal)
        search_next_function(search, &body);
    free(body.instructions);
    return refusal;
}

const char *sites_exits(struct program *program, uint64_t function, struct exits *out)
{
    struct search search = { program, out, .is_go = program_is_go(program, function) };
    struct extent whole;

    out->count = 0;
    if (!program_extent(program, function, &whole))
        return "the file does not say where it ends, so its returns cannot be found";
    /* Another function's returns, if this is a second way into it. */
    return search_part(&search, whole, whole.start == function ? EXIT_OWN : EXIT_SHARED);
}
