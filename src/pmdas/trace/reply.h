/* reply.h - how large a reply may be.  pmcd writes it to the client's socket and serves nobody
 * until it has, so one that does not fit there would let a stopped client stop pmcd. */
#ifndef KTRACE_REPLY_H
#define KTRACE_REPLY_H

#include "pmdas/trace/metrics.h"

/* Says that about that many events or instances are to be sent.  If they may not fit, this tries to
 * enlarge the socket, once for each client. */
void reply_expect(const struct request *request, uint64_t items);

void reply_begin(const struct request *request, int metrics);
/* The bytes that are left for events; 0 if there is no room for any. */
size_t reply_room(const struct request *request);
void reply_add(const struct request *request, const pmValueSet *set);

#endif
