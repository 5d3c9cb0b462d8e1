#include "web/strip.h"

#include "web/json.h"
#include "web/threads.h"

#include <sys/param.h>

const struct track *strip_thread(const struct timeline *timeline, const struct view *view,
                                 const struct track *track)
{
    if (view->grouping == BY_PROCESS && !track->has_threads)
        track = tracks_find(&timeline->tracks[BY_THREAD], track->key);
    if (!track || !track->states)
        return NULL;
    struct period known = threads_known(timeline, track, view->period);
    struct state_times times = states_between(track->states, known.from, known.to);
    for (int i = 0; i < STATES_KNOWN; i++)
        if (times.nsec[i])
            return track;
    return NULL;
}

/* One state that fills a cell or more is drawn whole, and the rest are mixed cell by cell. */
static uint64_t end_of_mixture(const struct states *states, uint64_t cell, uint64_t from)
{
    uint64_t end = from - from % cell + cell;
    size_t count = states_seek(states, end - 1);
    uint64_t start = states_get(states, count - 1).nsec;
    uint64_t next = count < states->count ? states_get(states, count).nsec : UINT64_MAX;

    if (start <= from)
        return next;
    return next - start >= cell ? start : end;
}

void strip_write(const struct timeline *timeline, const struct view *view, uint64_t cell,
                 const struct track *thread, struct output *out)
{
    struct period known = threads_known(timeline, thread, view->period);

    output_print(out, "\"states\":[");
    for (uint64_t from = known.from, to; from < known.to; from = to) {
        to = MIN(end_of_mixture(thread->states, cell, from), known.to);
        struct state_times times = states_between(thread->states, from, to);
        char *at = output_reserve(out, (STATES_KNOWN + 4) * (PUT_NUMBER_MAX + 1));
        uint64_t total = 0;

        at = put_signed(PUT_LITERAL(at, "["), view_place(view, from));
        at = put_signed(PUT_LITERAL(at, ","), view_place(view, to));
        at = put_unsigned(PUT_LITERAL(at, ","), to - from);
        for (int i = 0; i < STATES_KNOWN; i++) {
            at = put_unsigned(PUT_LITERAL(at, ","), times.nsec[i]);
            total += times.nsec[i];
        }
        if (total)
            output_commit(out, PUT_LITERAL(at, "],"));
    }
    json_close(out, ']');
}
