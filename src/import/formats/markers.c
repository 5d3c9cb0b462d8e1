#include "import/formats/markers.h"

#define SLICE TEXT("slice:atrace")

static void add_sync(struct import_file *file, struct text text, uint64_t nsec)
{
    uint64_t wall;

    if (numeral_take_time(&text, NUMBER_MSEC, &wall) && wall > IMPORT_UPTIME_MAX)
        import_set_origin(file, wall - nsec);
}

/* Those that do not nest in a thread are known by all that follows their letter. */
static void add_unnested(struct slices *slices, char letter, struct text track, struct text text,
                         const struct pmev_event *event)
{
    struct rows *rows = import_rows(slices->file);

    if (letter == 'F') {
        slices_end(slices, track, event->nsec);
        return;
    }
    row_text(rows, TEXT("name"), text_take_until(&text, '|'));
    row_guess(rows, letter == 'C' ? TEXT("value") : TEXT("cookie"), text_take_until(&text, '|'));
    if (letter == 'C')
        row_emit(rows, TEXT("counter:atrace"), event);
    else
        slices_begin(slices, track, SLICE, event);
}

void markers_add(struct slices *slices, struct text text, const struct pmev_event *marker)
{
    struct pmev_event event = *marker;
    struct text thread = { (const char *)&marker->tid, (const char *)(&marker->tid + 1) };

    if (text_skip(&text, "trace_event_clock_sync: realtime_ts="))
        add_sync(slices->file, text, event.nsec);
    struct text letter = text_take_until(&text, '|'), track = text;
    if (text_size(letter) != 1)
        return;
    if (*letter.at == 'E')
        slices_end(slices, thread, event.nsec);
    if (!text_read_id(text_take_until(&text, '|'), &event.pid))
        return;
    if (marker->pid >= 0)
        event.pid = marker->pid;
    if (*letter.at == 'B') {
        row_text(import_rows(slices->file), TEXT("name"), text);
        slices_begin(slices, thread, SLICE, &event);
    } else if (*letter.at == 'S' || *letter.at == 'F' || *letter.at == 'C') {
        add_unnested(slices, *letter.at, track, text, &event);
    }
}
