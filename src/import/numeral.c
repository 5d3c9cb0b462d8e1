#include "import/numeral.h"

#include "base/array.h"

#include <inttypes.h>
#include <stdio.h>

#define GROUP 3
#define EXPONENT_MAX 308
#define DIGITS_MAX 400
#define EXACT_IN_DOUBLE (UINT64_C(1) << 53)

static const uint64_t powers[] = { 1,    10,   100,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
                                   1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19 };

/* Returns how many there were. */
static size_t take_digits(struct text *text, struct numeral *numeral, bool is_fraction)
{
    const char *start = text->at, *at = start, *end = text_first(*text, DIGITS_MAX).end;
    uint64_t digits = numeral->digits, more;
    int kept = 0;

    for (; at < end && text_is_digit(*at) && numeral->exponent <= 0; at++, kept++) {
        if (__builtin_mul_overflow(digits, 10, &more) ||
            __builtin_add_overflow(more, *at - '0', &more))
            break;
        digits = more;
    }
    while (at < end && text_is_digit(*at))
        at++;
    numeral->digits = digits;
    numeral->exponent += is_fraction ? -kept : (int)(at - start) - kept;
    text->at = at;
    return (size_t)(at - start);
}

static bool take_group(struct text *text, enum numeral_style style, struct numeral *numeral)
{
    struct text rest = *text;

    if (!text_skip(&rest, style == NUMERAL_COMMA ? "." : ",") && !text_skip(&rest, " ") &&
        !text_skip(&rest, "'") && !text_skip(&rest, "\u00a0") && !text_skip(&rest, "\u202f"))
        return false;
    struct text digits = text_take_while(&rest, text_is_digit);
    if (text_size(digits) != GROUP)
        return false;
    take_digits(&digits, numeral, false);
    *text = rest;
    return true;
}

static void take_exponent(struct text *text, struct numeral *numeral)
{
    struct text rest = { text->at + 1, text->end };
    bool is_negative = !text_skip(&rest, "+") && text_skip(&rest, "-");
    uint64_t exponent;

    if (!text_take_number(&rest, 10, &exponent) || exponent > EXPONENT_MAX)
        return;
    numeral->exponent += is_negative ? -(int)exponent : (int)exponent;
    numeral->is_whole = false;
    *text = rest;
}

bool numeral_take(struct text *text, enum numeral_style style, struct numeral *numeral)
{
    struct text rest = { text->at, text->end };
    int groups = 0;

    *numeral = (struct numeral){ .is_whole = true };
    numeral->is_negative = text_skip(&rest, "-") || text_skip(&rest, "\u2212");
    bool starts_with_zero = text_starts(rest, "0");
    size_t count = take_digits(&rest, numeral, false);
    numeral->is_padded = starts_with_zero && count > 1;
    if (style != NUMERAL_PLAIN && count > 0 && count <= GROUP && !starts_with_zero)
        while (rest.at < rest.end && take_group(&rest, style, numeral))
            groups++;
    if (text_size(rest) > 1 && *rest.at == (style == NUMERAL_COMMA ? ',' : '.') &&
        text_is_digit(rest.at[1])) {
        rest.at++;
        count += take_digits(&rest, numeral, true);
        numeral->is_whole = false;
    }
    bool is_address = style == NUMERAL_COMMA && groups == 3 && numeral->is_whole;
    if (count == 0 || is_address)
        return false;
    if (rest.at < rest.end && (*rest.at | ' ') == 'e')
        take_exponent(&rest, numeral);
    text->at = rest.at;
    return true;
}

bool numeral_read(struct text text, enum numeral_style style, struct numeral *numeral)
{
    return numeral_take(&text, style, numeral) && text_is_empty(text);
}

double numeral_real(const struct numeral *numeral)
{
    double value;
    char text[64];

    if (numeral->digits < EXACT_IN_DOUBLE && numeral->exponent <= 0 &&
        -numeral->exponent < (int)ARRAY_COUNT(powers)) {
        value = (double)numeral->digits / (double)powers[-numeral->exponent];
    } else {
        snprintf(text, sizeof(text), "%" PRIu64 "e%d", numeral->digits, numeral->exponent);
        value = strtod(text, NULL);
    }
    return numeral->is_negative ? -value : value;
}

bool numeral_scale(const struct numeral *numeral, uint64_t unit, uint64_t *value)
{
    int exponent = numeral->exponent, limit = (int)ARRAY_COUNT(powers);

    for (int i = 0; i < limit && powers[i] < unit; i++)
        exponent++;
    *value = 0;
    if (numeral->digits == 0)
        return true;
    if (numeral->is_negative || exponent >= limit)
        return false;
    if (exponent >= 0)
        return !__builtin_mul_overflow(numeral->digits, powers[exponent], value);
    if (-exponent < limit)
        *value = (numeral->digits / powers[-exponent - 1] + 5) / 10;
    return true;
}

bool numeral_id(const struct numeral *numeral, int32_t *id)
{
    double value = numeral_real(numeral);

    if (value < -1 || value > INT32_MAX || value != (int32_t)value)
        return false;
    *id = (int32_t)value;
    return true;
}

bool numeral_take_time(struct text *text, uint64_t unit, uint64_t *nsec)
{
    struct numeral numeral;

    return numeral_take(text, NUMERAL_PLAIN, &numeral) && numeral_scale(&numeral, unit, nsec);
}
