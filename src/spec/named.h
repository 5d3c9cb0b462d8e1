/* named.h - spans that have a name, which any spec may use as the probe "spans:NAME". */
#ifndef KTRACE_NAMED_H
#define KTRACE_NAMED_H

#include "spec/spec.h"

#define NAMED_DEPTH_MAX 4

struct named_spans {
    const char *name, *spec;
    const char *needs; /* a tracepoint that some kernels lack */
};

const struct named_spans *named_ready_made(size_t index); /* NULL after the last */

/* Whether the clause is a span, written out or by name. */
bool named_is_span(const struct spec_clause *clause);
/* Whether the spec has clauses, and all of them are. */
bool named_all_spans(const struct spec *spec);

/* Gives the text of a user's spans, for the caller to free, or NULL if there are none. */
typedef char *named_find_fn(void *context, const char *name);

/* Sets "named" in each clause that uses a name, at every depth.  find may be NULL.  Inside its own
 * text a name means the ready-made spans, so a user's can build on those that it overrides. */
int named_expand(struct spec *spec, named_find_fn *find, void *context, struct why *why);
/* Whether it, or any spans that it uses, may want the stack of a span's end. */
bool named_has_end_stack(const struct spec *spec);
/* The spec's own setting, or else that of the first named spans to have one. */
struct spec_setting named_setting(const struct spec *spec, enum spec_option option);

#endif
