/* sorter.h - puts any number of items in order of time, in a few megabytes of memory and a file
 * with no name.  Items of one time keep their order. */
#ifndef KTRACE_BASE_SORTER_H
#define KTRACE_BASE_SORTER_H

#include "base/why.h"

#include <stdint.h>

#define SORTER_MEMORY ((size_t)16 << 20)

struct sorter;

struct sorter_item {
    uint64_t nsec;
    const void *bytes; /* aligned to 8 when it is lent */
    size_t size;
};

/* Returns an empty file with no name, or a negative errno. */
int sorter_scratch(const char *folder);

/* The file goes in folder, or if that is NULL in $TMPDIR.  Returns NULL if there is no memory. */
struct sorter *sorter_new(const char *folder, size_t memory);
void sorter_free(struct sorter *sorter); /* accepts NULL */
/* The times of the items added from now on count from *origin, which is borrowed, may be negative,
 * and need not be known until the first is taken.  A sum below 0 is taken as 0. */
int sorter_set_origin(struct sorter *sorter, const uint64_t *origin, struct why *why);
/* Copies the item.  All are added before any is taken. */
int sorter_add(struct sorter *sorter, const struct sorter_item *item, struct why *why);
/* Returns 1 and lends the next item until the next call, or 0 at the end. */
int sorter_take(struct sorter *sorter, struct sorter_item *item, struct why *why);

#endif
