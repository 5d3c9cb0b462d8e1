#include "symbols/stacks/spaces.h"

#include "base/array.h"
#include "base/clock.h"
#include "symbols/stacks/mapping_log.h"

#include <errno.h>
#include <string.h>
#include <uthash.h>
#include <utlist.h>

#define MAPPINGS_MAX 4096                /* in one list */
#define FORKS_MAX 16                     /* in a chain with no exec */
#define ENDED_NSEC (10 * CLOCK_SEC)      /* events may still be on their way for this long */
#define UNLOGGED_NSEC (100 * CLOCK_MSEC) /* with no log, a listing is trusted for this long */

struct space {
    struct space_identity identity;
    unsigned holders, forks;
    uint64_t began, ended;
    bool is_whole, was_listed;
    bool is_replaced;       /* by an exec or a new process with its id, for all that we know */
    bool is_held_as_latest; /* it is in the table */
    struct space *parent;   /* held; the one that it was forked from */
    struct space *earlier, *later; /* with the same id */
    struct space_mappings listed, logged;
    UT_hash_handle hh;
    struct space *prev, *next;
};

/* Each space is in one of the two lists, which holds it, until it is forgotten. */
struct spaces {
    struct mapping_log *log; /* NULL where the kernel has none */
    struct space *latest;    /* by process id */
    struct space *running, *ended;
    uint64_t serials, read_to, lost_at;
    size_t memory;
    bool keeps_ended;
};

struct spaces *spaces_new(void)
{
    struct spaces *spaces = calloc(1, sizeof(*spaces));

    if (spaces)
        spaces->log = mapping_log_new();
    return spaces;
}

static size_t mapping_bytes(const struct view_mapping *mapping)
{
    return sizeof(struct space_mapping) + strlen(mapping->path);
}

/* Returns the bytes that they took. */
static size_t clear_mappings(struct space_mappings *mappings)
{
    size_t bytes = 0;

    for (size_t i = 0; i < mappings->count; i++) {
        bytes += mapping_bytes(&mappings->items[i].view);
        free((char *)mappings->items[i].view.path);
    }
    free(mappings->items);
    *mappings = (struct space_mappings){ 0 };
    return bytes;
}

static bool add_mapping(struct space_mappings *mappings, const struct view_mapping *view,
                        uint64_t since)
{
    struct space_mapping *items = grow(mappings->items, mappings->count, sizeof(*items));

    if (!items)
        return false;
    mappings->items = items;
    items[mappings->count] = (struct space_mapping){ *view, since };
    if (!(items[mappings->count].view.path = strdup(view->path)))
        return false;
    mappings->count++;
    return true;
}

void space_hold(struct space *space)
{
    space->holders++;
}

void space_release(struct spaces *spaces, struct space *space)
{
    while (space && --space->holders == 0) {
        struct space *parent = space->parent;

        spaces->memory -=
            sizeof(*space) + clear_mappings(&space->listed) + clear_mappings(&space->logged);
        free(space);
        space = parent;
    }
}

static struct space *latest(const struct spaces *spaces, pid_t pid)
{
    struct space *space;

    HASH_FIND_INT(spaces->latest, &pid, space);
    return space;
}

static void retire(struct spaces *spaces, struct space *space)
{
    if (space->is_held_as_latest)
        HASH_DEL(spaces->latest, space); // NOLINT(clang-analyzer-*): it cannot follow uthash
    space->is_held_as_latest = false;
}

static void end(struct spaces *spaces, struct space *space, uint64_t nsec)
{
    if (space->ended)
        return;
    space->ended = nsec;
    DL_DELETE(spaces->running, space);
    DL_APPEND(spaces->ended, space);
}

static void forget_oldest_ended(struct spaces *spaces)
{
    struct space *space = spaces->ended;

    DL_DELETE(spaces->ended, space); // NOLINT(clang-analyzer-unix.Malloc)
    retire(spaces, space);
    if (space->later)
        space->later->earlier = space->earlier;
    if (space->earlier)
        space->earlier->later = space->later;
    space->is_replaced = true; /* nothing would now tell us of that */
    space_release(spaces, space);
}

static void forget_old(struct spaces *spaces, uint64_t now, size_t memory)
{
    while (!spaces->keeps_ended && spaces->ended && spaces->ended->ended + ENDED_NSEC < now)
        forget_oldest_ended(spaces);
    while (spaces->memory > memory && (spaces->ended || spaces->running)) {
        if (!spaces->ended)
            end(spaces, spaces->running, now);
        forget_oldest_ended(spaces);
    }
}

void spaces_free(struct spaces *spaces)
{
    if (spaces) {
        forget_old(spaces, UINT64_MAX, 0);
        mapping_log_free(spaces->log);
    }
    free(spaces);
}

static struct space *begin(struct spaces *spaces, pid_t pid, uint64_t nsec)
{
    struct space *earlier = latest(spaces, pid), *space = calloc(1, sizeof(*space));

    if (earlier) {
        end(spaces, earlier, nsec);
        retire(spaces, earlier);
        earlier->is_replaced = true;
        earlier->later = space;
    }
    if (!space)
        return NULL;
    *space = (struct space){ .identity = { ++spaces->serials, { pid } },
                             .holders = 1,
                             .began = nsec,
                             .is_held_as_latest = true,
                             .earlier = earlier };
    HASH_ADD_INT(spaces->latest, identity.pids[0], space);
    DL_APPEND(spaces->running, space);
    spaces->memory += sizeof(*space);
    return space;
}

/* One that the log has not shown beginning may have been there for any time. */
static struct space *current(struct spaces *spaces, pid_t pid)
{
    struct space *space = latest(spaces, pid);

    if (space && space->is_replaced)
        return begin(spaces, pid, spaces->lost_at);
    return space ? space : begin(spaces, pid, 0);
}

static void apply_fork(struct spaces *spaces, const struct change *change)
{
    struct space *parent = current(spaces, change->parent_pid);
    struct space *space = begin(spaces, change->pid, change->nsec);

    if (!space || !parent)
        return;
    memcpy(space->identity.pids + 1, parent->identity.pids, SPACE_ANCESTORS * sizeof(pid_t));
    if (parent->forks < FORKS_MAX) {
        space->forks = parent->forks + 1;
        space->parent = parent;
        space_hold(parent);
    }
}

static void apply_exec(struct spaces *spaces, const struct change *change)
{
    const struct space *before = current(spaces, change->pid);
    struct space *space = begin(spaces, change->pid, change->nsec);

    if (space && before)
        memcpy(space->identity.pids, before->identity.pids, sizeof(space->identity.pids));
    if (space)
        space->is_whole = true;
}

static int overlaps(void *context, const struct view_mapping *mapping)
{
    const struct view_mapping *other = context;

    return mapping->inode && mapping->start < other->end && other->start < mapping->end;
}

static bool is_named(const struct view_mapping *mapping)
{
    return mapping->inode || strcmp(mapping->path, "[vdso]") == 0;
}

/* Generated code comes and goes all the time, and matters only where a file once was. */
static void apply_map(struct spaces *spaces, const struct change *change)
{
    struct space *space = current(spaces, change->pid);
    struct view_mapping mapping = { .start = change->start,
                                    .end = change->end,
                                    .offset = change->offset,
                                    .device = change->device,
                                    .inode = change->inode,
                                    .path = change->path };

    if (space && space->logged.count == MAPPINGS_MAX)
        space = begin(spaces, change->pid, change->nsec);
    if (space && (is_named(&mapping) || space_walk(space, change->nsec, overlaps, &mapping)) &&
        add_mapping(&space->logged, &mapping, change->nsec))
        spaces->memory += mapping_bytes(&mapping);
}

/* After a loss any process may have changed, so each gets a new space when it is next seen. */
static void doubt_all(struct spaces *spaces, uint64_t nsec)
{
    spaces->lost_at = nsec;
    while (spaces->running) {
        spaces->running->is_replaced = true;
        end(spaces, spaces->running, nsec);
    }
}

static bool is_about_a_thread(const struct change *change)
{
    return (change->kind == CHANGE_FORK || change->kind == CHANGE_EXIT) &&
           change->pid != change->tid;
}

static void apply(void *context, const struct change *change)
{
    struct spaces *spaces = context;

    if (change->kind == CHANGE_LOSS)
        doubt_all(spaces, spaces->read_to ? spaces->read_to : 1);
    else if (change->pid <= 0 /* outside our namespace */ || is_about_a_thread(change))
        return;
    else if (change->kind == CHANGE_FORK)
        apply_fork(spaces, change);
    else if (change->kind == CHANGE_EXEC)
        apply_exec(spaces, change);
    else if (change->kind == CHANGE_MAP)
        apply_map(spaces, change);
    else if (latest(spaces, change->pid))
        end(spaces, latest(spaces, change->pid), change->nsec);
}

void spaces_update(struct spaces *spaces)
{
    uint64_t now = clock_now(CLOCK_BOOTTIME);

    if (spaces->log)
        mapping_log_drain(spaces->log, now, apply, spaces);
    else if (now - spaces->lost_at > UNLOGGED_NSEC)
        doubt_all(spaces, now);
    spaces->read_to = now;
    forget_old(spaces, now, SPACES_MEMORY_MAX);
}

uint64_t spaces_check_log(struct spaces *spaces)
{
    return spaces->log ? mapping_log_check(spaces->log) : 0;
}

void spaces_mend_log(struct spaces *spaces, uint64_t since)
{
    mapping_log_mend(spaces->log);
    spaces_update(spaces);
    doubt_all(spaces, since);
}

size_t spaces_log_memory(const struct spaces *spaces)
{
    return spaces->log ? mapping_log_memory(spaces->log) : 0;
}

void spaces_keep_ended(struct spaces *spaces, bool wanted)
{
    spaces->keeps_ended = wanted;
}

size_t spaces_memory(const struct spaces *spaces)
{
    return spaces->memory;
}

struct space *spaces_find(struct spaces *spaces, pid_t pid, uint64_t nsec)
{
    if (nsec > spaces->read_to)
        spaces_update(spaces);
    struct space *space = current(spaces, pid);
    while (space && space->began > nsec)
        space = space->earlier;
    return space;
}

struct space_identity space_identity(const struct space *space)
{
    return space->identity;
}

static size_t logged_by(const struct space *space, uint64_t nsec)
{
    size_t count = space->logged.count;

    while (count && space->logged.items[count - 1].since > nsec)
        count--;
    return count;
}

uint64_t space_version(const struct space *space, uint64_t nsec)
{
    return space->identity.serial * (MAPPINGS_MAX + 1) + logged_by(space, nsec);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by FORKS_MAX
int space_walk(const struct space *space, uint64_t nsec, view_mapping_fn *visit, void *context)
{
    int result = 0;

    if (!space->is_whole && space->parent)
        result = space_walk(space->parent, space->began, visit, context);
    for (size_t i = 0; !result && i < space->listed.count; i++)
        result = visit(context, &space->listed.items[i].view);
    for (size_t i = 0, count = logged_by(space, nsec); !result && i < count; i++)
        result = visit(context, &space->logged.items[i].view);
    return result;
}

/* A parent's listing serves all of its children, so it is tried first. */
struct space *space_to_list(struct space *space)
{
    struct space *oldest = NULL;

    for (; space; space = space->parent) {
        if (space->is_whole)
            return NULL;
        if (!space->was_listed)
            oldest = space;
    }
    return oldest;
}

static int keep_listed(void *context, const struct view_mapping *mapping)
{
    struct space_mappings *listing = context;

    if (!add_mapping(listing, mapping, 0))
        return -ENOMEM;
    return listing->count == MAPPINGS_MAX;
}

static int keep_vdso(void *context, const struct view_mapping *mapping)
{
    return strcmp(mapping->path, "[vdso]") == 0 ? keep_listed(context, mapping) | 1 : 0;
}

void space_list(pid_t pid, struct space_mappings *out)
{
    *out = (struct space_mappings){ 0 };
    if (view_walk_mappings(pid, keep_listed, out) == 0 && out->count)
        view_walk_all_mappings(pid, keep_vdso, out);
}

void spaces_accept(struct spaces *spaces, struct space *space, struct space_mappings *listing)
{
    if (spaces->log)
        spaces_update(spaces);
    space->was_listed = true;
    if ((space->is_replaced && spaces->log) || !listing->count) {
        clear_mappings(listing);
        return;
    }
    space->listed = *listing;
    space->is_whole = true;
    for (size_t i = 0; i < listing->count; i++)
        spaces->memory += mapping_bytes(&listing->items[i].view);
}
