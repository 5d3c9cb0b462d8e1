/* job_order.c - a range's events, searched and sorted. */
#include "base/array.h"
#include "web/details.h"
#include "web/jobs.h"

enum column { TIME, DURATION, EVENT, TASK, CPU, COLUMNS };

static const char *const column_names[COLUMNS] = { "time", "duration", "event", "task", "cpu" };

struct order {
    const struct timeline *timeline;
    enum column column;
    bool descends;
};

struct listed {
    struct spill spill;
    SPILL_ARRAY(uint32_t, ids);
    size_t count;
};

static int compare_numbers(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int compare_tasks(struct event_task a, struct event_task b)
{
    int order = memcmp(a.comm, b.comm, a.comm_size < b.comm_size ? a.comm_size : b.comm_size);

    return order ?: compare_numbers(a.comm_size, b.comm_size) ?: compare_numbers(a.tid, b.tid);
}

static int compare_column(const struct timeline *timeline, enum column column, uint32_t a,
                          uint32_t b)
{
    const struct events *events = &timeline->events;

    switch (column) {
    case DURATION:
        return compare_numbers((int64_t)events_duration(events, a),
                               (int64_t)events_duration(events, b));
    case EVENT:
        return strcmp(timeline_kind(timeline, a)->title, timeline_kind(timeline, b)->title);
    case TASK:
        return compare_tasks(events_task(events, a), events_task(events, b));
    case CPU:
        return compare_numbers(events_get(events, a)->cpu, events_get(events, b)->cpu);
    default:
        return compare_numbers((int64_t)events_get(events, a)->start,
                               (int64_t)events_get(events, b)->start)
                   ?: compare_numbers(a - events->first, b - events->first);
    }
}

static int compare(const void *left, const void *right, void *context)
{
    const struct order *order = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int result = compare_column(order->timeline, order->column, a, b);

    if (result == 0)
        return compare_column(order->timeline, TIME, a, b);
    return order->descends ? -result : result;
}

/* words has a NUL after each, and size bytes in all. */
static bool has_words(const char *text, const char *words, size_t size)
{
    for (const char *word = words; word < words + size; word += strlen(word) + 1)
        if (!strcasestr(text, word))
            return false;
    return true;
}

static bool is_wanted(const struct job_request *request, uint32_t id)
{
    const struct events *events = &request->trace->timeline.events;
    uint64_t duration = events_duration(events, id);

    return request->most == UINT64_MAX ||
           (events_is_span(events, id) && duration >= request->least && duration <= request->most);
}

static int gather(const struct job_request *request, const uint64_t *members, char *words,
                  struct listed *listed)
{
    struct timeline *timeline = &request->trace->timeline;
    size_t size = strlen(words);
    struct output text = { 0 };
    int code = 0;

    for (char *rest = words; rest;)
        strsep(&rest, " \t\r\n");
    for (uint64_t i = 0; code == 0 && excerpt_next_member(&timeline->events, members, &i); i++) {
        uint32_t id = timeline->events.first + (uint32_t)i;

        if (!is_wanted(request, id))
            continue;
        if (size)
            details_text(timeline, id, &text);
        if (size && !has_words(text.text, words, size))
            continue;
        code = spill_reserve(&listed->spill, &listed->ids_array, (listed->count + 1) * sizeof(id));
        if (code == 0)
            listed->ids[listed->count++] = id;
    }
    free(text.text);
    return code;
}

int job_order(struct job_request *request, struct output *out, struct why *why)
{
    struct order order = { &request->trace->timeline, TIME, *request->choice == '-' };
    struct listed listed = { .spill.limit = request->session->memory / 2 };

    (void)out;
    while (order.column < COLUMNS &&
           strcmp(request->choice + order.descends, column_names[order.column]) != 0)
        order.column++;
    if (order.column == COLUMNS)
        return why_set(why, -EINVAL, "choice must be time, duration, event, task or cpu");
    uint64_t *members = excerpt_members(&request->excerpt, false);
    char *words = strdup(request->text);
    int code = members && words ? 0 : why_no_memory(why);
    if (members && words && (code = gather(request, members, words, &listed)) < 0)
        why_set(why, code, "cannot keep the list in %.200s: %s", spill_folder(), strerror(-code));
    if (code == 0 && listed.count) {
        qsort_r(listed.ids, listed.count, sizeof(uint32_t), compare, &order);
        fwrite(listed.ids, sizeof(uint32_t), listed.count, request->result);
    }
    spill_free(&listed.spill, &listed.ids_array);
    free(words);
    free(members);
    return code;
}
