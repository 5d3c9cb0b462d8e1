/* function_sites.h - sorts the sites of one probe into groups that one program can serve, and
 * writes that program.  No I/O. */
#ifndef KTRACE_SOURCE_BPF_FUNCTIONS_FUNCTION_SITES_H
#define KTRACE_SOURCE_BPF_FUNCTIONS_FUNCTION_SITES_H

#include "source/bpf/code/maps.h"
#include "source/bpf/compile/compile.h"
#include "source/bpf/hooks/fetches.h"

struct site_group {
    char *lines;
    bool returns; /* as in struct dynamic_sites */
    enum fetch_context context;
    struct code fetches;
};

struct site_groups {
    struct site_group *each;
    size_t count;
};

/* probe is one of SITE_FUNCTIONS.  Fails with -ENOTSUP, and the reason, if it needs the engine or
 * cannot do with a trampoline.  The caller clears *out, whatever this returns. */
int function_sites_sort(const struct plan *plan, const struct site_probe *probe, bool by_trampoline,
                        struct site_groups *out, struct why *why);
void function_sites_clear(struct site_groups *groups);

/* frames is a flat array of kernel->frames.  number is the probe's, in the piece's site.  Unless
 * runs is NULL, the program counts its runs there, in word number of its CPU's entry. */
void function_sites_write_program(struct code *code, const struct kernel *kernel,
                                  const struct piece *piece, size_t number,
                                  const struct site_group *group, const struct shared_array *frames,
                                  const struct shared_array *runs);

#endif
