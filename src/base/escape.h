/* escape.h - writes untrusted bytes as valid UTF-8 that cannot drive a terminal or end a line. */
#ifndef KTRACE_BASE_ESCAPE_H
#define KTRACE_BASE_ESCAPE_H

#include <stddef.h>

#define ESCAPE_ROOM(size) (6 * (size_t)(size) + 2)

/* Each needs ESCAPE_ROOM(size) bytes at to, and returns the new end. */

/* With C's escapes, from which the bytes can be had again. */
char *escape_line(char *to, const char *text, size_t size);
/* The same, in double quotes unless it is one plain word. */
char *escape_word(char *to, const char *text, size_t size);
/* A JSON string.  A byte that is not UTF-8 becomes U+FFFD. */
char *escape_json(char *to, const char *text, size_t size);

#endif
