/* diff.c - one spec's tables over two archives, or two stretches of one, greatest change first. */
#include "client/archive.h"
#include "client/report.h"
#include "pmktrace/commands.h"
#include "pmktrace/print/printer.h"
#include "pmktrace/print/table_diff.h"

#include <inttypes.h>
#include <signal.h>

#define ROWS 100000 /* the most that a spec may ask for */

struct side {
    struct archive archive;
    struct printer printer;
};

struct comparison {
    const char *text;
    bool sets_rows;
    struct side sides[2];
};

static int check_tables(const struct spec *spec, struct why *why)
{
    if (spec->names_period && spec->period)
        return why_set_at(why, -EINVAL, spec->period_at,
                          "diff compares two whole stretches of time; choose them with -S and -T");
    for (const struct spec_summary *table = &spec->summary; table; table = table->next)
        if (table->kind == SPEC_LIST || table->rows)
            return why_set_at(why, -EINVAL, table->at,
                              "diff needs a count, sum, hist or stats with no \"if\" after it");
    return 0;
}

static int read_spec(struct comparison *comparison, const char *words, struct why *why)
{
    struct request request;
    struct spec *spec;
    int code = request_init(&request, words, why);

    if (code < 0 || (code = spec_parse(request.text, strlen(words), &spec, why)) < 0)
        return code;
    comparison->text = words;
    comparison->sets_rows = spec->settings[SPEC_ROWS].given;
    code = check_tables(spec, why);
    spec_free(spec);
    return code;
}

static bool has_table(const struct archive *archive)
{
    return replay_pipeline(archive->replay) && pipeline_summary(replay_pipeline(archive->replay));
}

/* Rows go to the keys that come first, which differ between the sides, so there have to be many. */
static int replay_table(const struct comparison *comparison, const char *table,
                        struct archive *archive, struct why *why)
{
    struct output text = { 0 };

    replay_free(archive->replay);
    archive->replay = NULL;
    /* Any top is for the changes, so each side has all its rows. */
    output_print(&text, "%s\n;%s | every all; set partial=yes", comparison->text, table);
    if (!comparison->sets_rows)
        output_print(&text, "\nset rows=%d", ROWS);
    int code = archive_replay(archive, text.text, why);
    free(text.text);
    why->at = WHY_NOWHERE;
    return code;
}

/* With no table, events are counted by their stacks if they have any. */
static int start_replay(const struct comparison *comparison, struct archive *archive,
                        struct why *why)
{
    int code = archive_replay(archive, comparison->text, why);

    if (code < 0)
        return code;
    if (has_table(archive))
        return replay_table(comparison, "", archive, why);
    code = replay_table(comparison, "| count by stack", archive, why);
    return code == PM_ERR_NAME ? replay_table(comparison, "| count by probe", archive, why) : code;
}

static int read_side(struct comparison *comparison, const struct options *given, int which,
                     struct why *why)
{
    struct side *side = &comparison->sides[which];
    struct options options = *given;
    const pmValueSet *batch;

    options.archive = (char *)given->archives[which];
    options.start = given->windows[which + 1].start ?: given->windows[0].start;
    options.finish = given->windows[which + 1].finish ?: given->windows[0].finish;
    int code = archive_open(&side->archive, &options, why);
    if (code < 0 || (code = start_replay(comparison, &side->archive, why)) < 0)
        return code;
    printer_init(&side->printer, options.json, replay_glossary(side->archive.replay));
    side->printer.tables.keys_as = TABLE_KEYS_AS_FUNCTIONS;
    side->printer.tables.ignores_top = true;
    while ((code = replay_next(side->archive.replay, &batch, why)) > 0)
        if ((code = printer_print(&side->printer, batch)) < 0)
            return why_set(why, code, "cannot read the events: %s", pmErrStr(code));
    return code;
}

static int print_changes(struct comparison *comparison, bool json, struct why *why)
{
    struct tables *before = &comparison->sides[0].printer.tables;
    struct tables *after = &comparison->sides[1].printer.tables;
    struct output output = { 0 };
    uint64_t missed[2] = { 0 };
    int code = 0;

    for (size_t i = 0; code == 0; i++) {
        const struct table *both[] = { tables_get(before, i), tables_get(after, i) };

        if (!both[0] || !both[1])
            break;
        uint64_t top = both[0]->head[SUMMARY_TOP];
        size_t column = top ? both[0]->head[SUMMARY_RANK] : both[0]->kind == SPEC_SUM;

        output_print(&output, "%s", i && !json ? "\n" : "");
        code = table_diff(both, column, top, json, &output);
        missed[0] += both[0]->head[SUMMARY_LOST];
        missed[1] += both[1]->head[SUMMARY_LOST];
    }
    if (code == 0 && output.length && fwrite(output.text, output.length, 1, stdout) == 1)
        fflush(stdout);
    free(output.text);
    if (code < 0)
        return why_set(why, code, "the two archives give different tables; only one has stacks?");
    return report(
        0, "%" PRIu64 " events and %" PRIu64 " missed before; %" PRIu64 " and %" PRIu64 " after",
        before->events, missed[0], after->events, missed[1]);
}

int diff_main(const struct options *options)
{
    struct comparison comparison = { 0 };
    struct why why;

    if (options->narchives != 2)
        return report(EXIT_USAGE, "diff needs -a twice: before and after.  They may be one "
                                  "archive, each followed by its own -S and -T");
    signal(SIGPIPE, SIG_IGN);
    int code = read_spec(&comparison, options->words, &why);
    for (int which = 0; which < 2 && code >= 0; which++)
        code = read_side(&comparison, options, which, &why);
    if (code < 0 || (code = print_changes(&comparison, options->json, &why)) < 0)
        report_why(&why, options->words);
    for (int which = 0; which < 2; which++) {
        printer_clear(&comparison.sides[which].printer);
        archive_close(&comparison.sides[which].archive);
    }
    return code < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
