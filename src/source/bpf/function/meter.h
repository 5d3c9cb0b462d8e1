/* meter.h - the BPF programs and maps that count some functions.  Not thread-safe, except that
 * one thread may read while another counts misses.  All but reading can take long. */
#ifndef KTRACE_SOURCE_BPF_FUNCTION_METER_H
#define KTRACE_SOURCE_BPF_FUNCTION_METER_H

#include "source/bpf/function/timing.h"
#include "source/dynamic/dynamic.h"

#include <stdatomic.h>

struct meter;

/* For that many functions.  serial tells it from this process's other meters.  tree is the process
 * whose calls alone are counted, with its descendants', or 0.  On success the caller owns *out. */
int meter_new(size_t functions, unsigned serial, int tree, struct meter **out, struct why *why);
/* Attaches the next function.  They are numbered from 0. */
int meter_attach(struct meter *meter, const struct dynamic_probe *probe, struct why *why);
/* Nothing is counted until then, so all the functions start together. */
int meter_start(struct meter *meter, const atomic_bool *cancelled, struct why *why);
void meter_stop(struct meter *meter);
void meter_notes(struct meter *meter, FILE *out); /* as perf_scope_report() */

int meter_read(struct meter *meter, size_t function, struct timing *timing, uint64_t *missed);
/* Whether the kernel can skip its probes, and so meter_count_misses() is needed now and then. */
bool meter_can_miss(const struct meter *meter);
void meter_count_misses(struct meter *meter);

/* Takes some breakpoints out of their processes.  Returns whether more are left. */
bool meter_close_some(struct meter *meter);
/* Detaches one function.  Returns false if there was none. */
bool meter_detach_one(struct meter *meter);
void meter_free(struct meter *meter); /* accepts NULL */

#endif
