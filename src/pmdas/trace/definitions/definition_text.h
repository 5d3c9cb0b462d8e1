/* definition_text.h - what can be told of "NAME = SPEC" from its text alone. */
#ifndef KTRACE_PMDA_DEFINITIONS_DEFINITION_TEXT_H
#define KTRACE_PMDA_DEFINITIONS_DEFINITION_TEXT_H

#include "spec/spec.h"

#include <pcp/pmapi.h>

#define DEFINITION_NAME_MAX 64
#define DEFINITION_DEFAULT "default"
#define DEFINITION_USAGE "usage" /* a leaf of trace.stats */

struct definition_traits {
    enum spec_kind kind; /* each is shown by a family of metrics of its own */
    bool open;           /* to the pcp user */
    bool always;
    bool tree;
    bool stacks_once; /* in each volume of a pmlogger */
    uint64_t buffer;  /* 0 if it is not set */
    bool flight, triggered;
    uint64_t every, disk; /* the bounds on a flight recorder's saved snapshots */
    /* Of statistics: */
    enum spec_summary_kind summary;
    bool keyed;
    struct spec_column columns[SPEC_COLUMNS_MAX];
    size_t ncolumns;
    pmUnits units[SPEC_TABLE_VALUES_MAX];
};

/* Cuts text in place, and leaves *spec empty for a removal. */
int definition_text_split(char *text, char **name, char **spec, struct why *why);
int definition_text_check(const char *name, const char *spec, struct definition_traits *traits,
                          struct why *why);

#endif
