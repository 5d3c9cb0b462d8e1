#include "source/sources.h"

const struct source_ops *const live_sources[] = {
    &objects_source, &offcpu_source, &bpf_source, &perf_source, &tracefs_source, NULL,
};
