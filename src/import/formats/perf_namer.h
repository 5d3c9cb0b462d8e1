/* perf_namer.h - names the stacks of a perf recording, as those of live events are named. */
#ifndef KTRACE_IMPORT_FORMATS_PERF_NAMER_H
#define KTRACE_IMPORT_FORMATS_PERF_NAMER_H

#include "base/output.h"
#include "import/formats/perf_maps.h"
#include "symbols/stacks/sample.h"

#define PERF_KERNEL "[kernel.kallsyms]"

struct perf_namer { /* set the first group, and leave the rest zero */
    struct import_file *file;
    struct perf_maps maps;
    uint64_t recorded; /* when its file was last written */
    bool is_our_host, is_our_release;
    char anchor[64]; /* a symbol of the kernel, and where it was */
    uint64_t anchor_address;

    struct confined *child;
    struct output batch;
    struct kallsyms *kernel;
    bool kernel_was_sought;
    uint64_t kernel_shift;
    unsigned notes;
    int pid; /* of the batch */
};

void perf_namer_clear(struct perf_namer *namer);
/* Adds a line for each frame to text.  The sample's time is on the recording's clock. */
void perf_namer_name(struct perf_namer *namer, const struct stack_sample *sample,
                     struct output *text);

#endif
