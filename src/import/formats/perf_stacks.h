/* perf_stacks.h - the call chains of a perf recording, as the field stack.  They are named when
 * the events are written, by when every mapping is known, and from those files of this machine that
 * are the very ones that were recorded. */
#ifndef KTRACE_IMPORT_FORMATS_PERF_STACKS_H
#define KTRACE_IMPORT_FORMATS_PERF_STACKS_H

#include "import/reader.h"

struct perf_stacks;

/* The parts of a sample that make its stack.  Any may be empty. */
struct perf_chain {
    struct bytes addresses; /* with the kernel's marks of whose they are */
    uint64_t ip;            /* stands in for those */
    bool is_in_kernel;
    uint64_t register_mask;
    struct bytes registers, copy; /* of a 64-bit task */
    bool is_sample;               /* of a profile */
};

/* What a recording says of its machine. */
enum perf_fact { PERF_HOST, PERF_RELEASE, PERF_MACHINE, PERF_FACTS };

/* The file owns the result.  NULL if there is no memory. */
struct perf_stacks *perf_stacks_new(struct import_file *file);
void perf_stacks_learn_fact(struct perf_stacks *stacks, enum perf_fact fact, struct bytes text);
/* Takes any record but a sample, and keeps those of mappings, execs, forks and build ids. */
void perf_stacks_learn(struct perf_stacks *stacks, uint32_t type, uint16_t misc, uint64_t nsec,
                       struct bytes body);

struct pmev_field perf_stacks_field(struct perf_stacks *stacks);
/* Gives the event with what that field needs after its data, which is lent until the next call. */
struct pmev_event perf_stacks_attach(struct perf_stacks *stacks, const struct pmev_event *event,
                                     const struct perf_chain *chain);

#endif
