/* name_pattern.h - whether a symbol is one that a name or a glob means, as written or as mangled.
 * It demangles, so use it in a confined child. */
#ifndef KTRACE_SYMBOLS_NAME_PATTERN_H
#define KTRACE_SYMBOLS_NAME_PATTERN_H

#include "symbols/wildcard.h"

#define NAME_PATTERN_WORDS 8
#define NAME_PATTERN_WORD_MAX 64

struct name_pattern {
    struct wildcard wildcard;
    bool has_parameters;
    /* Every match holds these, even while it is mangled, so few symbols need demangling. */
    char words[NAME_PATTERN_WORDS][NAME_PATTERN_WORD_MAX];
    size_t nwords;
};

struct name_match {
    char *demangled; /* the form that matched, for the caller to free; NULL if the symbol did */
    bool is_copy;    /* a plain name has matched only without its suffix, such as ".isra.0" */
};

/* Borrows the wildcard's text. */
void name_pattern_init(struct name_pattern *pattern, struct wildcard wildcard);
bool name_pattern_matches(const struct name_pattern *pattern, const char *symbol,
                          struct name_match *out);

#endif
