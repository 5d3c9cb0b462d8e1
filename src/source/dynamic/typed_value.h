/* typed_value.h - a value with its BTF type, and the way from it to its members.  No I/O. */
#ifndef KTRACE_SOURCE_DYNAMIC_TYPED_VALUE_H
#define KTRACE_SOURCE_DYNAMIC_TYPED_VALUE_H

#include "source/dynamic/probe_text.h"

#include <bpf/btf.h>

struct typed_value {
    const struct btf *btf;
    __u32 type;
    struct fetch fetch;
};

/* Whether it points at plain char, and if so whether at const char. */
bool typed_value_points_at_text(const struct typed_value *value, bool *is_const);

/* Moves to a member or an element, following a pointer if need be. */
int typed_value_step(struct typed_value *value, const struct probe_step *step, struct why *why);
/* Sets the type of the fetch from BTF.  Fails for what no field can hold. */
int typed_value_settle(struct typed_value *value, struct why *why);

#endif
