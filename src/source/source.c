#include "source/source.h"

#include "source/tasks/namespaces.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void source_describe(FILE *out, const char *name, char *description)
{
    fprintf(out, "probe: %s\n", name);
    if (description)
        fprintf(out, "%s%s", description, description[strlen(description) - 1] == '\n' ? "" : "\n");
    else
        fputs("refused: cannot read its format\n", out);
    free(description);
}

/* Only a first snapshot is cut short: later ones carry on from it, with no hole. */
uint64_t source_snapshot_after(const struct source_snapshot *snapshot, uint64_t started)
{
    uint64_t keep = snapshot->plan->settings[SPEC_KEEP], after = snapshot->position.until;

    if (!after && keep && keep < snapshot->until)
        after = snapshot->until - keep;
    return after > started ? after : started;
}

size_t source_buffer_share(const struct ring_account *account, size_t held)
{
    return (ring_kernel_room(account) + held) / 4;
}

int source_reserve_buffers(struct ring_account *account, size_t cpus, size_t least, size_t most,
                           size_t *bytes, struct why *why)
{
    while (*bytes > least && *bytes * cpus > MIN(most, source_buffer_share(account, 0)))
        *bytes /= 2;
    if (ring_reserve_kernel(account, *bytes * cpus))
        return 0;
    return why_set(why, -ENOMEM,
                   "this takes %zu KiB of buffers, and %zu KiB are left; end another stream, "
                   "or raise memory in the agent's configuration",
                   *bytes * cpus / 1024, ring_kernel_room(account) / 1024);
}

unsigned source_run_stacks(const struct source_run *run)
{
    unsigned stacks = 0;

    for (size_t i = 0; i < run->nprobes; i++)
        stacks |= plan_stacks_of(run->request.plan, run->probes[i].rules);
    return stacks;
}

int source_check_uses(const struct plan *plan, struct why *why)
{
    if (((plan->uses & ~FILTER_USES_COMM) && namespaces_check_pids(why) < 0) ||
        ((plan->uses & FILTER_USES_CGROUP) && namespaces_check_cgroups(why) < 0))
        return -ENOTSUP;
    return 0;
}

void source_name_all(FILE *out, const char *names)
{
    for (const char *end; (end = strchr(names, '\n')); names = end + 1) {
        fputs_unlocked("probe: ", out);
        fwrite_unlocked(names, 1, (size_t)(end + 1 - names), out);
    }
}
