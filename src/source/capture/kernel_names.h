/* kernel_names.h - the names of the kernel's frames.  Not thread-safe.
 *
 * Reading all the kernel's symbols takes tens of milliseconds and some megabytes, and a profile
 * needs a few hundred.  So the kernel is asked for each, where it can run a BPF program that does
 * that. */
#ifndef KTRACE_SOURCE_CAPTURE_KERNEL_NAMES_H
#define KTRACE_SOURCE_CAPTURE_KERNEL_NAMES_H

#include "symbols/kallsyms.h"

struct kernel_names;

/* On success the caller owns *out. */
int kernel_names_new(struct kernel_names **out, struct why *why);
void kernel_names_free(struct kernel_names *names); /* accepts NULL */
/* As kallsyms_frame(). */
size_t kernel_names_frame(struct kernel_names *names, uint64_t address, bool is_sample, char *to);

#endif
