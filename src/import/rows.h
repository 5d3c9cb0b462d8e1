/* rows.h - events from formats that declare no layout.  A reader adds named values to the current
 * row, then emits it.  Each list of names becomes a layout, which is described at the file's end,
 * when every value has been seen and the types of numbers are known. */
#ifndef KTRACE_IMPORT_ROWS_H
#define KTRACE_IMPORT_ROWS_H

#include "import/numeral.h"
#include "import/reader.h"

#define ROW_FIELDS_MAX 1000

struct rows;
struct held_row;

struct rows *rows_new(void); /* NULL if there is no memory */
void rows_free(struct rows *rows);
void rows_start_file(struct rows *rows, struct import_file *file);
void rows_finish_file(struct rows *rows);

/* All copy the name and the value.  What a spec could not name in a name becomes '_'. */
void row_text(struct rows *rows, struct text name, struct text value);
void row_signed(struct rows *rows, struct text name, int64_t value);
void row_unsigned(struct rows *rows, struct text name, uint64_t value);
void row_float(struct rows *rows, struct text name, float value);
void row_double(struct rows *rows, struct text name, double value);
/* A field that is a number if all of its values in that probe are.  numeral is NULL if this one is
 * not. */
void row_cell(struct rows *rows, struct text name, struct text value,
              const struct numeral *numeral);
/* The same, for a plain number or one with 0x. */
void row_guess(struct rows *rows, struct text name, struct text value);

/* These end the row.  event has all but its data.  A row that is too large counts as missed. */
void row_emit(struct rows *rows, struct text probe, const struct pmev_event *event);
void row_emit_span(struct rows *rows, struct text probe, const struct pmev_event *start,
                   const struct import_span *span);
void row_drop(struct rows *rows);

/* Ends the row, and returns a copy for the caller to free.  NULL if there is no memory. */
struct held_row *row_hold(struct rows *rows);
/* Adds the values of a held row to the current one. */
void row_add_held(struct rows *rows, const struct held_row *held);

#endif
