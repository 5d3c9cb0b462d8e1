/* fake_source.h - a source with no kernel behind it, and a service that has only that source.
 * Every probe "fake:NAME" has the fields number and text, and gives what fake_emit() is given. */
#ifndef KTRACE_QA_FAKE_SOURCE_H
#define KTRACE_QA_FAKE_SOURCE_H

#include "service/subscription.h"
#include "unit/unit.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PATIENCE_NSEC (60 * CLOCK_SEC)
enum { FAKE_SLOTS = 1 << 18, FAKE_RUNS = 64, NUMBER_ITEM = 100 };

struct fake_event {
    uint64_t nsec;
    uint32_t probe;
    int32_t tid;
    uint64_t number;
    char text[64];
};

static struct {
    struct service *service;
    struct tap tap;
    struct tap_ring ring;
    struct fake_event *events;
    _Atomic uint64_t written, read;

    pthread_mutex_t lock;
    struct source_run *runs[FAKE_RUNS]; /* those that have started and not stopped */
    atomic_bool hangs;   /* in resolving fake:slow, and in stopping a persistent recorder */
    atomic_bool refuses; /* in starting anything */
    atomic_uint hanging, starts, running;
} fake;

/* Polls, since most of what the service does has no signal of its own. */
#define WAIT_UNTIL(condition)                                                                      \
    for (uint64_t until_ = clock_now(CLOCK_MONOTONIC) + PATIENCE_NSEC; !(condition); usleep(500))  \
        if (clock_now(CLOCK_MONOTONIC) > until_)                                                   \
    ck_abort_msg("timed out waiting for %s", #condition)

static inline uint32_t fake_id(const char *probe)
{
    return (unsigned char)probe[strlen("fake:")];
}

/* For one thread at a time.  tid is 0 for the idle task, which needs no look at /proc. */
static inline void fake_emit_from(const char *probe, uint64_t number, int tid)
{
    WAIT_UNTIL(fake.written - fake.read < FAKE_SLOTS - 1);
    struct fake_event *event = &fake.events[fake.written % FAKE_SLOTS];
    *event = (struct fake_event){ clock_now(CLOCK_BOOTTIME), fake_id(probe), tid, number, "" };
    memset(event->text, 'a', sizeof(event->text) - 1);
    fake.written++;
}

static inline void fake_emit(const char *probe, uint64_t first, uint64_t count)
{
    for (uint64_t number = first; number < first + count; number++)
        fake_emit_from(probe, number, 0);
}

static bool fake_next(void *context, struct merge_record *record)
{
    if (fake.read == fake.written)
        return false;
    const struct fake_event *event = &fake.events[fake.read++ % FAKE_SLOTS];
    record->nsec = event->nsec;
    record->data = event;
    record->size = sizeof(*event);
    return true;
}

static uint32_t fake_decode(struct tap *tap, const struct merge_record *record,
                            struct pmev_event *event)
{
    event->tid = ((const struct fake_event *)record->data)->tid;
    return ((const struct fake_event *)record->data)->probe;
}

static int fake_init(struct source *source, struct why *why)
{
    fake.events = calloc(FAKE_SLOTS, sizeof(*fake.events));
    fake.ring = (struct tap_ring){ { NULL, fake_next }, .fd = -1 };
    fake.tap = (struct tap){ .rings = &fake.ring, .nrings = 1, .decode = fake_decode };
    fake.tap.router = router_new();
    capture_lock(source->host->capture);
    int code = capture_add(source->host->capture, &fake.tap);
    capture_set_active(source->host->capture, &fake.tap, true);
    capture_unlock(source->host->capture);
    return code;
}

static void fake_clear(struct source *source)
{
    capture_lock(source->host->capture);
    capture_remove(source->host->capture, &fake.tap);
    capture_unlock(source->host->capture);
    router_free(fake.tap.router);
    free(fake.events);
}

static bool fake_knows(const char *text)
{
    return strncmp(text, "fake:", strlen("fake:")) == 0;
}

static int fake_make(struct catalog *catalog, struct catalog_entry *entry, const void *name,
                     struct why *why)
{
    char *format = NULL;

    ck_assert_int_gt(asprintf(&format,
                              "name: fake\nID: %u\nformat:\n"
                              "\tfield:u64 number;\toffset:16;\tsize:8;\tsigned:0;\n"
                              "\tfield:char text[64];\toffset:24;\tsize:64;\tsigned:0;\n",
                              fake_id(name)),
                     0);
    return catalog_lay_out_text(catalog, entry, name, format, why);
}

static void fake_hang(void)
{
    fake.hanging++;
    while (fake.hangs)
        usleep(500);
    fake.hanging--;
}

static int fake_resolve(struct source *source, const char *text, struct viewpoint from,
                        probe_found_fn *found, void *context, struct why *why)
{
    static const struct catalog_kind kind = { sizeof(struct catalog_entry), fake_make };

    if (strcmp(text, "fake:slow") == 0)
        fake_hang();
    return catalog_find(source->host->catalog, &kind, text, text, found, context, why);
}

static int fake_list(struct source *source, const char *pattern, int viewer, FILE *out,
                     struct why *why)
{
    source_describe(out, pattern, strdup("a fake"));
    return 0;
}

static bool fake_serves(const struct source *source, const struct source_request *request,
                        const struct probe *probe)
{
    return probe || request->recording;
}

static void fake_replace_run(struct source_run *old, struct source_run *new)
{
    size_t i = 0;

    pthread_mutex_lock(&fake.lock);
    while (i < FAKE_RUNS && fake.runs[i] != old)
        i++;
    if (i < FAKE_RUNS) {
        fake.runs[i] = new;
        fake.running += new ? 1 : -1;
    }
    pthread_mutex_unlock(&fake.lock);
}

static int fake_start(struct source_run *run, const atomic_bool *cancelled, struct why *why)
{
    fake.starts++;
    if (fake.refuses)
        return why_set(why, -ENODEV, "the fake refuses");
    for (size_t i = 0; i < run->nprobes && !run->request.recording; i++)
        run->probes[i].tap = &fake.tap;
    fake_replace_run(NULL, run);
    return 0;
}

/* Gives all the events of the plan's first probe that the reader has not had. */
static int fake_snapshot(struct source_run *run, struct source_snapshot *snapshot, struct why *why)
{
    pipeline_lock(snapshot->pipeline);
    for (uint64_t *at = &snapshot->position.until; *at < fake.written; ++*at) {
        struct pmev_event event = { .data = &fake.events[*at], .size = sizeof(*fake.events) };
        pipeline_offer(snapshot->pipeline, snapshot->plan->rules, &event);
    }
    pipeline_unlock(snapshot->pipeline);
    return 0;
}

static void fake_stop(struct source_run *run)
{
    if (run->request.notes)
        fake_hang();
    fake_replace_run(run, NULL);
}

/* As if another tool had removed every probe. */
static inline void fake_break(void)
{
    pthread_mutex_lock(&fake.lock);
    for (size_t i = 0; i < FAKE_RUNS; i++)
        if (fake.runs[i])
            fake.runs[i]->broken = true;
    pthread_mutex_unlock(&fake.lock);
}

static struct source_ops fake_source = {
    .name = "fake",
    .size = sizeof(struct source),
    .run_size = sizeof(struct source_run),
    .init = fake_init,
    .clear = fake_clear,
    .knows = fake_knows,
    .resolve = fake_resolve,
    .list = fake_list,
    .serves = fake_serves,
    .start = fake_start,
    .snapshot = fake_snapshot,
    .stop = fake_stop,
};

static int fake_acquire(void *context, struct pmev_field *field, struct why *why)
{
    field->pmid = NUMBER_ITEM + (strcmp(field->name, "number") != 0);
    return 0;
}

static void fake_release(void *context, const struct pmev_field *field)
{
}

static inline void fake_serve(size_t memory)
{
    static const struct source_ops *const sources[] = { &fake_source, NULL };
    static const pmID common[PMEV_COMMONS] = { 1, 2, 3, 4, 5, 6 };
    const struct service_config config = { sources,
                                           { NULL, common, fake_acquire, fake_release },
                                           memory };
    struct why why;

    ck_assert_msg(service_new(&config, &fake.service, &why) == 0, "%s", why.text);
}

static inline void fake_finish(void)
{
    service_free(fake.service);
    ck_assert_uint_eq(fake.running, 0);
}

/* Returns as subscription_await(). */
static inline int fake_request(struct subscription *subscription,
                               const struct subscription_request *request, struct why *why)
{
    ck_assert_int_eq(subscription_start(subscription, request), 0);
    return subscription_await(subscription, clock_now(CLOCK_MONOTONIC) + PATIENCE_NSEC, why);
}

static inline void fake_store(struct subscription *subscription, const char *spec)
{
    struct why why;
    int code =
        fake_request(subscription, &(struct subscription_request){ .plan.text = spec }, &why);

    ck_assert_msg(code == 1, "%s: %s", spec, code ? why.text : "timed out");
}

static inline struct subscription *fake_subscribe(const char *spec)
{
    struct subscription *subscription =
        subscription_open(fake.service, &(struct subscription_options){ 0 });

    if (spec)
        fake_store(subscription, spec);
    return subscription;
}

static inline void fake_catch_up(void)
{
    uint64_t now = clock_now(CLOCK_REALTIME);

    WAIT_UNTIL((service_refresh(fake.service), service_horizon(fake.service) > now));
}

/* What a reader has had, as runs of numbers and gaps: "0-9 missed 1 20-29". */
struct story {
    char text[512];
    uint64_t events, missed;
    uint64_t first, last, gap;
    bool in_run;
};

static inline void story_flush(struct story *story)
{
    size_t length = strlen(story->text);
    char *end = story->text + length;

    if (story->in_run)
        snprintf(end, sizeof(story->text) - length, " %lu-%lu", story->first, story->last);
    else if (story->gap)
        snprintf(end, sizeof(story->text) - length, " missed %lu", story->gap);
    story->in_run = false;
    story->gap = 0;
}

static inline void story_add(struct story *story, const struct pmev_record *record, uint64_t number)
{
    if (record->missed ? story->in_run : !story->in_run || number != story->last + 1)
        story_flush(story);
    story->gap += record->missed;
    story->missed += record->missed;
    if (record->missed)
        return;
    story->first = story->in_run ? story->first : number;
    story->last = number;
    story->in_run = true;
    story->events++;
}

static inline void story_take(struct story *story, struct subscription *subscription)
{
    pmValueSet values = { .numval = 1, .valfmt = PM_VAL_DPTR };
    struct pmev_cursor cursor;
    struct pmev_record record;
    struct pmev_param param;

    values.vlist[0].value.pval = subscription_take(subscription, SIZE_MAX);
    ck_assert_int_ge(pmev_cursor_init(&cursor, &values, 0), 0);
    while (pmev_cursor_record(&cursor, &record) > 0) {
        uint64_t number = 0;
        while (pmev_cursor_param(&cursor, &param) > 0)
            number = param.pmid == NUMBER_ITEM ? param.atom.ull : number;
        story_add(story, &record, number);
    }
    free(values.vlist[0].value.pval);
}

/* Returns the text of all that has happened so far. */
static inline const char *story_finish(struct story *story, struct subscription *subscription)
{
    fake_catch_up();
    while (subscription_counts(subscription).held)
        story_take(story, subscription);
    story_flush(story);
    return story->text + (*story->text == ' ');
}

#define EXPECT_STORY(subscription, expected)                                                       \
    do {                                                                                           \
        struct story story_ = { 0 };                                                               \
        ck_assert_str_eq(story_finish(&story_, subscription), expected);                           \
    } while (0)

#endif
