/* summary_stage.h - the stages that make a table, and those that may follow one. */
#ifndef KTRACE_SUMMARY_STAGE_H
#define KTRACE_SUMMARY_STAGE_H

#include "spec/scan.h"

/* These parse what follows the stage's name, which starts at at.  The spec owns what they add to
 * it, even on failure. */
int spec_parse_summary(struct scan *scan, int at, struct spec_clause *clause);
int spec_parse_top(struct scan *scan, int at, struct spec_clause *clause);
int spec_parse_every(struct scan *scan, int at, struct spec_clause *clause);
int spec_parse_rows(struct scan *scan, int at); /* an "if" after a table */

/* A clause that has no table of its own may go on from that of its tool, or of the spec that it
 * narrows.  The first says whether there is such a table, and the others need one. */
bool spec_can_inherit(const struct scan *scan);
bool spec_tests_inherited_column(const struct scan *scan, const struct predicate *predicate);
int spec_inherit_table(struct scan *scan, int at);

/* Once the whole text has been read. */
int spec_finish_summaries(struct spec *spec, struct why *why);
/* Frees the later tables too. */
void spec_summary_clear(struct spec_summary *summary);
const char *spec_figure_word(size_t index); /* NULL after the last; no percentile is among them */

#endif
