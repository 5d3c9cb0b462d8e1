/* stages.h - what may follow a probe: "if PREDICATE" and "| STAGE". */
#ifndef KTRACE_STAGES_H
#define KTRACE_STAGES_H

#include "spec/scan.h"

/* Parses to the end of the clause.  The caller owns what is added to it, even on failure. */
int spec_parse_stages(struct scan *scan, struct spec_clause *clause);
const char *spec_stage_word(size_t index); /* NULL after the last */
bool spec_sees_stage(const struct scan *scan);
/* Refuses what comes next, where the clause could have ended, and guesses what was meant. */
int spec_refuse_leftover(const struct scan *scan);

#endif
