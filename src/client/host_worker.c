#include "client/host_worker.h"

#include "client/follow.h"
#include "client/probe_list.h"
#include "client/process/process.h"
#include "client/process/signals.h"
#include "schema/names.h"
#include "schema/shapes.h"

#include <fcntl.h>
#include <pcp/event_archive.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#define PIPE (STDERR_FILENO + 1)
#define PIPE_BYTES (1 << 20)
#define PARTS_MAX 3

/* A shape's user is set once it has been described. */
struct round {
    struct shapes shapes;
    struct shaped record;
    size_t end_params; /* the most that an END record has had */
};

/* No signal interrupts the write, and if it fails there is nobody to tell. */
static void post(struct letter letter, const struct iovec *body, int count)
{
    struct iovec parts[1 + PARTS_MAX] = { { &letter, sizeof(letter) } };

    for (int i = 0; i < count; i++) {
        parts[1 + i] = body[i];
        letter.size += (uint32_t)body[i].iov_len;
    }
    for (int i = 0; i <= count; i++) {
        for (size_t done = 0; done < parts[i].iov_len;) {
            ssize_t size = write(PIPE, (char *)parts[i].iov_base + done, parts[i].iov_len - done);
            if (size < 0)
                _exit(EXIT_FAILURE);
            done += (size_t)size;
        }
    }
}

static struct iovec string(char *text)
{
    return (struct iovec){ text ? text : "", text ? strlen(text) + 1 : 1 };
}

static int post_metric(pmID pmid, struct why *why)
{
    struct pmev_metric metric;
    int code = agent_describe(pmid, &metric, why);

    if (code >= 0)
        post((struct letter){ LETTER_METRIC, .desc = metric.desc },
             (struct iovec[]){ string((char *)metric.name), string((char *)metric.summary),
                               string((char *)metric.help) },
             3);
    agent_forget(&metric);
    return code;
}

static int post_shape(struct round *round, struct why *why)
{
    const struct shaped *record = &round->record;
    bool is_end = shapes_is_span_end(record);
    int code = 0;

    if (!record->shape || (is_end ? record->count <= round->end_params : !!record->shape->user))
        return 0;
    for (size_t i = 0; i < record->count && code >= 0; i++)
        code = post_metric(record->fields[i].pmid, why);
    if (code < 0)
        return code;
    if (is_end) {
        round->end_params = record->count;
        return 0;
    }
    char *format = probe_list_format_text(record->shape->probe);
    if (format)
        post((struct letter){ .kind = LETTER_FORMAT },
             (struct iovec[]){ string((char *)record->shape->probe), string(format) }, 2);
    free(format);
    record->shape->user = round;
    return 0;
}

static int take(struct follow_sink *sink, const pmValueSet *events, struct why *why)
{
    struct round *round = sink->context;
    struct pmev_cursor cursor;
    uint64_t last = 0;
    bool has_rows = false;
    int code = pmev_cursor_init(&cursor, events, 0);

    while (code >= 0 && (code = shapes_read(&round->shapes, &cursor, NULL, &round->record)) > 0) {
        if ((code = post_shape(round, why)) < 0)
            return code;
        last = round->record.shape ? round->record.nsec : last;
        has_rows |= round->record.shape && round->record.shape->kind == RECORD_ROW;
        sink->events++;
    }
    if (code < 0)
        return why_set(why, code, "cannot read the agent's events: %s", pmErrStr(code));
    pmValueBlock *array = events->vlist[0].value.pval;
    post(
        (struct letter){
            LETTER_EVENTS, 0, sink->horizon ? sink->horizon : last, sink->time_limit, { 0 } },
        &(struct iovec){ array, array->vlen }, 1);
    /* A table has the time of its fetch, though earlier events may have yet to be counted in it. */
    return last > sink->time_limit && !has_rows ? FOLLOW_LIMITED : 0;
}

/* The agent that comes back may have other PMIDs. */
static int interrupt(struct follow_sink *sink, uint64_t nsec, struct why *why)
{
    struct round *round = sink->context;

    (void)why;
    shapes_clear(&round->shapes, NULL);
    round->end_params = 0;
    post((struct letter){ LETTER_LOST, .horizon = nsec }, NULL, 0);
    return 0;
}

static void post_outcome(enum letter_kind kind, struct why *why)
{
    post((struct letter){ .kind = kind }, &(struct iovec){ why, sizeof(*why) }, why != NULL);
}

static void run(const char *host, const struct options *options, const struct request *request)
{
    struct round round = { 0 };
    struct follow_sink sink = { &round, take, 0, UINT64_MAX, .interrupt = interrupt };
    struct agent agent;
    struct why why;

    for (int i = 0; i < PMEV_COMMONS; i++)
        round.shapes.common[i] = shapes_common(i)->desc.pmid;
    int code = agent_open(&agent, host, &why);
    if (code >= 0)
        code = request_store(request, &why);
    agent.request = request;
    if (agent_is_lost(code)) {
        agent_close(&agent);
        post_outcome(LETTER_UNREACHABLE, &why);
    } else if (code >= 0) {
        post_outcome(LETTER_SUBSCRIBED, NULL);
    }
    if (code >= 0 || agent_is_lost(code))
        code = follow_into(&agent, request->metric,
                           &(struct options){ .interval = options->output ? 0 : options->interval },
                           NULL, &sink, &why);
    if (code < 0) {
        post_outcome(LETTER_FAILED, &why);
        return;
    }
    struct agent_halves halves = { 0 };
    if (agent.connected)
        halves = agent_count_halves();
    post((struct letter){ .kind = LETTER_FINISHED }, &(struct iovec){ &halves, sizeof(halves) }, 1);
}

/* The terminal's signals are for the parent, which decides when to stop. */
static bool detach(pid_t parent, int pipe)
{
    signals_catch(NULL);
    signal(SIGINT, SIG_IGN);
    signal(SIGQUIT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent || dup2(pipe, PIPE) < 0)
        return false;
    closefrom(PIPE + 1);
    return true;
}

int host_worker_start(struct host_worker *host_worker, const char *host,
                      const struct options *options, const struct request *request, struct why *why)
{
    pid_t parent = getpid();
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return why_set(why, -errno, "cannot make a pipe: %s", strerror(errno));
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    pid_t pid = fork();
    if (pid == 0) {
        if (detach(parent, ends[1]))
            run(host, options, request);
        _exit(EXIT_SUCCESS);
    }
    int code = pid < 0 ? why_set(why, -errno, "cannot start a process: %s", strerror(errno)) : 0;
    close(ends[1]);
    if (code < 0)
        close(ends[0]);
    else
        *host_worker = (struct host_worker){ .pid = pid, .pipe = ends[0] };
    return code;
}

/* Reads towards the size bytes at to, which start at offset in the message.  Returns 1 if whole. */
static int receive_part(struct host_worker *host_worker, void *to, size_t offset, size_t size)
{
    while (host_worker->received < offset + size) {
        size_t done = host_worker->received - offset;
        ssize_t got = read(host_worker->pipe, (char *)to + done, size - done);
        if (got <= 0)
            return got < 0 && errno == EAGAIN ? 0 : -EPIPE;
        host_worker->received += (size_t)got;
    }
    return 1;
}

int host_worker_receive(struct host_worker *host_worker)
{
    struct letter *letter = &host_worker->letter;
    int code = receive_part(host_worker, letter, 0, sizeof(*letter));

    if (code <= 0)
        return code;
    char *body = realloc(host_worker->body, letter->size + 1);
    if (!body)
        return -EPIPE;
    host_worker->body = body;
    if ((code = receive_part(host_worker, body, sizeof(*letter), letter->size)) > 0)
        host_worker->received = 0;
    return code;
}

void host_worker_recall(const struct host_worker *host_worker)
{
    if (host_worker->pid)
        kill(host_worker->pid, SIGTERM);
}

void host_worker_end(struct host_worker *host_worker)
{
    if (!host_worker->pid)
        return;
    kill(host_worker->pid, SIGKILL);
    process_wait(host_worker->pid);
    close(host_worker->pipe);
    free(host_worker->body);
    *host_worker = (struct host_worker){ 0 };
}
