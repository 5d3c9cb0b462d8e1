/* json.h - appends pieces of JSON to a buffer.  Write a comma after every member and element:
 * json_close() takes the last one back. */
#ifndef KTRACE_WEB_JSON_H
#define KTRACE_WEB_JSON_H

#include "pmktrace/output.h"

/* For punctuation, keys and numbers, and never for text from outside. */
__attribute__((format(printf, 2, 3))) void json_put(struct output *out, const char *fmt, ...);
/* These end with a comma.  key may be NULL. */
void json_bytes(struct output *out, const char *key, const char *text, size_t size);
void json_text(struct output *out, const char *key, const char *text);
void json_close(struct output *out, char bracket);

#endif
