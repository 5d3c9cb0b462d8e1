/* iterators.h - reads the kernel's tasks and files through BPF iterators, which are loaded when
 * first used and then kept.  Thread-safe. */
#ifndef KTRACE_SOURCE_OBJECTS_ITERATORS_H
#define KTRACE_SOURCE_OBJECTS_ITERATORS_H

#include "base/why.h"
#include "source/objects/iterated.h"

enum iterator {
    ITERATOR_TASKS, /* these two give struct iterated_task */
    ITERATOR_TASKS_WITH_WCHAN,
    ITERATOR_OPEN_FILES, /* and these struct iterated_file */
    ITERATOR_MAPPED_FILES,
    ITERATORS
};

struct iterators;

struct iterators *iterators_new(void);            /* NULL if there is no memory */
void iterators_free(struct iterators *iterators); /* accepts NULL */

/* Borrows the record for the call.  An error ends the walk. */
typedef int iterators_visit_fn(void *context, const struct iterated_head *record);
int iterators_walk(struct iterators *iterators, enum iterator which, iterators_visit_fn *visit,
                   void *context, struct why *why);

#endif
