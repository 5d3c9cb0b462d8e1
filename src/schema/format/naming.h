/* naming.h - shows a probe's integer fields by name or in another base, and reads them back.
 * The names are those of its "print fmt", or else of value_names.h. */
#ifndef KTRACE_SCHEMA_FORMAT_NAMING_H
#define KTRACE_SCHEMA_FORMAT_NAMING_H

#include "schema/format/format.h"
#include "schema/value_names.h"

#define NAMING_TEXT_MAX 1024

struct naming;
struct naming_style;

/* Borrows format, which may be NULL.  Returns NULL if there is no memory. */
struct naming *naming_new(const char *probe, const struct format *format);
/* Once at most: has a field that the probe lacks, or end_FIELD, named as the end of a span names
 * it. format is the text of that one's format file, or NULL. */
void naming_add_end(struct naming *naming, const char *probe, const char *format);
void naming_free(struct naming *naming); /* accepts NULL */
/* Lends the style of a field, also under a span's "end_" or "start_".  NULL means decimal. */
const struct naming_style *naming_find(const struct naming *naming, const char *field);
/* value is sign-extended if the field is signed.  Returns the length, or 0 to use decimal. */
size_t naming_write(const struct naming_style *style, uint64_t value, char text[NAMING_TEXT_MAX]);
/* Takes a name, or names and numbers joined by "|".  *value is as naming_write() takes it. */
bool naming_read(const struct naming_style *style, const char *text, uint64_t *value);
/* Lends each name in turn; one may come twice. */
void naming_visit(const struct naming_style *style, value_name_fn *visit, void *context);

#endif
