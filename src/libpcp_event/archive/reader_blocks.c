/* reader_blocks.c - finds the blocks among an archive's results, and expands them.  Each says how
 * many events came before it, so those of one that is damaged become a gap of the right size. */
#include "libpcp_event/archive/reader.h"
#include "libpcp_event/archive/result.h"

#include <inttypes.h>
#include <stdlib.h>

#define BATCH_BYTES ((size_t)120 << 10) /* stock clients take quadratic time to free a batch */
#define MENDS_MAX 256
#define GAP_RECORDS_MAX 4096

static const pmValueBlock *find_part(const struct pmev_result *result, pmID pmid)
{
    for (int i = 0; i < result->count; i++)
        if (result->sets[i]->pmid == pmid &&
            result_block_type(result->sets[i]) == PM_TYPE_AGGREGATE)
            return result->sets[i]->vlist[0].value.pval;
    return NULL;
}

static bool is_notice(const pmValueSet *set)
{
    struct pmev_cursor cursor;
    struct pmev_record record;
    struct pmev_param param;

    return result_is_events(result_block_type(set)) && pmev_cursor_init(&cursor, set, 0) > 0 &&
           pmev_cursor_record(&cursor, &record) > 0 && pmev_cursor_param(&cursor, &param) > 0 &&
           param.pmid == COMPACT_NOTICE;
}

bool reader_is_block(const struct pmev_result *result)
{
    for (int i = 0; i < result->count; i++)
        if (is_notice(result->sets[i]))
            return true;
    return find_part(result, COMPACT_DIRECTORY) || find_part(result, COMPACT_COLUMNS);
}

bool reader_mend(struct pmev_reader *reader)
{
    return reader->mends++ < MENDS_MAX && input_find_record(&reader->input, reader->member->start);
}

static void lend_array(struct pmev_reader *reader, const struct pmev_block *block, uint64_t nsec,
                       struct pmev_packer *packer, struct pmev_result *result)
{
    pmValue value = { PM_IN_NULL, { .pval = pmev_packer_finish(packer) } };

    reader->events = (pmValueSet){ block_head(block)->metric, 1, PM_VAL_SPTR, { value } };
    reader->events_list[0] = &reader->events;
    *result = (struct pmev_result){ nsec, 1, reader->events_list };
}

static void pack_gap(struct pmev_packer *packer, uint64_t nsec, uint64_t count)
{
    int records = 0;

    do {
        int32_t part = count > INT32_MAX ? INT32_MAX : (int32_t)count;
        pmev_packer_missed(packer, nsec, part);
        count -= (uint64_t)part;
    } while (count > 0 && ++records < GAP_RECORDS_MAX);
}

/* Packs the gap between the last block and this one, if there is one. */
static void count_in(struct pmev_reader *reader, const struct pmev_block *block,
                     struct pmev_packer *packer)
{
    const struct pmev_contents *contents = pmev_block_contents(block);
    const struct block_head *head = block_head(block);
    struct block_tally *tally = &reader->tally;
    uint64_t nsec = contents->rows ? contents->first : reader->given;
    bool is_known = tally->is_known || (tally->can_guess && tally->damaged);
    char text[PMEV_ERROR_SIZE];

    if (is_known && head->ordinal > tally->ordinal) {
        pack_gap(packer, nsec, head->ordinal - tally->ordinal);
        input_blame(&reader->input, "after a block that is missing", text);
        reader_note_damage(reader, PM_ERR_LOGREC, text);
    } else if (!is_known && tally->damaged) {
        pack_gap(packer, nsec, 0);
    }
    *tally = (struct block_tally){ head->ordinal + contents->events, .is_known = !head->is_last,
                                   .is_open = !head->is_last };
}

static int read_columns(struct pmev_reader *reader, struct pmev_block *block, char *error)
{
    struct scan payload = { .version = reader->member->version };
    struct pmev_result result;
    int code = input_record(&reader->input, &reader->set.record, &payload, error);

    if (code <= 0)
        return code < 0 ? code : input_blame(&reader->input, "missing", error);
    const pmValueBlock *part = result_decode(&payload, &reader->sets, &result) < 0
                                   ? NULL
                                   : find_part(&result, COMPACT_COLUMNS);
    code = part ? block_load(block, (const char *)part + WIRE_TAG_SIZE, part->vlen - WIRE_TAG_SIZE)
                : PM_ERR_LOGREC;
    if (code == -ENOMEM)
        return archive_no_memory(error);
    return code < 0 ? input_blame(&reader->input, "corrupt", error) : 0;
}

static int open_block(struct pmev_reader *reader, const struct pmev_result *result,
                      struct pmev_block **block, char *error)
{
    const pmValueBlock *part = find_part(result, COMPACT_DIRECTORY);
    char place[PMEV_ERROR_SIZE];

    archive_fail(place, 0, "%s: the block at byte %" PRIu64, reader->input.path,
                 reader->input.record);
    int code = part ? block_open((const char *)part + WIRE_TAG_SIZE, part->vlen - WIRE_TAG_SIZE,
                                 place, block)
                    : PM_ERR_LOGREC;
    if (code == -ENOMEM || (!reader->array && !(reader->array = malloc(PMEV_ARRAY_MAX))))
        return archive_no_memory(error);
    if (code == PM_ERR_FEATURE)
        return archive_fail(error, code, "%s is corrupt, or needs a later version of ktrace",
                            place);
    const struct known *events =
        code < 0 ? NULL : known_find(reader->set.meta.metrics, block_head(*block)->metric);
    if (!events || events->metric.desc.type != PM_TYPE_EVENT)
        return archive_fail(error, PM_ERR_LOGREC, "%s is corrupt", place);
    return 0;
}

int reader_take_block(struct pmev_reader *reader, struct pmev_result *result,
                      char error[PMEV_ERROR_SIZE])
{
    struct pmev_block *block = NULL;
    struct pmev_packer packer;
    int code = open_block(reader, result, &block, error);
    bool wanted = code >= 0 &&
                  (!reader->choose || reader->choose(reader->choice, pmev_block_contents(block)));

    if (code >= 0)
        code =
            wanted ? read_columns(reader, block, error) : input_skip_record(&reader->input, error);
    if (code >= 0) {
        pmev_packer_init(&packer, reader->array, BATCH_BYTES);
        count_in(reader, block, &packer);
        lend_array(reader, block, reader->given > reader->sought ? reader->given : reader->sought,
                   &packer, result);
    }
    if (code >= 0 && wanted)
        reader->held_block = block;
    else
        pmev_block_free(block);
    return code < 0 ? code : 1;
}

/* Returns 1 and the next batch of the block that is being expanded, or 0 once that is over. */
static int expand_some(struct pmev_reader *reader, struct pmev_result *result)
{
    struct pmev_block *block = reader->expanding;
    const struct pmev_contents *contents = pmev_block_contents(block);
    char text[PMEV_ERROR_SIZE];
    struct pmev_packer packer;

    pmev_packer_init(&packer, reader->array, BATCH_BYTES);
    int code = pmev_block_pack(block, &packer, &reader->given);
    if (code == PM_ERR_TOOBIG) {
        pmev_packer_init(&packer, reader->array, PMEV_ARRAY_MAX);
        code = pmev_block_pack(block, &packer, &reader->given);
    }
    if (code < 0) {
        if (pmev_block_damage(block, text) == 0)
            input_blame(&reader->input, "too large to expand", text);
        reader_note_damage(reader, code, text);
        pack_gap(&packer, contents->first, contents->events);
        reader->given = contents->latest > reader->given ? contents->latest : reader->given;
    }
    lend_array(reader, block, reader->given, &packer, result);
    if (code <= 0) {
        pmev_block_free(block);
        reader->expanding = NULL;
    }
    return code != 0;
}

int pmev_reader_next(struct pmev_reader *reader, struct pmev_result *result,
                     char error[PMEV_ERROR_SIZE])
{
    for (;;) {
        while (reader->expanding && expand_some(reader, result))
            if (result->nsec >= reader->sought)
                return 1;
        int code = pmev_reader_next_block(reader, NULL, NULL, result, &reader->expanding, error);
        if (!reader->expanding || ((const pmEventArray *)reader->array)->ea_nrecords > 0)
            return code;
        if (result->nsec == reader->sought) /* the block's own times may be earlier */
            reader->given = 0;
    }
}
