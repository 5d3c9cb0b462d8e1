#include "pmdas/trace/definitions/snapshot_writer.h"

#include "base/clock.h"
#include "pmdas/trace/definitions/snapshot_dir.h"

#include <errno.h>

#define TRIGGER_PERIOD_NSEC (20 * CLOCK_MSEC)

struct snapshot_writer {
    struct agent *agent;
    pthread_t thread;
    pthread_cond_t wake;
    bool stopping;
    struct snapshot_writer_counts counts;
    char latest[PATH_MAX];
};

/* Returns false, and counts that, if the last one is too recent. */
static bool ask(struct snapshot_writer *writer, struct definition *recorder)
{
    uint64_t now = clock_now(CLOCK_BOOTTIME);

    if (recorder->asked_at && now - recorder->asked_at < recorder->traits.every) {
        writer->counts.skipped++;
        return false;
    }
    recorder->asked_at = now;
    recorder->wants_saving = true;
    return true;
}

int snapshot_writer_request(struct snapshot_writer *writer, const char *name, struct why *why)
{
    struct definition *recorder = definitions_find(writer->agent, name);

    if (!recorder || !recorder->traits.flight)
        return why_set(why, PM_ERR_NAME, "there is no flight recorder named \"%.80s\"", name);
    pthread_mutex_lock(&writer->agent->lock);
    bool asked = ask(writer, recorder);
    pthread_mutex_unlock(&writer->agent->lock);
    if (!asked)
        return why_set(why, PM_ERR_AGAIN, "%s saves at most one snapshot in %g s; see set every",
                       name, (double)recorder->traits.every / CLOCK_SEC);
    snapshot_writer_wake(writer);
    return 0;
}

/* Empties the trigger's ring.  A gap alone does not fire it. */
static bool has_fired(struct subscription *trigger)
{
    struct pipeline *pipeline = subscription_lock(trigger);
    uint64_t before = pipeline_counts(pipeline).delivered;

    for (pmValueBlock *batch; pipeline_counts(pipeline).held && (batch = pipeline_take(pipeline));)
        free(batch);
    bool fired = pipeline_counts(pipeline).delivered > before;
    pipeline_unlock(pipeline);
    return fired;
}

/* Returns NULL if there is no memory. */
static struct subscription *ask_for_snapshot(struct agent *agent, const struct definition *recorder)
{
    const struct subscription_request request = {
        .kind = SUBSCRIBE_SNAPSHOT,
        .plan = { .text = "set batch=120KiB", .base = recorder->spec },
        .leader = recorder->subscription,
    };
    /* The newest events matter most. */
    const struct subscription_options options = { .backlog =
                                                      recorder->traits.disk / SNAPSHOT_DIR_GROWTH };
    struct subscription *snapshot = subscription_open(agent->service, &options);

    if (snapshot && subscription_start(snapshot, &request) == 0)
        return snapshot;
    subscription_close(snapshot);
    return NULL;
}

static int save(struct subscription *snapshot, struct snapshot_dir *dir, struct why *why)
{
    int code = subscription_await(snapshot, NEVER, why);

    dir->time = subscription_status(snapshot).complete_until;
    while (code >= 0 && subscription_counts(snapshot).held) {
        pmValueBlock *batch = subscription_take(snapshot, SIZE_MAX);
        code = batch ? snapshot_dir_add(dir, batch, subscription_counts(snapshot).held, why)
                     : why_no_memory(why);
        free(batch);
    }
    return code;
}

/* The recorder may be redefined once the lock is let go, so nothing of it is kept. */
static void save_and_report(struct snapshot_writer *writer, struct definition *recorder)
{
    struct snapshot_dir dir;
    struct why why;

    recorder->wants_saving = false;
    snapshot_dir_init(&dir, writer->agent, recorder->name, recorder->traits.disk);
    char *spec = strdup(recorder->spec);
    dir.spec = spec;
    struct subscription *snapshot = ask_for_snapshot(writer->agent, recorder);
    pthread_mutex_unlock(&writer->agent->lock);
    int code = snapshot ? save(snapshot, &dir, &why) : why_no_memory(&why);
    subscription_close(snapshot);
    if ((code = snapshot_dir_finish(&dir, code, &why)) < 0)
        pmNotifyErr(LOG_ERR, "cannot save a snapshot in %s: %s", dir.directory, why.text);
    else
        pmNotifyErr(LOG_INFO, "saved the snapshot %s", dir.archive);
    free(spec);
    pthread_mutex_lock(&writer->agent->lock);
    if (code < 0) {
        writer->counts.failed++;
        return;
    }
    writer->counts.saved++;
    pmstrncpy(writer->latest, sizeof(writer->latest), dir.archive);
}

static void take_turn(struct snapshot_writer *writer)
{
    struct definition *due = NULL;
    uint64_t deadline = NEVER;

    for (struct definition *each = writer->agent->definitions; each; each = each->next) {
        if (each->trigger) {
            deadline = clock_now(CLOCK_MONOTONIC) + TRIGGER_PERIOD_NSEC;
            if (has_fired(each->trigger))
                ask(writer, each);
        }
        if (each->wants_saving && (!due || each->asked_at < due->asked_at))
            due = each;
    }
    if (due)
        save_and_report(writer, due);
    else
        thread_wait(&writer->wake, &writer->agent->lock, deadline);
}

static void *run(void *context)
{
    struct snapshot_writer *writer = context;

    pthread_mutex_lock(&writer->agent->lock);
    while (!writer->stopping)
        take_turn(writer);
    pthread_mutex_unlock(&writer->agent->lock);
    return NULL;
}

int snapshot_writer_new(struct agent *agent, struct snapshot_writer **out, struct why *why)
{
    struct snapshot_writer *writer = calloc(1, sizeof(*writer));

    if (!writer)
        return why_no_memory(why);
    writer->agent = agent;
    pthread_cond_init(&writer->wake, NULL);
    if (!thread_start(&writer->thread, run, writer)) {
        free(writer);
        return why_set(why, -EAGAIN, "cannot start a thread");
    }
    *out = writer;
    return 0;
}

void snapshot_writer_free(struct snapshot_writer *writer)
{
    if (!writer)
        return;
    pthread_mutex_lock(&writer->agent->lock);
    writer->stopping = true;
    snapshot_writer_wake(writer);
    pthread_mutex_unlock(&writer->agent->lock);
    pthread_join(writer->thread, NULL);
    free(writer);
}

void snapshot_writer_wake(struct snapshot_writer *writer)
{
    pthread_cond_signal(&writer->wake);
}

char *snapshot_writer_latest(const struct snapshot_writer *writer)
{
    pthread_mutex_lock(&writer->agent->lock);
    char *latest = strdup(writer->latest);
    pthread_mutex_unlock(&writer->agent->lock);
    return latest;
}

struct snapshot_writer_counts snapshot_writer_counts(const struct snapshot_writer *writer)
{
    pthread_mutex_lock(&writer->agent->lock);
    struct snapshot_writer_counts counts = writer->counts;
    pthread_mutex_unlock(&writer->agent->lock);
    return counts;
}
