/* typed_value.h - a value with its BTF type, and the way from it to its members.  No I/O. */
#ifndef KTRACE_SOURCE_DYNAMIC_TYPED_VALUE_H
#define KTRACE_SOURCE_DYNAMIC_TYPED_VALUE_H

#include "source/dynamic/probe_text.h"

#include <bpf/btf.h>

#define TYPED_PIECES_MAX 16

struct typed_value {
    const struct btf *btf;
    __u32 type;
    struct fetch fetch;
    bool is_user_code;
    const char *lack; /* why it cannot be read at all, or NULL */
    /* The registers that hold its parts.  If it has any, the fetch has an offset but no base. */
    struct {
        uint32_t offset;
        const char *name;
    } pieces[TYPED_PIECES_MAX];
    size_t npieces;
};

void typed_value_add_piece(struct typed_value *value, uint32_t offset, const char *name);
/* The type behind any typedefs and qualifiers. */
const struct btf_type *typed_value_type(const struct typed_value *value);

/* Whether it points at plain char, and if so whether at const char. */
bool typed_value_points_at_text(const struct typed_value *value, bool *is_const);

/* Moves to a member or an element, following a pointer if need be. */
int typed_value_step(struct typed_value *value, const struct probe_step *step, struct why *why);
/* Sets the type of the fetch from BTF.  Fails for what no field can hold. */
int typed_value_settle(struct typed_value *value, struct why *why);

#endif
