/* tools.h - ready-made specs for everyday questions.  A spec may start with "tool:NAME". */
#ifndef KTRACE_SPEC_TOOLS_H
#define KTRACE_SPEC_TOOLS_H

#include "base/why.h"

#define TOOLS_PREFIX "tool:"

struct tool {
    const char *name, *help, *spec;
};

const struct tool *tools_at(size_t index); /* NULL after the last */
/* If text starts with tool:NAME, blanks that out and gives the tool.  Otherwise *out is NULL. */
int tools_take(char *text, const struct tool **out, struct why *why);

#endif
