/* function_set.h - the instances and figures of trace.function, from the tables of a plan of bare
 * function: clauses.  A function keeps its number even if its program is rebuilt. */
#ifndef KTRACE_PMDA_FAMILIES_FUNCTION_SET_H
#define KTRACE_PMDA_FAMILIES_FUNCTION_SET_H

#include "engine/pipeline.h"

/* Bucket 0 ends below 1 << FUNCTION_FIRST_BITS nanoseconds, each later one is twice as far, and
 * the last has no end. */
enum { FUNCTION_BUCKETS = 32, FUNCTION_FIRST_BITS = 6 };

struct function_figures {
    uint64_t calls, timed, untimed, missed, nsec;
    uint64_t buckets[FUNCTION_BUCKETS];
};

struct function_set { /* starts as all zeros */
    struct function_member {
        char *name;
        bool is_present;
        struct function_figures figures;
    } * members; /* by number */
    size_t count;
};

void function_set_clear(struct function_set *set);
/* Makes the plan's functions the present ones.  The plan may be NULL. */
int function_set_name(struct function_set *set, const struct plan *plan);
/* The same, and gives them their figures.  The pipeline is locked, or NULL. */
int function_set_read(struct function_set *set, const struct pipeline *pipeline);

#endif
