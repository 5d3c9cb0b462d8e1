/* tools.h - ready-made specs for everyday questions.  A clause may start with "tool:NAME". */
#ifndef KTRACE_SPEC_TOOLS_H
#define KTRACE_SPEC_TOOLS_H

#include "spec/spec.h"

#define TOOLS_PREFIX "tool:"

struct tool {
    const char *name, *help, *spec;
};

const struct tool *tools_at(size_t index); /* NULL after the last */
/* If the word is tool:NAME, gives that tool's spec, which the caller owns. */
int tools_parse(const struct spec_word *probe, struct spec **out, struct why *why);

#endif
