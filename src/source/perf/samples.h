/* samples.h - the samples of one scope's events, as rings for the capture.  Every sample is given
 * once, or is counted as missed.  Only the capture's thread reads them. */
#ifndef KTRACE_SOURCE_PERF_SAMPLES_H
#define KTRACE_SOURCE_PERF_SAMPLES_H

#include "source/capture/capture.h"
#include "source/perf/scope.h"

/* What the data of a record from these rings points to.  It lasts as long as the record. */
struct sample {
    int pid, tid;
    int parent_pid; /* if this is no sample but the birth of a process, and otherwise 0 */
    bool in_kernel;
    const void *raw; /* a tracefs record, if the event is a tracepoint */
    uint32_t raw_size;
    struct stack_sample stack;
};

struct samples {              /* all zero to start with */
    struct perf_scope *scope; /* set this before they are read */
    unsigned stacks;          /* as in struct plan; set these two before any event is shaped */
    bool of_tracepoints;
    struct perf_ring *rings; /* by CPU, like the next two */
    struct tap_ring *taps;
    struct sample_reader *readers;
    size_t ncpus;
    uint64_t lapses;         /* that have been given as missed */
    _Atomic uint64_t missed; /* any thread may add those that it has learnt of */
};

int samples_open(struct samples *samples, size_t bytes_each, bool of_machine);
void samples_close(struct samples *samples);
/* Has an event write the samples that these rings expect.  copy is how much of the user's stack to
 * take for unwinding, if that is wanted; with 0 the event has no stacks at all. */
void samples_shape(const struct samples *samples, uint32_t copy,
                   struct perf_event_attr *attributes);

#endif
