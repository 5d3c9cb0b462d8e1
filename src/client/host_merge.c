#include "client/host_merge.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/hashes.h"
#include "engine/stats/summary_records.h"
#include "schema/names.h"
#include "schema/shapes.h"

#include <errno.h>
#include <sys/param.h>

#define BATCH_BYTES (100 << 10)
#define ROOM (4 << 20) /* for a record that is larger than a batch, too */
/* A longer time between takes is the caller's doing, and no host's. */
#define STEP_MAX (100 * CLOCK_MSEC)

/* A host that is returning is waited for again, but may still have events that are late. */
enum standing { IN_STEP, AWAY, RETURNING, ENDING, ENDED };

struct parameter {
    struct pmev_metric metric;
    UT_hash_handle hh;
};

struct alias {
    pmID theirs, ours;
    UT_hash_handle hh;
};

struct host {
    struct pmev_param name;
    enum standing standing;
    bool heard; /* since it went away */
    struct alias *aliases;
    struct host_merge_fetch fetch;
    struct pmev_cursor cursor;
    bool has_head, has_tables, has_periods;
    uint64_t reached; /* the time of the head or, with none, before which nothing is to come */
    uint64_t waited;  /* by the head */
    struct shaped head;
};

struct host_merge {
    struct parameter *parameters;
    struct shapes shapes;
    pmID state;
    uint64_t latest, last_take;
    struct pmev_packer packer;
    void *buffer;
    pmValueSet batch;
    size_t count;
    struct host hosts[];
};

static void parameter_free(struct parameter *parameter)
{
    free((char *)parameter->metric.name);
    free((char *)parameter->metric.summary);
    free((char *)parameter->metric.help);
    free(parameter);
}

const struct pmev_metric *host_merge_metric(const struct host_merge *merge, pmID pmid)
{
    struct parameter *parameter;

    HASH_FIND(hh, merge->parameters, &pmid, sizeof(pmid), parameter);
    return parameter ? &parameter->metric : NULL;
}

/* A name keeps the PMID that it comes with, unless that is another's.  PM_ID_NULL: no memory. */
static pmID intern(struct host_merge *merge, const struct pmev_metric *metric)
{
    struct parameter *parameter;
    pmDesc desc = metric->desc;

    for (parameter = merge->parameters; parameter; parameter = parameter->hh.next)
        if (strcmp(parameter->metric.name, metric->name) == 0)
            return parameter->metric.desc.pmid;
    for (unsigned attempt = 0; desc.pmid == PM_ID_NULL || host_merge_metric(merge, desc.pmid);)
        desc.pmid = names_pmid(NAMES_DOMAIN, metric->name, attempt++);
    if (!(parameter = calloc(1, sizeof(*parameter))))
        return PM_ID_NULL;
    parameter->metric = (struct pmev_metric){ strdup(metric->name), desc,
                                              metric->summary ? strdup(metric->summary) : NULL,
                                              metric->help ? strdup(metric->help) : NULL };
    if (!parameter->metric.name) {
        parameter_free(parameter);
        return PM_ID_NULL;
    }
    HASH_ADD(hh, merge->parameters, metric.desc.pmid, sizeof(pmID), parameter);
    return desc.pmid;
}

static pmID intern_string(struct host_merge *merge, const char *name, const char *summary)
{
    pmDesc desc = { PM_ID_NULL, PM_TYPE_STRING, PM_INDOM_NULL, PM_SEM_INSTANT, { 0 } };

    return intern(merge, &(struct pmev_metric){ name, desc, summary, NULL });
}

static struct pmev_param string_param(pmID pmid, const char *text)
{
    return (struct pmev_param){ pmid, PM_TYPE_STRING, .data = text,
                                .size = (uint32_t)strlen(text) };
}

struct host_merge *host_merge_new(char *const *names, size_t count)
{
    struct host_merge *merge = calloc(1, sizeof(*merge) + count * sizeof(struct host));

    if (!merge)
        return NULL;
    bool whole = (merge->buffer = malloc(ROOM));
    for (int i = 0; i < PMEV_COMMONS; i++)
        whole &= (merge->shapes.common[i] = intern(merge, shapes_common(i))) != PM_ID_NULL;
    pmID host = intern_string(merge, NAMES_HOST, "the host that an event happened on");
    merge->state = intern_string(merge, NAMES_FIELD "common.state",
                                 "a host is behind, is back, or has the gap that follows");
    for (merge->count = 0; merge->count < count; merge->count++)
        merge->hosts[merge->count].name = string_param(host, names[merge->count]);
    if (whole && host != PM_ID_NULL && merge->state != PM_ID_NULL)
        return merge;
    host_merge_free(merge);
    return NULL;
}

void host_merge_free(struct host_merge *merge)
{
    if (!merge)
        return;
    for (size_t i = 0; i < merge->count; i++)
        HASH_RELEASE(merge->hosts[i].aliases, free);
    HASH_RELEASE(merge->parameters, parameter_free);
    shapes_clear(&merge->shapes, NULL);
    free(merge->buffer);
    free(merge);
}

static struct alias *find_alias(const struct host *host, pmID theirs)
{
    struct alias *alias;

    HASH_FIND(hh, host->aliases, &theirs, sizeof(theirs), alias);
    return alias;
}

int host_merge_describe(struct host_merge *merge, size_t host, const struct pmev_metric *metric)
{
    struct alias *alias = find_alias(&merge->hosts[host], metric->desc.pmid);

    if (!alias) {
        if (!(alias = calloc(1, sizeof(*alias))))
            return -ENOMEM;
        alias->theirs = metric->desc.pmid;
        HASH_ADD(hh, merge->hosts[host].aliases, theirs, sizeof(pmID), alias);
    }
    alias->ours = intern(merge, metric);
    return alias->ours == PM_ID_NULL ? -ENOMEM : 0;
}

/* A span is told when it ends, and its END follows its START. */
static uint64_t time_of_head(const struct host *host)
{
    struct pmev_cursor ahead = host->cursor;
    struct pmev_record end;

    if (host->head.shape && host->head.shape->kind == RECORD_SPAN &&
        pmev_cursor_record(&ahead, &end) > 0)
        return arrays_time(&end);
    return host->head.nsec;
}

static bool begins_period(const struct shaped *record)
{
    return record->shape && strcmp(record->shape->probe, SUMMARY_HEAD_PROBE) == 0 &&
           record->count > SUMMARY_START && record->fields[SUMMARY_START].atom.ull;
}

static int advance(struct host_merge *merge, struct host *host)
{
    int code = shapes_read(&merge->shapes, &host->cursor, NULL, &host->head);
    uint64_t time = code > 0 ? time_of_head(host) : host->fetch.horizon;

    /* The last copy of a table is made after the limit, and the rows of a list are events. */
    host->has_tables |= code > 0 && host->head.shape && host->head.shape->kind == RECORD_ROW;
    host->has_periods |= code > 0 && host->has_tables && begins_period(&host->head);
    host->has_head =
        code > 0 && (time <= host->fetch.limit || !host->head.shape || host->has_tables);
    if (!host->has_head || host->head.shape || host->head.head.missed)
        host->reached = time;
    host->waited = 0;
    return MIN(code, 0);
}

bool host_merge_wants(const struct host_merge *merge, size_t host)
{
    return !merge->hosts[host].has_head;
}

int host_merge_give(struct host_merge *merge, size_t index, const struct host_merge_fetch *fetch)
{
    pmValueSet values = arrays_set(fetch->events);
    struct host *host = &merge->hosts[index];
    int code = pmev_cursor_init(&host->cursor, &values, 0);

    host->fetch = *fetch;
    host->heard = true;
    return code < 0 ? code : advance(merge, host);
}

void host_merge_end(struct host_merge *merge, size_t host)
{
    if (merge->hosts[host].standing != ENDED)
        merge->hosts[host].standing = merge->hosts[host].has_periods ? ENDING : ENDED;
}

static void put_note(struct host_merge *merge, const struct host *host, uint64_t nsec,
                     const char *state)
{
    const pmID *common = merge->shapes.common;
    const struct pmev_param params[] = {
        string_param(common[PMEV_PROBE], RECORD_HOST_NOTE),
        { common[PMEV_TIME], PM_TYPE_U64, .atom.ull = nsec },
        { common[PMEV_CPU], PM_TYPE_32, .atom.l = -1 },
        { common[PMEV_PID], PM_TYPE_32, .atom.l = -1 },
        { common[PMEV_TID], PM_TYPE_32, .atom.l = -1 },
        string_param(common[PMEV_COMM], ""),
        string_param(merge->state, state),
        host->name,
    };

    pmev_packer_record(&merge->packer, nsec, PM_EVENT_FLAG_POINT);
    for (size_t i = 0; i < ARRAY_COUNT(params); i++)
        pmev_packer_param(&merge->packer, &params[i]);
}

static void send_away(struct host *host)
{
    host->standing = AWAY;
    host->heard = false;
}

static int put_head(struct host_merge *merge, struct host *host)
{
    struct shaped *head = &host->head;

    if (!head->shape) {
        head->nsec = MAX(head->nsec, merge->latest);
        put_note(merge, host, head->nsec, RECORD_HOST_GAP);
        if (head->head.missed == 0)
            send_away(host);
        return shapes_pack(head, &merge->packer);
    }
    for (size_t i = 0; i < head->count; i++) {
        const struct alias *alias = find_alias(host, head->fields[i].pmid);
        if (!alias)
            return PM_ERR_PMID;
        head->fields[i].pmid = alias->ours;
    }
    merge->latest = MAX(merge->latest, host->reached);
    int code = shapes_pack(head, &merge->packer);
    return code < 0 || shapes_is_span_end(head) ? code
                                                : pmev_packer_param(&merge->packer, &host->name);
}

static int put_event(struct host_merge *merge, struct host *host)
{
    int code;

    do
        if ((code = put_head(merge, host)) < 0 || (code = advance(merge, host)) < 0)
            return code;
    while (host->has_head && shapes_is_span_end(&host->head));
    return 0;
}

static void welcome_back(struct host_merge *merge, struct host *host)
{
    if (host->standing == AWAY && host->heard && host->reached &&
        host->reached + HOST_MERGE_PATIENCE / 2 >= merge->latest)
        host->standing = RETURNING;
    if (host->standing == RETURNING && host->reached >= merge->latest) {
        host->standing = IN_STEP;
        put_note(merge, host, MAX(merge->latest, host_merge_horizon(merge)), "back");
    }
}

static struct host *find_earliest(struct host_merge *merge)
{
    struct host *earliest = NULL;

    for (struct host *host = merge->hosts; host < merge->hosts + merge->count; host++) {
        welcome_back(merge, host);
        if (host->standing == ENDING) {
            host->standing = ENDED;
            put_note(merge, host, merge->latest, RECORD_HOST_ENDED);
        }
        if (host->has_head && (!earliest || host->reached < earliest->reached))
            earliest = host;
    }
    return earliest;
}

static bool is_waited_for(const struct host *host)
{
    return host->standing == IN_STEP || host->standing == RETURNING;
}

static bool is_held_up(struct host_merge *merge, const struct host *earliest)
{
    for (struct host *host = merge->hosts; host < merge->hosts + merge->count; host++) {
        if (!is_waited_for(host) || host->reached >= earliest->reached)
            continue;
        if (earliest->waited < HOST_MERGE_PATIENCE)
            return true;
        if (host->standing == IN_STEP)
            put_note(merge, host, earliest->reached, "behind");
        send_away(host);
    }
    return false;
}

int host_merge_take(struct host_merge *merge, uint64_t now, const pmValueSet **batch)
{
    struct host *earliest;
    int taken = 0;

    pmev_packer_init(&merge->packer, merge->buffer, ROOM);
    while ((earliest = find_earliest(merge)) && !is_held_up(merge, earliest) &&
           pmev_packer_finish(&merge->packer)->vlen < BATCH_BYTES) {
        int code = put_event(merge, earliest);
        if (code < 0)
            return code;
        taken++;
        if (!earliest->has_head) /* its next fetch may be here already */
            break;
    }
    if (earliest && taken == 0)
        earliest->waited += MIN(now - merge->last_take, STEP_MAX);
    merge->last_take = now;
    merge->batch = arrays_set(pmev_packer_finish(&merge->packer));
    *batch = &merge->batch;
    return taken;
}

uint64_t host_merge_horizon(const struct host_merge *merge)
{
    uint64_t horizon = UINT64_MAX;

    for (const struct host *host = merge->hosts; host < merge->hosts + merge->count; host++)
        if (is_waited_for(host))
            horizon = MIN(horizon, host->reached);
    return horizon == UINT64_MAX ? 0 : horizon;
}
