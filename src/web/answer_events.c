/* answer_events.c - a range's events as a list, their latency, and one of them in full. */
#include "web/answers.h"
#include "web/details.h"
#include "web/json.h"

#include <inttypes.h>
#include <sys/stat.h>

#define EVENTS_MAX 1000
#define COLUMNS_MAX 400

/* Some rows of a list of events. */
struct page {
    int64_t offset, limit;
    int64_t after; /* unless it is -1, offset counts from this event */
    uint64_t total, earlier;
    uint32_t ids[EVENTS_MAX];
    size_t count;
};

/* Returns whether there is such a place. */
static bool move_offset(struct page *page, uint64_t place)
{
    if (page->after >= 0)
        page->offset = place == EXCERPT_ABSENT || page->after >= OPENS_FIRST_NAME
                           ? -1
                           : page->offset + (int64_t)place;
    return page->offset >= 0;
}

static int list_in_time(struct call *call, struct page *page)
{
    struct excerpt excerpt = { 0 };
    int code = call_excerpt(call, &excerpt);

    if (code >= 0 &&
        move_offset(page, page->after < 0 ? 0 : excerpt_place(&excerpt, (uint32_t)page->after)))
        page->count =
            excerpt_list(&excerpt, (uint64_t)page->offset, page->ids, (size_t)page->limit);
    page->total = excerpt.total;
    page->earlier = excerpt.nearlier;
    excerpt_clear(&excerpt);
    return code;
}

static uint64_t place_in_order(int fd, uint32_t id)
{
    uint32_t ids[EVENTS_MAX * 16];
    uint64_t place = 0;

    for (ssize_t size; (size = read(fd, ids, sizeof(ids))) > 0;)
        for (size_t i = 0; i < (size_t)size / sizeof(*ids); i++, place++)
            if (ids[i] == id)
                return place;
    return EXCERPT_ABSENT;
}

static int list_in_order(struct call *call, struct page *page)
{
    struct stat status = { 0 };
    struct job *job;
    int fd = call_job(call, &job);

    if (fd < 0 || (fd = job_open(job, &call->why)) < 0)
        return fd;
    fstat(fd, &status);
    page->total = (uint64_t)status.st_size / sizeof(uint32_t);
    if (move_offset(page, page->after < 0 ? 0 : place_in_order(fd, (uint32_t)page->after))) {
        ssize_t size = pread(fd, page->ids, (size_t)page->limit * sizeof(uint32_t),
                             page->offset * (off_t)sizeof(uint32_t));
        page->count = size > 0 ? (size_t)size / sizeof(uint32_t) : 0;
    }
    close(fd);
    return 0;
}

int answer_events(struct call *call)
{
    struct timeline *timeline = &call->trace->timeline;
    struct page page = { .after = -1 };
    int code;

    if ((code = call_number(call, "limit", 0, EVENTS_MAX, &page.limit)) < 0 ||
        (code = call_option(call, "offset", -(int64_t)UINT32_MAX, UINT32_MAX, &page.offset)) < 0 ||
        (code = call_option(call, "after", 0, OPENS_LAST_NAME, &page.after)) < 0 ||
        (code = (call_has(call, "job") ? list_in_order : list_in_time)(call, &page)) < 0)
        return code;
    output_print(&call->out,
                 "\"total\":%" PRIu64 ",\"earlier\":%" PRIu64 ",\"offset\":%" PRId64
                 ",\"events\":[",
                 page.total, page.earlier, page.offset);
    for (size_t i = 0; i < page.count; i++)
        if (events_has(&timeline->events, page.ids[i]))
            details_write(timeline, call->session->origin, page.ids[i], &call->out);
    json_close(&call->out, ']');
    return 0;
}

int answer_latency(struct call *call)
{
    struct excerpt excerpt = { 0 };
    int64_t columns;
    int code = call_number(call, "columns", 1, COLUMNS_MAX, &columns);

    if (code >= 0 && (code = call_excerpt(call, &excerpt)) >= 0) {
        excerpt_write_latency(&excerpt, call->session->origin, (uint32_t)columns, &call->out);
        output_print(&call->out, "\"missed\":%" PRIu64 ",",
                     timeline_missed(excerpt.timeline, excerpt.period));
    }
    excerpt_clear(&excerpt);
    return code;
}

int answer_event(struct call *call)
{
    struct timeline *timeline = &call->trace->timeline;
    uint32_t id, parent;
    const struct open_span *open;
    int code = call_event(call, &id, &open);

    if (code < 0)
        return code;
    output_print(&call->out, "\"event\":");
    if (open) {
        details_write_open(timeline, call->session->origin, open, &call->out);
        return 0;
    }
    details_write(timeline, call->session->origin, id, &call->out);
    if (details_find_parent(timeline, id, &parent)) {
        output_print(&call->out, "\"parent\":");
        details_write(timeline, call->session->origin, parent, &call->out);
    }
    return 0;
}
