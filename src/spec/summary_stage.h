/* summary_stage.h - the stages that make a table: count, sum FIELD and hist FIELD [by KEY, ...]. */
#ifndef KTRACE_SUMMARY_STAGE_H
#define KTRACE_SUMMARY_STAGE_H

#include "spec/scan.h"

/* Parses what follows the stage's name, which is at at, into scan->summary. */
int spec_parse_summary(struct scan *scan, int at, struct spec_clause *clause);
void spec_summary_clear(struct spec_summary *summary);

#endif
