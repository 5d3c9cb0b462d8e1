/* command_line.h - what pmktrace import is asked to do. */
#ifndef KTRACE_PMKTRACE_IMPORT_COMMAND_LINE_H
#define KTRACE_PMKTRACE_IMPORT_COMMAND_LINE_H

#include "import/choices.h"

#define COMMAND_LINE_RUN (-1)

struct command_line {
    const char *output, *sampled; /* archives; the second may be NULL */
    bool compact;
    char **files;
    int count;
    bool has_start;
    uint64_t start, interval; /* the interval is 0 if it is not given */
    struct import_choices choices;
};

/* Returns COMMAND_LINE_RUN, or the status to exit with. */
int command_line_parse(int argc, char **argv, struct command_line *line);

#endif
