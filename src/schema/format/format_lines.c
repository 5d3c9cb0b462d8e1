/* format_lines.c - lets only well-formed lines reach libtraceevent.
 * At any other it leaks memory, and does not say which line it was. */
#include "schema/format/format_lines.h"

#include <errno.h>
#include <pthread.h>
#include <regex.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT_LINE_MAX 1024
#define ATTRIBUTE "__attribute__"

#define GAP "[ \t]*"
#define WORD "[A-Za-z0-9_]+"
#define TYPE WORD "([ *]+" WORD ")*"
#define LENGTH "\\[[-+*/%()<>=!?:|&~^,. A-Za-z0-9_]*\\]"
#define DECLARATION                                                                                \
    "(" TYPE "[ *]+" WORD "(" LENGTH ")?|__(data|rel)_loc " TYPE "[ *]*\\[\\] " WORD ")"
#define NUMBER(label) GAP label ":" GAP "[0-9]+;"

enum line_kind { NAME_LINE, ID_LINE, FORMAT_LINE, FIELD_LINE, LINE_KINDS };

static const struct {
    const char *pattern, *form;
} lines[LINE_KINDS] = {
    [NAME_LINE] = { "^name:" GAP WORD "$", "name: NAME" },
    [ID_LINE] = { "^ID:" GAP "[0-9]+$", "ID: NUMBER" },
    [FORMAT_LINE] = { "^format:$", "format:" },
    [FIELD_LINE] = { "^field:" GAP DECLARATION ";" NUMBER("offset")
                         NUMBER("size") "(" NUMBER("signed") ")?$",
                     "field:TYPE NAME; offset:N; size:N; signed:N;" },
};

/* Compiling takes far longer than parsing a file, so it is done once. */
static regex_t compiled[LINE_KINDS];
static bool have_compiled;

static void compile(void)
{
    for (size_t i = 0; i < LINE_KINDS; i++)
        if (regcomp(&compiled[i], lines[i].pattern, REG_EXTENDED | REG_NOSUB) != 0)
            return;
    have_compiled = true;
}

static char *trimmed(char *line)
{
    size_t length = strlen(line);

    while (length > 0 && (line[length - 1] == ' ' || line[length - 1] == '\t'))
        line[--length] = '\0';
    return line + strspn(line, " \t");
}

/* Kernels built with clang put these on pointers, and the library leaks memory at each. */
static char *without_attributes(char *line)
{
    char *start, *end;

    while ((start = strstr(line, " " ATTRIBUTE "((")) && (end = strstr(start, "))"))) {
        end += strspn(end, ")");
        memmove(start, end, strlen(end) + 1);
    }
    return line;
}

static bool is_well_formed(char *line, enum line_kind kind)
{
    return strlen(line) <= FORMAT_LINE_MAX && !strstr(without_attributes(line), ATTRIBUTE) &&
           regexec(&compiled[kind], line, 0, NULL, 0) == 0;
}

/* Copies the lines that are not blank, and ends them as a file with an empty print fmt. */
static int copy_lines(char *text, char *out, const char *ending, struct why *why)
{
    int kept = 0;

    for (int number = 1; text; number++) {
        char *line = trimmed(strsep(&text, "\n"));
        int kind = kept < FIELD_LINE ? kept : FIELD_LINE;

        if (!*line)
            continue;
        if (kept++ == FIELD_LINE + FORMAT_FIELDS_MAX)
            return why_set(why, -E2BIG, "the format has over %d fields", FORMAT_FIELDS_MAX);
        if (!is_well_formed(line, kind))
            return why_set(why, -EINVAL, "line %d of the format is not \"%s\": %s", number,
                           lines[kind].form, line);
        out = stpcpy(stpcpy(out, line), "\n");
    }
    if (kept < FIELD_LINE)
        return why_set(why, -EINVAL, "the format ends before \"%s\"", lines[kept].form);
    stpcpy(out, ending);
    return kept - FIELD_LINE;
}

int format_lines_prepare(char *text, char **out, struct why *why)
{
    static const char ending[] = "\n\nprint fmt: \"\"\n";
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, compile);
    char *copy = have_compiled ? malloc(strlen(text) + strlen("\n") + sizeof(ending)) : NULL;
    if (!copy)
        return why_no_memory(why);
    int fields = copy_lines(text, copy, ending, why);
    if (fields < 0)
        free(copy);
    else
        *out = copy;
    return fields;
}
