/* named.h - spans and statistics that have a name.  Any spec may use "spans:NAME" as a probe, or
 * start with "stats:NAME". */
#ifndef KTRACE_NAMED_H
#define KTRACE_NAMED_H

#include "spec/spec.h"

#define NAMED_DEPTH_MAX 4

struct named_spans {
    const char *name, *spec;
    const char *needs; /* a tracepoint that some kernels lack */
};

const struct named_spans *named_ready_made(size_t index); /* NULL after the last */
const struct named_spans *named_any(size_t index); /* the ready-made statistics, and then those */

/* Whether the clause is a span, written out or by name. */
bool named_is_span(const struct spec_clause *clause);
/* Whether the spec has clauses, and all of them are. */
bool named_all_spans(const struct spec *spec);

/* Whether it has clauses, and all are function:F with no values, predicate or stage. */
bool named_all_bare_functions(const struct spec *spec);
/* Lends the function's own part of a probe's name, such as "uprobe:libc:'a b'", without quotes. */
const char *named_function_of(const char *probe, size_t *length);

/* With a predicate or a stage, function:F stands for the spans of its calls.  These take what
 * follows the colon.  The first leaves out the values in parentheses.  The caller frees the text.
 */
size_t named_function_length(const char *function);
char *named_function_spans(const char *function, bool is_in_kernel);

/* Gives the text of a user's spans or table, or of a function's spans, for the caller to free, or
 * NULL if there is none. */
typedef char *named_find_fn(void *context, enum spec_kind kind, const char *name);

/* If text starts with stats:NAME, blanks that out and gives the statistic's spec, for the caller to
 * free.  Otherwise *out is NULL.  find may be NULL. */
int named_take_statistic(char *text, named_find_fn *find, void *context, char **out,
                         struct why *why);

/* Sets "named" in each clause that uses a name, at every depth.  find may be NULL.  Inside its own
 * text a name means the ready-made spans, so a user's can build on those that it overrides. */
int named_expand(struct spec *spec, named_find_fn *find, void *context, struct why *why);
/* Whether it, or any spans that it uses, may want the stack of a span's end. */
bool named_has_end_stack(const struct spec *spec);
/* Whether the clause's probe, as it is written, could be the one with that name. */
bool named_starts_with(const struct spec_clause *clause, const char *probe);
/* The other probe that ends the spans which start with probe in a spec, for the caller to free.
 * NULL if there is none, or it is a glob, or text is NULL. */
char *named_end_of(const char *text, const char *probe);
/* The spec's own setting, or else that of the first named spans to have one. */
struct spec_setting named_setting(const struct spec *spec, enum spec_option option);

#endif
