/* sampler.h - copies metrics, with all that describes them, from pmcd to an archive. */
#ifndef KTRACE_CLIENT_SAMPLER_H
#define KTRACE_CLIENT_SAMPLER_H

#include "recorder/recorder.h"

struct sampler { /* starts as all zeros */
    pmID *pmids;
    int count;
    struct sampled_indom *indoms;
};

/* Describes a metric or parameter of the current context. */
int sampler_describe(pmID pmid, struct pmev_writer *writer, struct why *why);
/* Adds a metric, or all that are below a name. */
int sampler_add(struct sampler *sampler, const char *name, struct pmev_writer *writer,
                struct why *why);
int sampler_take(struct sampler *sampler, struct recorder *recorder, struct why *why);
void sampler_clear(struct sampler *sampler);

#endif
