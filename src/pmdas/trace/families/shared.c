#include "pmdas/trace/families/shared.h"

#include <errno.h>
#include <utlist.h>

/* Reading a program takes a while, and a client that fetches only once would see no functions. */
#define FUNCTIONS_EXTRA_NSEC CLOCK_SEC

struct reader {
    const struct client *client;
    struct reader *next;
};

struct shared {
    const struct definition *definition; /* or else the next two say what it is */
    char *spec;
    int viewer;
    struct subscription *own; /* NULL if it is always on, or has no reader */
    struct reader *readers;
    struct pipeline *locked;
    struct row_names names;
    unsigned generation; /* of the table that those are of */
    struct function_set functions;
    struct shared *next;
};

struct shared *shared_of_definition(struct agent *agent, const struct definition *definition)
{
    struct shared *shared;

    LL_SEARCH_SCALAR(agent->shared, shared, definition, definition);
    if (!shared && (shared = calloc(1, sizeof(*shared)))) {
        shared->definition = definition;
        LL_PREPEND(agent->shared, shared);
    }
    return shared;
}

struct shared *shared_of_functions(struct agent *agent, const char *spec, int viewer)
{
    struct shared *shared;

    LL_FOREACH (agent->shared, shared)
        if (shared->spec && shared->viewer == viewer && strcmp(shared->spec, spec) == 0)
            return shared;
    if (!(shared = calloc(1, sizeof(*shared))) || !(shared->spec = strdup(spec))) {
        free(shared);
        return NULL;
    }
    shared->viewer = viewer;
    LL_PREPEND(agent->shared, shared);
    return shared;
}

void shared_notes(const struct shared *shared, uint64_t deadline, FILE *out)
{
    if (shared->own)
        subscription_notes(shared->own, deadline, out);
}

const char *shared_spec(const struct shared *shared)
{
    return shared->definition ? shared->definition->spec : shared->spec;
}

static bool is_always_on(const struct shared *shared)
{
    return shared->definition && shared->definition->traits.always;
}

static bool is_of_functions(const struct shared *shared)
{
    return !shared->definition || shared->definition->traits.kind == SPEC_FUNCTIONS;
}

/* NULL unless it is running. */
static struct subscription *running(const struct shared *shared)
{
    struct subscription *its =
        is_always_on(shared) ? shared->definition->subscription : shared->own;

    return its && subscription_status(its).state == SUBSCRIPTION_RUNNING ? its : NULL;
}

static struct reader *find_reader(const struct shared *shared, const struct client *client)
{
    struct reader *reader;

    LL_SEARCH_SCALAR(shared->readers, reader, client, client);
    return reader;
}

static int add_reader(const struct request *request, struct shared *shared)
{
    if (find_reader(shared, request->client))
        return 0;
    struct reader *reader = calloc(1, sizeof(*reader));
    if (!reader)
        return -ENOMEM;
    reader->client = request->client;
    LL_PREPEND(shared->readers, reader);
    if (is_of_functions(shared))
        log_deed(&request->agent->log, &request->client->identity, "counts", "",
                 shared_spec(shared));
    return 0;
}

int shared_join(const struct request *request, struct shared *shared, struct why *why)
{
    const struct subscription_request wanted = {
        .plan = { .text = shared_spec(shared),
                  .definition = shared->definition != NULL,
                  .wants_only_buckets = is_of_functions(shared) },
        .viewer = shared->viewer,
        .retries = true,
    };

    if (add_reader(request, shared) < 0)
        return why_no_memory(why);
    if (is_always_on(shared))
        return running(shared)
                   ? 1
                   : subscription_await(shared->definition->subscription, request->deadline, why);
    if (!shared->own)
        shared->own = subscription_open(request->agent->service,
                                        &(struct subscription_options){ .shared = true });
    bool was_running = running(shared), starts = shared->own && subscription_renew(shared->own);
    if (!shared->own || (starts && subscription_start(shared->own, &wanted) < 0))
        return why_no_memory(why);
    uint64_t extra = starts && !was_running && is_of_functions(shared) ? FUNCTIONS_EXTRA_NSEC : 0;
    int code = subscription_await(shared->own, request->deadline + extra, why);
    /* Some tools show only the instances that they find at first, so let the busy keys come. */
    if (code > 0 && starts && !was_running && shared->definition &&
        shared->definition->traits.keyed) {
        struct timespec until = clock_timespec(request->deadline);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    }
    return code;
}

static void stop(struct shared *shared)
{
    subscription_close(shared->own);
    shared->own = NULL;
    row_names_clear(&shared->names);
}

static void discard(struct agent *agent, struct shared *shared)
{
    stop(shared);
    for (struct reader *reader; (reader = shared->readers); free(reader))
        shared->readers = reader->next;
    function_set_clear(&shared->functions);
    LL_DELETE(agent->shared, shared);
    free(shared->spec);
    free(shared);
}

void shared_leave(struct agent *agent, struct shared *shared, const struct client *client)
{
    struct reader *reader = find_reader(shared, client);

    if (reader)
        LL_DELETE(shared->readers, reader);
    free(reader);
    if (!shared->readers && !shared->definition)
        discard(agent, shared);
    else if (!shared->readers && shared->own)
        stop(shared);
}

void shared_leave_all(struct agent *agent, const struct client *client)
{
    for (struct shared *shared = agent->shared, *next; shared; shared = next) {
        next = shared->next;
        shared_leave(agent, shared, client);
    }
}

bool shared_feeds(const struct agent *agent, const struct client *client)
{
    for (const struct shared *shared = agent->shared; shared; shared = shared->next)
        if (!is_of_functions(shared) && find_reader(shared, client) && running(shared))
            return true;
    return false;
}

void shared_forget(struct agent *agent, const struct definition *definition)
{
    struct shared *shared;

    LL_SEARCH_SCALAR(agent->shared, shared, definition, definition);
    if (shared)
        discard(agent, shared);
}

static void lock(const struct request *request, struct shared *shared)
{
    struct subscription *subscription = shared->locked ? NULL : running(shared);

    if (subscription) {
        request_refresh(request);
        subscription_poll(subscription, request->deadline, &(struct why){ 0 });
        shared->locked = subscription_lock(subscription);
    }
}

int shared_lock_table(const struct request *request, struct shared *shared,
                      struct shared_table *table)
{
    lock(request, shared);
    *table = (struct shared_table){ shared->locked ? pipeline_summary(shared->locked) : NULL,
                                    &shared->names };
    if (!table->summary || pipeline_generation(shared->locked) != shared->generation)
        row_names_clear(&shared->names);
    if (!table->summary)
        return 0;
    shared->generation = pipeline_generation(shared->locked);
    return row_names_update(&shared->names, table->summary);
}

void shared_unlock_tables(struct agent *agent)
{
    for (struct shared *shared = agent->shared; shared; shared = shared->next) {
        if (shared->locked)
            pipeline_unlock(shared->locked);
        shared->locked = NULL;
    }
}

int shared_name_functions(const struct request *request, struct shared *shared,
                          const struct function_set **set)
{
    struct subscription *subscription = running(shared);
    uint64_t deadline = request->deadline + FUNCTIONS_EXTRA_NSEC;

    if (!subscription) {
        subscription = shared->definition ? shared->definition->subscription : shared->own;
        if (subscription && subscription_await(subscription, deadline, &(struct why){ 0 }) == 0)
            return PM_ERR_AGAIN;
    }
    struct plan *plan = subscription ? subscription_plan(subscription) : NULL;
    int code = function_set_name(&shared->functions, plan);
    plan_release(plan);
    *set = &shared->functions;
    return code;
}

int shared_read_functions(const struct request *request, struct shared *shared,
                          const struct function_set **set)
{
    *set = &shared->functions;
    if (shared->locked) /* for an earlier metric of this request */
        return 0;
    lock(request, shared);
    return function_set_read(&shared->functions, shared->locked);
}
