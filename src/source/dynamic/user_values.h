/* user_values.h - what a probe records of a user function.  Use it in a confined child. */
#ifndef KTRACE_SOURCE_DYNAMIC_USER_VALUES_H
#define KTRACE_SOURCE_DYNAMIC_USER_VALUES_H

#include "source/dynamic/dynamic_probe.h"
#include "symbols/user_functions.h"

#define USER_VALUES_STEP_DWARF 1 /* the child's step while it reads DWARF */

/* Set the resolution and zero the rest.  DWARF is read only if something needs it. */
struct user_values {
    const struct resolution *resolution;
    struct debug_info *info;
    const char *lack; /* why there is no info, once that has been tried */
    char damage[128];
};

/* note->text is set to what a listing should say of them, or to "".  Returns -ENOTSUP if this
 * function alone is at fault, so that a glob can go on without it. */
int user_values_of(struct user_values *values, const struct user_function *function,
                   struct fetch_list *out, struct why *note, struct why *why);
void user_values_clear(struct user_values *values);

#endif
