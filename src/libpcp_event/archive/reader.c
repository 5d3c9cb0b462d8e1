/* reader.c - walks the volumes of a set of archives.  Damage costs the rest of its volume, or in a
 * compact archive one record, and is reported at the end. */
#include "libpcp_event/archive/reader.h"

#include "libpcp_event/archive/output.h"
#include "libpcp_event/archive/result.h"

#include <stdlib.h>

/* Every pmlogger starts with this metric, which pmlogextract keeps even where it adds no mark. */
#define PROLOGUE "pmcd.pmlogger.host"
#define ORDERED_PREFIX "trace."

static void drop_blocks(struct pmev_reader *reader)
{
    pmev_block_free(reader->held_block);
    pmev_block_free(reader->expanding);
    reader->held_block = reader->expanding = NULL;
}

int pmev_reader_open(const char *names, struct pmev_reader **out, char error[PMEV_ERROR_SIZE])
{
    struct pmev_reader *reader = calloc(1, sizeof(*reader));
    int code = reader ? set_open(&reader->set, names, error) : archive_no_memory(error);

    if (!reader || code < 0) {
        pmev_reader_close(reader);
        return code;
    }
    const struct member *first = reader->set.members;
    reader->label = (struct pmev_label){ first->label[0], first->label[1], first->label[2] };
    reader->has_stacks = reader_has_stacks(reader);
    pmev_reader_seek(reader, 0);
    *out = reader;
    return 0;
}

void pmev_reader_close(struct pmev_reader *reader)
{
    if (!reader)
        return;
    input_close(&reader->input);
    repeats_clear(&reader->repeats);
    set_clear(&reader->set);
    drop_blocks(reader);
    reader_free_stacks(reader);
    free(reader->array);
    free(reader->sets.data);
    free(reader);
}

const struct pmev_label *pmev_reader_label(const struct pmev_reader *reader)
{
    return &reader->label;
}

const struct pmev_metric *pmev_reader_metrics(const struct pmev_reader *reader,
                                              const struct pmev_metric *previous)
{
    return previous ? ((const struct known *)previous)->hh.next : reader->set.meta.metrics;
}

const struct pmev_metric *pmev_reader_find(const struct pmev_reader *reader, pmID pmid)
{
    return (const struct pmev_metric *)known_find(reader->set.meta.metrics, pmid);
}

bool pmev_reader_everywhere(const struct pmev_reader *reader, pmID pmid)
{
    const struct known *known = known_find(reader->set.meta.metrics, pmid);

    return known && known->count == reader->set.count;
}

const char *pmev_reader_instance(const struct pmev_reader *reader, pmInDom indom, int instance,
                                 uint64_t nsec)
{
    return meta_instance(&reader->set.meta, indom, instance, nsec);
}

int pmev_reader_copy_metadata(const struct pmev_reader *reader, struct pmev_writer *writer,
                              bool (*wanted)(const struct pmev_metric *metric),
                              char error[PMEV_ERROR_SIZE])
{
    const struct meta *meta = &reader->set.meta;
    int code = 0;

    for (const struct known *known = meta->metrics; known && code == 0; known = known->hh.next)
        if (wanted(&known->metric))
            code = pmev_writer_metric(writer, &known->metric, error);
    if (code == 0)
        buffer_bytes(writer_metadata(writer), meta->others.data, meta->others.size);
    return writer_metadata(writer)->failed ? archive_no_memory(error) : code;
}

uint64_t pmev_reader_repeats(const struct pmev_reader *reader)
{
    return reader->repeats.count;
}

int pmev_reader_damage(const struct pmev_reader *reader, char error[PMEV_ERROR_SIZE])
{
    return reader->damage ? archive_fail(error, reader->damage, "%s", reader->error) : 0;
}

void reader_note_damage(struct pmev_reader *reader, int code, const char *error)
{
    if (!reader->damage && code < 0)
        reader->damage = archive_fail(reader->error, code, "%s", error);
}

static void start_member(struct pmev_reader *reader, const struct member *member)
{
    input_close(&reader->input);
    reader->member = member;
    reader->jumped = false;
    reader->tally = (struct block_tally){ 0 };
    reader_doubt_stacks(reader);
    if (member == reader->set.members + reader->set.count)
        return;
    reader->volume = member->lowest;
    reader->tally.can_guess = member->lowest == 0 && reader->wanted <= member->start;
    reader_note_damage(reader, member->damage, member->error);
}

void pmev_reader_seek(struct pmev_reader *reader, uint64_t nsec)
{
    const struct member *member = reader->set.members;
    char ignored[PMEV_ERROR_SIZE];

    while (member + 1 < reader->set.members + reader->set.count && member[1].start < nsec)
        member++;
    repeats_clear(&reader->repeats);
    drop_blocks(reader);
    reader->begun = reader->broken = reader->holding = reader->unfinished = false;
    reader->damage = 0;
    reader->mends = 0;
    reader->wanted = reader->sought = nsec;
    reader->latest = reader->given = member->start;
    start_member(reader, member);
    const struct index_entry *entry = nsec > member->start ? set_look_up(member, nsec) : NULL;
    if (!entry)
        return;
    if (set_input(&reader->set, member, entry->volume, &reader->input, ignored) < 0 ||
        !input_skip_to(&reader->input, entry->offset)) {
        start_member(reader, member);
        return;
    }
    reader->volume = entry->volume;
    reader->latest = entry->nsec;
    reader->jumped = true;
}

static void leave_volume(struct pmev_reader *reader, int code, const char *error)
{
    const struct member *member = reader->member;
    const struct member *end = reader->set.members + reader->set.count;
    char text[PMEV_ERROR_SIZE];

    reader_note_damage(reader, code, error);
    reader->tally.damaged |= code < 0 && member->is_compact;
    if (code < 0 && member->is_compact && reader_mend(reader))
        return;
    input_close(&reader->input);
    reader->mends = 0;
    reader->broken |= (code < 0 && !member->is_compact) || reader->volume == member->highest;
    if (reader->volume < member->highest) {
        int present, highest;

        reader->volume++;
        if (code == -ENOENT && files_survey(member->name, reader->volume, &present, &highest) > 0)
            reader->volume = present < member->highest ? present : member->highest;
        return;
    }
    if (member + 1 < end && member[1].start < reader->latest) {
        code = archive_fail(text, PM_ERR_LOGOVERLAP, "%s starts before %s ends; read each alone",
                            member[1].name, member->name);
        reader_note_damage(reader, code, text);
        member = end - 1;
    }
    reader->unfinished = reader->tally.damaged || (reader->tally.is_open && !member->is_growing);
    start_member(reader, member + 1);
}

static int check_sets(struct pmev_reader *reader, const struct pmev_result *result, char *error)
{
    reader->repeats.restarts += reader->broken || result->count == 0;
    for (int i = 0; i < result->count; i++) {
        const struct known *known = known_find(reader->set.meta.metrics, result->sets[i]->pmid);

        if (!known || !known_fits(known, result->sets[i]))
            return input_blame(&reader->input, "at odds with the metadata", error);
        reader->repeats.restarts += strcmp(known->metric.name, PROLOGUE) == 0;
        int code = reader->has_stacks ? reader_restore_stacks(reader, result->sets[i], error) : 0;
        if (code < 0)
            return code;
        if (result_is_events(result_block_type(result->sets[i])) &&
            strncmp(known->metric.name, ORDERED_PREFIX, strlen(ORDERED_PREFIX)) == 0 &&
            repeats_cut(&reader->repeats, result->sets[i], result->nsec) < 0)
            return archive_no_memory(error);
    }
    return 1;
}

/* A compact volume with a bad label is left open, to be mended. */
static int open_volume(struct pmev_reader *reader, char *error)
{
    const struct member *member = reader->member;
    char ignored[PMEV_ERROR_SIZE];
    int code = set_input(&reader->set, member, reader->volume, &reader->input, error);

    if (code == PM_ERR_LABEL && member->is_compact)
        input_open(&reader->input, member->name, reader->volume, ignored);
    return code;
}

static int take_result(struct pmev_reader *reader, struct scan *payload, struct pmev_result *result,
                       char *error)
{
    int code = result_decode(payload, &reader->sets, result);

    if (code < 0)
        return code == -ENOMEM ? archive_no_memory(error)
                               : input_blame(&reader->input, "corrupt", error);
    reader->jumped = false;
    reader->latest = result->nsec;
    if (reader->member->is_compact && reader_is_block(result))
        return reader_take_block(reader, result, error);
    return check_sets(reader, result, error);
}

/* Returns 1, or 0 at the end of the volume. */
static int read_result(struct pmev_reader *reader, struct pmev_result *result, char *error)
{
    struct scan payload = { .version = reader->member->version };
    int code = reader->input.file ? 0 : open_volume(reader, error);

    while (code >= 0 &&
           (code = input_record(&reader->input, &reader->set.record, &payload, error)) > 0) {
        struct scan head = payload;
        uint64_t nsec = scan_time(&head);

        /* Our index gives each record's own time, so one that leads too far is damaged. */
        if (head.failed || (reader->jumped && reader->member->is_compact && nsec != reader->latest))
            return input_blame(&reader->input, "corrupt", error);
        if (nsec >= reader->wanted)
            return take_result(reader, &payload, result, error);
        reader->jumped = false;
        reader->latest = nsec;
    }
    if (code < 0)
        return code;
    return set_check_end(reader->member, reader->volume, &reader->input, reader->latest, error);
}

/* Returns whether there is a result to hold. */
static bool find_result(struct pmev_reader *reader, char *error)
{
    while (!reader->holding && reader->member < reader->set.members + reader->set.count) {
        int code = read_result(reader, &reader->held, error);

        if (code > 0)
            reader->holding = true;
        else if (code < 0 && reader->jumped)
            start_member(reader, reader->member);
        else
            leave_volume(reader, code, error);
    }
    return reader->holding;
}

int pmev_reader_next_block(struct pmev_reader *reader, pmev_choose_fn *choose, void *context,
                           struct pmev_result *result, struct pmev_block **block,
                           char error[PMEV_ERROR_SIZE])
{
    uint64_t before = reader->latest;

    *block = NULL;
    reader->choose = choose;
    reader->choice = context;
    if (!find_result(reader, error)) {
        if (!reader->unfinished)
            return pmev_reader_damage(reader, error);
        reader->unfinished = false;
        *result = (struct pmev_result){ .nsec = before };
        return 1;
    }
    bool mark = reader->broken && reader->begun && reader->held.count > 0;
    *result = mark ? (struct pmev_result){ .nsec = before } : reader->held;
    if (!mark) {
        *block = reader->held_block;
        reader->held_block = NULL;
    }
    reader->given = result->nsec;
    reader->holding = mark;
    reader->begun = result->count > 0;
    reader->broken = false;
    reader->wanted = 0;
    return 1;
}

void pmev_reader_bounds(struct pmev_reader *reader, uint64_t *first, uint64_t *last)
{
    char ignored[PMEV_ERROR_SIZE];
    struct pmev_result none;

    pmev_reader_seek(reader, UINT64_MAX);
    pmev_reader_next(reader, &none, ignored);
    *first = reader->set.members->start;
    *last = reader->latest;
    pmev_reader_seek(reader, 0);
}
