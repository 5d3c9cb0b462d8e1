/* json.c - an explanation as rows, one for each cause of each finding.  Those of the top level add
 * up to the whole time. */
#include "base/escape.h"
#include "client/explain/explain.h"

#include <inttypes.h>

static void put_member(const struct schedule *schedule, struct output *out, const char *name,
                       text_id id)
{
    const char *text = schedule_text(schedule, id);

    output_print(out, "%s\"%s\":", out->text[out->length - 1] == '{' ? "" : ",", name);
    output_commit(out,
                  escape_json(output_reserve(out, ESCAPE_ROOM(strlen(text))), text, strlen(text)));
}

static void put_rows(const struct explanation *explanation, const struct finding *parent,
                     const char *after, struct output *out);

static void put_functions(const struct schedule *schedule, const struct finding *running,
                          struct output *out)
{
    output_print(out, ",\"functions\":[");
    for (const struct finding *each = running->child; each; each = each->sibling) {
        output_print(out, "%s{", each == running->child ? "" : ",");
        put_member(schedule, out, "name", each->key.name);
        output_print(out, ",\"samples\":%" PRIu64 "}", each->nsec);
    }
    output_print(out, "]");
}

/* cause is NULL where the finding is not split by any. */
static void put_row(const struct explanation *explanation, const struct finding *finding,
                    const struct finding *cause, struct output *out)
{
    static const char *const states[] = { "running", "runnable", "throttled", "blocked",
                                          "unknown" };
    const struct schedule *schedule = explanation->split.schedule;
    uint64_t nsec = (cause ?: finding)->nsec;
    bool is_throttled = finding->key.state == SPLIT_THROTTLED;

    output_print(out, "{");
    put_member(schedule, out, "comm", finding->key.name);
    output_print(out, ",\"tid\":%d,\"state\":\"%s\",\"duration_ns\":%" PRIu64, finding->tid,
                 states[finding->key.state], nsec);
    put_member(schedule, out, "call", finding->key.call);
    put_member(schedule, out, "object", finding->key.object);
    put_member(schedule, out, "cause",
               cause ? cause->key.name : is_throttled * finding->key.object);
    if (cause && cause->tid)
        output_print(out, ",\"cause_tid\":%d", cause->tid);
    if (explanation->typical && finding->key.parent == &explanation->split.root)
        output_print(out, ",\"typical_ns\":%.0f",
                     (double)finding->typical * (double)nsec / (double)finding->nsec);
    if (finding->stack)
        put_member(schedule, out, "stack", finding->stack);
    if (finding->key.state == SPLIT_RUNNING)
        put_functions(schedule, finding, out);
    for (size_t i = 0; finding->key.is_lock && i < explanation->ndeadlocked; i++)
        if (explanation->deadlock[i]->tid == finding->tid)
            output_print(out, ",\"deadlock\":true");
    if (cause && cause->child) {
        output_print(out, ",\"meanwhile\":[");
        put_rows(explanation, cause, ",", out);
        out->text[out->length - 1] = ']';
    }
    output_print(out, "}");
}

static void put_rows(const struct explanation *explanation, const struct finding *parent,
                     const char *after, struct output *out)
{
    for (const struct finding *each = parent->child; each; each = each->sibling) {
        const struct finding *cause = each->key.state == SPLIT_RUNNING ? NULL : each->child;
        do {
            put_row(explanation, each, cause, out);
            output_print(out, "%s", after);
        } while (cause && (cause = cause->sibling));
    }
}

void explain_write_json(const struct explanation *explanation, struct output *out)
{
    put_rows(explanation, &explanation->split.root, "\n", out);
}
