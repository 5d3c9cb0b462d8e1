/* text.c - an explanation for a person: what matters most, and then the rest. */
#include "base/escape.h"
#include "client/explain/explain.h"
#include "schema/frame.h"
#include "schema/record.h"

#include <inttypes.h>
#include <sys/param.h>

enum { LEAST_PERCENT = 2, MOST_FINDINGS = 6, MOST_CAUSES = 3, MOST_FRAMES = 4, MOST_LINKS = 3 };

struct writer {
    const struct schedule *schedule;
    struct output *out;
    uint64_t whole;
};

static void put_escaped(struct output *out, const char *text, size_t length)
{
    output_commit(out, escape_line(output_reserve(out, ESCAPE_ROOM(length)), text, length));
}

static void put_text(const struct writer *writer, const char *before, text_id id)
{
    const char *text = schedule_text(writer->schedule, id);

    if (id)
        output_print(writer->out, "%s", before);
    put_escaped(writer->out, text, strlen(text));
}

static void put_time(struct output *out, uint64_t nsec)
{
    char text[PUT_NUMBER_MAX];

    put_duration(text, (double)nsec);
    output_print(out, "%s", text);
}

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void put_task(const struct writer *writer, const char *before, const struct finding *finding)
{
    put_text(writer, before, finding->key.name);
    if (finding->tid && finding->key.name)
        output_print(writer->out, finding->is_mixed ? " (%d and others)" : " (%d)", finding->tid);
}

static void put_lock(const struct writer *writer, text_id call, text_id object)
{
    bool is_mutex = strcmp(schedule_text(writer->schedule, call), "futex") == 0;

    put_text(writer, is_mutex ? "the mutex at " : "a lock on ", object);
}

static void put_blocked(const struct writer *writer, const struct finding_key *key)
{
    const char *call = schedule_text(writer->schedule, key->call);

    if (key->is_lock && key->object) {
        output_print(writer->out, "waiting for ");
        put_lock(writer, key->call, key->object);
    } else if (strcmp(call, "page fault") == 0) {
        output_print(writer->out, "waiting for page faults");
    } else if (strcmp(call, "reclaim") == 0) {
        output_print(writer->out, "waiting to reclaim memory");
    } else if (!*call || strcmp(call, "stopped") == 0) {
        output_print(writer->out, "%s", *call ? call : "blocked");
    } else {
        put_text(writer, strstr(call, "sleep") ? "asleep in " : "in ", key->call);
        put_text(writer, strcmp(call, "futex") == 0 ? " at " : " of ", key->object);
    }
}

static void put_doing(const struct writer *writer, const struct finding *finding)
{
    static const char *const words[] = {
        [SPLIT_RUNNING] = "running",
        [SPLIT_RUNNABLE] = "waiting for a CPU",
        [SPLIT_THROTTLED] = "throttled",
        [SPLIT_BLOCKED] = "",
        [SPLIT_UNKNOWN] = "in a state that was not recorded",
    };

    output_print(writer->out, "%s", words[finding->key.state]);
    if (finding->key.state == SPLIT_BLOCKED)
        put_blocked(writer, &finding->key);
    if (finding->key.state == SPLIT_THROTTLED)
        put_text(writer, " by the CPU quota of ", finding->key.object);
}

static const char *link_of(const struct finding *finding)
{
    if (finding->key.state == SPLIT_RUNNING)
        return "in ";
    return finding->key.state == SPLIT_RUNNABLE || finding->key.is_lock ? "held by " : "ended by ";
}

/* That a timer ended it goes without saying. */
static bool is_plain_sleep(const struct writer *writer, const struct finding *finding)
{
    return strstr(schedule_text(writer->schedule, finding->key.call), "sleep") && finding->child &&
           !finding->child->tid;
}

static void put_chain(const struct writer *writer, const struct finding *finding)
{
    for (int links = 0; finding && links < MOST_LINKS; links++) {
        const struct finding *cause = finding->child;

        output_print(writer->out, "%s", links ? ", which was " : "");
        if (links && finding->key.name != finding->key.parent->key.name) {
            put_task(writer, "waiting for ", finding);
            output_print(writer->out, ", which was ");
        }
        put_doing(writer, finding);
        if (!cause || !cause->key.name || is_plain_sleep(writer, finding))
            break;
        output_print(writer->out, "%s", finding->key.state == SPLIT_RUNNING ? " " : ", ");
        put_task(writer, link_of(finding), cause);
        finding = cause->child;
    }
}

static void put_deadlock(const struct writer *writer, const struct explanation *explanation)
{
    output_print(writer->out, "Deadlock: ");
    for (size_t i = 0; i <= explanation->ndeadlocked; i++) {
        const struct thread *thread = explanation->deadlock[i % explanation->ndeadlocked];
        const struct wait *wait = schedule_open_wait(writer->schedule, thread);

        put_text(writer, i ? ", held by " : "", thread->comm);
        output_print(writer->out, " (%d)", thread->tid);
        if (i == explanation->ndeadlocked)
            break;
        output_print(writer->out, "%s waits for ", i ? ", which" : "");
        put_lock(writer, wait->call, wait->object);
    }
    output_print(writer->out, ".\n");
}

/* These two write all of the opening but its last finding, and return that. */
static const struct finding *open_threads(const struct writer *writer,
                                          const struct explanation *explanation)
{
    const struct finding *first = explanation->split.root.child, *busiest = first;
    uint64_t busy = writer->whole - explanation->idle;

    output_print(writer->out, "%zu thread%s", explanation->count,
                 explanation->count == 1 ? "" : "s");
    if (explanation->main)
        put_text(writer, " of ", explanation->main->comm);
    output_print(writer->out, " had ");
    put_time(writer->out, writer->whole);
    if (explanation->others)
        output_print(writer->out, ", leaving out %zu that stayed idle", explanation->others);
    while (busiest && explain_is_idle(writer->schedule, busiest))
        busiest = busiest->sibling;
    if (busiest == first || !busiest || percent(busy, writer->whole) < LEAST_PERCENT) {
        output_print(writer->out, ".\n%.0f%% ", percent(first->nsec, writer->whole));
        return first;
    }
    output_print(writer->out, ", and waited for work for %.0f%% of it.\nOf the rest, %.0f%% ",
                 percent(explanation->idle, writer->whole), percent(busiest->nsec, busy));
    return busiest;
}

static const struct finding *open_spans(const struct writer *writer,
                                        const struct explanation *explanation)
{
    const struct finding *first = explanation->split.root.child;
    size_t count = explanation->count;

    output_print(writer->out, "%zu %sspan%s took ", count, explanation->others ? "slow " : "",
                 count == 1 ? "" : "s");
    put_time(writer->out, writer->whole / count);
    output_print(writer->out, "%s", count == 1 ? "" : " on average");
    if (!explanation->others) {
        output_print(writer->out, ".\n%.0f%% ", percent(first->nsec, writer->whole));
        return first;
    }
    output_print(writer->out, ", against ");
    put_time(writer->out, explanation->typical / count);
    output_print(
        writer->out, " for %zu typical one%s.\nOf the difference, %.0f%% ", explanation->others,
        explanation->others == 1 ? "" : "s",
        MIN(percent(first->nsec - first->typical, writer->whole - explanation->typical), 100));
    return first;
}

static void put_opening(const struct writer *writer, const struct explanation *explanation)
{
    const struct finding *first = explanation->split.root.child;

    if (explanation->subject == EXPLAIN_THREADS) {
        first = open_threads(writer, explanation);
    } else if (explanation->subject == EXPLAIN_SPANS) {
        first = open_spans(writer, explanation);
    } else {
        put_text(writer, "", explanation->main->comm);
        output_print(writer->out, " took ");
        put_time(writer->out, writer->whole);
        output_print(writer->out, ".\n%.0f%% ", percent(first->nsec, writer->whole));
    }
    if (explanation->main && first->key.name != explanation->main->comm) {
        put_task(writer, "was ", first);
        output_print(writer->out, " ");
    }
    put_chain(writer, first);
    output_print(writer->out, ".\n");
}

static void put_share(const struct writer *writer, uint64_t nsec, int indent)
{
    char time[PUT_NUMBER_MAX];

    put_duration(time, (double)nsec);
    output_print(writer->out, "%4.0f%% %9s  %*s", percent(nsec, writer->whole), time, indent, "");
}

static void put_stack(const struct writer *writer, text_id id, int indent)
{
    const char *at = schedule_text(writer->schedule, id), *end = strchr(at, '\0');
    struct frame frame;
    int shown = 0;

    while (shown < MOST_FRAMES && frame_next(&at, end, &frame)) {
        if (frame.is_kernel || frame.is_mark || frame.function.start[0] == '0' ||
            record_probe_starts(frame.function.start, frame.function.length, "__libc_start") ||
            record_text_is(frame.function.start, frame.function.length, "_start"))
            continue;
        if (shown++)
            output_print(writer->out, " < ");
        else
            output_print(writer->out, "%*s  at ", indent + 17, "");
        put_escaped(writer->out, frame.function.start, frame.function.length);
    }
    output_print(writer->out, "%s", shown ? "\n" : "");
}

static bool is_minor(const struct writer *writer, uint64_t nsec)
{
    return percent(nsec, writer->whole) < LEAST_PERCENT;
}

static void put_findings(const struct writer *writer, const struct finding *parent, int indent);

static void put_causes(const struct writer *writer, const struct finding *finding, int indent)
{
    uint64_t samples = 0;
    int shown = 0;

    for (const struct finding *cause = finding->child; cause; cause = cause->sibling)
        samples += finding->key.state == SPLIT_RUNNING ? cause->nsec : 0;
    for (const struct finding *cause = finding->child; cause && shown++ < MOST_CAUSES;
         cause = cause->sibling) {
        uint64_t nsec = samples ? finding->nsec / samples * cause->nsec : cause->nsec;
        if (!cause->key.name || is_minor(writer, nsec) || is_plain_sleep(writer, finding))
            continue;
        put_share(writer, nsec, indent);
        put_task(writer, link_of(finding), cause);
        output_print(writer->out, "\n");
        put_findings(writer, cause, indent + 2);
    }
}

static void put_findings(const struct writer *writer, const struct finding *parent, int indent)
{
    uint64_t rest = 0;
    int shown = 0;

    for (const struct finding *each = parent->child; each; each = each->sibling) {
        if (is_minor(writer, each->nsec) || shown == (indent ? MOST_CAUSES : MOST_FINDINGS)) {
            rest += each->nsec;
            continue;
        }
        shown++;
        put_share(writer, each->nsec, indent);
        put_task(writer, "", each);
        output_print(writer->out, "%s", each->key.name ? " " : "");
        put_doing(writer, each);
        if (each->typical) {
            output_print(writer->out, "; typically ");
            put_time(writer->out, each->typical);
        }
        output_print(writer->out, "\n");
        put_stack(writer, each->stack, indent);
        put_causes(writer, each, indent + 2);
    }
    if (rest && indent == 0) {
        put_share(writer, rest, 0);
        output_print(writer->out, "all else\n");
    }
}

void explain_write_text(const struct explanation *explanation, struct output *out)
{
    const struct schedule *schedule = explanation->split.schedule;
    const struct writer writer = { schedule, out, explanation->split.root.nsec };

    if (explanation->ndeadlocked)
        put_deadlock(&writer, explanation);
    if (!explanation->split.root.child) {
        output_print(out, "No time passed.\n");
        return;
    }
    put_opening(&writer, explanation);
    output_print(out, "\n");
    put_findings(&writer, &explanation->split.root, 0);
    if (schedule->lacks_calls)
        output_print(
            out, "\nwait:* was not recorded, so calls, files, quotas and stacks are missing.\n");
    else if (schedule->omits.waits)
        output_print(
            out, "\nNot every wait is known to have been recorded, so some time may be unknown.\n");
    if (schedule->lacks_interrupts)
        output_print(out, "A task that an interrupt came upon may be named as a waker.\n");
    if (schedule->nsamples == 0)
        output_print(out, "%sThere are no samples from profile:, so no functions are named.\n",
                     schedule->lacks_calls || schedule->omits.waits ? "" : "\n");
}
