#include "spec/summary_stage.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const char *const names[] = { "", "count", "sum", "hist" };

const char *spec_summary_name(enum spec_summary_kind kind)
{
    return names[kind];
}

void spec_summary_clear(struct spec_summary *summary)
{
    free(summary->value.text);
    for (size_t i = 0; i < summary->nkeys; i++)
        free(summary->keys[i].text);
}

static int parse_key(struct scan *scan, struct spec_summary *summary)
{
    if (summary->nkeys == SPEC_TABLE_KEYS_MAX)
        return why_set_at(scan->why, -E2BIG, scan_at(scan), "a table can have at most %d keys",
                          SPEC_TABLE_KEYS_MAX);
    struct spec_word *key = &summary->keys[summary->nkeys];
    int status = scan_word(scan, scan_name_length(scan), "a key: a field's name, or probe", key);
    if (status < 0)
        return status;
    summary->nkeys++;
    for (const struct spec_word *earlier = summary->keys; earlier < key; earlier++)
        if (strcmp(earlier->text, key->text) == 0)
            return why_set_at(scan->why, -EINVAL, key->at, "the key %.64s is given twice; keep one",
                              key->text);
    return 0;
}

static int parse_operands(struct scan *scan, struct spec_summary *summary)
{
    int status = 0;

    if (summary->kind != SPEC_COUNT)
        status = scan_word(scan, scan_sees_keyword(scan, "by") ? 0 : scan_name_length(scan),
                           "the name of a field that is a number", &summary->value);
    if (status < 0 || !scan_take_keyword(scan, "by"))
        return status;
    do
        status = parse_key(scan, summary);
    while (status == 0 && scan_take(scan, ","));
    return status;
}

static enum spec_summary_kind kind_at(const char *text)
{
    enum spec_summary_kind kind = SPEC_COUNT;

    while (kind < SPEC_HIST && strncasecmp(text, names[kind], strlen(names[kind])) != 0)
        kind++;
    return kind;
}

int spec_parse_summary(struct scan *scan, int at, struct spec_clause *clause)
{
    struct spec_summary *summary = scan->summary;

    (void)clause;
    if (summary->kind != SPEC_NO_SUMMARY)
        return why_set_at(scan->why, -EINVAL, at,
                          "a spec can have only one count, sum or hist, which takes the events "
                          "of all its clauses");
    summary->kind = kind_at(scan->text + at);
    int status = parse_operands(scan, summary);
    if (status < 0)
        return status;
    struct scan ahead = *scan;
    if (scan_take(&ahead, "|") || scan_take_keyword(&ahead, "if"))
        return why_set_at(scan->why, -EINVAL, scan_at(scan),
                          "%s must be the last stage; put the others before it",
                          spec_summary_name(summary->kind));
    if (!scan_clause_ends(scan))
        return scan_expected(scan, summary->nkeys ? "a comma between keys" : "\"by\" before keys");
    return 0;
}
