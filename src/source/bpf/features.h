/* features.h - asks the kernel which parts of BPF it has.  Each call needs root, says in why what
 * is lacking, and leaves nothing behind. */
#ifndef KTRACE_SOURCE_BPF_FEATURES_H
#define KTRACE_SOURCE_BPF_FEATURES_H

#include "base/why.h"

struct kernel;

/* Whether generated programs can run.  The first fills in what they need to know. */
int features_examine(struct kernel *kernel, struct why *why);
int features_check_programs(struct why *why);
int features_check_btf(struct why *why);
int features_check_fentry(struct why *why);
int features_check_iterators(struct why *why);

#endif
