#include "spec/number.h"

#include "spec/spec.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

static const struct suffix {
    const char *names[5];
    enum number_unit kind;
    uint64_t scale;
} known_units[] = {
    { { "" }, NUMBER_PLAIN, 1 },
    { { "B", "byte", "bytes" }, NUMBER_BYTES, 1 },
    { { "KiB", "KB", "K" }, NUMBER_BYTES, UINT64_C(1) << 10 },
    { { "MiB", "MB", "M" }, NUMBER_BYTES, UINT64_C(1) << 20 },
    { { "GiB", "GB", "G" }, NUMBER_BYTES, UINT64_C(1) << 30 },
    { { "TiB", "TB", "T" }, NUMBER_BYTES, UINT64_C(1) << 40 },
    { { "ns", "nsec" }, NUMBER_NSEC, 1 },
    { { "us", "usec", "\u00b5s", "\u03bcs" }, NUMBER_NSEC, 1000 },
    { { "ms", "msec" }, NUMBER_NSEC, NUMBER_MSEC },
    { { "s", "sec", "second", "seconds" }, NUMBER_NSEC, NUMBER_SEC },
    { { "min", "m", "minute", "minutes" }, NUMBER_NSEC, 60 * NUMBER_SEC },
    { { "h", "hour", "hours" }, NUMBER_NSEC, 3600 * NUMBER_SEC },
    { { "d", "day", "days" }, NUMBER_NSEC, NUMBER_DAY },
};

static const char too_large[] = "is too large for 64 bits";

static const char *not_one_of(unsigned units)
{
    switch (units) {
    case NUMBER_PLAIN:
        return "is not a whole number";
    case NUMBER_NSEC:
        return "is not a duration, such as 500ms, 10s or 5min";
    case NUMBER_PLAIN | NUMBER_BYTES:
        return "is not a number or a size, such as 4096, 64KiB or 8MiB";
    default:
        return "is not a number, such as 42, 0x2a, 10ms or 4KiB";
    }
}

static const char *find_unit(const char *name, unsigned units, const struct suffix **found)
{
    *found = NULL;
    for (const struct suffix *unit = known_units; unit < known_units + ARRAY_COUNT(known_units);
         unit++)
        for (const char *const *alias = unit->names; *alias; alias++) {
            if (!(unit->kind & units) || strcasecmp(name, *alias) != 0)
                continue;
            if (*found)
                return "has a unit with two meanings; write MiB or min";
            *found = unit;
        }
    return *found ? NULL : not_one_of(units);
}

/* Scales the digits after the point, from the last, so that nothing overflows or rounds. */
static bool scale_fraction(const char *digits, size_t count, uint64_t scale, uint64_t *part)
{
    for (*part = 0; count > 0; *part /= 10) {
        *part += (uint64_t)(digits[--count] - '0') * scale;
        if (*part % 10)
            return false;
    }
    return true;
}

const char *number_parse(const char *word, unsigned units, struct number *number)
{
    const char *digits = word + (*word == '-' || *word == '+');
    const struct suffix *unit;
    uint64_t part;
    char *end;

    if (!isdigit((unsigned char)*digits))
        return not_one_of(units);
    bool hex = strncasecmp(digits, "0x", 2) == 0;
    bool octal = *digits == '0' && !digits[strspn(digits, DIGITS)];
    errno = 0;
    uint64_t whole = strtoull(digits, &end, hex || octal ? 0 : 10);
    bool overflow = errno == ERANGE;
    if (*end && octal)
        return "is not an octal number; leave out the leading 0";
    if (*end && hex)
        return not_one_of(units);

    size_t places = *end == '.' ? strspn(end + 1, DIGITS) : 0;
    const char *fault = find_unit(places ? end + 1 + places : end, units, &unit);
    if (fault)
        return fault;
    if (!scale_fraction(end + 1, places, unit->scale, &part))
        return "does not come to a whole number";
    if (overflow || __builtin_mul_overflow(whole, unit->scale, &whole) ||
        __builtin_add_overflow(whole, part, &whole))
        return too_large;
    *number = (struct number){ whole, *word == '-' && whole > 0, hex, unit->kind };
    return NULL;
}

const char *number_parse_amount(const char *word, unsigned units, struct number *number)
{
    const char *fault = number_parse(word, units, number);

    return !fault && number->negative ? "is negative" : fault;
}

static int parse_word(const char *word, unsigned units, uint64_t *value, struct why *why)
{
    struct number number;
    const char *fault = number_parse_amount(word, units, &number);

    if (fault)
        return why_set(why, -EINVAL, "\"%.64s\" %s", word, fault);
    *value = number.magnitude;
    return 0;
}

int spec_parse_size(const char *word, uint64_t *bytes, struct why *why)
{
    return parse_word(word, NUMBER_PLAIN | NUMBER_BYTES, bytes, why);
}

int spec_parse_duration(const char *word, uint64_t *nsec, struct why *why)
{
    return parse_word(word, NUMBER_NSEC, nsec, why);
}
