/* job_why.c - where one span's time went: pmktrace why's words, and the threads that led to its
 * end.
 */
#include "base/array.h"
#include "client/archive.h"
#include "client/explain/explain.h"
#include "web/extract.h"
#include "web/jobs.h"
#include "web/json.h"

#include <inttypes.h>
#include <sys/param.h>

#define THREADS_MAX 16
#define WAITS_MAX 2000

/* A thread is on the path for as long as another waits for it. */
struct path {
    const struct schedule *schedule;
    uint64_t origin;
    const struct thread *threads[THREADS_MAX];
    struct output states[THREADS_MAX], wakings;
    size_t count, waits;
    bool is_cut;
};

static void add_state(const struct path *path, struct period within, struct period period,
                      enum split_state state, text_id call, struct output *out)
{
    uint64_t from = MAX(period.from, within.from), to = MIN(period.to, within.to);

    if (from >= to)
        return;
    output_print(out, "[%" PRIu64 ",%" PRIu64 ",%d,", from - path->origin, to - path->origin,
                 state);
    json_text(out, NULL, schedule_text(path->schedule, call));
    json_close(out, ']');
}

/* Returns NULL if there is no room for it. */
static struct output *states_of(struct path *path, const struct thread *thread)
{
    size_t index = 0;

    while (index < path->count && path->threads[index] != thread)
        index++;
    path->is_cut |= index == THREADS_MAX;
    if (index == THREADS_MAX)
        return NULL;
    path->count += index == path->count;
    path->threads[index] = thread;
    return &path->states[index];
}

/* The thread is known to be running at the end of that time. */
static void follow(struct path *path, const struct thread *thread, struct period within, int depth)
{
    struct output *out = states_of(path, thread);
    const struct wait *wait = thread->waits, *past = wait + thread->nwaits;

    for (; wait < past && wait->ran_since < within.to; wait++) {
        const struct thread *waker = schedule_find(path->schedule, wait->waker_tid);

        if (wait->end <= within.from)
            continue;
        if (++path->waits > WAITS_MAX) {
            path->is_cut = true;
            return;
        }
        const uint64_t times[] = { wait->ran_since, wait->start, wait->ready, wait->released,
                                   wait->end };
        const enum split_state states[] = { SPLIT_RUNNING, SPLIT_BLOCKED, SPLIT_THROTTLED,
                                            SPLIT_RUNNABLE };
        for (size_t i = 0; i < ARRAY_COUNT(states); i++)
            add_state(path, within, (struct period){ times[i], times[i + 1] }, states[i],
                      states[i] == SPLIT_BLOCKED ? wait->call : 0, out);
        if (!wait->waker_tid || !waker || wait->is_open || depth == SPLIT_DEPTH ||
            wait->ready <= within.from || wait->ready > within.to || !states_of(path, waker))
            continue;
        output_print(&path->wakings, "[%" PRIu64 ",%d,%d],", wait->ready - path->origin, waker->tid,
                     thread->tid);
        follow(path, waker, (struct period){ MAX(wait->start, within.from), wait->ready },
               depth + 1);
    }
    if (wait == past && thread->nwaits && schedule_runs_on(path->schedule, thread))
        add_state(path, within, (struct period){ past[-1].end, within.to }, SPLIT_RUNNING, 0, out);
}

static void write_elements(const char *key, struct output *elements, struct output *out)
{
    output_print(out, "\"%s\":[%.*s", key, (int)elements->length, elements->text ?: "");
    json_close(out, ']');
    free(elements->text);
}

static void write_path(const struct schedule *schedule, struct interval span, struct output *out)
{
    const struct thread *thread = schedule_find(schedule, span.tid);
    struct path path = { .schedule = schedule, .origin = span.start };

    if (thread)
        follow(&path, thread, (struct period){ span.start, span.end }, 0);
    output_print(out, "\"duration\":%" PRIu64 ",\"more\":%s,\"threads\":[", span.end - span.start,
                 path.is_cut ? "true" : "false");
    for (size_t i = 0; i < path.count; i++) {
        output_print(out, "{\"tid\":%d,", path.threads[i]->tid);
        json_text(out, "comm", schedule_text(schedule, path.threads[i]->comm));
        write_elements("states", &path.states[i], out);
        json_close(out, '}');
    }
    json_close(out, ']');
    write_elements("wakings", &path.wakings, out);
}

static int take(void *gatherer, const pmValueSet *batch, struct why *why)
{
    return gatherer_take(gatherer, batch, UINT64_MAX, why);
}

/* An archive may have waits that the spec leaves out of the picture. */
static int gather_archive(const struct options *options, uint64_t until, struct schedule *schedule,
                          struct why *why)
{
    struct archive archive;
    const pmValueSet *batch;
    int code = archive_open(&archive, options, why);

    archive.window = (struct history_window){ 0, until };
    if (code >= 0 && (code = archive_replay(&archive, "", why)) >= 0) {
        struct gatherer *gatherer = gatherer_new(replay_glossary(archive.replay), schedule, NULL);

        schedule->omits = replay_omissions(archive.replay);
        while ((code = replay_next(archive.replay, &batch, why)) > 0 &&
               (code = take(gatherer, batch, why)) >= 0)
            continue;
        gatherer_finish(gatherer);
    }
    archive_close(&archive);
    return code;
}

static int gather_timeline(struct timeline *timeline, uint64_t until, struct schedule *schedule,
                           struct why *why)
{
    struct gatherer *gatherer = gatherer_new(kinds_glossary(timeline->kinds), schedule, NULL);
    struct excerpt excerpt;
    int code = excerpt_init(&excerpt, timeline, (struct period){ 0, until }, NULL);

    if (code < 0)
        code = why_no_memory(why);
    else
        code = extract_batches(&(struct extract){ .excerpt = &excerpt }, take, gatherer, why);
    gatherer_finish(gatherer);
    excerpt_clear(&excerpt);
    return code;
}

static int write_explanation(const struct schedule *schedule, struct interval span,
                             struct output *out, struct why *why)
{
    const struct explain_request request = { .schedule = schedule,
                                             .spans = &(struct intervals){ &span, 1 } };
    struct explanation explanation;
    struct output text = { 0 };
    int code = explain(&request, &explanation, why);

    if (code >= 0) {
        explain_write_text(&explanation, &text);
        output_print(out, "{");
        json_bytes(out, "text", text.text, text.length);
        write_path(schedule, span, out);
        json_close(out, '}');
        out->length--;
    }
    explanation_clear(&explanation);
    free(text.text);
    return code;
}

int job_why(struct job_request *request, struct output *out, struct why *why)
{
    const struct options *options = request->session->options;
    struct timeline *timeline = &request->trace->timeline;
    const struct open_span *open = request->open;
    const struct events *events = open ? &timeline->opens.shown.events : &timeline->events;
    uint32_t id = open ? open->id : request->event;
    struct schedule schedule = { 0 };

    if (!open && (!events_has(events, id) || !events_is_span(events, id)))
        return why_set(why, -EINVAL, "That is an instant. Click a span to have it explained.");
    if (timeline->kinds->list[events_get(events, id)->kind]->host != KIND_NO_FIELD)
        return why_set(why, -EINVAL, "A span can be explained only in a trace of one host.");
    /* All that tells of a wait that goes on is one event, soon after its start. */
    if (open && !options->archive && open->period.to - open->period.from < GATHER_LONG_NSEC)
        return why_set(why, -EAGAIN, "That span has only just begun. Ask again in a moment.");
    if (open && timeline_lacks_forgotten(timeline, open->period))
        return why_set(why, -ENOENT, "The start of that span has been let go; -M keeps more.");
    struct interval span = { .tid = events_task(events, id).tid,
                             .start = events_get(events, id)->start,
                             .end = open ? open->period.to : events_end(events, id) };
    schedule.since = span.start;
    schedule.omits = omissions_of(request->trace->spec);
    int code = options->archive
                   ? gather_archive(options, span.end + GATHER_LONG_NSEC, &schedule, why)
                   : gather_timeline(timeline, span.end + GATHER_LONG_NSEC, &schedule, why);
    if (code >= 0 && schedule.nwaits == 0)
        code = why_set(why, -ENOENT,
                       "This trace does not say what its threads waited for. Trace \"wait:*\" "
                       "beside the spans, or ask \"Why is a call slow?\".");
    if (code >= 0)
        code = write_explanation(&schedule, span, out, why);
    schedule_clear(&schedule);
    return code;
}
