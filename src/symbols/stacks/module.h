/* module.h - the programs and libraries that a confined child has read, and what is at each place
 * in them.  The least recently used go when there are too many. */
#ifndef KTRACE_SYMBOLS_STACKS_MODULE_H
#define KTRACE_SYMBOLS_STACKS_MODULE_H

#include "base/output.h"
#include "symbols/stacks/batch.h"
#include "symbols/stacks/rule.h"

#include <uthash.h>

struct site {
    uint64_t key;
    struct rule rule;
    bool is_read; /* its file could be */
    bool is_go, has_plain_go_frame;
    int32_t go_frame_size;
    bool is_root; /* a stack that has got here counts as whole */
    size_t length;
    UT_hash_handle hh;
    char text[]; /* a line for each inlined function and one for their host, each with its end */
};

struct site_query {
    const struct batch_mapping *mapping;
    uint64_t pc;
    bool is_return; /* pc is just past a call */
    bool is_sample;
};

/* Call between batches.  Files that have been written to are then read afresh. */
void modules_tidy(void);
/* Lends the site until the next tidy.  NULL if there is no memory. */
const struct site *modules_site(const struct site_query *query);

/* Adds text from a user's file to a line, cut to a length and with nothing that could end it. */
void frame_put_text(struct output *line, const char *text);

#endif
