/* result.h - a result to and from the record that holds it in a volume. */
#ifndef KTRACE_LIBPCP_EVENT_ARCHIVE_RESULT_H
#define KTRACE_LIBPCP_EVENT_ARCHIVE_RESULT_H

#include "libpcp_event/archive/archive.h"

/* Adds one record, with the metrics in extra after the result's own.  On failure the caller takes
 * back what was added. */
int result_encode(const struct pmev_result *result, const pmID *extra, size_t nextra,
                  struct buffer *out);
/* Turns a payload to the host's order in place.  The result points into it and into sets. */
int result_decode(struct scan *payload, struct buffer *sets, struct pmev_result *result);

HOT bool result_is_events(int type)
{
    return type == PM_TYPE_EVENT || type == PM_TYPE_HIGHRES_EVENT;
}

/* The type of a set's values if they are in blocks, and otherwise PM_TYPE_UNKNOWN. */
HOT int result_block_type(const pmValueSet *set)
{
    return set->numval > 0 && set->valfmt != PM_VAL_INSITU ? (int)set->vlist[0].value.pval->vtype
                                                           : PM_TYPE_UNKNOWN;
}

#endif
