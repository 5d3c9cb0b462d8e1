/* quotas.h - the limits on contexts, streams, probes and memory, for each user and in all. */
#ifndef KTRACE_QUOTAS_H
#define KTRACE_QUOTAS_H

#include "pmdas/trace/stream.h"

/* Refuses a client one more stream, or else charges the new stream's ring to its user. */
int quotas_admit(struct agent *agent, const struct client *client, const struct stream *stream,
                 struct why *why);
/* How many probes a user's stream may have in place of those that it has. */
size_t quotas_probes_left(const struct agent *agent, const struct client *client,
                          const struct stream *stream);
/* Call once the service has been freed. */
void quotas_clear(struct agent *agent);

#endif
