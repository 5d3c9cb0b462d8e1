/* fleet.h - one subscription on each of several hosts, as one source of events; see host_merge.h.
 */
#ifndef KTRACE_CLIENT_FLEET_H
#define KTRACE_CLIENT_FLEET_H

#include "client/follow.h"
#include "client/host_merge.h"
#include "client/request.h"
#include "schema/glossary.h"

/* Subscribes on options->hosts.  Fails if one refuses or none can be reached, and waits only
 * briefly for the rest.  It adds to the request that tables are to be partial, and why->at refers
 * to that.  On success the caller owns *out. */
int fleet_open(const struct options *options, struct request *request, struct fleet **out,
               struct why *why);
void fleet_close(struct fleet *fleet); /* accepts NULL */

/* Never waits.  Lends an array until the next call, and returns as host_merge_take(). */
int fleet_next(struct fleet *fleet, const pmValueSet **batch, struct why *why);
/* As follow_into(), with no child. */
int fleet_follow(struct fleet *fleet, const struct options *options, struct follow_sink *sink,
                 struct why *why);
uint64_t fleet_end_time(const struct fleet *fleet);          /* when that was told to stop, or 0 */
struct agent_halves fleet_halves(const struct fleet *fleet); /* of the hosts that have finished */

size_t fleet_name_width(const struct fleet *fleet); /* of the longest */
const struct host_merge *fleet_merge(const struct fleet *fleet);
/* A probe's format is that on the first host that had an event of it. */
struct glossary fleet_glossary(struct fleet *fleet);

#endif
