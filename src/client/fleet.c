#include "client/fleet.h"

#include "base/clock.h"
#include "client/host_worker.h"
#include "client/process/signals.h"
#include "client/report.h"
#include "schema/arrays.h"

#include <sys/param.h>
#include <utlist.h>

#define PAUSE (4 * CLOCK_MSEC)
/* The silence after which a recalled host is given up. */
#define FAREWELL (2 * HOST_MERGE_PATIENCE)

struct member {
    struct host_worker host_worker;
    bool answered, marked; /* it has said how it began; it has sent no events since a mark */
    bool ended;
    uint64_t heard; /* on the monotonic clock */
    pmEventArray mark;
};

struct known_format {
    struct known_format *next;
    char text[]; /* as in LETTER_FORMAT */
};

struct fleet {
    struct host_merge *merge;
    struct known_format *formats;
    uint64_t recalled; /* on the monotonic clock; 0 until then */
    uint64_t end_time; /* the same, on the wall clock */
    size_t count, failed;
    struct agent_halves halves;
    char *names[OPTIONS_HOSTS_MAX];
    struct member members[OPTIONS_HOSTS_MAX];
};

void fleet_close(struct fleet *fleet)
{
    if (!fleet)
        return;
    for (size_t i = 0; i < fleet->count; i++) {
        host_worker_end(&fleet->members[i].host_worker);
        free(fleet->names[i]);
    }
    for (struct known_format *format = fleet->formats, *next; format; format = next) {
        next = format->next;
        free(format);
    }
    host_merge_free(fleet->merge);
    free(fleet);
}

static int name_hosts(struct fleet *fleet, const struct options *options, struct why *why)
{
    for (int i = 0; i < options->nhosts; i++) {
        char name[AGENT_NAME_SIZE];

        agent_name_host(options->hosts[i], name);
        for (size_t j = 0; j < fleet->count; j++)
            if (strcasecmp(name, fleet->names[j]) == 0)
                return why_set(why, -EINVAL, "-h names %s twice", name);
        if (!(fleet->names[fleet->count++] = strdup(name)))
            return why_no_memory(why);
    }
    return (fleet->merge = host_merge_new(fleet->names, fleet->count)) ? 0 : why_no_memory(why);
}

/* Gives the reason in the letter that a host has just sent. */
static int quote(const struct fleet *fleet, size_t host, struct why *why)
{
    const struct why *theirs = (const struct why *)fleet->members[host].host_worker.body;

    return why_set_at(why, -ECANCELED, theirs->at, "%s: %s", fleet->names[host], theirs->text);
}

static int await_answers(struct fleet *fleet, struct why *why)
{
    uint64_t deadline = UINT64_MAX;

    for (size_t left = fleet->count; left > 0 && clock_now(CLOCK_MONOTONIC) < deadline;) {
        usleep(PAUSE / 1000);
        for (size_t i = 0; i < fleet->count; i++) {
            struct member *member = &fleet->members[i];
            int code = member->answered ? 0 : host_worker_receive(&member->host_worker);

            if (code < 0)
                return why_set(why, code, "the process that follows %s has died", fleet->names[i]);
            if (code == 0)
                continue;
            member->answered = true;
            left--;
            if (member->host_worker.letter.kind == LETTER_FAILED)
                return quote(fleet, i, why);
            if (member->host_worker.letter.kind == LETTER_UNREACHABLE)
                report(0, "%s", ((const struct why *)member->host_worker.body)->text);
            else if (deadline == UINT64_MAX)
                deadline = clock_now(CLOCK_MONOTONIC) + HOST_MERGE_PATIENCE;
        }
    }
    return deadline < UINT64_MAX ? 0 : why_set(why, -EHOSTUNREACH, "no host can be reached");
}

int fleet_open(const struct options *options, struct request *request, struct fleet **out,
               struct why *why)
{
    if (request->has_objects)
        return why_set(why, -EINVAL, "objects are not merged from several hosts; give one -h");
    struct fleet *fleet = calloc(1, sizeof(*fleet));
    if (!fleet)
        return why_no_memory(why);
    request_add_partial(request);
    int code = name_hosts(fleet, options, why);
    for (int i = 0; i < options->nhosts && code >= 0; i++)
        code = host_worker_start(&fleet->members[i].host_worker, options->hosts[i], options,
                                 request, why);
    if (code < 0 || (code = await_answers(fleet, why)) < 0) {
        fleet_close(fleet);
        return code;
    }
    *out = fleet;
    return 0;
}

static const char *next_string(const char *text)
{
    return strchr(text, '\0') + 1;
}

static const char *find_format(const struct fleet *fleet, const char *probe)
{
    for (const struct known_format *format = fleet->formats; format; format = format->next)
        if (strcmp(format->text, probe) == 0)
            return next_string(format->text);
    return NULL;
}

static int keep_format(struct fleet *fleet, const struct host_worker *host_worker)
{
    if (find_format(fleet, host_worker->body))
        return 0;
    struct known_format *format = malloc(sizeof(*format) + host_worker->letter.size);
    if (!format)
        return -ENOMEM;
    memcpy(format->text, host_worker->body, host_worker->letter.size);
    LL_PREPEND(fleet->formats, format);
    return 0;
}

static int keep_metric(struct fleet *fleet, size_t host, const struct host_worker *host_worker)
{
    const char *summary = next_string(host_worker->body), *help = next_string(summary);

    return host_merge_describe(fleet->merge, host,
                               &(struct pmev_metric){ host_worker->body, host_worker->letter.desc,
                                                      *summary ? summary : NULL,
                                                      *help ? help : NULL });
}

static int mark(struct fleet *fleet, size_t host, uint64_t nsec)
{
    struct member *member = &fleet->members[host];

    if (member->marked)
        return 0;
    member->marked = true;
    return host_merge_give(
        fleet->merge, host,
        &(struct host_merge_fetch){ arrays_mark(&member->mark, nsec), 0, UINT64_MAX });
}

/* Ends a host that has not sent all that it had. */
static int give_up(struct fleet *fleet, size_t host)
{
    host_worker_end(&fleet->members[host].host_worker);
    return mark(fleet, host, clock_now(CLOCK_REALTIME));
}

static void add_halves(struct agent_halves *sum, const struct agent_halves *more)
{
    sum->incomplete += more->incomplete;
    sum->unpaired += more->unpaired;
    sum->open += more->open;
}

static int open_letter(struct fleet *fleet, size_t host)
{
    struct member *member = &fleet->members[host];
    struct host_worker *host_worker = &member->host_worker;
    const struct letter *letter = &host_worker->letter;
    struct why why;

    switch (letter->kind) {
    case LETTER_EVENTS:
        member->marked = false;
        return host_merge_give(fleet->merge, host,
                               &(struct host_merge_fetch){ (pmValueBlock *)host_worker->body,
                                                           letter->horizon, letter->limit });
    case LETTER_LOST:
        return mark(fleet, host, letter->horizon);
    case LETTER_METRIC:
        return keep_metric(fleet, host, host_worker);
    case LETTER_FORMAT:
        return keep_format(fleet, host_worker);
    case LETTER_UNREACHABLE:
        return report(0, "%s", ((const struct why *)host_worker->body)->text);
    case LETTER_FAILED:
        quote(fleet, host, &why);
        report(0, "%s", why.text);
        fleet->failed++;
        return give_up(fleet, host);
    case LETTER_FINISHED:
        add_halves(&fleet->halves, (const struct agent_halves *)host_worker->body);
        host_worker_end(host_worker);
        return 0;
    default:
        return 0;
    }
}

static int read_letters(struct fleet *fleet, size_t host, uint64_t now)
{
    struct member *member = &fleet->members[host];
    int code = 0;

    while (code >= 0 && member->host_worker.pid && host_merge_wants(fleet->merge, host)) {
        code = host_worker_receive(&member->host_worker);
        if (code == 0 && !(fleet->recalled && now > member->heard + FAREWELL))
            return 0;
        fleet->failed += code < 0;
        member->heard = now;
        code = code > 0 ? open_letter(fleet, host) : give_up(fleet, host);
    }
    member->ended = !member->host_worker.pid && host_merge_wants(fleet->merge, host);
    if (member->ended)
        host_merge_end(fleet->merge, host);
    return code;
}

int fleet_next(struct fleet *fleet, const pmValueSet **batch, struct why *why)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    int code = 0;

    for (size_t i = 0; i < fleet->count && code >= 0; i++)
        code = read_letters(fleet, i, now);
    if (code < 0 || (code = host_merge_take(fleet->merge, now, batch)) < 0)
        return why_set(why, code, "cannot merge the hosts' events: %s", pmErrStr(code));
    return code;
}

static void recall(struct fleet *fleet, uint64_t now)
{
    fleet->recalled = now;
    fleet->end_time = clock_now(CLOCK_REALTIME);
    for (struct member *member = fleet->members; member < fleet->members + fleet->count; member++) {
        member->heard = now;
        host_worker_recall(&member->host_worker);
    }
}

static bool have_all_ended(const struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->count; i++)
        if (!fleet->members[i].ended)
            return false;
    return true;
}

int fleet_follow(struct fleet *fleet, const struct options *options, struct follow_sink *sink,
                 struct why *why)
{
    uint64_t began = clock_now(CLOCK_MONOTONIC);
    int code = 0, end = FOLLOW_FINISHED, signals = 0;

    while (code == 0 && !have_all_ended(fleet)) {
        const pmValueSet *batch = NULL;
        int taken = fleet_next(fleet, &batch, why);

        code = taken < 0 ? taken : sink->take(sink, batch, why);
        signals_wait(-1, taken ? 0 : PAUSE);
        uint64_t now = clock_now(CLOCK_MONOTONIC);
        bool expired = options->duration && now - began >= options->duration;
        if (!fleet->recalled && (expired || signals_count() > 0)) {
            end = expired ? FOLLOW_LIMITED : FOLLOW_FINISHED;
            signals = signals_count();
            recall(fleet, now);
        } else if (signals_count() > signals && now - fleet->recalled > FOLLOW_HASTE) {
            return why_set(why, -ECANCELED, "interrupted before all the events were fetched");
        }
    }
    if (code >= 0 && fleet->failed)
        return why_set(why, -ECANCELED, "%zu of the %zu hosts failed", fleet->failed, fleet->count);
    return code ? code : end;
}

uint64_t fleet_end_time(const struct fleet *fleet)
{
    return fleet->end_time;
}

struct agent_halves fleet_halves(const struct fleet *fleet)
{
    return fleet->halves;
}

size_t fleet_name_width(const struct fleet *fleet)
{
    size_t width = 0;

    for (size_t i = 0; i < fleet->count; i++)
        width = MAX(width, strlen(fleet->names[i]));
    return width;
}

const struct host_merge *fleet_merge(const struct fleet *fleet)
{
    return fleet->merge;
}

static char *format_text(void *fleet, const char *probe)
{
    const char *text = find_format(fleet, probe);

    return text ? strdup(text) : NULL;
}

static char *metric_name(void *fleet, pmID pmid)
{
    const struct pmev_metric *metric = host_merge_metric(fleet_merge(fleet), pmid);

    return metric ? strdup(metric->name) : NULL;
}

struct glossary fleet_glossary(struct fleet *fleet)
{
    return (struct glossary){ fleet, metric_name, .format_text = format_text };
}
