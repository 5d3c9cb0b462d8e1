/* convention.h - where a language's calling convention puts each argument and result.  No I/O. */
#ifndef KTRACE_SOURCE_DYNAMIC_CONVENTION_H
#define KTRACE_SOURCE_DYNAMIC_CONVENTION_H

#include "source/dynamic/typed_value.h"

#define CONVENTION_UNKNOWN "where it is passed is not known"

enum convention_language {
    CONVENTION_C,    /* and C++ */
    CONVENTION_RUST, /* which promises nothing, so only its simplest cases are followed */
    CONVENTION_GO,
};

/* Set the first two, and zero the rest. */
struct convention {
    const struct arch *arch;
    enum convention_language language;
    unsigned integers, reals; /* registers in use */
    int64_t stack;            /* bytes in use */
    int64_t spilled;          /* bytes that Go sets aside for what is in registers */
    bool is_lost;             /* an earlier value could not be placed, so no later one can */
};

/* Each sets the place of a value that has its type, or else its lack.  by_address is for a C++
 * object that cannot be copied as bytes. */
void convention_place_argument(struct convention *convention, struct typed_value *value,
                               bool by_address);
/* Call this first, as the address for a large result takes an argument's place. */
void convention_place_result(struct convention *convention, struct typed_value *value,
                             bool by_address);
/* Go's results come after all of its arguments, and are then placed just as they are. */
void convention_begin_go_results(struct convention *convention);

#endif
