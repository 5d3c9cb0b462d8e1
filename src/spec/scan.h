/* scan.h - a position in a spec's text, and the words and marks that can be read there.
 * What a word is depends on where it stands, so the parsers ask for what they expect.
 * Each call that takes something also skips the blanks and any comment after it. */
#ifndef KTRACE_SCAN_H
#define KTRACE_SCAN_H

#include "spec/spec.h"

struct scan {
    const char *text, *next; /* NUL-terminated */
    int depth;               /* of open parentheses, inside which a line end is a blank */
    struct why *why;
    struct spec *spec;          /* that is being made */
    struct spec_summary *table; /* the one that this clause has had, or NULL */
    const struct spec *base;    /* what a spec with no probe narrows, if that is known */
    const struct spec *tool;    /* what this clause stands for, or NULL */
};

int scan_at(const struct scan *scan);
void scan_advance(struct scan *scan, size_t length);
void scan_skip_lines(struct scan *scan);
bool scan_clause_ends(const struct scan *scan);
/* A word ends at a blank, at the end of the clause, or at one of stops. */
bool scan_word_ends(const struct scan *scan, const char *stops);

bool scan_sees(const struct scan *scan, const char *mark);
/* In any letter case; not if it is the start of a probe, or a field that is being compared. */
bool scan_sees_keyword(const struct scan *scan, const char *keyword);
/* Whether a name and then a comparison's operator come next. */
bool scan_sees_comparison(const struct scan *scan);

bool scan_sees_quote(const struct scan *scan);
/* Whether the mark comes next, with a blank on each side. */
bool scan_sees_apart(const struct scan *scan, const char *mark);

/* These look on later lines too, and move only if they find it.  More has to follow what they
 * take, so they skip line ends after it. */
bool scan_take(struct scan *scan, const char *mark);
bool scan_take_keyword(struct scan *scan, const char *keyword);

/* The lengths of what comes next: 0 if it is something else. */
size_t scan_name_length(const struct scan *scan);
size_t scan_word_length(const struct scan *scan, const char *stops);
/* Counts both quotes.  A quote that is not closed on its line is an error. */
int scan_quoted_length(const struct scan *scan, const char *quote);

/* Takes length bytes; the caller owns word->text.  With a length of 0, fails as below. */
int scan_word(struct scan *scan, size_t length, const char *expected, struct spec_word *word);
/* The same for text in quotes, which are left out. */
int scan_quoted(struct scan *scan, struct spec_word *word);
/* These take a parenthesis.  The first is known to come next. */
int scan_open(struct scan *scan);
int scan_close(struct scan *scan, int opened_at, const char *expected);
/* Counts one comparison, operand or selected field against SPEC_TERMS_MAX. */
int scan_count_term(struct scan *scan);
/* Refuses what comes next, and returns -EINVAL. */
int scan_expected(const struct scan *scan, const char *expected);
/* Returns -EINVAL if what comes next is a typographic quote, else 0. */
int scan_refuse_curly(const struct scan *scan);

#endif
