/* placing.c - once all files have been read, puts them on one clock and lists their probes. */
#include "import/state.h"
#include "schema/names.h"

#include <inttypes.h>

#define BUCKETS 4096

static bool same_field(const struct pmev_field *a, const struct pmev_field *b)
{
    return strcmp(a->name, b->name) == 0 && a->offset == b->offset && a->size == b->size &&
           a->place == b->place && a->kind == b->kind && a->width == b->width &&
           a->is_signed == b->is_signed && a->render_context == b->render_context;
}

static bool same_probe(const struct import_probe *a, const struct import_probe *b)
{
    size_t count, other, i = 0;
    const struct pmev_field *left = pmev_layout_fields(a->layout, &count);
    const struct pmev_field *right = pmev_layout_fields(b->layout, &other);

    if (count != other || a->span_words != b->span_words || strcmp(a->name, b->name) != 0)
        return false;
    while (i < count && same_field(&left[i], &right[i]))
        i++;
    return i == count;
}

/* Moves one of each kind of probe that has events to the summary. */
static void list_probes(struct importer *importer)
{
    struct import_probe *buckets[BUCKETS] = { 0 };

    for (struct import_probe **link = &importer->probes, *probe; (probe = *link);) {
        struct import_probe **bucket = &buckets[names_hash(probe->name) % BUCKETS], *twin = *bucket;

        while (probe->same && twin && !same_probe(probe, twin))
            twin = twin->in_bucket;
        if (!probe->same || twin) {
            probe->same = twin;
            link = &probe->next;
        } else {
            probe->in_bucket = *bucket;
            *bucket = probe;
            *link = probe->next;
            probe->next = importer->summary.probes;
            importer->summary.probes = probe;
        }
    }
}

static void share_clocks(struct importer *importer)
{
    for (struct import_file *file = importer->files; file; file = file->next)
        for (struct import_file *other = importer->files; other; other = other->next)
            if (!file->dated && other->dated && file->reader == other->reader &&
                file->reader->shares_clock)
                import_set_origin(file, other->origin);
}

struct extent {
    uint64_t events, first, last, mtime;
};

static struct extent extent_of(const struct importer *importer, bool dated)
{
    struct extent extent = { .first = UINT64_MAX };

    for (const struct import_file *file = importer->files; file; file = file->next) {
        if (file->dated != dated || file->events == 0)
            continue;
        extent.events += file->events;
        if (file->first + file->origin < extent.first)
            extent.first = file->first + file->origin;
        if (file->last + file->origin > extent.last)
            extent.last = file->last + file->origin;
        if (file->mtime > extent.mtime)
            extent.mtime = file->mtime;
    }
    return extent;
}

static void shift(struct importer *importer, bool dated, uint64_t by)
{
    for (struct import_file *file = importer->files; file; file = file->next)
        if (file->dated == dated)
            import_set_origin(file, file->origin + by);
}

static void note_start(struct importer *importer, const char *lead, uint64_t nsec, const char *tail)
{
    time_t second = (time_t)(nsec / NUMBER_SEC);
    struct tm parts;
    char text[64];

    strftime(text, sizeof(text), "%F %T", gmtime_r(&second, &parts));
    import_note(importer->files, "%s %s.%09" PRIu64 " UTC%s", lead, text, nsec % NUMBER_SEC, tail);
}

static uint64_t common_origin(const struct importer *importer)
{
    uint64_t origin = 0;
    bool any = false;

    for (const struct import_file *file = importer->files; file; file = file->next) {
        if (file->events == 0)
            continue;
        if (any && file->origin != origin)
            return 0;
        origin = file->origin;
        any = true;
    }
    return origin;
}

const struct import_summary *importer_place(struct importer *importer, const uint64_t *start)
{
    share_clocks(importer);
    struct extent undated = extent_of(importer, false), dated = extent_of(importer, true);

    if (undated.events > 0) {
        uint64_t length = undated.last - undated.first;
        uint64_t first = start ? *start : undated.mtime > length ? undated.mtime - length : 0;

        shift(importer, false, first - undated.first);
        if (!start)
            note_start(importer,
                       "the trace gives no wall-clock time, so it is assumed to end when its "
                       "file was last written, and to start at",
                       first, "; --start sets another time");
    } else if (start && dated.events > 0) {
        shift(importer, true, *start - dated.first);
        note_start(importer, "moved to --start from its own start at", dated.first, "");
    }
    dated = extent_of(importer, true);
    importer->summary.events = dated.events;
    importer->summary.first = dated.events ? dated.first : start ? *start : 0;
    importer->summary.last = dated.events ? dated.last : importer->summary.first;
    importer->summary.origin = common_origin(importer);
    list_probes(importer);
    return &importer->summary;
}
