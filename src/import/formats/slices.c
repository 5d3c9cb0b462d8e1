#include "import/formats/slices.h"

#include "base/hashes.h"

#define OPEN_MAX 200000 /* beyond these, a beginning is taken never to end */

struct slice {
    struct slice *outer;
    struct held_row *row;
    struct pmev_event event;
    char probe[];
};

struct slice_track {
    struct slice *innermost;
    uint64_t unkept; /* slices inside that one */
    UT_hash_handle hh;
    char name[];
};

static struct slice_track *find_track(struct slices *slices, struct text name)
{
    struct slice_track *track;

    HASH_FIND(hh, slices->tracks, name.at, text_size(name), track);
    return track;
}

static void emit_unended(struct rows *rows, struct text probe, const struct pmev_event *event)
{
    row_unsigned(rows, TEXT("unended"), 1);
    row_emit(rows, probe, event);
}

void slices_begin(struct slices *slices, struct text name, struct text probe,
                  const struct pmev_event *event)
{
    struct rows *rows = import_rows(slices->file);
    struct slice_track *track = find_track(slices, name);
    size_t size = text_size(name);

    if (slices->open >= OPEN_MAX || (track && track->unkept)) {
        if (track)
            track->unkept++;
        emit_unended(rows, probe, event);
        return;
    }
    struct slice *slice = calloc(1, sizeof(*slice) + text_size(probe) + 1);
    if (slice && !track && (track = calloc(1, sizeof(*track) + size)))
        HASH_ADD_KEYPTR(hh, slices->tracks, memcpy(track->name, name.at, size), size, track);
    if (!slice || !track || !(slice->row = row_hold(rows))) {
        free(slice);
        import_no_memory(slices->file);
        return;
    }
    memcpy(slice->probe, probe.at, text_size(probe));
    slice->event = *event;
    slice->outer = track->innermost;
    track->innermost = slice;
    slices->open++;
}

static void drop_innermost(struct slice_track *track)
{
    struct slice *slice = track->innermost;

    track->innermost = slice->outer;
    free(slice->row);
    free(slice);
}

bool slices_end(struct slices *slices, struct text name, uint64_t nsec)
{
    struct rows *rows = import_rows(slices->file);
    struct slice_track *track = find_track(slices, name);
    const struct slice *slice = track ? track->innermost : NULL;

    if (track && track->unkept) {
        track->unkept--;
        return false;
    }
    if (!slice || nsec < slice->event.nsec)
        return false;
    struct held_row *last = row_hold(rows);
    row_add_held(rows, slice->row);
    if (last)
        row_add_held(rows, last);
    free(last);
    row_emit_span(rows, text_from(slice->probe), &slice->event,
                  &(struct import_span){ .duration = nsec - slice->event.nsec });
    drop_innermost(track);
    slices->open--;
    if (!track->innermost) {
        HASH_DEL(slices->tracks, track);
        free(track);
    }
    return true;
}

void slices_finish(struct slices *slices)
{
    struct rows *rows = import_rows(slices->file);

    for (struct slice_track *track = slices->tracks; track; track = track->hh.next) {
        for (; track->innermost; drop_innermost(track)) {
            row_add_held(rows, track->innermost->row);
            emit_unended(rows, text_from(track->innermost->probe), &track->innermost->event);
        }
    }
    HASH_RELEASE(slices->tracks, free);
    if (slices->open)
        import_note(slices->file, "%zu slice%s no end, and became events with unended=1",
                    slices->open, slices->open == 1 ? " has" : "s have");
}
