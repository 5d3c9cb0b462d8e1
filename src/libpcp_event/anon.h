/* anon.h - the anonymous metrics: names and descriptors with no agent or archive behind them. */
#ifndef PCP_EVENT_ANON_H
#define PCP_EVENT_ANON_H

#include <pcp/event.h>

/* Items in domain 0, cluster 0.  Those below these two are PMEV_ANON_PMID(type). */
enum anon_item { ANON_FLAGS = 32, ANON_MISSED };

struct anon_metric {
    const char *name;
    unsigned item;
    int type;
    const char *help;
};

extern const struct anon_metric anon_metrics[];
extern const size_t anon_metric_count;

/* Both return NULL for a metric that is for libpcp to answer. */
const struct anon_metric *anon_by_name(const char *name);
const struct anon_metric *anon_by_pmid(pmID pmid);

/* event.flags and event.missed have libpcp's PMIDs if it can give them when they are first
 * needed, and otherwise fixed ones.  Either way they never change afterwards. */
pmID anon_pmid(unsigned item);

#endif
