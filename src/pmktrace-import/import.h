/* import.h - turns other tools' traces into an archive. */
#ifndef KTRACE_PMKTRACE_IMPORT_IMPORT_H
#define KTRACE_PMKTRACE_IMPORT_IMPORT_H

#include "pmktrace-import/command_line.h"

/* How far it has come, for whoever outlives it. */
struct import_stage {
    const char *reading; /* one of the files, or NULL */
    bool is_writing;
};

/* Returns the exit status. */
int import_run(const struct command_line *line, volatile struct import_stage *stage);

#endif
