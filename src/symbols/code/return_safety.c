/* return_safety.c - whether the kernel's return probe is certainly safe on a function.
 *
 * That probe replaces the return address for the length of the call.  It breaks whatever reads the
 * address, as an exception does, or moves to another stack, and it follows only 64 calls at once.
 * So all that can run in the call is checked, and whatever is not known counts as unsafe. */
#include "base/array.h"
#include "symbols/code/sites.h"

#include <stdlib.h>
#include <string.h>

#define DEPTH_MAX 16
#define PARTS_MAX 64
#define PART_BYTES_MAX 16384
#define RETURN_ADDRESS_SIZE 8

struct check {
    struct program *program;
    struct part {
        struct extent extent;
        bool is_running;
    } parts[PARTS_MAX];
    size_t nparts, depth;
};

static bool check_code(struct check *check, uint64_t address);

static bool calls_back(const char *name)
{
    static const char *const parts[] = { "sort", "search", "walk", "ftw",   "once", "scandir",
                                         "glob", "exit",   "fork", "raise", "kill", "iterate" };

    for (size_t i = 0; i < ARRAY_COUNT(parts); i++)
        if (strstr(name, parts[i]))
            return true;
    return false;
}

static bool leaves_return_address(struct program *program, const struct instruction *at)
{
    struct frame_rule rule;

    if (!at->stack_base)
        return true;
    return program_frame_rule(program, at->address, &rule) &&
           (rule.base != at->stack_base || at->stack_offset != rule.offset - RETURN_ADDRESS_SIZE);
}

static bool check_instruction(struct check *check, struct extent extent,
                              const struct instruction *at)
{
    struct import import;

    if (at->is_unruly || !leaves_return_address(check->program, at))
        return false;
    if (at->flow < FLOW_JUMP || at->is_relative)
        return true;
    /* A jump to the start would have the kernel replace the address once more. */
    if (at->flow < FLOW_INDIRECT_JUMP && at->target >= extent.start && at->target < extent.end)
        return at->flow != FLOW_CALL && at->target != extent.start;
    if (program_import(check->program, at, &import))
        return !import.address && (program_is_harmless(check->program, &import) ||
                                   (program_is_plain(check->program) && !calls_back(import.name)));
    return at->flow < FLOW_INDIRECT_JUMP && check_code(check, at->target);
}

static bool check_part(struct check *check, struct extent extent)
{
    struct body body;
    bool safe = program_decode(check->program, extent, SIZE_MAX, &body);
    size_t count = body.count;

    while (count && body.instructions[count - 1].flow == FLOW_PADDING)
        count--;
    safe = safe && count && body.instructions[count - 1].flow != FLOW_ONWARD &&
           body.instructions[count - 1].flow != FLOW_BRANCH;
    for (size_t i = 0; safe && i < count; i++)
        safe = check_instruction(check, extent, &body.instructions[i]);
    free(body.instructions);
    return safe;
}

static bool check_code(struct check *check, uint64_t address)
{
    struct part *part = check->parts;

    /* A fragment goes back into the middle of its function; recursion goes to the start. */
    for (; part < check->parts + check->nparts; part++)
        if (address >= part->extent.start && address < part->extent.end)
            return !part->is_running || address != part->extent.start;
    if (check->nparts == PARTS_MAX || check->depth == DEPTH_MAX ||
        !program_extent(check->program, address, &part->extent) ||
        part->extent.end - part->extent.start > PART_BYTES_MAX)
        return false;
    check->nparts++;
    check->depth++;
    part->is_running = true;
    bool safe = check_part(check, part->extent);
    part->is_running = false;
    check->depth--;
    return safe;
}

bool sites_can_replace_return(struct program *program, uint64_t function)
{
    struct check check = { .program = program };

    return !program_is_go(program, function) && check_code(&check, function);
}
