#include "symbols/debug_info.h"

#include "base/by_address.h"

#include <dwarf.h>

#define NESTING_MAX 64

struct range {
    uint64_t start, end;
    Dwarf_Die die;
    size_t unit; /* for a range of a unit, its index */
};

struct ranges {
    struct range *items;
    size_t count;
    bool is_loaded;
};

struct debug_info {
    struct ranges units;
    struct ranges *functions; /* of each unit */
    size_t nunits;
    const char *damage;
};

static void note_damage(struct debug_info *info, int result)
{
    if (result < 0 && !info->damage)
        info->damage = dwarf_errmsg(-1);
}

/* A linker leaves what it has discarded at address 0. */
static void add_ranges(struct ranges *ranges, Dwarf_Die *die, size_t unit)
{
    struct range range = { .die = *die, .unit = unit };
    Dwarf_Addr base;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0;) {
        if (range.start <= 1 || range.start >= range.end)
            continue;
        struct range *items = grow(ranges->items, ranges->count, sizeof(range));
        if (!items)
            return;
        ranges->items = items;
        items[ranges->count++] = range;
    }
}

static int by_start(const void *left, const void *right)
{
    const struct range *a = left, *b = right;

    return (a->start > b->start) - (a->start < b->start);
}

static void finish(struct ranges *ranges)
{
    if (ranges->count)
        qsort(ranges->items, ranges->count, sizeof(*ranges->items), by_start);
    ranges->is_loaded = true;
}

static struct range *range_at(const struct ranges *ranges, uint64_t address)
{
    size_t end = count_up_to(address, ranges->items, ranges->count, sizeof(*ranges->items),
                             offsetof(struct range, start));

    return end && address < ranges->items[end - 1].end ? &ranges->items[end - 1] : NULL;
}

struct debug_info *debug_info_new(Dwarf *dwarf)
{
    struct debug_info *info = calloc(1, sizeof(*info));
    Dwarf_CU *unit = NULL;
    Dwarf_Die die;
    int result;

    if (!info)
        return NULL;
    while ((result = dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL)) == 0)
        add_ranges(&info->units, &die, info->nunits++);
    note_damage(info, result);
    finish(&info->units);
    if ((info->functions = calloc(info->nunits + 1, sizeof(*info->functions))))
        return info;
    debug_info_free(info);
    return NULL;
}

void debug_info_free(struct debug_info *info)
{
    if (!info)
        return;
    for (size_t i = 0; info->functions && i < info->nunits; i++)
        free(info->functions[i].items);
    free(info->functions);
    free(info->units.items);
    free(info);
}

const char *debug_info_damage(const struct debug_info *info)
{
    return info->damage;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by NESTING_MAX
static void add_functions(struct debug_info *info, struct ranges *functions, Dwarf_Die *scope,
                          int depth)
{
    Dwarf_Die die;
    int result = depth < NESTING_MAX ? dwarf_child(scope, &die) : 1;

    for (; result == 0; result = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);

        if (tag == DW_TAG_subprogram)
            add_ranges(functions, &die, 0);
        if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type)
            add_functions(info, functions, &die, depth + 1);
    }
    note_damage(info, result);
}

bool debug_info_function(struct debug_info *info, uint64_t address, Dwarf_Die *out)
{
    struct range *unit = range_at(&info->units, address);

    if (!unit)
        return false;
    struct ranges *functions = &info->functions[unit->unit];
    if (!functions->is_loaded) {
        add_functions(info, functions, &unit->die, 0);
        finish(functions);
    }
    const struct range *function = range_at(functions, address);
    if (function)
        *out = function->die;
    return function != NULL;
}

/* Moves to the block or the inlined call, directly inside it, that holds address. */
static bool descend(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die die;

    for (int result = dwarf_child(scope, &die); result == 0; result = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);

        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(&die, address) > 0) {
            *scope = die;
            return true;
        }
    }
    return false;
}

static const char *name_of(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *symbol =
        dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));

    return symbol ?: dwarf_diename(die) ?: "?";
}

static struct debug_line place_of_call(Dwarf_Die *unit, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;

    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) != 0 ||
        dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return (struct debug_line){ 0 };
    return (struct debug_line){ .file = dwarf_filesrc(files, file, NULL, NULL), .line = (int)line };
}

size_t debug_info_lines(struct debug_info *info, uint64_t address,
                        struct debug_line out[DEBUG_INLINES_MAX + 1])
{
    struct range *unit = range_at(&info->units, address);
    Dwarf_Line *row = unit ? dwarf_getsrc_die(&unit->die, address) : NULL;
    Dwarf_Die scope, calls[DEBUG_INLINES_MAX];
    size_t count = 0;

    out[0] = (struct debug_line){ 0 };
    if (row && dwarf_lineno(row, &out->line) == 0)
        out->file = dwarf_linesrc(row, NULL, NULL);
    if (!unit || !debug_info_function(info, address, &scope))
        return 1;
    while (count < DEBUG_INLINES_MAX && descend(&scope, address))
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
            calls[count++] = scope;
    for (size_t i = 0; i < count; i++) {
        out[i].inlined = name_of(&calls[count - 1 - i]);
        out[i + 1] = place_of_call(&unit->die, &calls[count - 1 - i]);
    }
    return count + 1;
}
