/* pcp.h - copies an archive, or what a spec takes from it, as an ordinary or a compact archive. */
#ifndef KTRACE_EXPORT_PCP_H
#define KTRACE_EXPORT_PCP_H

#include "export/exporter.h"

#include <signal.h>

struct export_archive {
    const char *name;
    bool compact;
    struct pmev_reader *samples;       /* a second reader of the job's archive */
    const volatile sig_atomic_t *stop; /* if this is set, it ends and leaves no archive */
};

/* The job's fd is not used.  Damage to the input is returned after all that is whole is written. */
int export_pcp(struct export_job *job, const struct export_archive *output, struct why *why);

#endif
