#include "source/dynamic/probe_text.h"

#include "base/array.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define TEXT_MAX 16384
#define INDEX_MAX 1000000
#define DIGITS "0123456789"
#define BLANKS " \t\r\n"
#define NAME_STOPS ":(" BLANKS

#define FUNCTION_USAGE "[MODULE:|PATH:]FUNCTION"

static const struct probe_kind kinds[] = {
    { "kprobe", PROBE_KERNEL, false, "[MODULE:]FUNCTION", .counts = false },
    { "kretprobe", PROBE_KERNEL, true, "[MODULE:]FUNCTION", .counts = false },
    { "uprobe", PROBE_USER, false, "PATH:FUNCTION", .counts = false },
    { "uretprobe", PROBE_USER, true, "PATH:FUNCTION", .counts = false },
    { "ucallee", PROBE_USER, true, "PATH:FUNCTION", .of_callee = true },
    { "usdt", PROBE_MARKER, false, "PATH[[:PROVIDER]:NAME]", .counts = false },
    { "function", PROBE_USER, false, FUNCTION_USAGE, .counts = true },
};

const struct probe_kind probe_kernel_function = { "function", PROBE_KERNEL, false, FUNCTION_USAGE,
                                                  .counts = true };

struct parser {
    struct probe_text *out;
    const char *text;
    int at;
    struct why *why;
};

const struct probe_kind *probe_kind_of(const char *text)
{
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
        size_t length = strlen(kinds[i].name);
        if (strncasecmp(text, kinds[i].name, length) == 0 && text[length] == ':')
            return kinds[i].counts && !strchr(text + length + 1, ':') ? &probe_kernel_function
                                                                      : &kinds[i];
    }
    return NULL;
}

static int expected(const struct parser *parser, const char *what)
{
    return why_set_at(parser->why, -EINVAL, parser->at, "expected %s", what);
}

static int misused(const struct parser *parser)
{
    const struct probe_kind *kind = parser->out->kind;

    return why_set_at(parser->why, -EINVAL, parser->at, "expected %s:%s", kind->name, kind->usage);
}

static void skip_blanks(struct parser *parser)
{
    parser->at += (int)strspn(parser->text + parser->at, BLANKS);
}

static bool accept_token(struct parser *parser, const char *token)
{
    skip_blanks(parser);
    if (strncmp(parser->text + parser->at, token, strlen(token)) != 0)
        return false;
    parser->at += (int)strlen(token);
    return true;
}

static bool is_quote(char c)
{
    return c == '"' || c == '\'';
}

/* In the name of a user function, "::" is no separator. */
static size_t bare_length(const char *start, const char *stops, bool is_function)
{
    size_t length = strcspn(start, stops);

    while (is_function && length && strncmp(start + length, "::", 2) == 0)
        length += 2 + strcspn(start + length + 2, stops);
    return length;
}

const char *probe_quote_for(const char *name)
{
    size_t length = bare_length(name, NAME_STOPS ")*?[;|&=<>!,'\"#{}", true);

    if (!name[length])
        return "";
    return strchr(name, '\'') ? "\"" : "'";
}

/* Quotes have no escapes, as in filters, and make a name literal. */
static int parse_word(struct parser *parser, const char *stops, struct probe_word *word)
{
    const char *start = parser->text + parser->at;
    bool quoted = is_quote(*start);
    bool is_function = word == &parser->out->name && parser->out->kind->family == PROBE_USER;
    size_t length = quoted ? (size_t)(strchrnul(start + 1, *start) - start - 1)
                           : bare_length(start, stops, is_function);

    if (quoted && !start[length + 1])
        return why_set_at(parser->why, -EINVAL, parser->at, "this quote is not closed");
    if (!length)
        return misused(parser);
    char *copy = parser->out->words + parser->at + quoted;
    copy[length] = '\0';
    word->pattern = quoted ? (struct wildcard){ copy, false } : wildcard_of(copy);
    word->at = parser->at;
    parser->at += (int)length + 2 * quoted;
    word->end = parser->at;
    return 0;
}

static int parse_number(struct parser *parser, const char *what, unsigned long low,
                        unsigned long high, unsigned long *out)
{
    const char *start = parser->text + parser->at;
    size_t length = strspn(start, DIGITS);

    *out = strtoul(start, NULL, 10);
    if (!length || *out < low || *out > high)
        return why_set_at(parser->why, -EINVAL, parser->at, "expected %s from %lu to %lu", what,
                          low, high);
    parser->at += (int)length;
    return 0;
}

static int parse_path(struct parser *parser)
{
    struct probe_word *path = &parser->out->path;
    unsigned long pid;

    int result = parse_word(parser, ":(", path);
    if (result < 0)
        return result;
    char *bare = parser->out->words + path->at;
    char *suffix = is_quote(*bare) ? NULL : strrchr(bare, '@');
    if (suffix && suffix > bare && suffix[1] && !suffix[1 + strspn(suffix + 1, DIGITS)]) {
        *suffix = '\0';
        parser->at = (int)(suffix - parser->out->words);
    }
    if (parser->text[parser->at] != '@')
        return 0;
    parser->at++;
    result = parse_number(parser, "a process id", 1, INT_MAX, &pid);
    parser->out->pid = (pid_t)pid;
    path->end = parser->at;
    return result;
}

static int parse_place(struct parser *parser)
{
    struct probe_text *out = parser->out;
    enum probe_family family = out->kind->family;
    int result;

    out->scope = out->name = (struct probe_word){ wildcard_of("*"), parser->at, parser->at };
    if (family != PROBE_KERNEL) {
        if ((result = parse_path(parser)) < 0)
            return result;
        if (parser->text[parser->at] != ':')
            return family == PROBE_MARKER ? 0 : misused(parser);
        parser->at++;
    }
    result = parse_word(parser, NAME_STOPS, &out->name);
    if (result < 0 || family == PROBE_USER || parser->text[parser->at] != ':')
        return result;
    parser->at++;
    out->scope = out->name;
    return parse_word(parser, NAME_STOPS, &out->name);
}

static int parse_identifier(struct parser *parser, const char *what, struct probe_step *step)
{
    skip_blanks(parser);
    const char *start = parser->text + parser->at;
    size_t length = fetch_identifier_length(start);

    if (!length)
        return expected(parser, what);
    if (length >= sizeof(step->name))
        return why_set_at(parser->why, -E2BIG, parser->at, "this name is too long");
    *step = (struct probe_step){ .at = parser->at };
    memcpy(step->name, start, length);
    parser->at += (int)length;
    return 0;
}

static int parse_index(struct parser *parser, struct probe_step *step)
{
    unsigned long index;

    skip_blanks(parser);
    *step = (struct probe_step){ .is_index = true, .at = parser->at };
    int result = parse_number(parser, "an index", 0, INDEX_MAX, &index);
    step->index = index;
    return result < 0 || accept_token(parser, "]") ? result : expected(parser, "\"]\"");
}

/* The types say whether a pointer has to be followed, so "." and "->" mean the same. */
static int parse_steps(struct parser *parser, struct probe_request *request)
{
    for (request->nsteps = 1;; request->nsteps++) {
        bool is_index = accept_token(parser, "[");
        if (!is_index && !accept_token(parser, "->") && !accept_token(parser, "."))
            return 0;
        if (request->nsteps == PROBE_STEPS_MAX)
            return why_set_at(parser->why, -E2BIG, parser->at, "a value has at most %d steps",
                              PROBE_STEPS_MAX);
        struct probe_step *step = &request->steps[request->nsteps];
        int result =
            is_index ? parse_index(parser, step) : parse_identifier(parser, "a member", step);
        if (result < 0)
            return result;
    }
}

static int parse_type(struct parser *parser, struct fetch_type *type)
{
    struct probe_step word = { 0 };

    int result = parse_identifier(parser, "a type", &word);
    if (result < 0 || fetch_type_named(word.name, type))
        return result;
    return why_set_at(parser->why, -EINVAL, word.at,
                      "unknown type \"%s\"; use s8 to s64, u8 to u64, x8 to x64, or string",
                      word.name);
}

static int name_request(struct parser *parser, struct probe_request *request,
                        const struct probe_step *name)
{
    if (!fetch_name_is_valid(name->name))
        return why_set_at(parser->why, -EINVAL, name->at,
                          "\"%s\" cannot name a field: the limit is %d characters, and common_ "
                          "and __probe_ are reserved",
                          name->name, FETCH_NAME_MAX);
    for (const struct probe_request *other = parser->out->requests; other < request; other++)
        if (strcmp(other->name, name->name) == 0)
            return why_set_at(parser->why, -EINVAL, name->at,
                              "two values are called \"%s\"; name one with NAME=", name->name);
    memcpy(request->name, name->name, FETCH_NAME_MAX);
    return 0;
}

static int parse_request(struct parser *parser, struct probe_request *request)
{
    struct probe_step name = { 0 };

    int result = parse_identifier(parser, "a value, such as name=arg1:string", &name);
    if (result < 0)
        return result;
    request->steps[0] = name;
    bool named = accept_token(parser, "=");
    if (named && (result = parse_identifier(parser, "an argument", &request->steps[0])) < 0)
        return result;
    if ((result = parse_steps(parser, request)) < 0)
        return result;
    if (accept_token(parser, ":") && (result = parse_type(parser, &request->type)) < 0)
        return result;
    for (size_t i = 1; !named && i < request->nsteps; i++)
        if (!request->steps[i].is_index)
            name = request->steps[i];
    return name_request(parser, request, &name);
}

static int parse_list(struct parser *parser)
{
    struct probe_text *out = parser->out;

    out->has_list = accept_token(parser, "(");
    if (!out->has_list || accept_token(parser, ")"))
        return 0;
    do {
        if (out->nrequests == FETCH_REQUESTS_MAX)
            return why_set_at(parser->why, -E2BIG, parser->at, "a probe lists at most %d values",
                              FETCH_REQUESTS_MAX);
        int result = parse_request(parser, &out->requests[out->nrequests++]);
        if (result < 0)
            return result;
    } while (accept_token(parser, ","));
    return accept_token(parser, ")") ? 0 : expected(parser, "\",\" or \")\"");
}

static int parse(struct parser *parser)
{
    int result = parse_place(parser);

    if (result >= 0 && !parser->out->kind->counts)
        result = parse_list(parser);
    if (result < 0)
        return result;
    skip_blanks(parser);
    return parser->text[parser->at] ? misused(parser) : 0;
}

int probe_text_parse(const char *text, struct probe_text **out, struct why *why)
{
    const struct probe_kind *kind = probe_kind_of(text);
    size_t size = strlen(text) + 1;

    if (!kind)
        return why_set_at(why, -EINVAL, 0,
                          "expected kprobe:, kretprobe:, uprobe:, uretprobe:, ucallee: or usdt:");
    if (size > TEXT_MAX)
        return why_set_at(why, -E2BIG, 0, "a probe is at most %d bytes long", TEXT_MAX - 1);
    struct probe_text *parsed = calloc(1, sizeof(*parsed) + 2 * size);
    if (!parsed)
        return why_no_memory(why);
    parsed->kind = kind;
    parsed->words = mempcpy(parsed->source, text, size);
    memcpy(parsed->words, text, size);

    struct parser parser = { parsed, text, (int)strlen(kind->name) + 1, why };
    int result = parse(&parser);
    if (result < 0)
        free(parsed);
    else
        *out = parsed;
    return result;
}
