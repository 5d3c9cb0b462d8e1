/* transition.c - moves a subscription from one state to another.  It all happens under the
 * capture's lock, so each event belongs either to the old plan or to the new. */
#include "engine/spans/span.h"
#include "service/parts.h"
#include "source/sources.h"
#include "source/tasks/namespaces.h"

#include <errno.h>

/* A ring needs at most this much for each byte that a flight recorder did. */
enum { RING_GROWTH = 8 };

/* Takes the capture's lock and the pipeline's, with nothing feeding the pipeline. */
static void begin(struct subscription *subscription)
{
    struct capture *capture = subscription->service->host.capture;

    capture_lock(capture);
    capture_let_go(capture, subscription->pipeline);
    if (subscription->state == SUBSCRIPTION_RUNNING)
        served_plan_disconnect(subscription->served, subscription->pipeline);
    pipeline_lock(subscription->pipeline);
}

/* Gives up the capture's lock.  The pipeline's has been given up already. */
static void end(struct subscription *subscription, enum subscription_state state,
                struct served_plan *served, uint64_t idle)
{
    struct service *service = subscription->service;
    struct served_plan *old = subscription->served;

    pthread_mutex_lock(&service->lock);
    if (served)
        served->users++;
    subscription->served = served;
    subscription->state = state;
    subscription->idle = subscription->options.backlog ? 0 : idle;
    subscription->read_at = clock_now(CLOCK_MONOTONIC);
    if (state == SUBSCRIPTION_RUNNING) {
        subscription->position = (struct source_position){ 0 };
        subscription->retry_at = subscription->retry_delay = 0;
    }
    pthread_mutex_unlock(&service->lock);
    capture_unlock(service->host.capture);
    served_plan_release(service, old);
}

/* Nobody has counted the events, but there has to be a gap. */
static void mark_gap(struct subscription *subscription, enum ring_loss cause)
{
    pipeline_lose(subscription->pipeline, cause,
                  capture_horizon(subscription->service->host.capture), 1);
}

void transition_to_stopped(struct subscription *subscription, enum ring_loss cause)
{
    begin(subscription);
    pipeline_set_plan(subscription->pipeline, NULL);
    if (cause == RING_IDLE)
        pipeline_drop_all(subscription->pipeline, cause);
    if (cause == RING_IDLE || subscription->state == SUBSCRIPTION_RUNNING)
        mark_gap(subscription, cause);
    pipeline_unlock(subscription->pipeline);
    end(subscription, SUBSCRIPTION_STOPPED, NULL, 0);
}

static void drop_plan(struct subscription *subscription, enum subscription_state state,
                      struct served_plan *served)
{
    begin(subscription);
    pipeline_set_plan(subscription->pipeline, NULL);
    pipeline_unlock(subscription->pipeline);
    end(subscription, state, served, 0);
}

void transition_to_closed(struct subscription *subscription)
{
    drop_plan(subscription, SUBSCRIPTION_STOPPED, NULL);
}

void transition_to_checked(struct subscription *subscription, struct served_plan *served)
{
    drop_plan(subscription, SUBSCRIPTION_CHECKED, served);
}

static bool is_late(const struct subscription *subscription, const struct job *job)
{
    pthread_mutex_lock(&subscription->service->lock);
    bool overdue = job->overdue;
    pthread_mutex_unlock(&subscription->service->lock);
    return overdue || (subscription->served && served_plan_is_broken(subscription->served));
}

/* The leader's plan changes only under the capture's lock, so this can trust it. */
static void copy_backlog(struct subscription *subscription, const struct served_plan *served,
                         struct subscription *leader)
{
    if (subscription->has_begun || !leader || leader->served != served)
        return;
    pipeline_lock(leader->pipeline);
    pipeline_copy(subscription->pipeline, leader->pipeline);
    pipeline_unlock(leader->pipeline);
}

int transition_to_running(struct subscription *subscription, struct served_plan *served,
                          const struct job *job)
{
    struct pipeline *pipeline = subscription->pipeline;
    struct plan *plan = served->request.plan;

    begin(subscription);
    /* What is left of an earlier dump becomes a gap. */
    if (plan->objects && subscription->served && subscription->served->request.plan->objects)
        pipeline_drop_all(pipeline, RING_OVERWRITTEN);
    /* A snapshot holds on to the recorder's current plan, and to no earlier one. */
    if (served->recorder == RECORDS_IN_RING)
        pipeline_drop_all(pipeline, RING_OVERWRITTEN);
    int code = pipeline_set_plan(pipeline, plan);
    if (code >= 0 && served->recorder == RECORDS_IN_RING)
        pipeline_keep_recent(pipeline, plan->settings[SPEC_BUFFER]);
    else if (code >= 0 && subscription->options.backlog)
        pipeline_keep_recent(pipeline, subscription->options.backlog);
    bool follows_tree = code >= 0 && plan->pairing && plan->pairing->follows_tree;
    struct process_tree *tree = follows_tree ? pipeline_tree(pipeline) : NULL;
    if (code >= 0)
        copy_backlog(subscription, served, job->request.leader);
    if (subscription->position.until)
        pipeline_lose(pipeline, RING_OVERRUN, subscription->position.complete_until, 1);
    if (is_late(subscription, job))
        mark_gap(subscription, RING_OVERRUN);
    pipeline_unlock(pipeline);

    if (code >= 0)
        code = served_plan_connect(served, pipeline);
    subscription->has_begun = true;
    end(subscription, SUBSCRIPTION_RUNNING, served, plan->settings[SPEC_IDLE]);
    /* A walk of /proc is slow, so it comes outside the locks.  It also comes last: the pipeline
     * follows births from here on, and so no thread can fall between the two. */
    if (code >= 0 && tree)
        code = tree_seed_once(tree, served->request.tree, NULL);
    return code;
}

static bool narrows(const char *text)
{
    struct spec *spec = NULL;
    bool parses = spec_parse(text, strlen(text), &spec, &(struct why){ 0 }) >= 0;
    bool found = !parses || spec->nclauses || spec->kind != SPEC_EVENTS || spec->bare.predicate ||
                 spec->bare.nlets || spec->bare.nselect || spec->bare.limit;

    spec_free(spec);
    return found;
}

/* The events keep the rules of the recorder's plan, and leave in batches of the reader's. */
static int copy_recorder(struct subscription *subscription, struct plan *plan,
                         const struct served_plan *recorder, const struct job *job, struct why *why)
{
    struct pipeline *pipeline = subscription->pipeline, *from = job->request.leader->pipeline;
    struct source_position position = subscription->position;
    uint64_t keep = plan->settings[SPEC_KEEP], now = clock_now(CLOCK_REALTIME), first = 0;

    if (narrows(job->request.plan.text))
        return why_set(why, -ENOTSUP,
                       "a recorder of waits or samples gives only whole snapshots; save one with "
                       "pmktrace snapshot -o, and narrow that");
    capture_catch_up_stacks(subscription->service->host.capture);
    begin(subscription);
    int code = pipeline_set_plan(pipeline, recorder->request.plan);
    pipeline_lock(from);
    if (code >= 0 && job->request.leader->served == recorder)
        first = pipeline_copy_unseen(pipeline, from, &position.until,
                                     position.until ? position.complete_until
                                                    : now - (keep && keep < now ? keep : now));
    pipeline_unlock(from);
    code = code < 0 ? code : pipeline_set_plan(pipeline, plan);
    pipeline_keep_recent(pipeline, subscription->options.backlog
                                       ?: 2 * recorder->request.plan->settings[SPEC_BUFFER]);
    pipeline_unlock(pipeline);
    subscription->has_begun = true;
    end(subscription, SUBSCRIPTION_SNAPSHOT, NULL, plan->settings[SPEC_IDLE]);

    pthread_mutex_lock(&subscription->service->lock);
    subscription->position =
        (struct source_position){ position.until, position.complete_since ?: first ?: now, now };
    pthread_mutex_unlock(&subscription->service->lock);
    return code < 0 ? why_no_memory(why) : 0;
}

int transition_to_snapshot(struct subscription *subscription, struct served_plan *served,
                           const struct served_plan *recorder, const struct job *job,
                           struct why *why)
{
    struct plan *plan = served->request.plan;
    size_t room = RING_GROWTH * plan->settings[SPEC_BUFFER] + (1 << 20);
    /* The run of tracefs, if there are two, is the one that can play the other's events too. */
    bool is_reversed = recorder->runs[1] && recorder->runs[1]->source->ops == &bpf_source;
    struct source_run *first = recorder->runs[is_reversed];
    struct source_snapshot snapshot = { .plan = plan,
                                        .other = recorder->runs[!is_reversed],
                                        .pipeline = subscription->pipeline,
                                        .position = subscription->position,
                                        .cancelled = &job->cancelled };

    if (plan->settings[SPEC_TREE] != recorder->request.plan->settings[SPEC_TREE])
        return why_set(why, -ENOTSUP, "a flight recorder's tree is set where it is defined");
    if (recorder->recorder == RECORDS_IN_RING)
        return copy_recorder(subscription, plan, recorder, job, why);
    begin(subscription);
    int code = pipeline_set_plan(subscription->pipeline, plan);
    pipeline_keep_recent(subscription->pipeline, subscription->options.backlog ?: room);
    pipeline_unlock(subscription->pipeline);
    subscription->has_begun = true;
    end(subscription, SUBSCRIPTION_SNAPSHOT, NULL, plan->settings[SPEC_IDLE]);

    code = code < 0 ? why_no_memory(why) : first->source->ops->snapshot(first, &snapshot, why);
    pthread_mutex_lock(&subscription->service->lock);
    subscription->position = snapshot.position;
    pthread_mutex_unlock(&subscription->service->lock);
    return code;
}
