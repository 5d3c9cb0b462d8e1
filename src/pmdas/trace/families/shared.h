/* shared.h - subscriptions that all the readers of a metric share: the table of a named statistic,
 * or a set of functions.  Unless it is always on, one runs from its first reader's arrival until
 * the last has gone, or all have idled. */
#ifndef KTRACE_PMDA_FAMILIES_SHARED_H
#define KTRACE_PMDA_FAMILIES_SHARED_H

#include "pmdas/trace/definitions/definitions.h"
#include "pmdas/trace/families/function_set.h"
#include "pmdas/trace/families/row_names.h"
#include "pmdas/trace/metrics.h"

struct shared;

/* These find or make one, and return NULL if there is no memory.  The first lasts as long as the
 * definition.  The second is of functions, and lasts until its last reader leaves. */
struct shared *shared_of_definition(struct agent *agent, const struct definition *definition);
struct shared *shared_of_functions(struct agent *agent, const char *spec, int viewer);
const char *shared_spec(const struct shared *shared);
/* As subscription_notes(). */
void shared_notes(const struct shared *shared, uint64_t deadline, FILE *out);

/* Makes the client a reader, and starts it if need be.  Returns as subscription_await(). */
int shared_join(const struct request *request, struct shared *shared, struct why *why);
void shared_leave(struct agent *agent, struct shared *shared, const struct client *client);
void shared_leave_all(struct agent *agent, const struct client *client);
/* Whether the client is a reader of a table that is running. */
bool shared_feeds(const struct agent *agent, const struct client *client);
/* Call before the definition is freed. */
void shared_forget(struct agent *agent, const struct definition *definition);

struct shared_table {
    const struct summary *summary; /* NULL while it is not running */
    const struct row_names *names; /* of all its rows */
};
/* Lends the table, and holds it still until shared_unlock_tables(), so that all of a request's
 * figures are of one instant.  Wait for nothing in between.  Starts nothing. */
int shared_lock_table(const struct request *request, struct shared *shared,
                      struct shared_table *table);
void shared_unlock_tables(struct agent *agent);

/* These lend the set, and start nothing.  In the first, the functions that would be counted are
 * present.  In the second, those that are being counted are, with figures as shared_lock_table()
 * gives them. */
int shared_name_functions(const struct request *request, struct shared *shared,
                          const struct function_set **set);
int shared_read_functions(const struct request *request, struct shared *shared,
                          const struct function_set **set);

#endif
