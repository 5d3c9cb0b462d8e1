#include "web/picture.h"

#include "base/array.h"
#include "web/json.h"
#include "web/strip.h"
#include "web/totals.h"

#include <inttypes.h>
#include <sys/param.h>

#define CELL_PIXELS 2 /* what starts within one cell is drawn as one */
#define MARGIN_PIXELS 8
#define LABEL_PIXELS 14
#define SAMPLES 3 /* of a cell's events, by which it is coloured */
#define COLOURS 10
#define OPEN_MAX (TRACK_ROWS_MAX - 1) /* that are drawn in a lane */

struct painter {
    const struct timeline *timeline;
    const struct events *events;
    const struct view *view;
    uint64_t cell; /* in nanoseconds */
    struct output *out;
};

int64_t view_place(const struct view *view, uint64_t nsec)
{
    struct period period = view->period;
    double offset =
        nsec < period.from ? -(double)(period.from - nsec) : (double)(nsec - period.from);
    double x = offset * view->width / (double)(period.to - period.from);

    x = x < -MARGIN_PIXELS ? -MARGIN_PIXELS : x;
    x = x > view->width + MARGIN_PIXELS ? view->width + MARGIN_PIXELS : x;
    return (int64_t)(x * VIEW_UNITS);
}

/* Whichever of the task and the probe the lane does not tell already. */
static const char *label_of(const struct painter *painter, uint32_t id, bool is_span, size_t *size)
{
    const struct kind *kind = painter->timeline->kinds->list[events_get(painter->events, id)->kind];

    if (painter->view->grouping == BY_NAME || (kind->is_task && is_span)) {
        struct event_task task = events_task(painter->events, id);
        *size = task.comm_size;
        return task.comm;
    }
    *size = strlen(kind->title);
    return kind->title;
}

/* An instant that the state above it already tells of is grey. */
static uint32_t colour_of(const struct painter *painter, uint32_t id, bool is_span,
                          const char *label, size_t size)
{
    enum grouping grouping = painter->view->grouping;
    uint32_t hash;

    if (!is_span && (grouping == BY_THREAD || grouping == BY_PROCESS) &&
        timeline_kind(painter->timeline, id)->role)
        return COLOURS;
    HASH_VALUE(label, size, hash);
    return hash % COLOURS;
}

/* Returns the longest of a few. */
static uint32_t sample(const struct painter *painter, struct stretch cell)
{
    uint64_t count = cell.past - cell.first, samples = count < SAMPLES ? count : SAMPLES, most = 0;
    uint32_t longest = cell.row->ids[cell.first];

    for (uint64_t i = 0; cell.has_spans && i < samples; i++) {
        uint32_t id = cell.row->ids[cell.first + i * count / samples];
        uint64_t duration = events_duration(painter->events, id);

        if (duration > most) {
            most = duration;
            longest = id;
        }
    }
    return longest;
}

static void write_span(const struct painter *painter, uint32_t id, const char *label, size_t size)
{
    uint64_t family[2];

    events_family(painter->events, id, family);
    json_bytes(painter->out, NULL, label, size);
    if (family[0])
        output_print(painter->out, "%" PRIu64 ",%" PRIu64 ",", family[0], family[1]);
}

static void write_item(const struct painter *painter, struct stretch cell)
{
    const struct events *events = painter->events;
    uint32_t last = cell.row->ids[cell.past - 1], count = cell.past - cell.first;
    uint64_t start = events_get(events, cell.row->ids[cell.first])->start;
    uint64_t end = cell.has_spans ? events_end(events, last) : events_get(events, last)->start;
    double busy = cell.has_spans ? (double)totals_busy(cell, events) : 0;
    size_t size;
    uint32_t id = sample(painter, cell);
    const char *label = label_of(painter, id, cell.has_spans, &size);

    uint32_t colour = colour_of(painter, id, cell.has_spans, label, size);
    busy = 1000 * busy / (double)(end - start > painter->cell ? end - start : painter->cell);
    const int64_t numbers[] = { view_place(painter->view, start),
                                view_place(painter->view, end),
                                count,
                                id,
                                colour,
                                (int64_t)busy };
    char *to = PUT_LITERAL(output_reserve(painter->out, 8 * PUT_NUMBER_MAX), "[");
    for (size_t i = 0; i < ARRAY_COUNT(numbers); i++)
        to = PUT_LITERAL(put_signed(to, numbers[i]), ",");
    if (count == 1 && cell.has_spans) {
        output_commit(painter->out, to);
        write_span(painter, id, label,
                   numbers[1] - numbers[0] < LABEL_PIXELS * VIEW_UNITS ? 0 : size);
        json_close(painter->out, ']');
    } else {
        output_commit(painter->out, PUT_LITERAL(to - 1, "],"));
    }
}

/* Cells are fixed in time, so that a picture does not shimmer as it scrolls. */
static uint32_t end_of_cell(const struct painter *painter, struct stretch rest)
{
    const uint32_t *ids = rest.row->ids;
    uint64_t start = events_get(painter->events, ids[rest.first])->start;
    uint32_t past = row_seek(rest.row, painter->events, rest.first + 1,
                             start - start % painter->cell + painter->cell);

    past = past < rest.past ? past : rest.past;
    bool last_is_wide = rest.has_spans && past - rest.first > 1 &&
                        events_duration(painter->events, ids[past - 1]) >= painter->cell;
    return past - last_is_wide;
}

static void write_row(const struct painter *painter, struct stretch rest)
{
    output_print(painter->out, "{\"spans\":%s,\"items\":[", rest.has_spans ? "true" : "false");
    while (rest.first < rest.past) {
        struct stretch cell = rest;

        rest.first = cell.past = end_of_cell(painter, rest);
        write_item(painter, cell);
    }
    json_close(painter->out, ']');
    json_close(painter->out, '}');
}

static bool overlaps(struct period a, struct period b)
{
    return a.from < b.to && a.to > b.from;
}

/* Returns how many it has drawn. */
static size_t write_open_spans(const struct painter *of_events, const struct track *track)
{
    const struct open_list *list = &of_events->timeline->opens.shown;
    const struct view *view = of_events->view;
    struct painter painter = *of_events;
    size_t count = 0, size;

    painter.events = &list->events;
    output_print(painter.out, "\"open\":[");
    for (size_t i = 0; track->open.to && i < list->count; i++) {
        const struct open_span *span = &list->spans[i];

        if (span->keys[view->grouping] != track->key || span->has_ended ||
            !overlaps(span->period, view->period) || ++count > OPEN_MAX)
            continue;
        const char *label = label_of(&painter, span->id, true, &size);
        output_print(painter.out, "[%" PRId64 ",%" PRId64 ",1,%" PRId64 ",%u,1000,",
                     view_place(view, span->period.from), view_place(view, span->period.to),
                     span->name, colour_of(&painter, span->id, true, label, size));
        write_span(&painter, span->id, label, size);
        json_close(painter.out, ']');
    }
    json_close(painter.out, ']');
    output_print(painter.out, "\"opened\":%zu,", count);
    return MIN(count, OPEN_MAX);
}

static void write_task_name(const struct painter *painter, const struct track *track)
{
    bool has_leader = track->has_leader && events_has(painter->events, track->leader);

    if (track->name && (!has_leader || track->states)) {
        json_text(painter->out, "name", track->name);
        return;
    }
    struct event_task task =
        events_task(painter->events, has_leader ? track->leader : track->newest);
    json_bytes(painter->out, "name", task.comm, task.comm_size);
}

/* Returns the least number of rows that it takes. */
static size_t write_lane(const struct painter *painter, const struct track *track,
                         const struct stretch *stretches, size_t count)
{
    const struct track *thread = strip_thread(painter->timeline, painter->view, track);
    struct output *out = painter->out;
    uint64_t events = 0;

    output_print(out, "{\"key\":%" PRId64 ",\"number\":%d,", track->key, (int32_t)track->key);
    json_text(out, "host", timeline_host(painter->timeline, track));
    if (painter->view->grouping == BY_PROCESS || painter->view->grouping == BY_THREAD)
        write_task_name(painter, track);
    else if (painter->view->grouping == BY_NAME)
        json_text(out, "name", painter->timeline->kinds->list[(int32_t)track->key]->shape->probe);
    output_print(out, "\"rows\":[");
    for (size_t i = 0; i < count; i++) {
        write_row(painter, stretches[i]);
        events += stretches[i].past - stretches[i].first;
    }
    json_close(out, ']');
    if (thread)
        strip_write(painter->timeline, painter->view, painter->cell, thread, out);
    size_t open = write_open_spans(painter, track);
    output_print(out, "\"events\":%" PRIu64 "},", events);
    return MAX(count, open) + (thread != NULL);
}

static bool has_more_than_events(const struct timeline *timeline, const struct view *view,
                                 const struct track *track)
{
    return overlaps(track->open, view->period) || strip_thread(timeline, view, track);
}

/* Gaps of a kind that the eye could not tell apart are joined. */
static void write_gaps(const struct timeline *timeline, const struct view *view, struct output *out)
{
    const struct gap *gaps = timeline->gaps;
    size_t i = 0;

    output_print(out, "\"gaps\":[");
    while (i < timeline->ngaps && gaps[i].period.from < view->period.to) {
        if (gaps[i].period.to < view->period.from) {
            i++;
            continue;
        }
        int64_t left = view_place(view, gaps[i].period.from), right;
        uint64_t missed = 0;
        unsigned host = gaps[i].host;
        bool is_unread = gaps[i].is_unread;

        do {
            right = view_place(view, gaps[i].period.to);
            missed += gaps[i++].missed;
        } while (i < timeline->ngaps && gaps[i].period.from < view->period.to &&
                 !gaps[i].missed == !missed && gaps[i].host == host &&
                 gaps[i].is_unread == is_unread &&
                 view_place(view, gaps[i].period.from) - right < CELL_PIXELS * VIEW_UNITS);
        output_print(out, "[%" PRId64 ",%" PRId64 ",%" PRId64 ",", left, right,
                     is_unread ? -1 : (int64_t)missed);
        if (host)
            json_text(out, NULL, hosts_name(&timeline->kinds->hosts, host));
        json_close(out, ']');
    }
    json_close(out, ']');
}

static uint32_t find_top(struct timeline *timeline, const struct view *view)
{
    struct stretch stretches[TRACK_ROWS_MAX];
    uint32_t above = 0;

    if (!view->anchor)
        return view->top;
    for (const struct track *track = timeline_tracks(timeline, view->grouping);
         track && track != view->anchor; track = track->hh.next)
        above += track_stretches(track, &timeline->events, view->period, stretches) > 0 ||
                 has_more_than_events(timeline, view, track);
    return above > view->top ? above - view->top : 0;
}

void picture_write(struct timeline *timeline, const struct view *view, struct output *out)
{
    uint64_t cell = (view->period.to - view->period.from) / view->width * CELL_PIXELS + 1;
    struct painter painter = { timeline, &timeline->events, view, cell, out };
    struct stretch stretches[TRACK_ROWS_MAX];
    size_t lanes = 0, rows = 0;
    uint64_t touching = 0;
    uint32_t top = find_top(timeline, view);
    bool is_past_anchor = !view->anchor;

    output_print(out, "\"top\":%u,\"lanes\":[", top);
    for (const struct track *track = timeline_tracks(timeline, view->grouping); track;
         track = track->hh.next) {
        size_t count = track_stretches(track, painter.events, view->period, stretches);
        bool is_shown =
            count > 0 || track == view->anchor || has_more_than_events(timeline, view, track);

        if (is_shown && lanes++ >= top && rows < view->rows) {
            size_t taken = write_lane(&painter, track, stretches, count);
            rows += is_past_anchor ? taken : 0;
        }
        for (size_t i = 0; i < count; i++)
            touching += stretches[i].past - stretches[i].first;
        is_past_anchor |= track == view->anchor;
    }
    json_close(out, ']');
    output_print(out, "\"laneCount\":%zu,\"touching\":%" PRIu64 ",", lanes, touching);
    output_print(out, "\"lacksWakings\":%s,",
                 timeline->has_switches && !timeline->has_wakings && !timeline->has_wait_ends
                     ? "true"
                     : "false");
    write_gaps(timeline, view, out);
}
