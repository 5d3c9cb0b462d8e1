/* lines.h - text as lines, however an editor ended them. */
#ifndef KTRACE_IMPORT_LINES_H
#define KTRACE_IMPORT_LINES_H

#include "import/bytes.h"
#include "import/text.h"

#define LINES_SNIFF_SIZE ((size_t)1 << 20) /* a format of text shows itself within this much */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct lines {
    struct text rest;
    char end;
};

static inline struct text text_of(struct bytes bytes)
{
    return (struct text){ bytes.at, bytes.at + bytes.left };
}

/* Some editors end lines with a carriage return alone. */
static inline struct lines lines_of(struct text text)
{
    struct text start = text_first(text, LINES_SNIFF_SIZE);
    bool has_returns = !text_find(start, "\n") && text_find(start, "\r");

    return (struct lines){ text, has_returns ? '\r' : '\n' };
}

/* The lines by which to recognise a file: none, if it is not text. */
static inline struct lines lines_to_sniff(struct bytes bytes)
{
    struct text start = text_first(text_of(bytes), LINES_SNIFF_SIZE);
    const char *nul = memchr(start.at, '\0', text_size(start));

    return lines_of((struct text){ start.at, nul ? nul : start.end });
}

/* Takes a line with its end, if it has one. */
static inline struct text lines_take_raw(struct lines *lines)
{
    const char *found = memchr(lines->rest.at, lines->end, text_size(lines->rest));
    struct text line = { lines->rest.at, found ? found + 1 : lines->rest.end };

    lines->rest.at = line.end;
    text_skip(&line, BYTE_ORDER_MARK);
    return line;
}

/* Takes a line without the blanks around it.  Returns false at the end. */
static inline bool lines_take(struct lines *lines, struct text *line)
{
    if (text_is_empty(lines->rest))
        return false;
    *line = lines_take_raw(lines);
    text_cut(line, "\n");
    *line = text_trim(*line);
    return true;
}

/* Whether the text stopped inside the line that was last taken. */
static inline bool lines_were_cut(const struct lines *lines)
{
    return lines->rest.at[-1] != lines->end;
}

#endif
