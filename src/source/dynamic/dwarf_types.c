/* dwarf_types.c - each DWARF type becomes exactly one of BTF, in the order in which they were first
 * named.  So its id is known before it is written, and cycles need no care. */
#include "source/dynamic/dwarf_types.h"

#include "base/hashes.h"

#include <dwarf.h>

#define TYPES_MAX 200000
#define UNKNOWN UINT64_MAX

struct type {
    struct {
        const void *place;
        size_t pointers; /* that were followed to get here */
    } key;
    Dwarf_Die die;     /* for an array's later dimensions, their subrange */
    Dwarf_Die element; /* of such a dimension */
    __u32 id;
    UT_hash_handle hh;
};

struct dwarf_types {
    struct btf *btf;
    struct type *types; /* in order of id */
    bool is_deep, has_failed;
};

struct dwarf_types *dwarf_types_new(bool is_deep)
{
    struct dwarf_types *types = calloc(1, sizeof(*types));

    if (!types || !(types->btf = btf__new_empty())) {
        free(types);
        return NULL;
    }
    types->is_deep = is_deep;
    btf__set_pointer_size(types->btf, sizeof(uint64_t));
    return types;
}

void dwarf_types_free(struct dwarf_types *types)
{
    if (types) {
        HASH_RELEASE(types->types, free);
        btf__free(types->btf);
    }
    free(types);
}

Dwarf_Die *dwarf_type_of(Dwarf_Die *die, Dwarf_Die *out)
{
    Dwarf_Attribute attribute;

    if (!dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), out))
        return NULL;
    if (dwarf_attr(out, DW_AT_signature, &attribute))
        return dwarf_formref_die(&attribute, out);
    return out;
}

Dwarf_Word dwarf_number(Dwarf_Die *die, unsigned name, Dwarf_Word fallback)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    bool flag;

    if (!dwarf_attr_integrate(die, name, &attribute))
        return fallback;
    if (dwarf_formudata(&attribute, &number) == 0)
        return number;
    return dwarf_formflag(&attribute, &flag) == 0 ? flag : UNKNOWN;
}

static __u32 id_of(struct dwarf_types *types, Dwarf_Die *die, size_t pointers, Dwarf_Die *element)
{
    struct type wanted = { .key = { die ? die->addr : NULL, types->is_deep ? 0 : pointers } },
                *type;

    if (!die)
        return 0;
    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the key has no padding
    HASH_FIND(hh, types->types, &wanted.key, sizeof(wanted.key), type);
    if (type)
        return type->id;
    if (HASH_COUNT(types->types) == TYPES_MAX || !(type = malloc(sizeof(*type)))) {
        types->has_failed = true;
        return 0;
    }
    *type = wanted;
    type->die = *die;
    type->element = element ? *element : *die;
    type->id = HASH_COUNT(types->types) + 1;
    HASH_ADD(hh, types->types, key, sizeof(type->key), type);
    return type->id;
}

static int target_of(struct dwarf_types *types, Dwarf_Die *die, size_t pointers)
{
    Dwarf_Die target;

    return (int)id_of(types, dwarf_type_of(die, &target), pointers, NULL);
}

__u32 dwarf_types_of(struct dwarf_types *types, Dwarf_Die *die)
{
    return target_of(types, die, 0);
}

/* typed_value.c tells text from numbers by the names of C. */
static int add_number(struct btf *btf, Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);
    Dwarf_Word size = dwarf_number(die, DW_AT_byte_size, 0);
    Dwarf_Die base;

    if (dwarf_tag(die) == DW_TAG_enumeration_type && dwarf_type_of(die, &base) &&
        dwarf_peel_type(&base, &base) == 0)
        die = &base;
    Dwarf_Word encoding = dwarf_number(die, DW_AT_encoding, DW_ATE_signed);
    if (encoding == DW_ATE_float)
        return btf__add_float(btf, "float", size);
    if (encoding == DW_ATE_complex_float || encoding == DW_ATE_decimal_float)
        return -1;
    bool is_text = size == 1 && die != &base && name && strstr(name, "char");
    bool is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    return btf__add_int(btf, is_text ? name : "int", size, is_signed ? BTF_INT_SIGNED : 0);
}

/* Before DWARF 4, a bit field was counted from the high end of a unit. */
static Dwarf_Word bit_offset_of(Dwarf_Die *member, Dwarf_Word width)
{
    Dwarf_Word bytes = dwarf_number(member, DW_AT_data_member_location, 0);
    Dwarf_Word from_top = dwarf_number(member, DW_AT_bit_offset, UNKNOWN);

    if (bytes == UNKNOWN) /* a virtual base */
        return UNKNOWN;
    if (from_top != UNKNOWN)
        return 8 * (bytes + dwarf_number(member, DW_AT_byte_size, 0)) - from_top - width;
    return 8 * bytes + dwarf_number(member, DW_AT_data_bit_offset, 0);
}

/* A base class is a member with no name, so its own members are found. */
static void add_members(struct dwarf_types *types, struct type *type)
{
    Dwarf_Die member;

    for (int result = dwarf_child(&type->die, &member); result == 0;
         result = dwarf_siblingof(&member, &member)) {
        int tag = dwarf_tag(&member);

        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
            dwarf_hasattr(&member, DW_AT_declaration))
            continue;
        Dwarf_Word width = dwarf_number(&member, DW_AT_bit_size, 0);
        Dwarf_Word offset = bit_offset_of(&member, width);
        if (offset < 1U << 24)
            btf__add_field(types->btf, tag == DW_TAG_member ? dwarf_diename(&member) : NULL,
                           target_of(types, &member, type->key.pointers), offset, width);
    }
}

static int add_struct(struct dwarf_types *types, struct type *type)
{
    Dwarf_Word size = dwarf_number(&type->die, DW_AT_byte_size, UNKNOWN);
    bool is_union = dwarf_tag(&type->die) == DW_TAG_union_type;

    if (size > UINT32_MAX || type->key.pointers > 1 || dwarf_hasattr(&type->die, DW_AT_declaration))
        return -1;
    int id =
        (is_union ? btf__add_union : btf__add_struct)(types->btf, dwarf_diename(&type->die), size);
    if (id > 0)
        add_members(types, type);
    return id;
}

static int add_dimension(struct dwarf_types *types, const struct type *type, Dwarf_Die *array,
                         Dwarf_Die *range)
{
    Dwarf_Word count =
        dwarf_number(range, DW_AT_count, dwarf_number(range, DW_AT_upper_bound, UNKNOWN) + 1);
    Dwarf_Die next;
    int element = dwarf_siblingof(range, &next) == 0
                      ? (int)id_of(types, &next, type->key.pointers, array)
                      : target_of(types, array, type->key.pointers);

    return btf__add_array(types->btf, 0, element, count > UINT32_MAX ? 0 : count);
}

static int add_alias(struct dwarf_types *types, struct type *type, int tag)
{
    Dwarf_Die bare;

    if (dwarf_peel_type(&type->die, &bare) < 0 || dwarf_tag(&bare) == DW_TAG_typedef)
        return -1;
    int target = target_of(types, &type->die, type->key.pointers);
    if (tag == DW_TAG_typedef)
        return btf__add_typedef(types->btf, "alias", target);
    return (tag == DW_TAG_const_type ? btf__add_const : btf__add_volatile)(types->btf, target);
}

/* Returns a negative number, and adds nothing, for what BTF cannot describe. */
static int add_type(struct dwarf_types *types, struct type *type)
{
    Dwarf_Die *die = &type->die, range;
    int tag = dwarf_tag(die);

    switch (tag) {
    case DW_TAG_base_type:
    case DW_TAG_enumeration_type:
        return add_number(types->btf, die);
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return btf__add_ptr(types->btf, target_of(types, die, type->key.pointers + 1));
    case DW_TAG_subroutine_type: /* which is a value in Go */
        return dwarf_hasattr(die, DW_AT_byte_size) ? btf__add_ptr(types->btf, 0) : -1;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        return add_struct(types, type);
    case DW_TAG_array_type:
        if (dwarf_hasattr(die, DW_AT_GNU_vector) || dwarf_child(die, &range) != 0)
            return -1;
        return add_dimension(types, type, die, &range);
    case DW_TAG_subrange_type:
        return add_dimension(types, type, &type->element, die);
    case DW_TAG_typedef:
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type:
        return add_alias(types, type, tag);
    default:
        return -1;
    }
}

const struct btf *dwarf_types_finish(struct dwarf_types *types)
{
    for (struct type *type = types->types; type && !types->has_failed; type = type->hh.next) {
        const char *name = dwarf_diename(&type->die);
        int id = add_type(types, type);

        if (id < 0)
            id = btf__add_fwd(types->btf, name && *name ? name : "{...}", BTF_FWD_STRUCT);
        types->has_failed |= id != (int)type->id;
    }
    return types->has_failed ? NULL : types->btf;
}
