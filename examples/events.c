/* Prints the first COUNT events of a spec, read in place with the cursor.
 *
 *     cc -o events events.c $(pkg-config --cflags --libs libpcp_event)
 *     ./events 10 'sched:sched_process_exec; set dense=1'
 *
 * The cursor reads the ordinary form and the dense one alike.  See pcp_event(3), pmev_dense(3). */
#include <pcp/event.h>

static int check(int code, const char *what)
{
    if (code < 0) {
        fprintf(stderr, "events: %s: %s\n", what, pmErrStr(code));
        exit(1);
    }
    return code;
}

static void subscribe(pmID events, const char *spec)
{
    size_t length = strlen(spec) + 1;
    pmValueBlock *text = malloc(sizeof(*text) + length);

    check(text ? 0 : -ENOMEM, "the spec");
    text->vtype = PM_TYPE_STRING;
    text->vlen = PM_VAL_HDR_SIZE + length;
    memcpy((char *)text + PM_VAL_HDR_SIZE, spec, length);
    pmValueSet values = { events, 1, PM_VAL_SPTR, { { PM_IN_NULL, { .pval = text } } } };
    check(pmStore(&(pmResult){ .numpmid = 1, .vset = { &values } }), "the spec");
    free(text);
}

static void print_param(const struct pmev_param *param)
{
    char *name, number[32];

    /* This asks pmcd each time; a busy client would remember each PMID's name. */
    check(pmNameID(param->pmid, &name), "a parameter's name");
    printf(" %s=", strrchr(name, '.') + 1);
    free(name);
    if (param->type != PM_TYPE_STRING && param->type != PM_TYPE_AGGREGATE) {
        fputs(pmAtomStr_r(&param->atom, param->type, number, sizeof(number)), stdout);
        return;
    }
    /* Traced programs choose these bytes, so keep them from the terminal. */
    for (uint32_t i = 0; i < param->size; i++) {
        unsigned char byte = param->data[i];
        printf(byte >= ' ' && byte <= '~' ? "%c" : "\\x%02x", byte);
    }
}

/* Returns how many more records are wanted. */
static long print_batch(const pmValueSet *values, long wanted)
{
    struct pmev_cursor cursor;
    struct pmev_record record;
    struct pmev_param param;

    check(values->numval, "trace.events");
    check(pmev_cursor_init(&cursor, values, 0), "the batch");
    for (; wanted > 0 && check(pmev_cursor_record(&cursor, &record), "a record"); wanted--) {
        printf("%lld.%09u", (long long)record.sec, record.nsec);
        if (record.flags == PM_EVENT_FLAG_MISSED)
            printf(" missed %u", record.missed);
        while (check(pmev_cursor_param(&cursor, &param), "a parameter"))
            print_param(&param);
        putchar('\n');
    }
    return wanted;
}

int main(int argc, char **argv)
{
    const char *name = "trace.events";
    long wanted = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    pmResult *result;
    pmID events;

    check(wanted > 0 ? 0 : -EINVAL, "usage: events COUNT SPEC");
    check(pmNewContext(PM_CONTEXT_HOST, "unix:"), "pmcd");
    check(pmLookupName(1, &name, &events), name);
    subscribe(events, argv[2]);
    while (wanted > 0) {
        usleep(50000);
        check(pmFetch(1, &events, &result), name);
        wanted = print_batch(result->vset[0], wanted);
        pmFreeResult(result);
    }
    return 0;
}
