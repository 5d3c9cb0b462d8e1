/* service.h - serves subscriptions from a set of sources.  Thread-safe.
 * No call here or in subscription.h does slow work, or waits past a deadline that it is given:
 * the service has threads for that.  docs/design.md shows them, and the locks. */
#ifndef KTRACE_SERVICE_SERVICE_H
#define KTRACE_SERVICE_SERVICE_H

#include "source/capture/capture.h"
#include "source/catalog.h"
#include "source/source.h"

struct service;

struct service_config {
    const struct source_ops *const *sources; /* the cheapest first, up to a NULL */
    struct catalog_namer namer;
    size_t memory; /* bytes, for rings, tables and the kernel's buffers together */
    bool lazy;     /* follow tasks only once a subscription needs that */
};

/* On success the caller owns *out. */
int service_new(const struct service_config *config, struct service **out, struct why *why);
/* Accepts NULL.  All subscriptions have been closed.  This waits for the kernel to let go. */
void service_free(struct service *service);

/* Has the events up to now delivered to their subscriptions, if that takes only a moment. */
void service_refresh(struct service *service);
/* Every event and gap up to this wall time has reached its subscriptions. */
uint64_t service_horizon(struct service *service);

struct service_counts {
    struct capture_counts capture;
    const struct source_counts *sources; /* both are lent, and go on counting */
    const struct ring_account *rings;
};
struct service_counts service_counts(struct service *service);

#endif
