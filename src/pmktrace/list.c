/* list.c - shows probes, with their fields and types. */
#include "base/array.h"
#include "base/escape.h"
#include "base/output.h"
#include "client/agent.h"
#include "client/probe_list.h"
#include "client/report.h"
#include "pmktrace/commands.h"
#include "spec/tools.h"

#include <ctype.h>
#include <fnmatch.h>

#define GLOB_MAX 4096

static const char *const type_names[] = {
    [PM_TYPE_32] = "s32",  [PM_TYPE_U32] = "u32",       [PM_TYPE_64] = "s64",
    [PM_TYPE_U64] = "u64", [PM_TYPE_STRING] = "string", [PM_TYPE_AGGREGATE] = "bytes",
};

/* What a word with no colon may mean.  The first that matches any probe is used. */
static const struct reading {
    const char *before, *after;
    bool of_globs;
} readings[] = {
    { "", ":*", true },    /* a subsystem */
    { "*:*", "*", false }, /* part of an event's name */
    { "*:", "", true },    /* a glob over events' names */
    { "*", "*:*", false }, /* part of a subsystem's */
};

static void put_cell(struct output *line, const char *before, const char *text, size_t width)
{
    size_t length = strlen(text);
    char *start =
        stpcpy(output_reserve(line, strlen(before) + ESCAPE_ROOM(length) + width), before);
    char *end = escape_line(start, text, length);

    while (end < start + width)
        *end++ = ' ';
    output_commit(line, end);
}

static void print_probe(void *context, const char *probe, struct format *format,
                        const char *refusal)
{
    struct output *text = context;

    put_cell(text, "", probe, 0);
    if (refusal)
        put_cell(text, "\n    cannot be used: ", refusal, 0);
    for (size_t i = 0; format && i < format->count; i++) {
        const struct pmev_field *field = &format->fields[i];
        if (field->hidden)
            continue;
        bool resolved = format->hints[i] != FORMAT_PLAIN; /* the agent sends what it points to */
        put_cell(text, "\n    ", field->name, 24);
        put_cell(text, " ", type_names[resolved ? PM_TYPE_STRING : pmev_field_type(field)], 7);
        put_cell(text, " ", field->declared, 0);
    }
    for (char *notes = format ? (char *)format->print : NULL, *line; (line = strsep(&notes, "\n"));)
        if (strncmp(line, "note: ", strlen("note: ")) == 0)
            put_cell(text, "\n    ", line, 0);
    fwrite_unlocked(text->text, 1, text->length, stdout);
    putchar_unlocked('\n');
    text->length = 0;
    format_free(format);
}

static bool is_fatal(int code)
{
    return code == PM_ERR_PERMISSION || code == PM_ERR_NOAGENT || code == PM_ERR_IPC ||
           code == PM_ERR_TIMEOUT || code == PM_ERR_TOOBIG;
}

static int list_word(const char *word, struct output *text, struct why *why)
{
    char glob[GLOB_MAX];

    for (size_t i = 0; i < ARRAY_COUNT(readings); i++) {
        if (!readings[i].of_globs && strpbrk(word, "*?["))
            continue;
        snprintf(glob, sizeof(glob), "%s%s%s", readings[i].before, word, readings[i].after);
        int count = probe_list_walk(glob, print_probe, text, why);
        if (count > 0 || is_fatal(count))
            return count;
    }
    return 0;
}

static int list_matches(const char *pattern, struct output *text, struct why *why)
{
    char lower[GLOB_MAX / 2];
    size_t length = strlen(pattern);

    if (length >= sizeof(lower) || strchr(pattern, ':'))
        return probe_list_walk(pattern, print_probe, text, why);
    for (size_t i = 0; i <= length; i++)
        lower[i] = (char)tolower((unsigned char)pattern[i]);
    int count = list_word(pattern, text, why);
    return count != 0 || strcmp(lower, pattern) == 0 ? count : list_word(lower, text, why);
}

/* Returns how many match, as probes of the subsystem "tool" would. */
static int list_tools(const char *pattern)
{
    const struct tool *tool;
    char name[GLOB_MAX];
    int count = 0;

    for (size_t i = 0; (tool = tools_at(i)); i++) {
        snprintf(name, sizeof(name), TOOLS_PREFIX "%s", tool->name);
        if (fnmatch("tool?(s)", pattern, FNM_EXTMATCH | FNM_CASEFOLD) != 0 &&
            (!strchr(pattern, ':') || fnmatch(pattern, name, 0) != 0))
            continue;
        printf("%s\n    %s\n    %s\n", name, tool->help, tool->spec);
        count++;
    }
    return count;
}

int list_main(const struct options *options)
{
    const char *pattern = *options->words ? options->words : "*:*";
    struct output text = { 0 };
    struct agent agent;
    struct why why;

    if (options->nwords > 1)
        return report(EXIT_USAGE, "list takes one word or glob; quote a glob against the shell");
    if (*options->words && strncasecmp(pattern, "tool", strlen("tool")) == 0 &&
        list_tools(pattern) > 0)
        return EXIT_SUCCESS;
    int count = agent_open(&agent, options->host, &why);
    if (count >= 0)
        count = list_matches(pattern, &text, &why);
    if (count >= 0 && !*options->words)
        list_tools(pattern);
    agent_close(&agent);
    free(text.text);
    char tools[GLOB_MAX];
    snprintf(tools, sizeof(tools), TOOLS_PREFIX "*%s*", pattern);
    if (count == 0 && list_tools(tools) == 0)
        return report(EXIT_FAILURE, "no probe matches \"%s\"; pmktrace list shows all", pattern);
    return count < 0 ? report_why(&why, NULL) : EXIT_SUCCESS;
}
