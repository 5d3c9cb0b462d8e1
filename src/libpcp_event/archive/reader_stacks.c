/* reader_stacks.c - gives back the stacks that a volume has only once.  A label that has not been
 * met, as after a seek, sends it back over what came before. */
#include "libpcp_event/archive/reader.h"
#include "libpcp_event/archive/result.h"
#include "libpcp_event/stacks.h"

#include <stdlib.h>

bool reader_has_stacks(const struct pmev_reader *reader)
{
    for (const struct known *known = reader->set.meta.metrics; known; known = known->hh.next)
        if (stacks_are_in(known->metric.name))
            return true;
    return false;
}

void reader_free_stacks(struct pmev_reader *reader)
{
    for (size_t i = 0; i < READER_STACK_STREAMS; i++)
        pmev_stacks_free(reader->stacks[i].received);
}

void reader_doubt_stacks(struct pmev_reader *reader)
{
    for (size_t i = 0; i < READER_STACK_STREAMS; i++)
        reader->stacks[i].recalled = RECALLED_NOTHING;
}

/* NULL if there are too many, or there is no memory. */
static struct stack_stream *stream_of(struct pmev_reader *reader, pmID pmid)
{
    for (struct stack_stream *stream = reader->stacks;
         stream < reader->stacks + READER_STACK_STREAMS; stream++) {
        if (!stream->received && pmev_stacks_new(&stream->received) == 0)
            stream->pmid = pmid;
        if (stream->received && stream->pmid == pmid)
            return stream;
    }
    return NULL;
}

static void recall_volume(struct pmev_reader *reader, int volume, const struct stack_stream *stream)
{
    uint64_t end = volume == reader->volume ? reader->input.record : UINT64_MAX;
    struct scan payload = { .version = reader->member->version };
    char ignored[PMEV_ERROR_SIZE]; /* damage is reported where it is read */
    struct buffer sets = { 0 };
    struct input input = { 0 };
    struct pmev_result result;

    int code = set_input(&reader->set, reader->member, volume, &input, ignored);
    while (code >= 0 && input.offset < end &&
           input_record(&input, &reader->set.record, &payload, ignored) > 0) {
        if (!stacks_may_be_whole(payload.at, (size_t)(payload.end - payload.at)))
            continue;
        code = result_decode(&payload, &sets, &result);
        for (int i = 0; code >= 0 && i < result.count; i++)
            if (result.sets[i]->pmid == stream->pmid)
                stacks_learn(stream->received, result.sets[i]);
    }
    input_close(&input);
    free(sets.data);
}

/* A stack is in the same volume, unless pmlogextract has divided the archive afresh.  Returns false
 * if there is nowhere left to look. */
static bool recall(struct pmev_reader *reader, struct stack_stream *stream)
{
    int first = stream->recalled == RECALLED_NOTHING ? reader->volume : reader->member->lowest;
    struct buffer current = reader->set.record;

    if (stream->recalled == RECALLED_ALL)
        return false;
    stream->recalled = first == reader->member->lowest ? RECALLED_ALL : RECALLED_VOLUME;
    reader->set.record = (struct buffer){ 0 };
    for (int volume = first, next, last; volume <= reader->volume; volume = next) {
        recall_volume(reader, volume, stream);
        if (volume == reader->volume ||
            files_survey(reader->member->name, volume + 1, &next, &last) <= 0 || next <= volume)
            break;
    }
    free(reader->set.record.data);
    reader->set.record = current;
    return true;
}

int reader_restore_stacks(struct pmev_reader *reader, pmValueSet *set, char *error)
{
    struct stack_stream *stream = stacks_may_be_labelled(set) ? stream_of(reader, set->pmid) : NULL;
    pmValueSet whole;
    int code;

    if (!stream)
        return 0;
    do
        code = pmev_stacks_restore(stream->received, set, &whole);
    while (code > 0 && stacks_unknown(stream->received) && recall(reader, stream));
    if (code > 0)
        *set = whole;
    if (code == -ENOMEM)
        return archive_no_memory(error);
    return code < 0 ? input_blame(&reader->input, "corrupt", error) : 0;
}
