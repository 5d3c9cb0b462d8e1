/* extract.h - writes part of a timeline as an archive. */
#ifndef KTRACE_WEB_EXTRACT_H
#define KTRACE_WEB_EXTRACT_H

#include "web/timeline.h"

/* Writes the events and gaps that touch the period.  Never overwrites. */
int extract_archive(struct timeline *timeline, struct period period, const char *host,
                    const char *archive, struct why *why);

#endif
