#include "web/open_spans.h"

#include "base/array.h"
#include "engine/stats/summary_records.h"

#include <sys/param.h>

bool open_spans_is_head(const struct shaped *record)
{
    const struct pmev_param *kind = &record->fields[SUMMARY_KIND];

    /* A list that has a value is of the top few by it. */
    return record->shape->kind == RECORD_ROW && record->count > SUMMARY_OMITTED &&
           strcmp(record->shape->probe, SUMMARY_HEAD_PROBE) == 0 && kind->type == PM_TYPE_STRING &&
           record_text_is(kind->data, kind->size, spec_summary_name(SPEC_LIST)) &&
           record->fields[SUMMARY_VALUE].size == 0;
}

static void list_clear(struct open_list *list)
{
    events_clear(&list->events);
    free(list->spans);
    *list = (struct open_list){ 0 };
}

static int compare_starts(const void *left, const void *right)
{
    const struct open_span *a = left, *b = right;

    return (a->period.from > b->period.from) - (a->period.from < b->period.from)
               ?: (a->id > b->id) - (a->id < b->id);
}

/* Returns how many there were. */
static size_t end_overtaken_runs(struct open_list *list, struct tracks *cpus)
{
    size_t ended = 0;

    for (size_t i = list->count; i-- > 0;) {
        struct open_span *span = &list->spans[i];
        struct track *cpu = span->is_run ? tracks_mention(cpus, span->keys[BY_CPU], "", 0) : NULL;

        if (!cpu)
            continue;
        span->has_ended = span->period.from < cpu->last_run;
        cpu->last_run = MAX(cpu->last_run, span->period.from);
        ended += span->has_ended;
    }
    return ended;
}

static int mark_tracks(const struct open_list *list, struct tracks *tracks, enum grouping grouping)
{
    for (const struct open_span *span = list->spans; span < list->spans + list->count; span++) {
        struct event_task task = events_task(&list->events, span->id);
        struct track *track =
            tracks_mention(tracks, span->keys[grouping], task.comm, task.comm_size);

        if (!track)
            return -ENOMEM;
        if (track->open.to == 0 && !span->has_ended)
            tracks_set_open(tracks, track, span->period);
    }
    return 0;
}

static int show_coming(struct open_spans *opens, struct tracks tracks[GROUPINGS])
{
    struct open_list *shown = &opens->shown;
    int code = 0;

    for (size_t i = 0; i < shown->count * GROUPINGS; i++) {
        struct tracks *each = &tracks[i % GROUPINGS];
        struct track *track = tracks_find(each, shown->spans[i / GROUPINGS].keys[i % GROUPINGS]);

        if (track)
            tracks_set_open(each, track, (struct period){ 0 });
    }
    list_clear(shown);
    *shown = opens->coming;
    opens->coming = (struct open_list){ 0 };
    if (shown->count)
        qsort(shown->spans, shown->count, sizeof(*shown->spans), compare_starts);
    opens->ended = end_overtaken_runs(shown, &tracks[BY_CPU]);
    for (enum grouping i = 0; i < GROUPINGS && code == 0; i++)
        code = mark_tracks(shown, &tracks[i], i);
    return code;
}

int open_spans_begin(struct open_spans *opens, struct tracks tracks[GROUPINGS],
                     const struct shaped *head)
{
    list_clear(&opens->coming);
    opens->are_listed = true;
    opens->coming.expected = head->fields[SUMMARY_ROWS].atom.ull;
    opens->coming.omitted = head->fields[SUMMARY_OMITTED].atom.ull;
    return opens->coming.expected ? 0 : show_coming(opens, tracks);
}

int open_spans_add(struct open_spans *opens, struct tracks tracks[GROUPINGS],
                   const struct kind *kind, const struct shaped *record,
                   const int64_t keys[GROUPINGS])
{
    struct open_list *list = &opens->coming;
    uint64_t start = record->nsec, age = record->fields[kind->places[PLACE_age_ns]].atom.ull;
    const uint64_t identity[] = { start, (uint64_t)keys[BY_THREAD], (uint64_t)keys[BY_NAME] };
    struct open_span span = { OPENS_FIRST_NAME + events_hash(identity, sizeof(identity)),
                              .period = { start, MAX(start + age, start + 1) },
                              .id = list->events.count, .is_run = kind->is_run };

    if (list->count == list->expected) /* its head was lost */
        return 0;
    struct open_span *spans = grow(list->spans, list->count, sizeof(*spans));
    if (!spans)
        return -ENOMEM;
    list->spans = spans;
    int code = events_add(&list->events, kind, record);
    if (code < 0)
        return code;
    memcpy(span.keys, keys, sizeof(span.keys));
    spans[list->count++] = span;
    return list->count == list->expected ? show_coming(opens, tracks) : 0;
}

struct search {
    const struct open_span *spans;
    uint64_t start;
};

static bool starts_before(const void *sought, size_t index)
{
    const struct search *search = sought;

    return search->spans[index].period.from < search->start;
}

void open_spans_end(struct open_spans *opens, uint64_t start, const int64_t keys[GROUPINGS])
{
    struct open_span *spans = opens->shown.spans;
    size_t count = opens->shown.count;

    if (count == 0 || start > spans[count - 1].period.from)
        return;
    for (size_t i = bisect(0, count, starts_before, &(struct search){ spans, start });
         i < count && spans[i].period.from == start; i++) {
        if (!spans[i].has_ended && spans[i].keys[BY_NAME] == keys[BY_NAME]) {
            spans[i].has_ended = true;
            opens->ended++;
            return;
        }
    }
}

const struct open_span *open_spans_find(const struct open_spans *opens, int64_t name)
{
    for (size_t i = 0; i < opens->shown.count; i++)
        if (opens->shown.spans[i].name == name && !opens->shown.spans[i].has_ended)
            return &opens->shown.spans[i];
    return NULL;
}

void open_spans_clear(struct open_spans *opens)
{
    list_clear(&opens->shown);
    list_clear(&opens->coming);
    *opens = (struct open_spans){ 0 };
}
