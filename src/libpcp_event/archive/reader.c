/* reader.c - walks the volumes of a set of archives.  Damage costs the rest of its volume,
 * and is reported at the end. */
#include "libpcp_event/archive/output.h"
#include "libpcp_event/archive/repeats.h"
#include "libpcp_event/archive/result.h"
#include "libpcp_event/archive/set.h"

#include <stdlib.h>

/* Every pmlogger starts with this metric, which pmlogextract keeps even where it adds no mark. */
#define PROLOGUE "pmcd.pmlogger.host"
#define ORDERED_PREFIX "trace."

struct pmev_reader {
    struct archive_set set;
    struct pmev_label label;
    const struct member *member; /* the end of the set, at the end */
    int volume;                  /* the one that is open, or is to be opened next */
    struct input input;
    struct buffer sets;
    struct repeats repeats;
    uint64_t wanted, latest; /* the time that was sought, and that of the last record seen */
    bool begun, broken;      /* a result has been given; something has been passed over since */
    bool jumped;             /* on the word of the index, which no record has borne out yet */
    bool holding;
    struct pmev_result held; /* it follows the mark that was just given */
    int damage;
    char error[PMEV_ERROR_SIZE];
};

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

static void note_damage(struct pmev_reader *reader, int code, const char *error)
{
    if (!reader->damage && code < 0)
        reader->damage = archive_fail(reader->error, code, "%s", error);
}

static void start_member(struct pmev_reader *reader, const struct member *member)
{
    input_close(&reader->input);
    reader->member = member;
    reader->jumped = false;
    if (member == reader->set.members + reader->set.count)
        return;
    reader->volume = member->lowest;
    note_damage(reader, member->damage, member->error);
}

void pmev_reader_seek(struct pmev_reader *reader, uint64_t nsec)
{
    const struct member *member = reader->set.members;
    char ignored[PMEV_ERROR_SIZE];

    while (member + 1 < reader->set.members + reader->set.count && member[1].start < nsec)
        member++;
    repeats_clear(&reader->repeats);
    reader->begun = reader->broken = reader->holding = false;
    reader->damage = 0;
    reader->wanted = nsec;
    reader->latest = member->start;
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

    input_close(&reader->input);
    note_damage(reader, code, error);
    reader->broken |= code < 0 || reader->volume == member->highest;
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
        note_damage(reader, code, text);
        member = end - 1;
    }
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
        if (result_is_events(result_block_type(result->sets[i])) &&
            strncmp(known->metric.name, ORDERED_PREFIX, strlen(ORDERED_PREFIX)) == 0 &&
            repeats_cut(&reader->repeats, result->sets[i], result->nsec) < 0)
            return archive_no_memory(error);
    }
    return 1;
}

/* Returns 1, or 0 at the end of the volume. */
static int read_result(struct pmev_reader *reader, struct pmev_result *result, char *error)
{
    struct scan payload = { .version = reader->member->version };
    int code = reader->input.file
                   ? 0
                   : set_input(&reader->set, reader->member, reader->volume, &reader->input, error);

    while (code >= 0 &&
           (code = input_record(&reader->input, &reader->set.record, &payload, error)) > 0) {
        struct scan head = payload;
        uint64_t nsec = scan_time(&head);

        if (head.failed ||
            (nsec >= reader->wanted && (code = result_decode(&payload, &reader->sets, result)) < 0))
            return code == -ENOMEM ? archive_no_memory(error)
                                   : input_blame(&reader->input, "corrupt", error);
        reader->jumped = false;
        reader->latest = nsec;
        if (nsec >= reader->wanted)
            return check_sets(reader, result, error);
    }
    return code < 0 ? code
                    : set_check_end(reader->member, reader->volume, &reader->input, reader->latest,
                                    error);
}

int pmev_reader_next(struct pmev_reader *reader, struct pmev_result *result,
                     char error[PMEV_ERROR_SIZE])
{
    uint64_t before = reader->latest;

    while (!reader->holding) {
        if (reader->member == reader->set.members + reader->set.count)
            return pmev_reader_damage(reader, error);
        int code = read_result(reader, &reader->held, error);
        if (code > 0)
            reader->holding = true;
        else if (code < 0 && reader->jumped)
            start_member(reader, reader->member);
        else
            leave_volume(reader, code, error);
    }
    bool mark = reader->broken && reader->begun && reader->held.count > 0;
    *result = mark ? (struct pmev_result){ .nsec = before } : reader->held;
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
