/* text_pairs.h - splits what an event prints into names and values. */
#ifndef KTRACE_IMPORT_FORMATS_TEXT_PAIRS_H
#define KTRACE_IMPORT_FORMATS_TEXT_PAIRS_H

#include "import/text.h"

#define TEXT_PAIRS_MAX 128
#define TEXT_NAME_MAX 64

struct text_pair {
    struct text name, value; /* the value is always a part of the text that was split */
    bool is_pointer;         /* to the value of the next pair, which has the same name */
};

struct text_pairs {
    size_t count;
    struct text_pair pair[TEXT_PAIRS_MAX];
};

/* See text_kernel_patterns(). */
bool text_pairs_match(struct text_pairs *pairs, const char *pattern, struct text text);
/* "fd: 3, offset: 0" */
bool text_pairs_arguments(struct text_pairs *pairs, struct text text);
/* "a=1 b=2", "a = 1, b = 2" or "a 1 b 2".  Anything before the first name is named text. */
void text_pairs_split(struct text_pairs *pairs, struct text text);
/* One pair, named text. */
void text_pairs_whole(struct text_pairs *pairs, struct text text);

#endif
