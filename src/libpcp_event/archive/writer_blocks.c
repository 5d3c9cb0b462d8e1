/* writer_blocks.c - writes a block as two results of one time.  The first has its directory, so
 * that a reader can pass over the second, which has its columns. */
#include "libpcp_event/compact/compact.h"

#include <stdlib.h>

#define NOTICE "these events are compact; pmktrace export --format pcp expands them"
#define PART(name, pmid, type, summary)                                                            \
    {                                                                                              \
        "trace.archive." name, { pmid, type, PM_INDOM_NULL, PM_SEM_INSTANT, { 0 } }, summary, NULL \
    }

static const struct pmev_metric parts[] = {
    PART("directory", COMPACT_DIRECTORY, PM_TYPE_AGGREGATE, "what a block of compact events holds"),
    PART("columns", COMPACT_COLUMNS, PM_TYPE_AGGREGATE, "the values of a block of compact events"),
    PART("notice", COMPACT_NOTICE, PM_TYPE_STRING, "stands for a block of compact events"),
};

static pmValueSet set_of(pmID pmid, const void *value)
{
    return (pmValueSet){ pmid, 1, PM_VAL_SPTR, { { PM_IN_NULL, { .pval = (void *)value } } } };
}

static pmValueSet set_of_part(pmID pmid, const struct buffer *part)
{
    wire_store(part->data, wire_tag(PM_TYPE_AGGREGATE, part->size - WIRE_TAG_SIZE));
    return set_of(pmid, part->data);
}

static int by_pmid(const void *left, const void *right)
{
    pmID a = ((const pmValueSet *)left)->pmid, b = ((const pmValueSet *)right)->pmid;

    return (a > b) - (a < b);
}

/* Adds a set with no values for each parameter, so that pmlogextract keeps its name. */
static void list_params(const struct pmev_encoder *encoder, struct buffer *sets)
{
    const struct pmev_contents *contents = pmev_encoder_contents(encoder);

    for (int i = 0; i < PMEV_COMMONS; i++)
        buffer_bytes(sets, &(pmValueSet){ .pmid = encoder_common(encoder)[i] }, sizeof(pmValueSet));
    for (uint32_t i = 0; i < contents->nshapes; i++) {
        const struct pmev_shape *shape = &contents->shapes[i];

        for (uint32_t j = 0; j < shape->count && shape->form != PMEV_FORM_GAP; j++)
            buffer_bytes(sets, &(pmValueSet){ .pmid = shape->fields[j].pmid }, sizeof(pmValueSet));
    }
    if (!sets->failed)
        qsort(sets->data, sets->size / sizeof(pmValueSet), sizeof(pmValueSet), by_pmid);
}

static int write_directory(struct pmev_writer *writer, const struct pmev_encoder *encoder,
                           const struct buffer *directory, const struct pmev_result *with,
                           char error[PMEV_ERROR_SIZE])
{
    _Alignas(uint64_t) char room[2 * sizeof(NOTICE)];
    struct buffer params = { 0 }, list = { 0 };
    struct pmev_packer packer;

    pmev_packer_init(&packer, room, sizeof(room));
    pmev_packer_record(&packer, with->nsec, PM_EVENT_FLAG_POINT);
    pmev_packer_param(&packer, &(struct pmev_param){ COMPACT_NOTICE, PM_TYPE_STRING, .data = NOTICE,
                                                     .size = strlen(NOTICE) });
    pmValueSet notice = set_of(encoder_metric(encoder), pmev_packer_finish(&packer));
    pmValueSet part = set_of_part(COMPACT_DIRECTORY, directory);
    buffer_bytes(&list, (pmValueSet *[]){ &notice, &part }, 2 * sizeof(pmValueSet *));
    buffer_bytes(&list, (const void *)with->sets, (size_t)with->count * sizeof(pmValueSet *));
    list_params(encoder, &params);
    pmValueSet *sets = (pmValueSet *)params.data;
    for (size_t i = 0; !params.failed && i < params.size / sizeof(*sets); i++)
        if (i == 0 || sets[i].pmid != sets[i - 1].pmid)
            buffer_bytes(&list, (const void *)&(pmValueSet *){ &sets[i] }, sizeof(pmValueSet *));
    struct pmev_result result = { with->nsec, (int)(list.size / sizeof(pmValueSet *)),
                                  (pmValueSet **)list.data };
    int code = params.failed || list.failed ? archive_no_memory(error)
                                            : pmev_writer_result(writer, &result, error);
    free(params.data);
    free(list.data);
    return code;
}

int pmev_writer_block(struct pmev_writer *writer, struct pmev_encoder *encoder,
                      const struct pmev_result *result, bool is_last, char error[PMEV_ERROR_SIZE])
{
    const struct sealed *sealed = encoder_seal(encoder, is_last);
    int code = 0;

    if (!sealed)
        return archive_no_memory(error);
    for (size_t i = 0; i < sizeof(parts) / sizeof(parts[0]) && code >= 0; i++)
        code = pmev_writer_metric(writer, &parts[i], error);
    if (code < 0 ||
        (code = write_directory(writer, encoder, &sealed->directory, result, error)) < 0)
        return code;
    pmValueSet columns = set_of_part(COMPACT_COLUMNS, &sealed->columns);
    code = pmev_writer_result(
        writer, &(struct pmev_result){ result->nsec, 1, (pmValueSet *[]){ &columns } }, error);
    encoder_start_block(encoder);
    return code;
}
