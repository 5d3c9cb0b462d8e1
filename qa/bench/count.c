/* count - a client that subscribes, reads every parameter with the cursor, and counts records.
 *
 *   count METRIC SPEC      prints "ready", and after SIGTERM "DELIVERED MISSED"
 *   count -1 METRIC SPEC   prints the milliseconds from the store to the first record
 *   count -l METRIC SPEC   as the first, polling every 2 ms, and adds the 99th percentile of the
 *                          milliseconds from an event to its being read
 *
 * COUNT_PAUSE is the milliseconds to wait when nothing more is likely to be there. */
#include <err.h>
#include <inttypes.h>
#include <pcp/event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SMALL_BATCH 2000 /* after a smaller one, nothing more is likely to be waiting */
#define PAUSE_MSEC 5
#define DELAY_STEP_NSEC 100000
#define DELAY_STEPS 10000
#define FIRST_DEADLINE_MSEC 10000

struct totals {
    uint64_t delivered, missed;
    uint64_t *delays; /* a count for each step, or NULL */
};

static int check(int status, const char *what)
{
    if (status < 0)
        errx(1, "%s: %s", what, pmErrStr(status));
    return status;
}

static double now_msec(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

/* pmdapipe wants the store on an instance: its one command. */
static int first_instance(pmID pmid)
{
    pmDesc desc;
    int *instances;
    char **names;

    check(pmLookupDesc(pmid, &desc), "descriptor");
    if (desc.indom == PM_INDOM_NULL ||
        check(pmGetInDom(desc.indom, &instances, &names), "indom") < 1)
        return PM_IN_NULL;
    int first = instances[0];
    free(instances);
    free(names);
    return first;
}

static void store(pmID pmid, const char *spec)
{
    size_t size = PM_VAL_HDR_SIZE + strlen(spec) + 1;
    pmValueBlock *block = calloc(1, size + sizeof(*block));
    if (!block)
        err(1, "spec");
    block->vtype = PM_TYPE_STRING;
    block->vlen = size;
    memcpy((char *)block + PM_VAL_HDR_SIZE, spec, size - PM_VAL_HDR_SIZE);

    pmValueSet values = { .pmid = pmid, .numval = 1, .valfmt = PM_VAL_SPTR };
    values.vlist[0] = (pmValue){ .inst = first_instance(pmid), .value.pval = block };
    check(pmStore(&(pmResult){ .numpmid = 1, .vset = { &values } }), "store");
    free(block);
}

static void note_delay(struct totals *totals, const struct pmev_record *record)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    int64_t step =
        ((now.tv_sec - record->sec) * 1000000000 + now.tv_nsec - record->nsec) / DELAY_STEP_NSEC;
    totals->delays[step < 0 ? 0 : step < DELAY_STEPS ? step : DELAY_STEPS - 1]++;
}

static double delay_p99_msec(const struct totals *totals)
{
    uint64_t seen = 0;
    int step = 0;

    while (step < DELAY_STEPS && seen < 0.99 * (double)totals->delivered)
        seen += totals->delays[step++];
    return step * (DELAY_STEP_NSEC / 1e6);
}

static void count_records(const pmValueSet *values, struct totals *totals)
{
    struct pmev_cursor cursor;
    struct pmev_record record;
    struct pmev_param param;

    check(pmev_cursor_init(&cursor, values, 0), "array");
    while (check(pmev_cursor_record(&cursor, &record), "record")) {
        if (record.flags == PM_EVENT_FLAG_MISSED)
            totals->missed += record.missed;
        else
            totals->delivered++;
        if (totals->delays)
            note_delay(totals, &record);
        while (check(pmev_cursor_param(&cursor, &param), "parameter"))
            continue;
    }
}

/* Returns the number of records. */
static uint64_t fetch(pmID pmid, struct totals *totals)
{
    uint64_t before = totals->delivered;
    pmResult *result;

    check(pmFetch(1, &pmid, &result), "fetch");
    if (check(result->vset[0]->numval, "value") > 0)
        count_records(result->vset[0], totals);
    pmFreeResult(result);
    return totals->delivered - before;
}

static void time_first_record(pmID pmid, const char *spec)
{
    struct totals totals = { 0 };
    double start = now_msec();

    store(pmid, spec);
    while (fetch(pmid, &totals) == 0) {
        if (now_msec() - start > FIRST_DEADLINE_MSEC)
            errx(1, "no record arrived");
        nanosleep(&(struct timespec){ .tv_nsec = 1000000 }, NULL);
    }
    printf("%.1f\n", now_msec() - start);
}

static void count_until_stopped(pmID pmid, const char *spec, bool timed)
{
    static uint64_t delays[DELAY_STEPS];
    const char *chosen = getenv("COUNT_PAUSE");
    long pause_msec = timed ? 2 : chosen ? strtol(chosen, NULL, 10) : PAUSE_MSEC;
    struct totals totals = { .delays = timed ? delays : NULL };
    struct timespec pause = { 0 };
    sigset_t stop;

    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    store(pmid, spec);
    puts("ready");
    fflush(stdout);
    while (sigtimedwait(&stop, NULL, &pause) < 0)
        pause.tv_nsec = fetch(pmid, &totals) < SMALL_BATCH ? pause_msec * 1000000 : 0;
    printf("%" PRIu64 " %" PRIu64 " %.1f\n", totals.delivered, totals.missed,
           timed ? delay_p99_msec(&totals) : 0);
}

int main(int argc, char **argv)
{
    bool first_only = argc > 1 && strcmp(argv[1], "-1") == 0;
    bool timed = argc > 1 && strcmp(argv[1], "-l") == 0;
    pmID pmid;

    if (argc != 3 + first_only + timed)
        errx(2, "usage: count [-1 | -l] METRIC SPEC");
    const char *name = argv[argc - 2], *spec = argv[argc - 1];
    check(pmNewContext(PM_CONTEXT_HOST, "unix:"), "pmcd");
    check(pmLookupName(1, &name, &pmid), name);
    if (first_only)
        time_first_record(pmid, spec);
    else
        count_until_stopped(pmid, spec, timed);
    return 0;
}
