/* json.h - appends pieces of JSON to a buffer.  Write a comma after every member and element:
 * json_close() takes the last one back.  Text from outside never goes through output_print(). */
#ifndef KTRACE_WEB_JSON_H
#define KTRACE_WEB_JSON_H

#include "base/output.h"

/* These end with a comma.  key may be NULL. */
void json_bytes(struct output *out, const char *key, const char *text, size_t size);
void json_text(struct output *out, const char *key, const char *text);
void json_close(struct output *out, char bracket);

#endif
