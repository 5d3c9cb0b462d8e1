/* events.h - the probes of threads' waits, and their events, made from the kernel's records.  All
 * three have the same bytes.  ktrace-waits(7) describes their fields. */
#ifndef KTRACE_SOURCE_OFFCPU_EVENTS_H
#define KTRACE_SOURCE_OFFCPU_EVENTS_H

#include "engine/spans/span.h"
#include "source/catalog.h"
#include "source/offcpu/record.h"
#include "source/source.h"
#include "symbols/stacks/sample.h"

enum offcpu_probe { OFFCPU_SPAN, OFFCPU_END, OFFCPU_LONG, OFFCPU_PROBES };

struct offcpu_event {
    struct span_head head;
    uint64_t ran, blocked, throttled, runnable, address;
    int32_t ppid, waker_tid, holder_tid, is_lock;
    uint32_t object, quota; /* location words */
    char state[4], call[28], waker[32], holder[16];
    char texts[OFFCPU_FILE_BYTES + 2 * OFFCPU_QUOTA_BYTES];
};

struct offcpu_decoder {
    uint32_t ids[OFFCPU_PROBES]; /* of the probes that are wanted; the owner sets these */
    bool has_stacks;
    uint32_t more; /* as in the last record */
    struct offcpu_event event;
    uint64_t registers[STACK_REGISTER_COUNT];
};

/* These three are a source's operations. */
bool offcpu_knows(const char *text);
int offcpu_resolve(struct source *source, const char *text, struct viewpoint from,
                   probe_found_fn *found, void *context, struct why *why);
int offcpu_list(struct source *source, const char *pattern, int viewer, FILE *out, struct why *why);
/* OFFCPU_PROBES if the probe, which is from the catalog, is another source's. */
enum offcpu_probe offcpu_probe_of(const struct probe *probe);

/* Whether a field of those probes is a time, which can be added up. */
bool offcpu_is_time(const struct pmev_field *field);
/* Whether it tests a field that only a finished wait has for good.  Accepts NULL. */
bool offcpu_tests_end(const struct predicate *predicate);
/* Has waits added up only if they agree in a stored field.  Returns false if that cannot be. */
bool offcpu_keep_field(const struct pmev_field *field, struct offcpu_settings *settings);

/* Fills in what the programs need to know about this machine's calls. */
void offcpu_classify_calls(struct offcpu_settings *settings);
/* As a tap's decode, given an event that points at a record.  What it lends lasts until the next
 * call, or for as long as the record does. */
uint32_t offcpu_decode(struct offcpu_decoder *decoder, struct pmev_event *event,
                       struct stack_sample *sample);

#endif
