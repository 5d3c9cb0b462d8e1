/* meta.h - the metadata of the archives that are being read, all in one. */
#ifndef KTRACE_LIBPCP_EVENT_ARCHIVE_META_H
#define KTRACE_LIBPCP_EVENT_ARCHIVE_META_H

#include "libpcp_event/archive/metrics.h"

struct meta {              /* starts as all zeros */
    struct known *metrics; /* count is of the archives that have one, and stamp is the last */
    struct instance *instances;
    struct buffer others; /* the records that describe no metric, as version 3 has them */
};

/* archive counts from 1.  PM_ERR_LOGREC: malformed.  PM_ERR_LOGCHANGETYPE: it disagrees with an
 * earlier record about the metric *clash. */
int meta_add(struct meta *meta, struct scan *payload, uint64_t archive, const char **clash);
const char *meta_instance(const struct meta *meta, pmInDom indom, int instance, uint64_t nsec);
void meta_clear(struct meta *meta);

#endif
