/* job_table.c - the engine's table of a range, by a replay of it. */
#include "client/archive.h"
#include "web/extract.h"
#include "web/jobs.h"
#include "web/json.h"

static int write_tables(const struct session *session, struct replay *replay, struct output *out,
                        struct why *why)
{
    const struct table_reader *reader = session->table_reader;
    struct page_tables *tables = reader->open(replay_glossary(replay), 0, session->origin);
    const pmValueSet *batch;
    int code;

    if (!tables)
        return why_no_memory(why);
    while ((code = replay_next(replay, &batch, why)) > 0 &&
           (code = reader->take(tables, batch)) >= 0)
        continue;
    reader->finish(tables);
    output_print(out, "{");
    reader->write(tables, 0, UINT64_MAX, out);
    json_close(out, '}');
    out->length--;
    reader->close(tables);
    return code;
}

int job_table(struct job_request *request, struct output *out, struct why *why)
{
    const struct session *session = request->session;
    struct period period = request->excerpt.period;
    struct options options = { .archive = (char *)request->stem };
    struct archive archive = { 0 };
    struct request stages;
    int code = request_init(&stages, request->text, why);

    if (code < 0)
        return code;
    if (stages.kind != SPEC_TABLE)
        return why_set(why, -EINVAL, "expected a table, such as: count by comm");
    /* An archive that is shown as it is need not be copied. */
    bool is_whole = session->options->archive && !*request->trace->spec && !request->excerpt.track;
    if (!is_whole)
        code = extract_archive(&(struct extract){ .excerpt = &request->excerpt }, NULL,
                               session->host, request->stem, why);
    if (code >= 0)
        code = archive_open(&archive, is_whole ? session->options : &options, why);
    if (is_whole && period.from > archive.window.start)
        archive.window.start = period.from;
    if (is_whole && period.to - 1 < archive.window.finish)
        archive.window.finish = period.to - 1;
    if (code >= 0 && (code = archive_replay(&archive, request->text, why)) >= 0)
        code = write_tables(session, archive.replay, out, why);
    archive_close(&archive);
    return code;
}
