#include "pmdas/trace/definitions/snapshot_writer.h"

#include "base/clock.h"
#include "pmdas/trace/definitions/snapshot_dir.h"

#include <errno.h>

#define TRIGGER_PERIOD_NSEC (20 * CLOCK_MSEC)

/* An event takes about this many times as much room in an archive as in a ring. */
enum { ARCHIVE_GROWTH = 3 };

struct saver {
    struct agent *agent;
    pthread_t thread;
    pthread_cond_t wake;
    bool stopping;
    struct saver_counts counts;
    char latest[PATH_MAX];
};

/* Returns false, and counts that, if the last one is too recent. */
static bool ask(struct saver *saver, struct definition *recorder)
{
    uint64_t now = clock_now(CLOCK_BOOTTIME);

    if (recorder->asked_at && now - recorder->asked_at < recorder->traits.every) {
        saver->counts.skipped++;
        return false;
    }
    recorder->asked_at = now;
    recorder->wants_saving = true;
    return true;
}

int saver_request(struct saver *saver, const char *name, struct why *why)
{
    struct definition *recorder = definitions_find(saver->agent, name);

    if (!recorder || !recorder->traits.flight)
        return why_set(why, PM_ERR_NAME, "there is no flight recorder named \"%.80s\"", name);
    if (!ask(saver, recorder))
        return why_set(why, PM_ERR_AGAIN, "%s saves at most one snapshot in %g s; see set every",
                       name, (double)recorder->traits.every / CLOCK_SEC);
    saver_wake(saver);
    return 0;
}

/* Empties the trigger's feed.  A gap alone does not fire it. */
static bool has_fired(struct pipeline *trigger)
{
    uint64_t before = pipeline_counts(trigger).delivered;

    for (pmValueBlock *batch; pipeline_counts(trigger).held && (batch = pipeline_take(trigger));)
        free(batch);
    return pipeline_counts(trigger).delivered > before;
}

static int write_feed(struct agent *agent, struct feed *feed, struct snapshot_dir *dir,
                      struct why *why)
{
    int code = 0;

    while (code >= 0 && pipeline_counts(feed->pipeline).held) {
        pmValueBlock *batch = tracer_take(agent->tracer, feed);
        uint64_t left = pipeline_counts(feed->pipeline).held;

        tracer_unlock(agent->tracer);
        code = batch ? snapshot_dir_add(dir, batch, left, why) : why_no_memory(why);
        free(batch);
        tracer_lock(agent->tracer);
    }
    return code;
}

/* The recorder may be redefined whenever the lock is let go, so nothing of it is kept. */
static int save(struct saver *saver, const struct definition *recorder, struct snapshot_dir *dir,
                struct why *why)
{
    struct agent *agent = saver->agent;
    struct order wanted = { .kind = ORDER_SNAPSHOT,
                            .request = { .text = "set batch=120KiB", .base = recorder->spec },
                            .demand = recorder->leader->demand };

    if (!wanted.demand)
        return why_set(why, PM_ERR_AGAIN, "it is not running");
    if (!(wanted.feed = tracer_open(agent->tracer, 0)))
        return why_no_memory(why);
    wanted.feed->backlog = dir->limit / ARCHIVE_GROWTH; /* the newest events matter most */
    struct order *order = tracer_order(agent->tracer, &wanted);
    int code = order ? 0 : why_no_memory(why);
    if (order && tracer_await(agent->tracer, order, UINT64_MAX) && (code = order->code) < 0)
        *why = order->why;
    dir->time = wanted.feed->complete_until;
    if (code >= 0)
        code = write_feed(agent, wanted.feed, dir, why);
    tracer_release(agent->tracer, order);
    tracer_close(agent->tracer, wanted.feed);
    return code;
}

static void save_and_report(struct saver *saver, struct definition *recorder)
{
    struct snapshot_dir dir;
    struct why why;

    recorder->wants_saving = false;
    snapshot_dir_init(&dir, saver->agent, recorder->name, recorder->traits.disk);
    int code = save(saver, recorder, &dir, &why);
    tracer_unlock(saver->agent->tracer);
    code = snapshot_dir_finish(&dir, code, &why);
    tracer_lock(saver->agent->tracer);
    if (code < 0) {
        saver->counts.failed++;
        pmNotifyErr(LOG_ERR, "cannot save a snapshot in %s: %s", dir.directory, why.text);
        return;
    }
    saver->counts.saved++;
    pmstrncpy(saver->latest, sizeof(saver->latest), dir.archive);
    pmNotifyErr(LOG_INFO, "saved the snapshot %s", dir.archive);
}

static void take_turn(struct saver *saver)
{
    struct definition *due = NULL;
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + CLOCK_SEC;

    definitions_revive(saver->agent);
    for (struct definition *each = saver->agent->definitions; each; each = each->next) {
        if (each->trigger) {
            deadline = clock_now(CLOCK_MONOTONIC) + TRIGGER_PERIOD_NSEC;
            if (has_fired(each->trigger->pipeline))
                ask(saver, each);
        }
        if (each->wants_saving && (!due || each->asked_at < due->asked_at))
            due = each;
    }
    if (due)
        save_and_report(saver, due);
    else
        tracer_wait(saver->agent->tracer, &saver->wake, deadline);
}

static void *run(void *context)
{
    struct saver *saver = context;

    tracer_lock(saver->agent->tracer);
    while (!saver->stopping)
        take_turn(saver);
    tracer_unlock(saver->agent->tracer);
    return NULL;
}

int saver_new(struct agent *agent, struct saver **out, struct why *why)
{
    struct saver *saver = calloc(1, sizeof(*saver));

    if (!saver)
        return why_no_memory(why);
    saver->agent = agent;
    pthread_cond_init(&saver->wake, NULL);
    if (pthread_create(&saver->thread, NULL, run, saver) != 0) {
        free(saver);
        return why_set(why, -EAGAIN, "cannot start a thread");
    }
    *out = saver;
    return 0;
}

void saver_free(struct saver *saver)
{
    if (!saver)
        return;
    tracer_lock(saver->agent->tracer);
    saver->stopping = true;
    saver_wake(saver);
    tracer_unlock(saver->agent->tracer);
    pthread_join(saver->thread, NULL);
    free(saver);
}

void saver_wake(struct saver *saver)
{
    pthread_cond_signal(&saver->wake);
}

const char *saver_latest(const struct saver *saver)
{
    return saver->latest;
}

struct saver_counts saver_counts(const struct saver *saver)
{
    return saver->counts;
}
