/* delimited.h - tables whose cells are separated by commas, semicolons, tabs or bars. */
#ifndef KTRACE_IMPORT_FORMATS_DELIMITED_H
#define KTRACE_IMPORT_FORMATS_DELIMITED_H

#include "import/formats/table.h"

/* dialect may be NULL. */
int delimited_read(struct import_file *file, struct bytes bytes,
                   const struct table_dialect *dialect, struct why *why);

#endif
