#include "spec/span.h"

#include "base/array.h"
#include "spec/predicate.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const char *const repeat_words[] = {
    [SPEC_NESTED] = "nested",
    [SPEC_FIRST] = "first",
    [SPEC_CANCEL] = "cancel",
    [SPEC_HOLD] = "hold",
};

const char *spec_repeat_word(size_t index)
{
    return index + SPEC_NESTED < ARRAY_COUNT(repeat_words) ? repeat_words[index + SPEC_NESTED]
                                                           : NULL;
}

void spec_free_span(struct spec_span *span)
{
    if (!span)
        return;
    free(span->end.text);
    free(span->range_end.text);
    predicate_free(span->start_if);
    predicate_free(span->end_if);
    spec_free(span->sides[0]);
    spec_free(span->sides[1]);
    for (size_t i = 0; i < SPEC_KEYS_MAX; i++) {
        free(span->start_keys[i].text);
        free(span->end_keys[i].text);
        free(span->parent[i].text);
    }
    free(span);
}

static int parse_name(struct scan *scan, struct spec_word *names, size_t *count)
{
    if (*count == SPEC_KEYS_MAX)
        return why_set_at(scan->why, -EINVAL, scan_at(scan), "a span has at most %d keys",
                          SPEC_KEYS_MAX);
    return scan_word(scan, scan_name_length(scan), "a field's name", &names[(*count)++]);
}

/* Takes what follows a [. */
static int parse_set(struct scan *scan, struct spec_span *span)
{
    size_t index = span->nkeys;
    int status = 0;

    if (index < SPEC_KEYS_MAX && scan_sees(scan, "*")) {
        span->set = SPEC_ALL_KEYS;
        status = scan_word(scan, 1, "*", &span->start_keys[span->nkeys++]);
    } else {
        span->set = scan_take(scan, "!") ? SPEC_UNLISTED_KEYS : SPEC_LISTED_KEYS;
        status = parse_name(scan, span->start_keys, &span->nkeys);
    }
    if (status == 0 && span->set == SPEC_LISTED_KEYS && scan_take(scan, "..")) {
        span->set = SPEC_KEY_RANGE;
        status = scan_word(scan, scan_name_length(scan), "a field's name", &span->range_end);
    }
    if (status < 0)
        return status;
    if (!scan_take(scan, "]") || scan_sees(scan, "==") || !scan_take(scan, "="))
        return scan_expected(scan, "]= and the end's field");
    return parse_name(scan, span->end_keys, &index);
}

static int parse_key(struct scan *scan, struct spec_span *span)
{
    struct scan again = *scan;
    size_t index = span->nkeys;

    if (span->set)
        return why_set_at(scan->why, -EINVAL, scan_at(scan), "a key in [ ] has to be the last");
    if (scan_take(scan, "["))
        return parse_set(scan, span);
    int status = parse_name(scan, span->start_keys, &span->nkeys);

    if (status < 0)
        return status;
    if (scan_sees(scan, "=="))
        return scan_expected(scan, "a single = between a key's two names");
    return parse_name(scan_take(scan, "=") ? scan : &again, span->end_keys, &index);
}

static int parse_parent(struct scan *scan, struct spec_span *span)
{
    int at = scan_at(scan);
    int status;

    do
        status = parse_name(scan, span->parent, &span->nparent);
    while (status == 0 && scan_take(scan, ","));
    if (status == 0 && span->nparent != span->nkeys)
        return why_set_at(scan->why, -EINVAL, at, "parent takes one field for each key, here %zu",
                          span->nkeys);
    return status;
}

static int parse_pairing(struct scan *scan, struct spec_span *span)
{
    int status = 0;

    while (status == 0 && scan_take_keyword(scan, "if"))
        status = predicate_parse(scan, &span->end_if);
    if (status < 0)
        return status;
    if (!scan_take_keyword(scan, "by"))
        return scan_expected(scan, "\"by\" and the fields that match an end to its start, such as "
                                   "\"by tid\"");
    do
        status = parse_key(scan, span);
    while (status == 0 && scan_take(scan, ","));
    if (status == 0 && scan_take_keyword(scan, "parent"))
        status = parse_parent(scan, span);
    for (size_t i = SPEC_NESTED; i < ARRAY_COUNT(repeat_words) && status == 0; i++) {
        if (scan_sees_keyword(scan, repeat_words[i])) {
            span->repeat = (enum spec_repeat)i;
            scan_advance(scan, strlen(repeat_words[i]));
            return 0;
        }
    }
    if (status == 0 && scan_name_length(scan) && !scan_sees_keyword(scan, "if"))
        return scan_expected(scan,
                             "a comma between keys, or parent, nested, first, cancel, hold or |");
    return status;
}

int spec_parse_pairing(struct scan *scan, struct spec_span *span)
{
    int status = parse_pairing(scan, span);

    if (status < 0 || !span->set)
        return status;
    int at = span->start_keys[span->nkeys - 1].at;
    if (span->set != SPEC_LISTED_KEYS && span->repeat != SPEC_CANCEL)
        return why_set_at(scan->why, -EINVAL, at,
                          "such a key cannot open spans; write cancel after the keys");
    if (span->nparent || span->repeat == SPEC_NESTED)
        return why_set_at(scan->why, -EINVAL, at, "spans with a key in [ ] cannot have parents");
    return 0;
}
