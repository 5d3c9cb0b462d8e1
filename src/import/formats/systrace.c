/* systrace.c - the page that systrace writes: a viewer, then blocks of data, of which one is
 * ftrace's text.  Old pages have that text as a JavaScript string. */
#include "import/formats/ftrace_text.h"
#include "import/lines.h"

#include <strings.h>
#include <unistd.h>

#define BLOCK "<script class=\"trace-data\""
#define STRING "var linuxPerfData = \"\\"

static bool recognises(struct bytes bytes)
{
    struct lines lines = lines_to_sniff(bytes);
    struct text line = TEXT("");
    char start[sizeof("<!doctype html")];

    while (text_is_empty(line) && lines_take(&lines, &line))
        continue;
    text_copy(start, sizeof(start), line);
    return strcasecmp(start, "<!doctype html") == 0 || strncasecmp(start, "<html", 5) == 0;
}

/* Takes the lines before the one that has the end in it. */
static struct text take_block(struct import_file *file, struct lines *lines, const char *end)
{
    struct text block = { lines->rest.at, lines->rest.at }, line;

    for (; lines_take(lines, &line) && import_reached(file, line.at); block.end = lines->rest.at) {
        if (text_cut(&line, end)) {
            block.end = line.end;
            return block;
        }
    }
    import_stopped(file, block.end, "the page ends inside its data");
    return block;
}

/* Each line ends in \n\ for JavaScript's sake. */
static int read_string(struct import_file *file, struct text string, struct why *why)
{
    struct lines lines = lines_of(string);
    char *plain = malloc(text_size(string) + 1), *end = plain;

    if (!plain)
        return why_no_memory(why);
    for (struct text line; lines_take(&lines, &line);) {
        text_cut(&line, "\\");
        text_cut(&line, "\\n");
        end = text_unescape(end, line);
        *end++ = '\n';
    }
    int code = ftrace_text_read(file, (struct text){ plain, end }, why);
    free(plain);
    return code;
}

static int read_file(struct import_file *file, struct bytes bytes, struct why *why)
{
    struct lines lines = lines_of(text_of(bytes));
    unsigned found = 0, others = 0;
    int code = 0;

    for (struct text line;
         code >= 0 && lines_take(&lines, &line) && import_reached(file, line.at);) {
        if (text_equals(line, STRING)) {
            found++;
            code = read_string(file, take_block(file, &lines, "\";"), why);
        } else if (text_starts(line, BLOCK)) {
            struct text block = take_block(file, &lines, "</script>");
            bool is_ftrace =
                ftrace_text_reader.recognises((struct bytes){ block.at, .left = text_size(block) });

            found += is_ftrace;
            others += !is_ftrace;
            code = is_ftrace ? ftrace_text_read(file, block, why) : 0;
        }
    }
    if (!found)
        return why_set(why, -EINVAL, "this is a web page, but it has no ftrace text from systrace");
    if (others)
        import_note(file, "%u of its blocks hold other data than ftrace's, and are left out",
                    others);
    return code;
}

const struct reader systrace_reader = { "systrace pages", recognises, .read = read_file };
