#include "source/dynamic/dwarf_place.h"

#include "source/dynamic/dwarf_types.h"

#include <dwarf.h>
#include <inttypes.h>
#include <stdio.h>

#define NESTING_MAX 16

/* A register that holds an argument on entry, or NULL.  Any other is filled by the prologue. */
static const char *argument_register(const struct arch *arch, Dwarf_Word number)
{
    for (unsigned i = 0; i < arch->narguments; i++)
        if (arch->dwarf_arguments[i] == number)
            return arch->arguments[i];
    return NULL;
}

static const char *register_of(const struct arch *arch, const Dwarf_Op *op)
{
    if (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31)
        return argument_register(arch, op->atom - DW_OP_reg0);
    return NULL;
}

/* "REGISTER", or "REGISTER piece N REGISTER piece N ...", in which a register may be missing. */
static bool read_pieces(const struct arch *arch, const Dwarf_Op *ops, size_t count,
                        struct typed_value *value)
{
    uint32_t offset = 0;

    for (size_t i = 0, first = 0; i <= count; i++) {
        if (i < count && ops[i].atom != DW_OP_piece)
            continue;
        if (i == first + 1 && register_of(arch, &ops[first]))
            typed_value_add_piece(value, offset, register_of(arch, &ops[first]));
        offset += i < count ? ops[i].number : 0;
        first = i + 1;
    }
    return value->npieces > 0;
}

static bool read_address(const struct arch *arch, const Dwarf_Op *op, struct typed_value *value)
{
    const char *base = op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31
                           ? argument_register(arch, op->atom - DW_OP_breg0)
                           : NULL;

    if (!base)
        return false;
    snprintf(value->fetch.base, sizeof(value->fetch.base), "%s", base);
    value->fetch.in_memory = true;
    value->fetch.offset = (int32_t)op->number;
    return true;
}

/* Only the forms that say that they are signed are extended. */
static bool read_constant(Dwarf_Die *parameter, struct typed_value *value)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;

    if (dwarf_formudata(dwarf_attr(parameter, DW_AT_const_value, &attribute), &number) != 0)
        return false;
    snprintf(value->fetch.base, sizeof(value->fetch.base), "\\0x%" PRIx64, number);
    return true;
}

enum dwarf_place dwarf_place_at_entry(const struct arch *arch, Dwarf_Die *parameter, uint64_t entry,
                                      struct typed_value *value)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;

    if (read_constant(parameter, value))
        return DWARF_PLACE_FOUND;
    if (!dwarf_attr(parameter, DW_AT_location, &attribute))
        return DWARF_PLACE_NONE;
    if (dwarf_getlocation_addr(&attribute, entry, &ops, &count, 1) != 1)
        return DWARF_PLACE_LATER;
    if (read_pieces(arch, ops, count, value) || (count == 1 && read_address(arch, ops, value)))
        return DWARF_PLACE_FOUND;
    return DWARF_PLACE_LATER;
}

static bool takes_own_class(Dwarf_Die *constructor, Dwarf_Die *class)
{
    Dwarf_Die parameter, type;

    if (dwarf_child(constructor, &parameter) != 0 || dwarf_siblingof(&parameter, &parameter) != 0 ||
        !dwarf_type_of(&parameter, &type))
        return false;
    int tag = dwarf_tag(&type);
    return (tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type) &&
           dwarf_type_of(&type, &type) && dwarf_peel_type(&type, &type) == 0 &&
           type.addr == class->addr;
}

/* A destructor, a copy or move constructor, or a virtual function that someone has written. */
static bool is_special(Dwarf_Die *method, Dwarf_Die *class)
{
    const char *name = dwarf_diename(method), *class_name = dwarf_diename(class);

    if (dwarf_number(method, DW_AT_virtuality, 0))
        return true;
    if (!name || dwarf_hasattr(method, DW_AT_artificial) || dwarf_hasattr(method, DW_AT_deleted) ||
        dwarf_number(method, DW_AT_defaulted, 0) == DW_DEFAULTED_in_class)
        return false;
    if (*name == '~')
        return true;
    return class_name && strlen(name) == strcspn(class_name, "<") &&
           strncmp(name, class_name, strlen(name)) == 0 && takes_own_class(method, class);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by NESTING_MAX
static bool has_special_type(Dwarf_Die *die, int depth)
{
    Dwarf_Die class, child;

    if (depth == NESTING_MAX || !dwarf_type_of(die, &class) || dwarf_peel_type(&class, &class) != 0)
        return false;
    int tag = dwarf_tag(&class);
    if (tag == DW_TAG_array_type)
        return has_special_type(&class, depth + 1);
    if (tag != DW_TAG_structure_type && tag != DW_TAG_class_type && tag != DW_TAG_union_type)
        return false;
    if (dwarf_hasattr(&class, DW_AT_calling_convention))
        return dwarf_number(&class, DW_AT_calling_convention, 0) == DW_CC_pass_by_reference;
    for (int result = dwarf_child(&class, &child); result == 0;
         result = dwarf_siblingof(&child, &child)) {
        tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram && is_special(&child, &class))
            return true;
        if ((tag == DW_TAG_member || tag == DW_TAG_inheritance) &&
            !dwarf_hasattr(&child, DW_AT_declaration) && has_special_type(&child, depth + 1))
            return true;
    }
    return false;
}

bool dwarf_goes_by_address(Dwarf_Die *die)
{
    return has_special_type(die, 0);
}
