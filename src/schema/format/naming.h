/* naming.h - shows a probe's integer fields as its "print fmt" does: by name, or in another base.
 */
#ifndef KTRACE_SCHEMA_FORMAT_NAMING_H
#define KTRACE_SCHEMA_FORMAT_NAMING_H

#include "schema/format/format.h"

#define NAMING_TEXT_MAX 1024

struct naming;
struct naming_style;

/* Borrows format.  Returns NULL if there is no memory. */
struct naming *naming_new(const char *probe, const struct format *format);
void naming_free(struct naming *naming); /* accepts NULL */
/* Lends the style of a field.  NULL means decimal. */
const struct naming_style *naming_find(const struct naming *naming, const char *field);
/* value is sign-extended if the field is signed.  Returns the length, or 0 to use decimal. */
size_t naming_write(const struct naming_style *style, uint64_t value, char text[NAMING_TEXT_MAX]);

#endif
