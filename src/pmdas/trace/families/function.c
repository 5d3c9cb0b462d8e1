/* trace.function.*: calls, time and latency of one kernel function, of a defined set, or of the set
 * that this context has chosen. */
#include "pmdas/trace/definitions/definitions.h"
#include "pmdas/trace/families/shared.h"
#include "schema/names.h"

#include "base/array.h"

#include <errno.h>
#include <inttypes.h>
#include <pcp/pmda.h>

#define CLIENT NAMES_FUNCTION "client"
#define CLIENT_SPEC CLIENT ".spec"
#define BUCKETS NAMES_FUNCTION "buckets"
#define SPEC_SIZE (NAMES_SIZE + 16)

#define COUNT PMDA_PMUNITS(0, 0, 1, 0, 0, PM_COUNT_ONE)
#define NSEC PMDA_PMUNITS(0, 1, 0, 0, PM_TIME_NSEC, 0)
#define FIGURE(member) offsetof(struct function_figures, member)

static const struct leaf {
    const char *name;
    int sem;
    pmUnits units;
    size_t figure;
    bool by_bucket;
    const char *summary, *detail;
} leaves[] = {
    { "calls", PM_SEM_COUNTER, COUNT, FIGURE(calls), false, "calls that have begun",
      "Counting starts with the first fetch, and ends when the last reader goes." },
    { "timed", PM_SEM_COUNTER, COUNT, FIGURE(timed), false, "calls that have been timed",
      "These make up time and latency, so the mean is time / timed." },
    { "time", PM_SEM_COUNTER, NSEC, FIGURE(nsec), false, "time from call to return",
      "It includes sleep and callees, and each level of a recursion in full." },
    { "latency", PM_SEM_COUNTER, COUNT, FIGURE(buckets), true, "calls by how long they took",
      "An instance's name ends in its least and greatest time in nanoseconds." },
    { "untimed", PM_SEM_INSTANT, COUNT, FIGURE(untimed), false, "calls with no return seen",
      "They are still running, or never returned, or too many were running at once." },
    { "missed", PM_SEM_COUNTER, COUNT, FIGURE(missed), false, "calls that were not counted",
      "The kernel skips a probe that fires while it is handling one." },
};

#define LEAVES (ARRAY_COUNT(leaves))

/* What a metric's name says. */
struct subject {
    char stem[NAMES_SIZE];
    const struct leaf *leaf;
    const char *set;           /* in stem: the name of a definition, or NULL */
    char function[NAMES_SIZE]; /* empty for either kind of set */
};

static bool parse(const char *name, struct subject *subject)
{
    const char *dot = strrchr(name, '.');

    if (strlen(name) >= NAMES_SIZE)
        return false;
    snprintf(subject->stem, sizeof(subject->stem), "%.*s", (int)(dot - name), name);
    subject->set = names_after(subject->stem, NAMES_FUNCTION_SET);
    subject->leaf = NULL;
    *subject->function = '\0';
    for (size_t i = 0; i < LEAVES; i++)
        if (strcmp(dot + 1, leaves[i].name) == 0)
            subject->leaf = &leaves[i];
    return subject->leaf && (subject->set || strcmp(subject->stem, CLIENT) == 0 ||
                             names_to_function(subject->stem, subject->function));
}

static const char *spec_of_function(const struct subject *subject, char spec[SPEC_SIZE])
{
    snprintf(spec, SPEC_SIZE, "function:%s", subject->function);
    return spec;
}

static int find_indom(const struct request *request, const struct subject *subject, pmInDom *indom)
{
    char owner[2 * NAMES_SIZE];

    if (*subject->function)
        return subject->leaf->by_bucket ? metrics_indom(request, BUCKETS, indom) : 0;
    snprintf(owner, sizeof(owner), "%s.%s", subject->stem,
             subject->leaf->by_bucket ? subject->leaf->name : leaves[0].name);
    return metrics_indom(request, owner, indom);
}

static int describe(const struct request *request, struct metric *metric)
{
    struct subject subject;
    bool parsed = parse(metric->name, &subject);

    if (parsed && subject.set)
        metric->definition = definitions_find_kind(request->agent, subject.set, SPEC_FUNCTIONS);
    if (!metrics_may_read(request->client, metric->definition))
        return PM_ERR_PERMISSION;
    metric->desc.type = PM_TYPE_U64;
    if (strcmp(metric->name, CLIENT_SPEC) == 0) {
        metric->desc.type = PM_TYPE_STRING;
        return 0;
    }
    if (strcmp(metric->name, BUCKETS) == 0) {
        metric->desc.sem = PM_SEM_DISCRETE;
        metric->desc.units = (pmUnits)NSEC;
        return metrics_indom(request, BUCKETS, &metric->desc.indom);
    }
    if (!parsed || (subject.set && !metric->definition))
        return PM_ERR_NAME;
    metric->desc.sem = subject.leaf->sem;
    metric->desc.units = subject.leaf->units;
    return find_indom(request, &subject, &metric->desc.indom);
}

static void help(const struct metric *metric, bool one_line, char *text, size_t size)
{
    struct subject subject;

    if (!parse(metric->name, &subject))
        snprintf(text, size, "%s",
                 metric->desc.type == PM_TYPE_STRING
                     ? "the functions that " CLIENT ".* count for this context"
                     : "the least time in each bucket of a function's latency");
    else
        snprintf(text, size, "%s: %s%s%s",
                 *subject.function ? subject.function : subject.set ?: "this context's functions",
                 subject.leaf->summary, one_line ? "" : ".\n",
                 one_line ? "" : subject.leaf->detail);
}

/* Only a function that is known to be missing is denied: any other failure is for a fetch to
 * report, as "Unknown metric name" would mislead. */
static bool exists(const struct request *request, const char *name)
{
    struct subject subject;
    char spec[SPEC_SIZE];
    struct why why;

    if (!parse(name, &subject) || !*subject.function ||
        pmids_find(request->agent->pmids, name) != PM_ID_NULL)
        return true;
    const struct subscription_request wanted = {
        .kind = SUBSCRIBE_CHECK,
        .plan = { .text = spec_of_function(&subject, spec) },
    };
    struct subscription *check = NULL;
    int code = client_ask(request, &check, &wanted, &why);
    subscription_close(check);
    if (code != -ENOENT)
        return true;
    client_refuse(request->agent, request->client, PM_ERR_NAME, &why);
    return false;
}

static void visit_leaves(const char *stem, const char *more, metrics_name_fn *visit, void *context)
{
    char name[2 * NAMES_SIZE];

    for (size_t i = 0; i < LEAVES; i++) {
        snprintf(name, sizeof(name), "%s%s.%s", stem, more, leaves[i].name);
        visit(context, name);
    }
}

static void walk(const struct request *request, metrics_name_fn *visit, void *context)
{
    for (const struct definition *each = request->agent->definitions; each; each = each->next)
        if (each->traits.kind == SPEC_FUNCTIONS && metrics_may_read(request->client, each))
            visit_leaves(NAMES_FUNCTION_SET, each->name, visit, context);
}

static void walk_unlisted(const struct request *request, const char *stem, metrics_name_fn *visit,
                          void *context)
{
    char name[2 * NAMES_SIZE];
    pmID pmid;

    snprintf(name, sizeof(name), "%s.%s", stem, leaves[0].name);
    if (metrics_resolve(request, name, &pmid) >= 0)
        visit_leaves(stem, "", visit, context);
}

static uint64_t least_in(int bucket)
{
    return bucket ? 1ULL << (bucket + FUNCTION_FIRST_BITS - 1) : 0;
}

static int fill(const struct function_set *set, const struct leaf *leaf, struct values *values)
{
    bool singular = values->desc->indom == PM_INDOM_NULL;
    int count = leaf->by_bucket ? FUNCTION_BUCKETS : 1, code = 0;

    for (int number = 0; number < (int)set->count; number++) {
        const struct function_member *member = &set->members[number];
        const uint64_t *figure = (const void *)((const char *)&member->figures + leaf->figure);

        for (int i = 0; member->is_present && code >= 0 && i < count; i++)
            code = values_add_number(values, singular ? (int)PM_IN_NULL : number * count + i,
                                     figure[i]);
    }
    return code;
}

/* NULL if the context has chosen no set, or there is no memory. */
static struct shared *set_of(const struct request *request, const struct metric *metric,
                             const struct subject *subject)
{
    char spec[SPEC_SIZE];

    if (subject->set)
        return shared_of_definition(request->agent, metric->definition);
    if (*subject->function)
        return shared_of_functions(request->agent, spec_of_function(subject, spec), 0);
    return request->client->functions;
}

static int fetch_own(const struct request *request, struct values *values)
{
    const struct shared *own = request->client->functions;
    int code = 0;

    if (values->desc->type == PM_TYPE_STRING)
        return values_add_text(values, PM_IN_NULL, own ? shared_spec(own) : "");
    for (int i = 0; code >= 0 && i < FUNCTION_BUCKETS; i++)
        code = values_add_number(values, i, least_in(i));
    return code;
}

static int ready(const struct request *request, const struct metric *metric)
{
    struct client *client = request->client;
    struct subject subject;
    struct why why;
    struct shared *set = parse(metric->name, &subject) ? set_of(request, metric, &subject) : NULL;
    int code = set ? shared_join(request, set, &why) : 0;

    if (code < 0 && strcmp(client->error.text, why.text) != 0)
        client_refuse(request->agent, client, code, &why);
    return code;
}

static int fetch(const struct request *request, const struct metric *metric, struct values *values)
{
    const struct function_set *functions;
    struct subject subject;

    if (!parse(metric->name, &subject))
        return fetch_own(request, values);
    struct shared *set = set_of(request, metric, &subject);
    if (!set)
        return 0;
    int code = shared_read_functions(request, set, &functions);
    return code < 0 ? code : fill(functions, subject.leaf, values);
}

static int check_own(const char *text, struct why *why)
{
    struct spec *spec;
    int code = spec_parse(text, strlen(text), &spec, why);

    if (code < 0)
        return code;
    if (!spec->is_functions || spec->period)
        code = why_set(why, -EINVAL,
                       "expected function:[MODULE:|PATH:]FUNCTION; store any other probe, or one "
                       "with a predicate or a stage, in trace.events");
    spec_free(spec);
    return code;
}

static int store(const struct request *request, const struct metric *metric, const char *text,
                 struct why *why)
{
    if (strcmp(metric->name, CLIENT_SPEC) != 0)
        return why_set(why, PM_ERR_PERMISSION, "%s can only be read", metric->name);
    int code = *text ? check_own(text, why) : 0;
    if (code < 0)
        return code;
    struct client *client = request->client;
    struct shared *old = client->functions;
    struct shared *new =
        *text ? shared_of_functions(request->agent, text, client->identity.pid) : NULL;
    if (*text)
        code = new ? shared_join(request, new, why) : why_no_memory(why);
    struct shared *unwanted = code < 0 ? new : old;

    if (code >= 0)
        client->functions = new;
    if (unwanted && unwanted != client->functions)
        shared_leave(request->agent, unwanted, client);
    return code;
}

struct naming {
    bool by_bucket;
    metrics_instance_fn *visit;
    void *context;
};

/* function is empty where there is only one. */
static int name_instances(const struct naming *naming, int number, const char *function)
{
    char name[2 * NAMES_SIZE], greatest[24];
    int code = 0;

    if (!naming->by_bucket)
        return naming->visit(naming->context, number, function);
    for (int i = 0; code >= 0 && i < FUNCTION_BUCKETS; i++) {
        snprintf(greatest, sizeof(greatest), "%" PRIu64, least_in(i + 1) - 1);
        snprintf(name, sizeof(name), "%.900s%s%" PRIu64 "-%s", function, *function ? "::" : "",
                 least_in(i), i + 1 < FUNCTION_BUCKETS ? greatest : "inf");
        code = naming->visit(naming->context, number * FUNCTION_BUCKETS + i, name);
    }
    return code;
}

static int instances(const struct request *request, const struct metric *metric,
                     metrics_instance_fn *visit, void *context)
{
    struct naming naming = { true, visit, context };
    struct subject subject;

    if (!parse(metric->name, &subject))
        return name_instances(&naming, 0, "");
    struct shared *set = set_of(request, metric, &subject);
    naming.by_bucket = subject.leaf->by_bucket;
    if (!set)
        return 0;
    const struct function_set *functions = NULL;
    int code = shared_name_functions(request, set, &functions);
    for (size_t i = 0; code >= 0 && i < functions->count; i++)
        if (functions->members[i].is_present)
            code = name_instances(&naming, (int)i, functions->members[i].name);
    return code;
}

const struct family function_family = {
    .prefix = NAMES_FUNCTION,
    .describe = describe,
    .help = help,
    .exists = exists,
    .walk = walk,
    .walk_unlisted = walk_unlisted,
    .ready = ready,
    .fetch = fetch,
    .store = store,
    .instances = instances,
};
