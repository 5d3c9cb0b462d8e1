/* spaces.h - what each process had mapped at each moment of the recent past.  Not thread-safe.
 *
 * A space lasts from a fork or an exec until the next exec, or the end of its process.  One that
 * began with an exec is known from the kernel's log alone.  Any other needs a listing from /proc,
 * of its own process or of the one that it was forked from. */
#ifndef KTRACE_SYMBOLS_STACKS_SPACES_H
#define KTRACE_SYMBOLS_STACKS_SPACES_H

#include "symbols/view.h"

#include <stdbool.h>

#define SPACE_ANCESTORS 4
#define SPACES_MEMORY_MAX ((size_t)16 << 20) /* past this, the oldest are forgotten */

struct spaces;
struct space;

struct space_mappings {
    struct space_mapping {
        struct view_mapping view; /* owns its path */
        uint64_t since;
    } * items;
    size_t count;
};

struct space_identity {
    uint64_t serial;
    pid_t pids[1 + SPACE_ANCESTORS]; /* its own, then those that probably see the same files */
};

/* Starts the log.  NULL if there is no memory. */
struct spaces *spaces_new(void);
void spaces_free(struct spaces *spaces); /* accepts NULL; none may still be held */
/* Reads the log up to now, and forgets processes that ended long ago.  Call it often. */
void spaces_update(struct spaces *spaces);
/* Returns the time since which the log may have missed a CPU, or 0.  It needs no lock, but only one
 * thread may call it, which then passes any such time to the second.  Spaces that were found for
 * later times must be found again. */
uint64_t spaces_check_log(struct spaces *spaces);
void spaces_mend_log(struct spaces *spaces, uint64_t since);
size_t spaces_log_memory(const struct spaces *spaces); /* in the kernel */
/* Has it forget them only when it needs the room. */
void spaces_keep_ended(struct spaces *spaces, bool wanted);
size_t spaces_memory(const struct spaces *spaces);

/* Lends the space until the next call with spaces, unless it is held.  NULL if there is no room. */
struct space *spaces_find(struct spaces *spaces, pid_t pid, uint64_t nsec);
void space_hold(struct space *space);
void space_release(struct spaces *spaces, struct space *space);
struct space_identity space_identity(const struct space *space);
/* Equal for two moments only if the same addresses then meant the same. */
uint64_t space_version(const struct space *space, uint64_t nsec);
/* Visits what was mapped then.  Where two overlap, the later one holds. */
int space_walk(const struct space *space, uint64_t nsec, view_mapping_fn *visit, void *context);

/* The one, of this space and those that it was forked from, that should be listed next; or NULL. */
struct space *space_to_list(struct space *space);
/* Reads /proc, and needs no lock. */
void space_list(pid_t pid, struct space_mappings *out);
/* Takes over the listing, and uses it unless the process has left that space meanwhile. */
void spaces_accept(struct spaces *spaces, struct space *space, struct space_mappings *listing);

#endif
