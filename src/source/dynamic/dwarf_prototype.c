#include "source/dynamic/dwarf_prototype.h"

#include "source/dynamic/convention.h"
#include "source/dynamic/dwarf_place.h"

#include <dwarf.h>
#include <sys/param.h>

#define DECLARED_MAX 64
#define ORIGINS_MAX 4

struct declared {
    Dwarf_Die dies[DECLARED_MAX];
    __u32 types[DECLARED_MAX];
    size_t count;
};

/* The code of a function that is also inlined, or copied, leaves its description to another. */
static Dwarf_Die origin_of(Dwarf_Die die)
{
    Dwarf_Attribute attribute;

    for (int i = 0; i < ORIGINS_MAX && dwarf_attr(&die, DW_AT_abstract_origin, &attribute); i++)
        dwarf_formref_die(&attribute, &die);
    return die;
}

// NOLINTNEXTLINE(misc-no-recursion): packs are not followed into packs
static void list_parameters(Dwarf_Die *scope, struct declared *out)
{
    Dwarf_Die die;

    for (int result = dwarf_child(scope, &die); result == 0 && out->count < DECLARED_MAX;
         result = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) == DW_TAG_formal_parameter)
            out->dies[out->count++] = die;
        else if (dwarf_tag(&die) == DW_TAG_GNU_formal_parameter_pack &&
                 dwarf_tag(scope) == DW_TAG_subprogram)
            list_parameters(&die, out);
    }
}

static void add(struct parameters *out, const char *name, const struct typed_value *value)
{
    if (out->count == FETCH_ARGUMENTS_MAX)
        return;
    out->items[out->count] = *value;
    out->items[out->count].is_user_code = true;
    parameters_name(out, name ? name : "");
}

static void add_result(struct parameters *out, const struct typed_value *value)
{
    static const char *const names[] = { "retval",  "retval2", "retval3", "retval4",
                                         "retval5", "retval6", "retval7", "retval8" };

    if (out->count < sizeof(names) / sizeof(*names))
        add(out, names[out->count], value);
}

/* Go lists a result twice if the function defers a call. */
static bool is_repeat(struct declared *declared, size_t index)
{
    const char *name = dwarf_diename(&declared->dies[index]);

    for (size_t i = 0; name && strcmp(name, "_") != 0 && i < index; i++)
        if (strcmp(name, dwarf_diename(&declared->dies[i]) ?: "") == 0)
            return true;
    return false;
}

/* Go's DWARF leaves out arguments that are called _, and the dictionary of a generic function.  It
 * is right about where each of the others starts, if it says, though often not about their parts.
 */
static bool find_first_register(const struct dwarf_function *function, Dwarf_Die *parameter,
                                struct convention *convention)
{
    const struct arch *arch = function->arch;
    struct typed_value told = { 0 };

    dwarf_place_at_entry(arch, parameter, function->entry, &told);
    if (!told.npieces || told.pieces->offset != 0)
        return false;
    for (unsigned i = convention->integers; i < arch->narguments; i++) {
        if (told.pieces->name == arch->arguments[i]) {
            convention->integers = i;
            return true;
        }
    }
    return false;
}

static bool is_go_result(struct declared *declared, size_t index)
{
    return dwarf_number(&declared->dies[index], DW_AT_variable_parameter, 0);
}

/* Unless is_whole, keeps only the places that no missing argument could have moved.  Returns
 * whether the arguments that are listed take all of the room that the function has for them. */
static bool place_go(const struct dwarf_function *function, struct declared *declared,
                     const struct btf *btf, bool returns, bool is_whole, struct parameters *out)
{
    struct convention convention = { .arch = function->arch, .language = CONVENTION_GO };

    out->count = 0;
    for (size_t i = 0; i < declared->count; i++) {
        struct typed_value value = { .btf = btf, .type = declared->types[i] };

        if (is_go_result(declared, i) || is_repeat(declared, i))
            continue;
        bool is_sure = find_first_register(function, &declared->dies[i], &convention);
        convention_place_argument(&convention, &value, false);
        if (!is_whole && !value.lack && !(is_sure && value.npieces))
            value.lack = CONVENTION_UNKNOWN;
        if (!returns)
            add(out, dwarf_diename(&declared->dies[i]), &value);
    }
    int64_t spilled = roundup(convention.spilled, 8);
    convention_begin_go_results(&convention);
    for (size_t i = 0; i < declared->count; i++) {
        struct typed_value value = { .btf = btf, .type = declared->types[i] };

        if (!is_go_result(declared, i) || is_repeat(declared, i))
            continue;
        convention_place_argument(&convention, &value, false);
        if (!is_whole && value.fetch.in_memory)
            value.lack = CONVENTION_UNKNOWN;
        if (returns)
            add_result(out, &value);
    }
    return roundup(convention.stack, 8) + spilled == function->go_argument_bytes;
}

static enum dwarf_place find_place(const struct dwarf_function *function, struct declared *concrete,
                                   const Dwarf_Die *declared, struct typed_value *value)
{
    for (size_t i = 0; i < concrete->count; i++)
        if (origin_of(concrete->dies[i]).addr == origin_of(*declared).addr)
            return dwarf_place_at_entry(function->arch, &concrete->dies[i], function->entry, value);
    return DWARF_PLACE_NONE;
}

/* Only a function that other files can call is sure to be passed what it does not use. */
static void place_arguments(struct dwarf_function *function, struct declared *declared,
                            const struct btf *btf, struct convention *convention,
                            struct parameters *out)
{
    bool is_fixed = convention->language == CONVENTION_C && !function->is_rearranged &&
                    dwarf_hasattr_integrate(&function->die, DW_AT_external);
    struct declared concrete = { .count = 0 };

    convention->is_lost |= function->is_rearranged;
    list_parameters(&function->die, &concrete);
    for (size_t i = 0; i < declared->count; i++) {
        struct typed_value told = { .btf = btf, .type = declared->types[i] }, usual = told;
        enum dwarf_place place = find_place(function, &concrete, &declared->dies[i], &told);
        bool is_gone = place == DWARF_PLACE_NONE && !is_fixed && btf__resolve_size(btf, told.type);

        convention->is_lost |= is_gone;
        convention_place_argument(convention, &usual, dwarf_goes_by_address(&declared->dies[i]));
        if (is_gone)
            usual.lack = "it has been optimised out";
        add(out, dwarf_diename(&declared->dies[i]), place == DWARF_PLACE_FOUND ? &told : &usual);
    }
}

const char *dwarf_prototype(struct dwarf_function *function, bool returns,
                            struct dwarf_types *types, struct parameters *out)
{
    Dwarf_Die origin = origin_of(function->die), unit;
    struct declared declared = { .count = 0 };
    int language = dwarf_diecu(&origin, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;

    /* Go's abstract functions leave out results, and arguments that have no name. */
    list_parameters(function->is_go ? &function->die : &origin, &declared);
    for (size_t i = 0; i < declared.count; i++)
        declared.types[i] = dwarf_types_of(types, &declared.dies[i]);
    struct typed_value result = { .type = dwarf_types_of(types, &origin) };
    if (!(result.btf = dwarf_types_finish(types)))
        return "its DWARF has too many types";
    if (language == DW_LANG_Mips_Assembler || (!declared.count && !result.type))
        return "its DWARF tells of no arguments and no result"; /* as is all that -g1 ever tells */
    if (function->is_go) {
        if (!place_go(function, &declared, result.btf, returns, true, out))
            place_go(function, &declared, result.btf, returns, false, out);
        return NULL;
    }
    struct convention convention = { .arch = function->arch,
                                     .language = language == DW_LANG_Rust ? CONVENTION_RUST
                                                                          : CONVENTION_C };
    if (result.type)
        convention_place_result(&convention, &result, dwarf_goes_by_address(&origin));
    if (!returns)
        place_arguments(function, &declared, result.btf, &convention, out);
    else if (result.type)
        add_result(out, &result);
    return NULL;
}
