/* shared_stats.h - the one table that all the readers of a named statistic share.  Unless it is
 * always on, it runs from its first reader's arrival until the last has gone, or all have idled. */
#ifndef KTRACE_PMDA_FAMILIES_SHARED_STATS_H
#define KTRACE_PMDA_FAMILIES_SHARED_STATS_H

#include "pmdas/trace/families/row_names.h"
#include "pmdas/trace/metrics.h"

struct tally_view {
    const struct summary *summary; /* NULL while it is not running */
    const struct row_names *names; /* of all its rows */
};

/* Makes the client a reader, and starts the table if need be. */
int tally_join(const struct request *request, const struct definition *definition);
void tally_leave(struct agent *agent, const struct client *client);
/* Whether the client is a reader of a table that is running. */
bool tally_feeds(const struct agent *agent, const struct client *client);
/* Lends the table for the rest of the request.  Starts nothing. */
int tally_view(const struct request *request, const struct definition *definition,
               struct tally_view *view);
/* Call before the definition is freed. */
void tally_forget(struct agent *agent, const struct definition *definition);

#endif
