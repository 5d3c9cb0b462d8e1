/* live.h - a service on the running kernel, and a process for it to trace. */
#ifndef KTRACE_QA_LIVE_H
#define KTRACE_QA_LIVE_H

#include "schema/names.h"
#include "service/subscription.h"
#include "source/bpf/features.h"
#include "source/sources.h"
#include "source/tracefs/mount.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define LIVE_PATIENCE_NSEC (120 * CLOCK_SEC)

static const pmID live_common[PMEV_COMMONS] = { 1, 2, 3, 4, 5, 6 };

static inline pmID live_pmid(const char *name)
{
    return names_pmid(NAMES_DOMAIN, name, 0);
}

static int live_acquire(void *context, struct pmev_field *field, struct why *why)
{
    field->pmid = live_pmid(field->name);
    return 0;
}

static void live_release(void *context, const struct pmev_field *field)
{
}

static inline int live_check(struct why *why)
{
    int code = mount_tracefs(why);

    return code < 0 ? code : features_check_programs(why);
}

/* Returns NULL on failure. */
static inline struct service *live_serve(const struct source_ops *const *sources, struct why *why)
{
    const struct service_config config = { sources,
                                           { NULL, live_common, live_acquire, live_release },
                                           1024 << 20 };
    struct service *service;

    mount_claim();
    return service_new(&config, &service, why) < 0 ? NULL : service;
}

/* Returns 1, or why it failed.  source may be NULL. */
static inline int live_store(struct subscription *subscription, const char *spec,
                             const char *source, int tree, struct why *why)
{
    char *text;

    if (asprintf(&text, "%s\nset tree=%d%s%s", spec, tree, source ? ", source=" : "",
                 source ?: "") < 0)
        return why_no_memory(why);
    int code =
        subscription_start(subscription, &(struct subscription_request){ .plan.text = text });
    free(text);
    return code < 0 ? why_no_memory(why)
                    : subscription_await(subscription,
                                         clock_now(CLOCK_MONOTONIC) + LIVE_PATIENCE_NSEC, why);
}

/* A process that does its work each time that it is given a seed, and sleeps in between. */
struct worker {
    pid_t pid;
    int seeds, results;
};

/* The kernel shows a task's call only once the task is off its CPU. */
static inline void worker_await_sleep(const struct worker *worker)
{
    char path[64], text[16] = "running";

    snprintf(path, sizeof(path), "/proc/%d/syscall", worker->pid);
    for (FILE *file; strncmp(text, "running", strlen("running")) == 0 && (file = fopen(path, "re"));
         fclose(file))
        if (usleep(200) < 0 || !fgets(text, sizeof(text), file))
            *text = '\0';
}

/* Call this before there are any threads. */
static inline struct worker worker_start(void (*work)(uint64_t seed))
{
    int seeds[2], results[2];
    uint64_t seed;

    if (pipe(seeds) < 0 || pipe(results) < 0)
        abort();
    struct worker worker = { fork(), seeds[1], results[0] };
    if (worker.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (write(results[1], "", 1) == 1 && read(seeds[0], &seed, sizeof(seed)) == sizeof(seed))
            work(seed);
        _exit(0);
    }
    close(seeds[0]);
    close(results[1]);
    if (read(worker.results, &seed, 1) != 1)
        abort();
    worker_await_sleep(&worker);
    return worker;
}

static inline void worker_begin(const struct worker *worker, uint64_t seed)
{
    if (write(worker->seeds, &seed, sizeof(seed)) != sizeof(seed))
        abort();
}

static inline void worker_finish(const struct worker *worker)
{
    char done;

    if (read(worker->results, &done, 1) != 1)
        abort();
    worker_await_sleep(worker);
}

static inline void worker_stop(const struct worker *worker)
{
    kill(worker->pid, SIGKILL);
    waitpid(worker->pid, NULL, 0);
    close(worker->seeds);
    close(worker->results);
}

#endif
