/* words.h - the words of the language, from the parser's own tables, for the page to complete. */
#ifndef KTRACE_WEB_WORDS_H
#define KTRACE_WEB_WORDS_H

#include "base/output.h"
#include "spec/named.h"

/* Writes the members "stages", "figures", "repeats", "fields", "keys", "functions" and "options".
 */
void words_write(struct output *out);
/* Writes an element of a list of probes, with the spec that the name stands for. */
void words_write_spans(const struct named_spans *spans, struct output *out);

#endif
