#include "source/tracefs/reserved.h"

#include "source/tracefs/boot_notes.h"
#include "source/tracefs/enabled_probes.h"
#include "source/tracefs/probes.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <tracefs.h>
#include <utlist.h>

#define PREFIX "ktrace-"
#define NOTES_PERIOD_NSEC (5 * CLOCK_SEC)

struct reserved {
    const struct source_run *run;
    const struct lifecycle *lifecycle;
    const char *notes;
    struct capture *capture;
    struct instance *instance; /* NULL while a later run has it */
    struct boot_tasks noted;
    pthread_t thread;
    pthread_mutex_t lock; /* of stopping */
    pthread_cond_t wake;
    bool stopping;
    struct reserved *next;
};

/* The kernel's buffers belong to the whole process. */
static pthread_mutex_t running_lock = PTHREAD_MUTEX_INITIALIZER;
static struct reserved *running; /* the newest first */

int reserved_check(const char *recorder, struct why *why)
{
    char pattern[PATH_MAX];
    glob_t found;

    snprintf(pattern, sizeof(pattern), "%s/instances/" PREFIX "%s/last_boot_info",
             tracefs_tracing_dir(), recorder ?: "*");
    bool exists = glob(pattern, 0, NULL, &found) == 0;
    globfree(&found);
    if (exists)
        return 0;
    return why_set(why, -ENOTSUP,
                   "no memory is reserved for %s; boot Linux 6.12 or later with "
                   "reserve_mem=16M:2M:ktrace trace_instance=" PREFIX "%s^traceoff@ktrace",
                   recorder ?: "a flight recorder NAME", recorder ?: "NAME");
}

int reserved_open(const char *recorder, struct instance **out, struct why *why)
{
    char name[NAME_MAX + 1];

    snprintf(name, sizeof(name), PREFIX "%s", recorder);
    return reserved_check(recorder, why) ?: instance_open(name, out, why);
}

int reserved_check_run(const struct source_run *run, struct why *why)
{
    const struct plan *plan = run->request.plan;

    if (plan->stacks || plan->given[SPEC_TREE])
        return why_set(why, -ENOTSUP, "a persistent recorder cannot have stacks or a tree");
    for (size_t i = 0; i < run->nprobes; i++) {
        const struct probe *probe = run->probes[i].rules->probe;
        if (tracefs_probe(probe)->dynamic) /* removing it would empty the buffer */
            return why_set(why, -ENOTSUP,
                           "a persistent recorder takes only the kernel's own tracepoints, not %s",
                           pmev_layout_probe(probe->layout));
    }
    return reserved_check(boot_notes_recorder(run->request.notes), why);
}

static void *keep_noting(void *context)
{
    struct reserved *reserved = context;
    bool was_failing = false;
    struct why why;

    pthread_mutex_lock(&reserved->lock);
    while (!reserved->stopping) {
        if (thread_wait(&reserved->wake, &reserved->lock,
                        clock_now(CLOCK_MONOTONIC) + NOTES_PERIOD_NSEC))
            continue;
        int code = boot_notes_update(reserved->notes, reserved->capture, &reserved->noted, &why);
        if (code < 0 && !was_failing)
            pmNotifyErr(LOG_WARNING, "tasks may have no names after a crash: %s", why.text);
        was_failing = code < 0;
    }
    pthread_mutex_unlock(&reserved->lock);
    return NULL;
}

static int enable(struct instance *instance, const struct source_run *run,
                  const struct lifecycle *lifecycle, struct why *why)
{
    struct enabled_probes enabled = { 0 };
    struct probe *probe;
    int code = 0;

    for (size_t i = 0; i < LIFECYCLE_NAMING_PROBES && code >= 0; i++)
        code = enabled_probes_want(
            &enabled, &(struct rule){ .probe = lifecycle_probe(lifecycle, i), .last = true });
    for (size_t i = 0; i < run->nprobes && code >= 0; i++)
        code = enabled_probes_want(&enabled, run->probes[i].rules);
    if (code < 0)
        why_no_memory(why);
    for (size_t i = 0; i < LIFECYCLE_NAMING_PROBES + run->nprobes && code >= 0; i++) {
        probe = i < LIFECYCLE_NAMING_PROBES ? lifecycle_probe(lifecycle, i)
                                            : run->probes[i - LIFECYCLE_NAMING_PROBES].rules->probe;
        /* An earlier run may have left its own. */
        instance_write_event(instance, tracefs_probe(probe)->event, "filter", "0");
        code = enabled_probes_serve(&enabled, probe, instance, why);
    }
    enabled_probes_clear(&enabled);
    return code;
}

static void release(struct reserved *reserved)
{
    instance_reset(reserved->instance, &(struct why){ 0 });
    instance_free(reserved->instance);
    reserved->instance = NULL;
    boot_notes_remove(reserved->notes);
    free(reserved->noted.bytes);
    reserved->noted = (struct boot_tasks){ 0 };
}

static void end(struct reserved *reserved)
{
    pthread_mutex_lock(&reserved->lock);
    reserved->stopping = true;
    pthread_cond_signal(&reserved->wake);
    pthread_mutex_unlock(&reserved->lock);
    pthread_join(reserved->thread, NULL);
    reserved->stopping = false;
    release(reserved);
}

/* The notes reach the disk before the first event that they describe is recorded. */
static int record(struct reserved *reserved, struct why *why)
{
    const struct source_run *run = reserved->run;
    int code = instance_reset(reserved->instance, why);

    if (code < 0 || (code = boot_notes_write(run, reserved->lifecycle, why)) < 0 ||
        (code = boot_notes_update(reserved->notes, reserved->capture, &reserved->noted, why)) < 0 ||
        (code = enable(reserved->instance, run, reserved->lifecycle, why)) < 0)
        return code;
    /* Tasks may have been born between the first table and the first event. */
    if ((code = boot_notes_update(reserved->notes, reserved->capture, &reserved->noted, why)) < 0)
        return code;
    return thread_start(&reserved->thread, keep_noting, reserved)
               ? 0
               : why_set(why, -EAGAIN, "cannot start a thread");
}

static int begin(struct reserved *reserved, struct why *why)
{
    const char *name = boot_notes_recorder(reserved->notes);
    struct instance *instance = NULL;
    int code = reserved_open(name, &instance, why);

    if (code < 0)
        return code;
    if (!instance_is_empty(instance) && boot_notes_age(reserved->notes) != BOOT_NOTES_CURRENT) {
        instance_free(instance);
        return why_set(why, -EBUSY,
                       "the reserved buffer holds events that this agent could not save; to give "
                       "them up, run: echo >/sys/kernel/tracing/instances/" PREFIX "%s/trace",
                       name);
    }
    reserved->instance = instance;
    if ((code = record(reserved, why)) < 0)
        release(reserved);
    return code;
}

static struct reserved *find_newest(const char *notes)
{
    struct reserved *each = running;

    while (each && strcmp(each->notes, notes) != 0)
        each = each->next;
    return each;
}

/* A new definition can be refused after it has taken the buffer, and then the old one goes on. */
static void give_back(const char *notes)
{
    struct reserved *earlier = find_newest(notes);
    struct why why;

    if (earlier && !earlier->instance && begin(earlier, &why) < 0)
        pmNotifyErr(LOG_ERR, "%s will not outlast a crash: %s", boot_notes_recorder(notes),
                    why.text);
}

int reserved_start(const struct source_run *run, const struct lifecycle *lifecycle,
                   struct reserved **out, struct why *why)
{
    struct reserved *reserved = malloc(sizeof(*reserved));

    if (!reserved)
        return why_no_memory(why);
    *reserved = (struct reserved){ .run = run,
                                   .lifecycle = lifecycle,
                                   .notes = run->request.notes,
                                   .capture = run->source->host->capture };
    boot_notes_await();
    pthread_mutex_lock(&running_lock);
    struct reserved *earlier = find_newest(reserved->notes);
    if (earlier && earlier->instance)
        end(earlier);
    int code = begin(reserved, why);
    if (code < 0) {
        give_back(reserved->notes);
        free(reserved);
    } else {
        LL_PREPEND(running, reserved);
        *out = reserved;
    }
    pthread_mutex_unlock(&running_lock);
    return code;
}

void reserved_stop(struct reserved *reserved)
{
    if (!reserved)
        return;
    pthread_mutex_lock(&running_lock);
    LL_DELETE(running, reserved);
    if (reserved->instance) {
        end(reserved);
        give_back(reserved->notes);
    }
    pthread_mutex_unlock(&running_lock);
    free(reserved);
}
