#include "source/archive/notes.h"

#include "base/hashes.h"
#include "schema/names.h"

#include <errno.h>

/* The text of a metric, found by its summary. */
struct note {
    const char *text;
    UT_hash_handle hh;
};

static const char *find(struct note *table, const char *key)
{
    struct note *note;

    HASH_FIND_STR(table, key, note);
    return note ? note->text : NULL;
}

static int add(struct note **table, const struct pmev_metric *metric)
{
    if (!metric->summary || !metric->help || find(*table, metric->summary))
        return 0;
    struct note *note = calloc(1, sizeof(*note));
    if (!note)
        return -ENOMEM;
    note->text = metric->help;
    HASH_ADD_KEYPTR(hh, *table, metric->summary, strlen(metric->summary), note);
    return 0;
}

/* Returns false if a shape is malformed, or its kind cannot be known.  Version 0.1.0 did not list
 * kinds, so where it may have recorded spans, only the records can say which they are. */
static bool declare(struct shapes *shapes, const struct pmev_metric *metric, bool has_durations)
{
    const char *description = metric->help ? metric->help : "";

    if (!metric->summary || (has_durations && !shapes_states_kind(description)))
        return false;
    return shapes_declare(shapes, metric->summary, description) >= 0;
}

int notes_read(struct notes *notes, const struct pmev_reader *reader, struct shapes *shapes)
{
    const struct pmev_metric *metric = NULL;
    bool has_durations = false, all_declared = true;
    int code = 0;

    *notes = (struct notes){ 0 };
    while ((metric = pmev_reader_metrics(reader, metric)))
        has_durations |= strcmp(metric->name, NAMES_FIELD "u64." RECORD_DURATION) == 0;
    while (code >= 0 && (metric = pmev_reader_metrics(reader, metric))) {
        bool everywhere = pmev_reader_everywhere(reader, metric->desc.pmid);

        if (strcmp(metric->name, SHAPES_LIST) == 0)
            notes->are_ours = everywhere;
        else if (strcmp(metric->name, SHAPES_BLOCKS) == 0)
            notes->has_blocks = true;
        else if (names_after(metric->name, SHAPES_SHAPE))
            all_declared &= declare(shapes, metric, has_durations);
        else if (names_after(metric->name, SHAPES_SPEC) && everywhere)
            notes->spec = metric->help;
        else if (names_after(metric->name, SHAPES_FORMAT))
            code = add(&notes->formats, metric);
        else if (names_after(metric->name, SHAPES_DEVICE))
            code = add(&notes->devices, metric);
    }
    notes->lists_all_shapes = notes->are_ours && all_declared;
    notes->may_have_spans = has_durations && !notes->lists_all_shapes;
    for (const struct shape *shape = shapes->table; shape; shape = shape->hh.next)
        notes->may_have_spans |= shape->kind == RECORD_SPAN;
    return code;
}

void notes_clear(struct notes *notes)
{
    HASH_RELEASE(notes->formats, free);
    HASH_RELEASE(notes->devices, free);
}

const char *notes_format(const struct notes *notes, const char *probe)
{
    return find(notes->formats, probe);
}

const char *notes_device(const struct notes *notes, const char *number)
{
    return find(notes->devices, number);
}
