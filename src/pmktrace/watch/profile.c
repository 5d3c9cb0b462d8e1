#include "pmktrace/watch/profile.h"

#include "base/clock.h"
#include "base/escape.h"
#include "base/output.h"
#include "client/agent.h"
#include "client/follow.h"
#include "client/process/signals.h"
#include "client/report.h"
#include "source/bpf/function/timing.h"

#include <inttypes.h>

#define STEM "trace.function.client."
#define START_STEP_USEC 2000
#define POLL_NSEC CLOCK_SEC /* or the agent would take us for idle */
#define BAR "########################################"

enum { CALLS, TIMED, TIME, UNTIMED, MISSED, LATENCY, BOUNDS, METRICS };

static const char *const metrics[METRICS] = {
    STEM "calls",
    STEM "timed",
    STEM "time",
    STEM "untimed",
    STEM "missed",
    STEM "latency",
    "trace.function.buckets",
};

struct row {
    char *name; /* escaped */
    uint64_t figures[LATENCY], buckets[TIMING_BUCKETS];
};

struct profile {
    struct row *rows;
    int count;
    uint64_t bounds[TIMING_BUCKETS];
};

static int fetch(int count, pmResult **result, struct why *why)
{
    pmID pmids[METRICS];
    int code = 0;

    for (int i = 0; code >= 0 && i < count; i++)
        code = agent_lookup(metrics[i], &pmids[i], why);
    return code < 0 ? code : agent_fetch(pmids, count, result, why);
}

/* Fails with PM_ERR_VALUE if the agent is not counting. */
static int poll_agent(struct why *why)
{
    pmResult *result;
    int code = fetch(1, &result, why);

    if (code >= 0)
        pmFreeResult(result);
    return code;
}

int profile_begin(void *context, const struct options *options, const struct agent *agent,
                  pid_t tree, struct why *why)
{
    const char *spec = options->words;
    char *text;

    (void)context, (void)agent;
    if (asprintf(&text, tree ? "%s\nset tree=%d" : "%s", spec, (int)tree) < 0)
        return why_no_memory(why);
    int code = agent_store(STEM "spec", text, why);
    free(text);
    if (code < 0 && why->at > (int)strlen(spec))
        why->at = WHY_NOWHERE;
    while (code >= 0 && (code = poll_agent(why)) == PM_ERR_VALUE)
        code = usleep(START_STEP_USEC);
    return code;
}

static uint64_t value_at(const pmValueSet *values, int index)
{
    pmAtomValue atom = { 0 };

    if (index < values->numval)
        pmExtractValue(values->valfmt, &values->vlist[index], PM_TYPE_U64, &atom, PM_TYPE_U64);
    return atom.ull;
}

static int name_row(struct row *row, pmInDom indom, int instance, bool json)
{
    char *name;
    int code = pmNameInDom(indom, instance, &name);

    if (code < 0)
        return code;
    if ((row->name = malloc(ESCAPE_ROOM(strlen(name)) + 1)))
        *(json ? escape_json : escape_line)(row->name, name, strlen(name)) = '\0';
    free(name);
    return row->name ? 0 : -ENOMEM;
}

static int by_time(const void *left, const void *right)
{
    const struct row *a = left, *b = right;

    if (a->figures[TIME] != b->figures[TIME])
        return a->figures[TIME] < b->figures[TIME] ? 1 : -1;
    return strcmp(a->name, b->name);
}

/* Keeps the functions that were called.  Every metric has them in the same order. */
static int fill_profile(struct profile *profile, const pmResult *result, bool json)
{
    const pmValueSet *calls = result->vset[CALLS];
    pmDesc desc;
    int code = pmLookupDesc(calls->pmid, &desc);

    if (!(profile->rows = calloc((size_t)calls->numval, sizeof(struct row))))
        return -ENOMEM;
    for (int i = 0; i < TIMING_BUCKETS; i++)
        profile->bounds[i] = value_at(result->vset[BOUNDS], i);
    for (int i = 0; code >= 0 && i < calls->numval; i++) {
        if (!value_at(calls, i) && !value_at(result->vset[MISSED], i))
            continue;
        struct row *row = &profile->rows[profile->count++];
        for (int j = 0; j < LATENCY; j++)
            row->figures[j] = value_at(result->vset[j], i);
        for (int j = 0; j < TIMING_BUCKETS; j++)
            row->buckets[j] = value_at(result->vset[LATENCY], i * TIMING_BUCKETS + j);
        code = name_row(row, desc.indom, calls->vlist[i].inst, json);
    }
    if (code >= 0)
        qsort(profile->rows, (size_t)profile->count, sizeof(struct row), by_time);
    return code;
}

static const char *show_time(uint64_t nsec, char text[PUT_NUMBER_MAX])
{
    put_duration(text, (double)nsec);
    return text;
}

static void print_histogram(const struct profile *profile, const struct row *row)
{
    char low[PUT_NUMBER_MAX], high[PUT_NUMBER_MAX];
    int first = TIMING_BUCKETS, last = -1;
    uint64_t most = 0;

    for (int i = 0; i < TIMING_BUCKETS; i++) {
        if (row->buckets[i]) {
            first = i < first ? i : first;
            last = i;
            most = row->buckets[i] > most ? row->buckets[i] : most;
        }
    }
    if (!most)
        return;
    printf("\n%s\n", row->name);
    for (int i = first; i <= last; i++)
        printf("%10s to %-9s %12" PRIu64 " |%.*s\n", show_time(profile->bounds[i], low),
               i + 1 < TIMING_BUCKETS ? show_time(profile->bounds[i + 1], high) : "more",
               row->buckets[i], (int)((row->buckets[i] * strlen(BAR) + most - 1) / most), BAR);
}

static void print_text(const struct profile *profile)
{
    char total[PUT_NUMBER_MAX], mean[PUT_NUMBER_MAX];

    printf("%12s %10s %10s %8s %8s  %s\n", "CALLS", "TOTAL", "MEAN", "UNTIMED", "MISSED",
           "FUNCTION");
    for (int i = 0; i < profile->count; i++) {
        const uint64_t *figures = profile->rows[i].figures;
        printf("%12" PRIu64 " %10s %10s %8" PRIu64 " %8" PRIu64 "  %s\n", figures[CALLS],
               show_time(figures[TIME], total),
               figures[TIMED] ? show_time(figures[TIME] / figures[TIMED], mean) : "-",
               figures[UNTIMED], figures[MISSED], profile->rows[i].name);
    }
    for (int i = 0; i < profile->count; i++)
        print_histogram(profile, &profile->rows[i]);
}

static void print_json(const struct profile *profile)
{
    static const char *const keys[LATENCY] = { "calls", "timed", "time_ns", "untimed", "missed" };

    for (const struct row *row = profile->rows; row < profile->rows + profile->count; row++) {
        const char *comma = "";

        printf("{\"function\":%s", row->name);
        for (int i = 0; i < LATENCY; i++)
            printf(",\"%s\":%" PRIu64, keys[i], row->figures[i]);
        fputs(",\"latency\":[", stdout);
        for (int i = 0; i < TIMING_BUCKETS; i++) {
            if (row->buckets[i]) {
                printf("%s{\"from_ns\":%" PRIu64 ",\"count\":%" PRIu64 "}", comma,
                       profile->bounds[i], row->buckets[i]);
                comma = ",";
            }
        }
        puts("]}");
    }
}

/* Returns 0 to go on, or as follow_into(). */
static int print_figures(bool json, struct why *why)
{
    struct profile profile = { 0 };
    pmResult *result;
    int code = fetch(METRICS, &result, why);

    if (code < 0)
        return code;
    if ((code = fill_profile(&profile, result, json)) < 0)
        why_set(why, code, "cannot read the agent's statistics: %s", pmErrStr(code));
    else
        (json ? print_json : print_text)(&profile);
    pmFreeResult(result);
    while (profile.count)
        free(profile.rows[--profile.count].name);
    free(profile.rows);
    if (code < 0 || (fflush(stdout) == 0 && !ferror(stdout)))
        return code < 0 ? code : 0;
    return errno == EPIPE ? FOLLOW_UNREAD
                          : why_set(why, -errno, "cannot write the table: %s", strerror(errno));
}

/* Returns 0 at the monotonic deadline, or as follow_into(). */
static int count_until(uint64_t deadline, const struct child *child, struct why *why)
{
    int code = 0;

    for (uint64_t now; code == 0 && (now = clock_now(CLOCK_MONOTONIC)) < deadline;) {
        bool over = signals_wait(child ? child->link : -1,
                                 deadline - now < POLL_NSEC ? deadline - now : POLL_NSEC);
        code = (child ? over : signals_count() > 0) ? FOLLOW_FINISHED : poll_agent(why);
    }
    return code;
}

static int count_and_print(const struct options *options, const struct child *child,
                           struct why *why)
{
    uint64_t next = clock_now(CLOCK_MONOTONIC);
    uint64_t last = options->duration ? next + options->duration : UINT64_MAX;
    int end = 0;

    for (uint64_t tables = 1; end == 0; tables++) {
        next =
            options->interval && options->interval < last - next ? next + options->interval : last;
        if ((end = count_until(next, child, why)) < 0)
            break;
        if (tables > 1 && !options->json)
            putchar('\n');
        end = print_figures(options->json, why) ?: end;
        if (end == 0 && (next == last || tables == options->count))
            end = FOLLOW_LIMITED;
    }
    return end;
}

int profile_print(void *context, const struct options *options, struct agent *agent,
                  const struct request *request, const struct child *child)
{
    struct why why;

    (void)context, (void)agent, (void)request;
    signals_catch(child);
    if (child)
        child_release(child);
    else if (isatty(STDERR_FILENO))
        report(0, "counting; Ctrl-C stops");
    int end = count_and_print(options, child, &why);
    if (end == PM_ERR_VALUE)
        why_set(&why, end, "the ktrace agent restarted, or found us idle, and lost the counts");
    if (end < 0)
        report_why(&why, NULL);
    return end;
}
