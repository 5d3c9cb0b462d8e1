/* last_boot.h - what a persistent recorder held when an earlier boot ended.  Only that boot's
 * notes say what its records mean; the running kernel is asked for nothing but the pages. */
#ifndef KTRACE_SOURCE_TRACEFS_LAST_BOOT_H
#define KTRACE_SOURCE_TRACEFS_LAST_BOOT_H

#include "engine/pipeline.h"
#include "source/catalog.h"

struct last_boot;

/* Leaves the buffer as it is.  Fails with -ENODATA if it is empty.  On success the caller owns
 * *out. */
int last_boot_open(const char *notes, const struct catalog_namer *namer, struct last_boot **out,
                   struct why *why);
void last_boot_free(struct last_boot *last); /* accepts NULL */

const char *last_boot_spec(const struct last_boot *last);
uint64_t last_boot_size(const struct last_boot *last); /* of the buffer, in bytes */
/* A probe's format file, for the caller to free, or NULL. */
char *last_boot_format(const struct last_boot *last, const char *probe);

/* Empties the buffer into a pipeline that keeps the newest events that fit in room, and lends that.
 * *ended is the wall time of the last record. */
int last_boot_read(struct last_boot *last, size_t room, struct pipeline **out, uint64_t *ended,
                   struct why *why);

#endif
