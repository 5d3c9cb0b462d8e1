/* kernel_types.h - the BTF of the kernel and its modules, each loaded when it is first needed.
 * The kernel's own takes several megabytes, so free this soon.  Not thread-safe. */
#ifndef KTRACE_SYMBOLS_KERNEL_TYPES_H
#define KTRACE_SYMBOLS_KERNEL_TYPES_H

#include "base/why.h"

#include <bpf/btf.h>

#define KERNEL_TYPES_DIRECTORY "/sys/kernel/btf"
#define KERNEL_TYPES_PATH KERNEL_TYPES_DIRECTORY "/vmlinux"

struct kernel_types;

struct kernel_prototype {
    const struct btf *btf; /* lent for the life of the types */
    const struct btf_type *type;
    __u32 function_id;
};

/* Borrows directory.  On success the caller owns *out. */
int kernel_types_new(const char *directory, struct kernel_types **out, struct why *why);
void kernel_types_free(struct kernel_types *types); /* accepts NULL */

/* module is "" for the kernel proper.  Returns NULL, or else why there is no prototype. */
const char *kernel_types_prototype(struct kernel_types *types, const char *module,
                                   const char *function, struct kernel_prototype *out);

#endif
