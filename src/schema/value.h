/* value.h - a parameter of an event as text or JSON. */
#ifndef KTRACE_SCHEMA_VALUE_H
#define KTRACE_SCHEMA_VALUE_H

#include "base/escape.h"
#include "base/output.h"
#include "schema/format/naming.h"

static inline size_t value_room(const struct pmev_param *param)
{
    return ESCAPE_ROOM(param->size) + ESCAPE_ROOM(NAMING_TEXT_MAX);
}

/* As naming_write(), and 0 too for what is not an integer. */
size_t value_name(const struct naming_style *style, const struct pmev_param *param,
                  char name[NAMING_TEXT_MAX]);
/* Needs value_room() at to, and returns the new end.  style may be NULL. */
char *value_put(char *to, const struct naming_style *style, const struct pmev_param *param,
                bool json);
/* Adds a line for each frame, indented. */
void value_print_stack(struct output *output, const struct pmev_param *stack);

#endif
