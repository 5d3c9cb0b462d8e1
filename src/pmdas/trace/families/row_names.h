/* row_names.h - the rows of a table of statistics as instances.
 * Whatever a key holds, its name is one word of printable ASCII that no other row has.  Its number
 * is a hash of that, so that it nearly always means the same key after a restart. */
#ifndef KTRACE_PMDA_FAMILIES_ROW_NAMES_H
#define KTRACE_PMDA_FAMILIES_ROW_NAMES_H

#include "engine/stats/summary.h"

#define ROW_NAMES_OVERFLOW "(other)"
#define ROW_NAME_SIZE 256
#define ROW_NUMBER_BITS 24 /* no row but the overflow row has the number 0 */
#define ROW_LABELS_SIZE 16384

struct row_name {
    int number;
    const char *text;
};

struct row_names { /* starts as all zeros */
    struct named_row **rows, *by_number, *by_text;
    size_t count;
};

/* Names the rows that have come since the last call, which was for the same table. */
int row_names_update(struct row_names *names, const struct summary *summary);
struct row_name row_names_at(const struct row_names *names, size_t index);
void row_names_clear(struct row_names *names);

/* Writes the row's keys as the members of a JSON object, each followed by a comma. */
void row_labels(const struct summary_shape *shape, const struct summary_row *row,
                char text[ROW_LABELS_SIZE]);

#endif
