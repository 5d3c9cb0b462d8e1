/* walk.h - one pass over a collection, as its scanner sees it.  The scanner builds each object in
 * walk->bytes, with the task that owns it in walk->event, and offers it.  It asks which fields are
 * wanted, and what could match, to spare itself work. */
#ifndef KTRACE_SOURCE_OBJECTS_WALK_H
#define KTRACE_SOURCE_OBJECTS_WALK_H

#include "engine/plan/plan.h"
#include "source/objects/collection.h"

#define WALK_BYTES 32768
#define WALK_BIT(index) (UINT64_C(1) << (index))
#define WALK_OWNER WALK_BIT(COLLECTION_FIELDS_MAX) /* all the fields of the event's header */

struct iterators;

struct object_walk {
    const struct collection *collection;
    const struct plan *plan;
    struct iterators *iterators;
    uint64_t wanted; /* WALK_BIT of each field that will be read */
    /* Takes a matching object that stands for copies of itself.  An error ends the walk. */
    int (*take)(void *context, const struct pmev_event *event, uint64_t copies);
    void *context;
    atomic_bool cancelled;
    struct why why;

    struct pmev_event event;
    _Alignas(uint64_t) char bytes[WALK_BYTES];
};

/* Adds the fields that the plan sends, or that its table reads, to those that are wanted. */
void walk_want_delivered(struct object_walk *walk);
/* Adds the fields that the plan's filters read to those that are wanted, and scans. */
int walk_run(struct object_walk *walk);

/* Starts an object with a zeroed row of that size, which it lends.  The owner is kept. */
void *walk_begin(struct object_walk *walk, size_t size);
/* Appends as much of the bytes as fits, and returns the word that locates them. */
uint32_t walk_append(struct object_walk *walk, const void *bytes, size_t size);
uint32_t walk_append_text(struct object_walk *walk, const char *text);
/* Borrows cgroup.  A pid of 0 is nobody. */
void walk_set_owner(struct object_walk *walk, int pid, const char *comm, uint32_t uid,
                    const char *cgroup);

/* Whether a task in that cgroup may be seen at all. */
bool walk_in_scope(const struct object_walk *walk, const char *cgroup);
/* Whether an object with the current one's values in the known fields could match. */
bool walk_could_match(const struct object_walk *walk, uint64_t known);
/* Returns 1 if the current object matched and was taken, 0 if not, or an error to return. */
int walk_offer(struct object_walk *walk, uint64_t copies);

#endif
