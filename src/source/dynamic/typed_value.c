#include "source/dynamic/typed_value.h"

#include "base/array.h"
#include "base/nearest.h"

#include <errno.h>
#include <stdio.h>

#define NESTING_MAX 16 /* of anonymous structs and unions */
#define WHOLE_STRUCT "is a whole struct, of which only members can be recorded"

/* Structs that stand for text, by the start of their names, with the members that lead to it.  One
 * of Go's interfaces stands for its type, which is 0 for nil. */
static const struct wrapper {
    const char *name, *pointer[2], *length;
    bool is_often_referred_to;
} wrappers[] = {
    { "string", { "str" }, "len", false },
    { "&str", { "data_ptr" }, "length", false },
    { "basic_string_view<char,", { "_M_str" }, "_M_len", true },
    { "basic_string<char,", { "_M_dataplus", "_M_p" }, "_M_string_length", true },
    { "runtime.iface", { "tab" }, NULL, false },
    { "runtime.eface", { "_type" }, NULL, false },
};

struct bare_type {
    const struct btf_type *type;
    bool is_const, is_user;
};

struct member {
    __u32 type, bit_offset, bit_width;
};

static const char *name_at(const struct btf *btf, __u32 offset)
{
    return btf__name_by_offset(btf, offset);
}

static struct bare_type strip(const struct btf *btf, __u32 id)
{
    struct bare_type bare = { .type = btf__type_by_id(btf, id) };

    while (btf_is_mod(bare.type) || btf_is_typedef(bare.type)) {
        bare.is_const |= btf_is_const(bare.type);
        bare.is_user |=
            btf_is_type_tag(bare.type) && strcmp(name_at(btf, bare.type->name_off), "user") == 0;
        bare.type = btf__type_by_id(btf, bare.type->type);
    }
    return bare;
}

const struct btf_type *typed_value_type(const struct typed_value *value)
{
    return strip(value->btf, value->type).type;
}

void typed_value_add_piece(struct typed_value *value, uint32_t offset, const char *name)
{
    if (value->npieces == TYPED_PIECES_MAX)
        return;
    value->pieces[value->npieces].offset = offset;
    value->pieces[value->npieces++].name = name;
}

/* Of a value that is in registers, chooses the one that holds just its present part. */
static int choose_piece(struct typed_value *value, struct why *why)
{
    struct fetch *fetch = &value->fetch;
    int64_t size = btf__resolve_size(value->btf, value->type);
    const char *name = NULL;
    size_t within = 0;

    if (!value->npieces)
        return 0;
    for (size_t i = 0; i < value->npieces; i++) {
        int64_t distance = value->pieces[i].offset - fetch->offset;
        within += distance >= 0 && distance < size;
        if (distance == 0)
            name = value->pieces[i].name;
    }
    if (within > 1)
        return why_set(why, -EINVAL, "%s " WHOLE_STRUCT, fetch->name);
    if (!name)
        return why_set(why, -ENOTSUP, "%s cannot be read, as it has no integer register to itself",
                       fetch->name);
    snprintf(fetch->base, sizeof(fetch->base), "%s", name);
    fetch->offset = 0;
    value->npieces = 0;
    return 0;
}

static int follow(struct typed_value *value, struct why *why)
{
    int result = choose_piece(value, why);

    fetch_follow(&value->fetch);
    return result;
}

/* The kernel keeps names in "unsigned char" too, but binary data in u8 and its kin. */
static bool is_character(const struct btf *btf, __u32 id)
{
    const struct btf_type *type = btf__type_by_id(btf, id);

    while (btf_is_mod(type))
        type = btf__type_by_id(btf, type->type);
    return btf_is_int(type) && strstr(name_at(btf, type->name_off), "char");
}

bool typed_value_points_at_text(const struct typed_value *value, bool *is_const)
{
    const struct btf_type *type = typed_value_type(value);

    if (!btf_is_ptr(type) || !is_character(value->btf, type->type))
        return false;
    struct bare_type target = strip(value->btf, type->type);
    *is_const = target.is_const;
    return strcmp(name_at(value->btf, target.type->name_off), "char") == 0;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by NESTING_MAX
static bool find_member(const struct btf *btf, const struct btf_type *type, int depth,
                        struct nearest *nearest, struct member *out)
{
    for (int i = 0; btf_is_composite(type) && depth < NESTING_MAX && i < btf_vlen(type); i++) {
        const struct btf_member *member = btf_members(type) + i;
        const char *name = name_at(btf, member->name_off);
        if (strcmp(name, nearest->wrong) == 0) {
            *out = (struct member){ member->type, 0, btf_member_bitfield_size(type, i) };
        } else if (*name) {
            nearest_offer(nearest, name);
            continue;
        } else if (!find_member(btf, strip(btf, member->type).type, depth + 1, nearest, out)) {
            continue;
        }
        out->bit_offset += btf_member_bit_offset(type, i);
        return true;
    }
    return false;
}

static void move_to_member(struct typed_value *value, const struct member *member)
{
    struct fetch *fetch = &value->fetch;
    __u32 unit = 8; /* in bits: what is read to get at the member */

    value->type = member->type;
    if (member->bit_width)
        unit = 8 * typed_value_type(value)->size;
    if (unit == 0 || unit > 64 || member->bit_offset % unit + member->bit_width > unit)
        unit = 8; /* a packed field that straddles two of its type's units */
    fetch->offset += member->bit_offset / unit * (unit / 8);
    fetch->bit_offset = member->bit_offset % unit;
    fetch->bit_width = member->bit_width;
}

/* The kernel extends a struct by making it the first member of another, as tcp_sock does sock. */
static bool find_extension(const struct btf *btf, const struct btf_type *type, const char *name,
                           struct member *out)
{
    __s32 id = btf__find_by_name_kind(btf, name, BTF_KIND_STRUCT);
    const struct btf_type *first = id > 0 ? btf__type_by_id(btf, (__u32)id) : NULL;

    for (int depth = 0; first && first != type && depth < NESTING_MAX; depth++)
        first = btf_is_struct(first) && btf_vlen(first) && btf_member_bit_offset(first, 0) == 0
                    ? strip(btf, btf_members(first)->type).type
                    : NULL;
    *out = (struct member){ .type = (__u32)id };
    return first == type;
}

static int step_to_member(struct typed_value *value, const struct probe_step *step, struct why *why)
{
    const struct btf_type *type = typed_value_type(value);
    struct nearest nearest;
    struct member member;

    if (btf_is_ptr(type)) {
        if (follow(value, why) < 0)
            return -ENOTSUP;
        type = strip(value->btf, type->type).type;
    }
    const char *name = name_at(value->btf, type->name_off);
    if (btf_is_fwd(type))
        return why_set_at(why, -EINVAL, step->at, "the members of struct %s are not described",
                          name);
    if (!btf_is_composite(type))
        return why_set_at(why, -EINVAL, step->at, "what comes before \"%s\" is not a struct",
                          step->name);
    nearest_init(&nearest, step->name);
    if (!find_member(value->btf, type, 0, &nearest, &member) &&
        !find_extension(value->btf, type, step->name, &member)) {
        why_set_at(why, 0, step->at, "%s %s has no member \"%s\"",
                   btf_is_union(type) ? "union" : "struct", *name ? name : "{...}", step->name);
        nearest_suggest(&nearest, why);
        return -ENOENT;
    }
    move_to_member(value, &member);
    return 0;
}

static int step_to_element(struct typed_value *value, const struct probe_step *step,
                           struct why *why)
{
    const struct btf_type *type = typed_value_type(value);

    if (btf_is_ptr(type)) {
        if (follow(value, why) < 0)
            return -ENOTSUP;
        value->type = type->type;
    } else if (btf_is_array(type)) {
        __u32 count = btf_array(type)->nelems;
        if (count && step->index >= count)
            return why_set_at(why, -ERANGE, step->at, "the array has only %u elements", count);
        value->type = btf_array(type)->type;
    } else {
        return why_set_at(why, -EINVAL, step->at, "only an array or a pointer takes an index");
    }
    int64_t size = btf__resolve_size(value->btf, value->type);
    if (size <= 0)
        return why_set_at(why, -EINVAL, step->at, "the size of an element is not known");
    value->fetch.offset += size * step->index;
    return 0;
}

int typed_value_step(struct typed_value *value, const struct probe_step *step, struct why *why)
{
    if (value->lack)
        return 0; /* for settling to report */
    int result = (step->is_index ? step_to_element : step_to_member)(value, step, why);
    if (result < 0)
        return result;
    if (value->fetch.offset > INT32_MAX)
        return why_set_at(why, -ERANGE, step->at, "this is further than the kernel can reach");
    if (value->fetch.offset && !value->fetch.in_memory && !value->npieces)
        return why_set_at(why, -ENOTSUP, step->at,
                          "of a struct passed by value, only the first member can be read");
    return 0;
}

/* A struct that wraps one word, such as kuid_t, counts as that word. */
static bool scalar_type(const struct btf_type *type, struct fetch_type *out)
{
    bool is_signed = btf_is_int(type) ? btf_int_encoding(type) & BTF_INT_SIGNED
                                      : btf_is_any_enum(type) && btf_kflag(type);

    if (btf_is_ptr(type)) {
        *out = (struct fetch_type){ FETCH_HEX, 8 };
        return true;
    }
    if (!btf_is_int(type) && !btf_is_any_enum(type) && !btf_is_composite(type))
        return false;
    *out = (struct fetch_type){ is_signed ? FETCH_SIGNED : FETCH_UNSIGNED, type->size };
    return type->size <= 8 && __builtin_popcount(type->size) == 1;
}

static int settle_array(struct typed_value *value, const struct btf_array *array, struct why *why)
{
    struct fetch *fetch = &value->fetch;

    fetch->count = array->nelems;
    if (fetch->in_memory && is_character(value->btf, array->type)) {
        fetch->type = (struct fetch_type){ FETCH_STRING, 1 };
        fetch->count += !fetch->count;
        return 0;
    }
    if (fetch->in_memory && fetch->count &&
        scalar_type(strip(value->btf, array->type).type, &fetch->type))
        return 0;
    return why_set(why, -EINVAL, "%s cannot be recorded whole; pick an element with [N]",
                   fetch->name);
}

static int settle_plain(struct typed_value *value, struct why *why)
{
    const struct btf_type *type = typed_value_type(value);
    struct fetch *fetch = &value->fetch;

    if (btf_is_array(type))
        return settle_array(value, btf_array(type), why);
    if (!scalar_type(type, &fetch->type))
        return why_set(why, -EINVAL, "%s %s", fetch->name,
                       btf_is_composite(type) ? WHOLE_STRUCT
                                              : "has a type that cannot be recorded");
    if (choose_piece(value, why) < 0)
        return -ENOTSUP;
    if (btf_is_ptr(type)) {
        fetch->is_user = strip(value->btf, type->type).is_user;
        if (is_character(value->btf, type->type))
            fetch->type.form = FETCH_STRING;
    }
    if (!fetch->bit_width)
        return 0;
    fetch->type.form = FETCH_UNSIGNED; /* the kernel cannot extend a sign */
    if (fetch->bit_offset + fetch->bit_width > 8 * fetch->type.size ||
        fetch->offset % fetch->type.size)
        fetch->type.size = 8;
    return 0;
}

static bool settle_member(struct typed_value *value, const char *const *names, size_t count)
{
    struct probe_step step = { 0 };
    struct why ignored;

    for (size_t i = 0; i < count && names[i]; i++) {
        snprintf(step.name, sizeof(step.name), "%s", names[i]);
        if (typed_value_step(value, &step, &ignored) < 0)
            return false;
    }
    return settle_plain(value, &ignored) >= 0 && value->fetch.type.size == sizeof(uint64_t);
}

static bool settle_wrapper(struct typed_value *value, const struct wrapper *wrapper)
{
    const struct btf_type *type = typed_value_type(value);

    if (btf_is_ptr(type) && wrapper->is_often_referred_to)
        type = strip(value->btf, type->type).type;
    if (!btf_is_struct(type) ||
        strncmp(name_at(value->btf, type->name_off), wrapper->name, strlen(wrapper->name)) != 0)
        return false;
    struct typed_value pointer = *value, length = *value;
    if (!settle_member(&pointer, wrapper->pointer, ARRAY_COUNT(wrapper->pointer)) ||
        (wrapper->length && !settle_member(&length, &wrapper->length, 1)))
        return false;
    if (wrapper->length)
        fetch_count_by(&pointer.fetch, &length.fetch);
    *value = pointer;
    return true;
}

int typed_value_settle(struct typed_value *value, struct why *why)
{
    if (value->lack)
        return why_set(why, -ENOTSUP, "%s cannot be read, as %s", value->fetch.name, value->lack);
    for (size_t i = 0; value->is_user_code && i < ARRAY_COUNT(wrappers); i++)
        if (settle_wrapper(value, &wrappers[i]))
            return 0;
    return settle_plain(value, why);
}
