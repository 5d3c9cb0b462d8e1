/* numeral.h - numbers as tables hold them: -12, 1.5e3, 1,234.5 or 1.234,5. */
#ifndef KTRACE_IMPORT_NUMERAL_H
#define KTRACE_IMPORT_NUMERAL_H

#include "import/text.h"

enum numeral_style {
    NUMERAL_PLAIN, /* a decimal point, and no groups of digits */
    NUMERAL_POINT, /* a decimal point, and groups */
    NUMERAL_COMMA, /* a decimal comma, and groups */
};

/* The value is digits times ten to the exponent.  Digits beyond 64 bits are dropped. */
struct numeral {
    uint64_t digits;
    int exponent;
    bool is_negative;
    bool is_whole;  /* written with no fraction or exponent */
    bool is_padded; /* with zeros, as names are more often than amounts */
};

/* Takes as much as is a number.  Returns false, and takes nothing, if nothing is. */
bool numeral_take(struct text *text, enum numeral_style style, struct numeral *numeral);
/* The same for all of the text. */
bool numeral_read(struct text text, enum numeral_style style, struct numeral *numeral);
double numeral_real(const struct numeral *numeral);
/* Multiplies by unit, a power of ten, and rounds.  False if it is negative or too large. */
bool numeral_scale(const struct numeral *numeral, uint64_t unit, uint64_t *value);
/* As the number of a task or a CPU, where -1 is none.  False if it cannot be one. */
bool numeral_id(const struct numeral *numeral, int32_t *id);
/* Takes a plain number of units, as nanoseconds. */
bool numeral_take_time(struct text *text, uint64_t unit, uint64_t *nsec);

#endif
