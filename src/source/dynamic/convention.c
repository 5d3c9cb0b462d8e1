#include "source/dynamic/convention.h"

#include <stdio.h>
#include <sys/param.h>

enum { WORD = 8, PAIR = 2 * WORD, LEAVES_MAX = 32, NESTING_MAX = 16, HOMOGENEOUS_MAX = 4 };

static const char in_real_register[] = "it is passed in a floating-point register";

/* A value, taken apart into its numbers and pointers. */
struct shape {
    struct leaf {
        uint32_t offset, size;
        bool is_real;
    } leaves[LEAVES_MAX];
    unsigned count, reals, alignment;
    int64_t size;
    bool is_opaque, has_array, is_crowded;
};

static void add_leaf(struct shape *shape, uint32_t offset, uint32_t size, bool is_real)
{
    shape->alignment = MAX(shape->alignment, size);
    shape->is_crowded |= shape->count == LEAVES_MAX;
    if (shape->is_crowded)
        return;
    shape->leaves[shape->count++] = (struct leaf){ offset, size, is_real };
    shape->reals += is_real;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by NESTING_MAX
static void flatten(const struct btf *btf, __u32 id, uint32_t offset, int depth,
                    struct shape *shape)
{
    const struct btf_type *type = typed_value_type(&(struct typed_value){ .btf = btf, .type = id });

    if (depth == NESTING_MAX) {
        shape->is_opaque = true;
    } else if (btf_is_ptr(type) || btf_is_int(type) || btf_is_float(type)) {
        add_leaf(shape, offset, btf_is_ptr(type) ? WORD : type->size, btf_is_float(type));
    } else if (btf_is_composite(type)) {
        for (int i = 0; i < btf_vlen(type) && !shape->is_crowded; i++)
            flatten(btf, btf_members(type)[i].type, offset + btf_member_bit_offset(type, i) / 8,
                    depth + 1, shape);
    } else if (btf_is_array(type)) {
        const struct btf_array *array = btf_array(type);
        int64_t size = btf__resolve_size(btf, array->type);

        shape->has_array |= array->nelems > 1;
        for (uint32_t i = 0; i < array->nelems && i <= LEAVES_MAX && !shape->is_crowded; i++)
            flatten(btf, array->type, offset + i * size, depth + 1, shape);
    } else {
        shape->is_opaque = true;
    }
}

static struct shape shape_of(const struct typed_value *value)
{
    struct shape shape = { .size = btf__resolve_size(value->btf, value->type), .alignment = 1 };

    flatten(value->btf, value->type, 0, 0, &shape);
    shape.is_opaque |= shape.size < 0;
    return shape;
}

static void lose(struct convention *convention, struct typed_value *value)
{
    convention->is_lost = true;
    value->lack = CONVENTION_UNKNOWN;
}

static void place_on_stack(struct convention *convention, struct typed_value *value, int64_t size,
                           int64_t alignment)
{
    convention->stack = roundup(convention->stack, alignment);
    snprintf(value->fetch.base, sizeof(value->fetch.base), "%%sp");
    value->fetch.in_memory = true;
    value->fetch.offset = WORD * convention->arch->first_stack_slot + convention->stack;
    convention->stack += size;
}

static void place_address(struct convention *convention, struct typed_value *value)
{
    const struct arch *arch = convention->arch;

    if (convention->integers < arch->narguments)
        snprintf(value->fetch.base, sizeof(value->fetch.base), "%s",
                 arch->arguments[convention->integers++]);
    else
        place_on_stack(convention, value, WORD, WORD);
    fetch_follow(&value->fetch);
}

/* Gives a bit for each word of a small value that goes in an integer register, and returns how many
 * floating-point ones it takes. */
static unsigned classify(const struct arch *arch, const struct shape *shape,
                         unsigned *integer_words)
{
    unsigned all = (1U << howmany(shape->size, WORD)) - 1;

    *integer_words = 0;
    if (!arch->large_structs_on_stack) {
        *integer_words = shape->reals == shape->count ? 0 : all;
        return *integer_words ? 0 : shape->reals;
    }
    for (const struct leaf *leaf = shape->leaves; leaf < shape->leaves + shape->count; leaf++)
        if (!leaf->is_real)
            *integer_words |= (leaf->size > WORD ? 3U : 1U) << leaf->offset / WORD % 2;
    *integer_words &= all;
    return shape->reals ? __builtin_popcount(all & ~*integer_words) : 0;
}

static unsigned place_words(struct typed_value *value, unsigned words, const char *const *registers)
{
    unsigned used = 0;

    for (unsigned word = 0; word < 2; word++)
        if (words & 1U << word)
            typed_value_add_piece(value, word * WORD, registers[used++]);
    if (!used)
        value->lack = in_real_register;
    return used;
}

static bool is_homogeneous(const struct arch *arch, const struct shape *shape)
{
    return !arch->large_structs_on_stack && shape->reals && shape->reals == shape->count &&
           shape->count <= HOMOGENEOUS_MAX;
}

/* Rust gives each of a pair a register, where C would pack them. */
static bool is_as_in_c(const struct convention *convention, const struct shape *shape)
{
    if (convention->language != CONVENTION_RUST || shape->size == 0)
        return !shape->is_opaque;
    return !shape->is_opaque && !shape->has_array && shape->count > 0 &&
           (shape->count == 1 ? shape->leaves->size : WORD * shape->count) == shape->size &&
           shape->size <= PAIR;
}

static void place_c(struct convention *convention, struct typed_value *value,
                    const struct shape *shape)
{
    const struct arch *arch = convention->arch;
    bool is_long_double = arch->large_structs_on_stack && shape->reals && shape->alignment > WORD;
    bool is_small = (shape->size <= PAIR && !is_long_double) || is_homogeneous(arch, shape);
    unsigned words = 0, reals = is_small ? classify(arch, shape, &words) : 0;

    if (!is_small && !arch->large_structs_on_stack) {
        place_address(convention, value);
    } else if (is_small && convention->integers + __builtin_popcount(words) <= arch->narguments &&
               convention->reals + reals <= arch->nreals) {
        convention->integers += place_words(value, words, arch->arguments + convention->integers);
        convention->reals += reals;
    } else if (convention->language == CONVENTION_RUST && shape->count > 1) {
        lose(convention, value); /* it may be split */
    } else {
        if (words && !arch->large_structs_on_stack)
            convention->integers =
                arch->narguments; /* arm64 never goes back to one that was left */
        place_on_stack(convention, value, roundup(shape->size, WORD), MAX(shape->alignment, WORD));
    }
}

/* Each number has a register to itself, if there are enough for all of them. */
static void place_go(struct convention *convention, struct typed_value *value,
                     const struct shape *shape)
{
    const struct arch *arch = convention->arch;

    if (shape->has_array || shape->is_crowded || convention->reals + shape->reals > arch->nreals ||
        convention->integers + shape->count - shape->reals > arch->narguments) {
        place_on_stack(convention, value, shape->size, shape->alignment);
        return;
    }
    for (const struct leaf *leaf = shape->leaves; leaf < shape->leaves + shape->count; leaf++)
        if (!leaf->is_real)
            typed_value_add_piece(value, leaf->offset, arch->arguments[convention->integers++]);
    convention->reals += shape->reals;
    convention->spilled = roundup(convention->spilled, shape->alignment) + shape->size;
    if (!value->npieces)
        value->lack = in_real_register;
}

void convention_place_argument(struct convention *convention, struct typed_value *value,
                               bool by_address)
{
    struct shape shape = shape_of(value);

    by_address |= convention->language == CONVENTION_RUST && shape.size > PAIR;
    if (convention->is_lost || !(by_address || is_as_in_c(convention, &shape)))
        lose(convention, value);
    else if (by_address)
        place_address(convention, value);
    else if (convention->language == CONVENTION_GO)
        place_go(convention, value, &shape);
    else
        place_c(convention, value, &shape);
}

void convention_place_result(struct convention *convention, struct typed_value *value,
                             bool by_address)
{
    const struct arch *arch = convention->arch;
    struct shape shape = shape_of(value);
    unsigned words;

    if (shape.size < 0) {
        lose(convention, value);
    } else if ((by_address || shape.size > PAIR) && arch->large_structs_on_stack) {
        convention->integers++;
        snprintf(value->fetch.base, sizeof(value->fetch.base), "%s", arch->result);
        fetch_follow(&value->fetch);
    } else if (by_address || shape.size > PAIR || !is_as_in_c(convention, &shape)) {
        value->lack = CONVENTION_UNKNOWN;
    } else {
        classify(arch, &shape, &words);
        place_words(value, words, (const char *const[]){ arch->result, arch->second_result });
    }
}

void convention_begin_go_results(struct convention *convention)
{
    convention->integers = convention->reals = 0;
    convention->stack = roundup(convention->stack, WORD);
}
