/* metrics.h - the metrics that an archive describes, by PMID. */
#ifndef KTRACE_LIBPCP_EVENT_ARCHIVE_METRICS_H
#define KTRACE_LIBPCP_EVENT_ARCHIVE_METRICS_H

#include "libpcp_event/archive/archive.h"
#include "libpcp_event/hash.h"

struct known {
    struct pmev_metric metric; /* first, so that it leads back here */
    uint64_t stamp, count;     /* the owner's to use */
    UT_hash_handle hh, by_name;
};

struct known *known_find(struct known *table, pmID pmid);
/* Copies the name and descriptor.  Returns NULL if there is no memory. */
struct known *known_add(struct known **table, const char *name, size_t length, const pmDesc *desc);
void known_free_all(struct known **table);

/* Whether libpcp can make a namespace with it. */
bool known_is_name(const char *name, size_t length);
/* Whether a set's values have the form that the metric's type implies. */
bool known_fits(const struct known *known, const pmValueSet *set);

#endif
