/* extract.h - packs part of a timeline as records again, with a gap wherever it lacks some. */
#ifndef KTRACE_WEB_EXTRACT_H
#define KTRACE_WEB_EXTRACT_H

#include "web/excerpt.h"
#include "web/graphs.h"

struct extract {
    const struct excerpt *excerpt;
    bool earlier_too;
};

typedef int extract_take_fn(void *context, const pmValueSet *batch, struct why *why);

int extract_batches(const struct extract *extract, extract_take_fn *take, void *context,
                    struct why *why);
/* With the samples of the graphs, which may be NULL.  Never overwrites. */
int extract_archive(const struct extract *extract, struct graphs *graphs, const char *host,
                    const char *archive, struct why *why);

#endif
