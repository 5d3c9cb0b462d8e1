/* client - one PMAPI context, driven by its arguments or else by lines of standard input.
 *
 *   store METRIC TEXT   prints "ok" once the store has been applied
 *   get METRIC          prints the value
 *   take METRIC...      prints the records of one fetch
 *   drain METRIC        prints the records of all that has happened so far
 *
 * A failure prints "error: " and PCP's words.  The reply to a line ends with a line ".".
 * A record is "PROBE NAME=VALUE..." or "missed COUNT".  A parameter that has no name, or not the
 * type of its descriptor, is fatal.
 *
 * With -n COUNT there are that many contexts, which obey each command in turn.  With -r COUNT the
 * arguments are obeyed that many times, by new contexts each time. */
#include <err.h>
#include <grp.h>
#include <inttypes.h>
#include <pcp/event.h>
#include <uthash.h>

struct parameter {
    pmID pmid;
    pmDesc desc;
    char *name;
    UT_hash_handle hh;
};

static struct parameter *parameters;

static const char *name_of(const struct pmev_param *param)
{
    struct parameter *known;

    HASH_FIND_INT(parameters, &param->pmid, known);
    if (!known) {
        known = calloc(1, sizeof(*known));
        if (!known || pmNameID(param->pmid, &known->name) < 0 ||
            pmLookupDesc(param->pmid, &known->desc) < 0)
            errx(1, "parameter %s has no name or no descriptor", pmIDStr(param->pmid));
        known->pmid = param->pmid;
        HASH_ADD_INT(parameters, pmid, known);
    }
    if (known->desc.type != param->type)
        errx(1, "%s came as a %s", known->name, pmTypeStr(param->type));
    return strrchr(known->name, '.') + 1;
}

static void print_value(int type, pmAtomValue atom)
{
    char text[64];

    fputs(pmAtomStr_r(&atom, type, text, sizeof(text)), stdout);
}

static void print_param(const struct pmev_param *param, bool first)
{
    const char *name = name_of(param);

    if (!first)
        printf(" %s=", name);
    if (param->type == PM_TYPE_STRING)
        fwrite(param->data, 1, param->size, stdout);
    else if (param->type == PM_TYPE_AGGREGATE)
        printf("(%" PRIu32 ")", param->size);
    else
        print_value(param->type, param->atom);
}

static int print_records(const pmValueSet *values)
{
    struct pmev_cursor cursor;
    struct pmev_record record;
    struct pmev_param param;
    int code = pmev_cursor_init(&cursor, values, 0);

    while (code >= 0 && (code = pmev_cursor_record(&cursor, &record)) > 0) {
        if (record.flags == PM_EVENT_FLAG_MISSED)
            printf("missed %" PRIu32, record.missed);
        for (bool first = true; pmev_cursor_param(&cursor, &param) > 0; first = false)
            print_param(&param, first);
        putchar('\n');
    }
    return code;
}

/* On success the caller frees *result. */
static int fetch(const char *metric, pmResult **result)
{
    pmID pmid;
    int code = pmLookupName(1, &metric, &pmid);

    if (code < 0 || (code = pmFetch(1, &pmid, result)) < 0 ||
        (code = (*result)->vset[0]->numval) > 0)
        return code;
    pmFreeResult(*result);
    return code < 0 ? code : PM_ERR_VALUE;
}

static int fetch_as(const char *metric, int type, pmAtomValue *atom)
{
    pmResult *result;
    int code = fetch(metric, &result);

    if (code < 0)
        return code;
    const pmValueSet *values = result->vset[0];
    code = pmExtractValue(values->valfmt, values->vlist, type, atom, type);
    pmFreeResult(result);
    return code;
}

static int get(const char *metric, const char *unused)
{
    pmAtomValue atom;
    pmDesc desc;
    pmID pmid;
    int code = pmLookupName(1, &metric, &pmid);

    if (code < 0 || (code = pmLookupDesc(pmid, &desc)) < 0 ||
        (code = fetch_as(metric, desc.type, &atom)) < 0)
        return code;
    if (desc.type == PM_TYPE_STRING) {
        fputs(atom.cp, stdout);
        free(atom.cp);
    } else {
        print_value(desc.type, atom);
    }
    return putchar('\n');
}

static int take(const char *metric, const char *others)
{
    enum { MOST = 8 };
    char *copy = strdup(others ? others : "");
    const char *names[MOST] = { metric };
    pmID pmids[MOST];
    pmResult *result = NULL;
    int count = 1;

    while (count < MOST && (names[count] = strtok(count == 1 ? copy : NULL, " ")))
        count++;
    int code = pmLookupName(count, names, pmids);
    if (code >= 0)
        code = pmFetch(count, pmids, &result);
    for (int i = 0; i < count && code >= 0; i++)
        if ((code = result->vset[i]->numval) >= 0)
            code = print_records(result->vset[i]);
    if (result)
        pmFreeResult(result);
    free(copy);
    return code;
}

static int settle(void)
{
    pmAtomValue pending;
    int code;

    while ((code = fetch_as("trace.client.pending", PM_TYPE_U32, &pending)) >= 0 && pending.ul)
        usleep(2000);
    return code;
}

static int drain(const char *metric, const char *unused)
{
    struct timespec now;
    pmAtomValue horizon = { 0 };
    int code = take(metric, NULL);

    if (code >= 0)
        code = settle();
    clock_gettime(CLOCK_REALTIME, &now);
    while (code >= 0 && horizon.ull < now.tv_sec * 1000000000ULL + now.tv_nsec) {
        usleep(1000);
        code = fetch_as("trace.client.horizon", PM_TYPE_U64, &horizon);
    }
    for (pmAtomValue held = { .ull = 1 }; code >= 0 && held.ull;)
        if ((code = take(metric, NULL)) >= 0)
            code = fetch_as("trace.client.held", PM_TYPE_U64, &held);
    return code;
}

static int store(const char *metric, const char *text)
{
    size_t size = PM_VAL_HDR_SIZE + strlen(text) + 1;
    pmValueBlock *block = calloc(1, size + sizeof(*block));
    pmValueSet values = { 0, 1, PM_VAL_SPTR, { { PM_IN_NULL, { .pval = block } } } };
    int code = block ? pmLookupName(1, &metric, &values.pmid) : -ENOMEM;

    if (code >= 0) {
        pmAtomValue pending;
        fetch_as("trace.client.pending", PM_TYPE_U32, &pending); /* says that we will wait */
        block->vtype = PM_TYPE_STRING;
        block->vlen = (unsigned)size;
        memcpy((char *)block + PM_VAL_HDR_SIZE, text, size - PM_VAL_HDR_SIZE);
        code = pmStore(&(pmResult){ .numpmid = 1, .vset = { &values } });
    }
    free(block);
    return code < 0 || (code = settle()) < 0 ? code : puts("ok");
}

static void obey(char *line)
{
    static const struct {
        const char *verb;
        int (*run)(const char *metric, const char *text);
    } commands[] = { { "store", store }, { "get", get }, { "take", take }, { "drain", drain } };
    const char *verb = strsep(&line, " ");
    const char *metric = strsep(&line, " ");

    for (size_t i = 0; metric && i < sizeof(commands) / sizeof(commands[0]); i++) {
        if (strcmp(verb, commands[i].verb) == 0) {
            int code = commands[i].run(metric, line ? line : "");
            if (code < 0)
                printf("error: %s\n", pmErrStr(code));
            return;
        }
    }
    errx(2, "cannot %s %s", verb, metric ? metric : "without a metric");
}

/* With a group of the same number, and no other. */
static void become(const char *number)
{
    unsigned id = (unsigned)strtoul(number, NULL, 10);

    if (setgroups(0, NULL) < 0 || setgid(id) < 0 || setuid(id) < 0)
        err(1, "cannot become user %u", id);
}

struct crowd {
    const char *host;
    int *contexts;
    size_t count;
};

static void arrive(struct crowd *crowd)
{
    for (size_t i = 0; i < crowd->count; i++)
        if ((crowd->contexts[i] = pmNewContext(PM_CONTEXT_HOST, crowd->host)) < 0)
            errx(1, "%s: %s", crowd->host, pmErrStr(crowd->contexts[i]));
}

static void all_obey(const struct crowd *crowd, const char *line)
{
    for (size_t i = 0; i < crowd->count; i++) {
        char *copy = strdup(line);

        pmUseContext(crowd->contexts[i]);
        obey(copy);
        free(copy);
    }
}

int main(int argc, char **argv)
{
    struct crowd crowd = { .host = "unix:", .count = 1 };
    unsigned long rounds = 1;
    char *line = NULL;
    size_t size;

    for (int option; (option = getopt(argc, argv, "h:n:r:u:")) != -1;) {
        if (option == 'h')
            crowd.host = optarg;
        else if (option == 'n')
            crowd.count = strtoul(optarg, NULL, 10);
        else if (option == 'r')
            rounds = strtoul(optarg, NULL, 10);
        else if (option == 'u')
            become(optarg);
        else
            errx(2, "usage: client [-h HOST] [-n COUNT] [-r COUNT] [-u UID] [COMMAND...]");
    }
    if (!(crowd.contexts = calloc(crowd.count, sizeof(int))))
        err(1, "%zu contexts", crowd.count);
    while (rounds--) {
        arrive(&crowd);
        for (int i = optind; i < argc; i++)
            all_obey(&crowd, argv[i]);
        while (optind == argc && getline(&line, &size, stdin) > 0) {
            all_obey(&crowd, strtok(line, "\n"));
            puts(".");
            fflush(stdout);
        }
        for (size_t i = 0; i < crowd.count; i++)
            pmDestroyContext(crowd.contexts[i]);
    }
    free(crowd.contexts);
    free(line);
    return 0;
}
