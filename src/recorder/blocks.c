/* blocks.c - the events of a compact archive, which are gathered into blocks. */
#include "recorder/parts.h"

int recorder_compact(struct recorder *recorder, struct why *why)
{
    int code = pmev_encoder_new(recorder->events.pmid, recorder->shapes.common, &recorder->encoder);

    return code < 0 ? why_no_memory(why) : 0;
}

static enum record_kind kind_of(const struct pmev_shape *shape)
{
    return record_kind(shape->flags, shape->probe, strlen(shape->probe));
}

/* Gaps and the END records of spans have none. */
static bool has_shape(const struct pmev_shape *shape)
{
    return shape->form != PMEV_FORM_GAP &&
           !(shape->form == PMEV_FORM_BARE && shape->flags & PM_EVENT_FLAG_END);
}

/* Describes the shapes that are new to the block. */
static int note_shapes(struct recorder *recorder, const struct recorder_source *source,
                       struct why *why)
{
    const struct pmev_contents *contents = pmev_encoder_contents(recorder->encoder);
    int code = 0;

    for (; recorder->noted < contents->nshapes && code >= 0; recorder->noted++) {
        const struct pmev_shape *own = &contents->shapes[recorder->noted];
        struct shape *shape;

        if (!has_shape(own))
            continue;
        if ((code = shapes_of_block(&recorder->shapes, own, &shape)) < 0)
            return why_set(why, code, "cannot read the events to be recorded: %s", pmErrStr(code));
        code = describe_in_batch(recorder, shape, source, why);
    }
    return code;
}

/* Adds what the block has gained since *counted to the recorder's counts. */
static void count(struct recorder *recorder, struct recorder_counts *counted)
{
    const struct pmev_contents *contents = pmev_encoder_contents(recorder->encoder);
    struct recorder_counts now = { .missed = contents->events };

    for (uint32_t i = 0; i < contents->nshapes; i++) {
        const struct pmev_shape *shape = &contents->shapes[i];

        now.missed -= shape->form == PMEV_FORM_GAP ? 0 : shape->rows;
        if (has_shape(shape))
            *(kind_of(shape) == RECORD_NOTE ? &now.notes : &now.events) += shape->rows;
    }
    recorder->counts.events += now.events - counted->events;
    recorder->counts.notes += now.notes - counted->notes;
    recorder->counts.missed += now.missed - counted->missed;
    *counted = now;
}

int blocks_write(struct recorder *recorder, bool is_last, struct why *why)
{
    struct pmev_result result = recorder_next_result(recorder);

    /* The first set is for ordinary events. */
    result.count--;
    result.sets++;
    recorder->noted = 0;
    recorder->counted = (struct recorder_counts){ 0 };
    recorder->written = result.nsec;
    return pmev_writer_block(recorder->writer, recorder->encoder, &result, is_last, why_text(why));
}

int blocks_add(struct recorder *recorder, const pmValueSet *events,
               const struct recorder_source *source, struct why *why)
{
    const struct pmev_contents *contents = pmev_encoder_contents(recorder->encoder);
    struct pmev_cursor cursor;
    int code = 0, full = 1;

    if (!recorder->started && pmev_cursor_init(&cursor, events, 0) > 0 &&
        shapes_read(&recorder->shapes, &cursor, NULL, &recorder->record) > 0)
        code = recorder_start(recorder, recorder->record.nsec, why);
    pmev_cursor_init(&cursor, events, 0);
    while (code >= 0 && full) {
        if ((full = pmev_encoder_add(recorder->encoder, &cursor)) < 0)
            return why_set(why, full, "cannot read the events to be recorded: %s", pmErrStr(full));
        count(recorder, &recorder->counted);
        if (contents->latest > recorder->latest)
            recorder->latest = contents->latest;
        if ((code = note_shapes(recorder, source, why)) >= 0 && full)
            code = blocks_write(recorder, false, why);
    }
    return code;
}
