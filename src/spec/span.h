/* span.h - the part of a clause that makes it a span: "-> END [if PREDICATE] by KEYS". */
#ifndef KTRACE_SPEC_SPAN_H
#define KTRACE_SPEC_SPAN_H

#include "spec/scan.h"

/* Parses what follows the end's probe.  The caller owns what is added, even on failure. */
int spec_parse_pairing(struct scan *scan, struct spec_span *span);
void spec_free_span(struct spec_span *span); /* accepts NULL */
const char *spec_repeat_word(size_t index);  /* NULL after the last */

#endif
