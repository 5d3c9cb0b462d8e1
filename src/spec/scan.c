#include "spec/scan.h"

#include "base/array.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LINE_ENDS "\r\n"
#define SHOWN_MAX 40

static bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

/* Editors and web pages add the last two: a byte order mark and a no-break space. */
static size_t blank_length(const char *text)
{
    static const char *const blanks[] = { " ", "\t", "\f", "\v", "\ufeff", "\u00a0" };

    for (size_t i = 0; i < ARRAY_COUNT(blanks); i++)
        if (text_starts_with(text, blanks[i]))
            return strlen(blanks[i]);
    return 0;
}

static const char *skip_blanks(const char *text, bool lines_too)
{
    for (size_t length;; text += length) {
        if (*text == '#')
            length = strcspn(text, LINE_ENDS);
        else if (lines_too && is_one_of(*text, LINE_ENDS))
            length = 1;
        else if (!(length = blank_length(text)))
            return text;
    }
}

int scan_at(const struct scan *scan)
{
    return (int)(scan->next - scan->text);
}

void scan_advance(struct scan *scan, size_t length)
{
    scan->next = skip_blanks(scan->next + length, scan->depth > 0);
}

void scan_skip_lines(struct scan *scan)
{
    scan->next = skip_blanks(scan->next, true);
}

bool scan_clause_ends(const struct scan *scan)
{
    return !*scan->next || is_one_of(*scan->next, ";" LINE_ENDS);
}

bool scan_sees(const struct scan *scan, const char *mark)
{
    return text_starts_with(scan->next, mark);
}

bool scan_sees_comparison(const struct scan *scan)
{
    size_t length = scan_name_length(scan);
    const char *after = skip_blanks(scan->next + length, scan->depth > 0);

    if (length > 0 && strncasecmp(after, "in", strlen("in")) == 0)
        return *skip_blanks(after + strlen("in"), false) == '(';
    return length > 0 && (is_one_of(*after, "=<>~&") || text_starts_with(after, "!=") ||
                          text_starts_with(after, "!~"));
}

bool scan_sees_quote(const struct scan *scan)
{
    return is_one_of(*scan->next, "\"'");
}

bool scan_sees_apart(const struct scan *scan, const char *mark)
{
    struct scan after = *scan;

    if (!scan_sees(scan, mark) || scan->next == scan->text)
        return false;
    after.next += strlen(mark);
    /* The last byte of a blank that has several is above ASCII. */
    return (signed char)scan->next[-1] <= ' ' && scan_word_ends(&after, "");
}

bool scan_sees_keyword(const struct scan *scan, const char *keyword)
{
    size_t length = strlen(keyword);

    return strncasecmp(scan->next, keyword, length) == 0 && scan_name_length(scan) == length &&
           !is_one_of(scan->next[length], ":*?[-./+@") && !scan_sees_comparison(scan);
}

static bool take(struct scan *scan, const char *what,
                 bool (*sees)(const struct scan *, const char *))
{
    struct scan ahead = *scan;

    scan_skip_lines(&ahead);
    if (!sees(&ahead, what))
        return false;
    scan->next = skip_blanks(ahead.next + strlen(what), true);
    return true;
}

bool scan_take(struct scan *scan, const char *mark)
{
    return take(scan, mark, scan_sees);
}

bool scan_take_keyword(struct scan *scan, const char *keyword)
{
    return take(scan, keyword, scan_sees_keyword);
}

size_t scan_name_length(const struct scan *scan)
{
    return strspn(scan->next, SPEC_NAME_CHARACTERS);
}

bool scan_word_ends(const struct scan *scan, const char *stops)
{
    char c = *scan->next;

    return (unsigned char)c <= ' ' || c == ';' || strchr(stops, c) || blank_length(scan->next);
}

size_t scan_word_length(const struct scan *scan, const char *stops)
{
    struct scan end = *scan;

    while (!scan_word_ends(&end, stops))
        end.next++;
    return (size_t)(end.next - scan->next);
}

int scan_quoted_length(const struct scan *scan, const char *quote)
{
    size_t inside = strcspn(quote + 1, *quote == '"' ? "\"" LINE_ENDS : "'" LINE_ENDS);

    if (quote[1 + inside] != *quote)
        return why_set_at(scan->why, -EINVAL, (int)(quote - scan->text),
                          "this quote is never closed; add %c where the text ends", *quote);
    return (int)inside + 2;
}

int scan_word(struct scan *scan, size_t length, const char *expected, struct spec_word *word)
{
    if (length == 0)
        return scan_expected(scan, expected);
    word->at = scan_at(scan);
    word->text = strndup(scan->next, length);
    if (!word->text)
        return why_no_memory(scan->why);
    scan_advance(scan, length);
    return 0;
}

int scan_quoted(struct scan *scan, struct spec_word *word)
{
    int length = scan_quoted_length(scan, scan->next);
    int status = length < 0 ? length : scan_word(scan, (size_t)length, "a value", word);

    if (status < 0)
        return status;
    word->text[length - 1] = '\0';
    memmove(word->text, word->text + 1, (size_t)length - 1);
    return 0;
}

int scan_open(struct scan *scan)
{
    if (++scan->depth > SPEC_DEPTH_MAX)
        return why_set_at(scan->why, -E2BIG, scan_at(scan),
                          "parentheses are nested more than %d deep", SPEC_DEPTH_MAX);
    scan_advance(scan, 1);
    return 0;
}

int scan_close(struct scan *scan, int opened_at, const char *expected)
{
    if (scan_clause_ends(scan) || scan_sees(scan, "|"))
        return why_set_at(scan->why, -EINVAL, opened_at, "this ( is never closed; add a )");
    if (!scan_sees(scan, ")"))
        return scan_expected(scan, expected);
    scan->depth--;
    scan_advance(scan, 1);
    return 0;
}

int scan_count_term(struct scan *scan)
{
    if (++scan->spec->terms > SPEC_TERMS_MAX)
        return why_set_at(scan->why, -E2BIG, scan_at(scan),
                          "the spec is too costly: it has more than %d comparisons, operands and "
                          "selected fields",
                          SPEC_TERMS_MAX);
    return 0;
}

int scan_refuse_curly(const struct scan *scan)
{
    static const char *const curly[] = { "\u2018", "\u2019", "\u201c", "\u201d", "\u201e" };

    for (size_t i = 0; i < ARRAY_COUNT(curly); i++)
        if (scan_sees(scan, curly[i]))
            return why_set_at(scan->why, -EINVAL, scan_at(scan),
                              "this is a curly quote; use a straight one, \" or '");
    return 0;
}

int scan_expected(const struct scan *scan, const char *expected)
{
    size_t length = scan_word_length(scan, "");

    if (scan_refuse_curly(scan) < 0)
        return -EINVAL;
    if (scan_clause_ends(scan))
        why_set_at(scan->why, 0, scan_at(scan), "the clause ends too soon; expected %s", expected);
    else if (length == 0)
        why_set_at(scan->why, 0, scan_at(scan), "found the control character 0x%02x; expected %s",
                   (unsigned)*scan->next, expected);
    else
        why_set_at(scan->why, 0, scan_at(scan), "found \"%.*s\"; expected %s",
                   length < SHOWN_MAX ? (int)length : SHOWN_MAX, scan->next, expected);
    return -EINVAL;
}
