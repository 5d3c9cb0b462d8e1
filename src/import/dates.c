#include "import/dates.h"

#include "spec/number.h"

#include <strings.h>

#define FIRST_YEAR 1970
#define LAST_YEAR 2105

struct written {
    int numbers[3], sizes[3], count; /* of the date */
    int month;                       /* from 1, if it was named */
    int hour, minute, second;
    uint64_t nsec;
    long zone; /* seconds east */
    bool has_clock, has_zone, has_dots;
};

/* From 1, or 0.  Three letters of a name are enough. */
static int find_name(struct text word, const char *const *names)
{
    for (int i = 0; names[i] && text_size(word) >= 3; i++)
        if (strncasecmp(word.at, names[i], text_size(word)) == 0)
            return i + 1;
    return 0;
}

static int value_of(const char *digits, size_t count)
{
    int value = 0;

    for (size_t i = 0; i < count; i++)
        value = value * 10 + (digits[i] - '0');
    return value;
}

static bool take_two_digits(struct text *text, int *value)
{
    if (text_size(*text) < 2 || !text_is_digit(text->at[0]) || !text_is_digit(text->at[1]))
        return false;
    *value = value_of(text->at, 2);
    text->at += 2;
    return true;
}

/* What follows the hour: ":05:07.25", or "0507" in the compact form. */
static bool take_clock(struct text *text, struct written *written)
{
    text_skip(text, ":");
    if (written->has_clock || !take_two_digits(text, &written->minute))
        return false;
    written->has_clock = true;
    text_skip(text, ":");
    if (take_two_digits(text, &written->second) && text_size(*text) > 1 &&
        (*text->at == '.' || *text->at == ',') && text_is_digit(text->at[1])) {
        uint32_t scale = NUMBER_SEC;
        for (text->at++; text->at < text->end && text_is_digit(*text->at); text->at++)
            written->nsec += (uint32_t)(*text->at - '0') * (scale /= 10);
    }
    return written->minute < 60 && written->second <= 60;
}

static bool take_zone(struct text *text, struct written *written)
{
    long sign = *text->at++ == '-' ? -1 : 1;
    int hours, minutes = 0;

    if (!take_two_digits(text, &hours)) {
        struct text digit = text_take_while(text, text_is_digit);
        if (text_is_empty(digit))
            return false;
        hours = value_of(digit.at, 1);
    }
    text_skip(text, ":");
    take_two_digits(text, &minutes);
    written->zone = sign * (hours * 3600 + minutes * 60);
    written->has_zone = true;
    return hours < 24 && minutes < 60;
}

static bool take_number(struct text *text, struct written *written)
{
    struct text digits = text_take_while(text, text_is_digit);
    size_t size = text_size(digits);
    bool is_compact_clock = written->count == 3 && (size == 4 || size == 6);

    if (size <= 2 && text_starts(*text, ":")) {
        written->hour = value_of(digits.at, size);
        return take_clock(text, written);
    }
    if (is_compact_clock) {
        written->hour = value_of(digits.at, 2);
        text->at = digits.at + 2;
        return take_clock(text, written);
    }
    if (written->count == 0 && size == strlen("20260131")) {
        *written = (struct written){ { value_of(digits.at, 4), value_of(digits.at + 4, 2),
                                       value_of(digits.at + 6, 2) },
                                     { 4, 2, 2 },
                                     .count = 3 };
        return true;
    }
    if (written->count == 3 || size > 4)
        return false;
    written->numbers[written->count] = value_of(digits.at, size);
    written->sizes[written->count++] = (int)size;
    if (written->count == 1)
        written->has_dots = text_starts(*text, ".");
    if (size == 4 && written->month) /* as web servers write 31/Jan/2026:14:05:00 */
        text_skip(text, ":");
    return true;
}

static bool take_word(struct text *text, struct written *written)
{
    static const char *const months[] = { "january",  "february", "march",  "april",     "may",
                                          "june",     "july",     "august", "september", "october",
                                          "november", "december", NULL };
    static const char *const days[] = { "monday", "tuesday",  "wednesday", "thursday",
                                        "friday", "saturday", "sunday",    NULL };
    struct text word = text_take_while(text, text_is_letter);

    if (text_equals_any_case(word, "t"))
        return true;
    if (text_equals_any_case(word, "z") || text_equals_any_case(word, "utc") ||
        text_equals_any_case(word, "gmt"))
        return written->has_zone = true;
    if (text_equals_any_case(word, "am") || text_equals_any_case(word, "pm")) {
        bool is_valid = written->has_clock && written->hour >= 1 && written->hour <= 12;
        written->hour = written->hour % 12 + (text_equals_any_case(word, "pm") ? 12 : 0);
        return is_valid;
    }
    if (!written->month && (written->month = find_name(word, months)))
        return true;
    return find_name(word, days) || text_equals_any_case(word, "st") ||
           text_equals_any_case(word, "nd") || text_equals_any_case(word, "rd") ||
           text_equals_any_case(word, "th") || text_equals_any_case(word, "at");
}

static bool take_part(struct text *text, struct written *written)
{
    char next = *text->at;

    if (text_is_digit(next))
        return take_number(text, written);
    if (text_is_letter(next))
        return take_word(text, written);
    if (written->has_clock && (next == '+' || next == '-'))
        return take_zone(text, written);
    if (next == '-' || next == '/' || next == '.' || next == ' ' || next == ',') {
        text->at++;
        return true;
    }
    return text_skip(text, "\u00a0") || text_skip(text, "\u202f");
}

/* Those who write dots put the day first. */
static enum date_order find_order(struct dates *dates, const struct written *written)
{
    const int *numbers = written->numbers;

    if (written->sizes[0] == 4)
        return DATE_YMD;
    if (dates->order != DATE_ANY_ORDER)
        return dates->order;
    if (written->has_dots)
        return DATE_DMY;
    if (numbers[0] > 12 || numbers[1] > 12)
        return dates->shown = numbers[0] > 12 ? DATE_DMY : DATE_MDY;
    return numbers[0] == numbers[1] ? DATE_DMY : DATE_ANY_ORDER;
}

static enum date_result arrange(struct dates *dates, const struct written *written,
                                struct tm *parts)
{
    static const struct {
        int year, month, day;
    } places[] = { [DATE_DMY] = { 2, 1, 0 }, [DATE_MDY] = { 2, 0, 1 }, [DATE_YMD] = { 0, 1, 2 } };
    int year, month = written->month;

    if (written->count != (month ? 2 : 3))
        return DATE_WRONG;
    if (month) {
        bool year_leads = written->sizes[0] == 4;
        year = written->numbers[!year_leads];
        parts->tm_mday = written->numbers[year_leads];
    } else {
        enum date_order order = find_order(dates, written);
        if (order == DATE_ANY_ORDER)
            return DATE_AMBIGUOUS;
        year = written->numbers[places[order].year];
        month = written->numbers[places[order].month];
        parts->tm_mday = written->numbers[places[order].day];
    }
    if (year < 100)
        year += year < FIRST_YEAR % 100 ? 2000 : 1900;
    parts->tm_year = year - 1900;
    parts->tm_mon = month - 1;
    bool is_valid = year >= FIRST_YEAR && year <= LAST_YEAR && month >= 1 && month <= 12 &&
                    parts->tm_mday >= 1 && parts->tm_mday <= 31;
    return is_valid ? DATE_READ : DATE_WRONG;
}

/* Returns the start of the minute, or a negative number if there is no such day. */
static time_t convert(struct dates *dates, const struct written *written, struct tm *parts)
{
    int day = parts->tm_mday;
    int64_t key = (parts->tm_year * 12 + parts->tm_mon) * 32 + day;

    key = ((key * 24 + written->hour) * 60 + written->minute) * 2 + written->has_zone;
    if (key != dates->minute.key) {
        parts->tm_hour = written->hour;
        parts->tm_min = written->minute;
        parts->tm_isdst = -1;
        time_t second = written->has_zone ? timegm(parts) : mktime(parts);
        if (parts->tm_mday != day)
            return -1;
        dates->minute.key = key;
        dates->minute.second = second;
    }
    return dates->minute.second - written->zone;
}

/* A time of day is on the day that puts it nearest to the one before. */
static uint64_t place_in_day(struct dates *dates, const struct written *written)
{
    uint64_t seconds = ((uint64_t)written->hour * 60 + written->minute) * 60 + written->second;
    uint64_t nsec = seconds * NUMBER_SEC + written->nsec;

    if (dates->latest > nsec)
        nsec += (dates->latest - nsec + NUMBER_DAY / 2) / NUMBER_DAY * NUMBER_DAY;
    return dates->latest = nsec;
}

enum date_result dates_read(struct dates *dates, struct text text, uint64_t *nsec)
{
    struct written written = { 0 };
    struct tm parts = { 0 };

    while (text.at < text.end)
        if (!take_part(&text, &written))
            return DATE_WRONG;
    if (written.hour >= 24)
        return DATE_WRONG;
    if (written.has_clock && written.count == 0 && !written.month) {
        *nsec = place_in_day(dates, &written);
        return DATE_TIME_OF_DAY;
    }
    enum date_result result = arrange(dates, &written, &parts);
    if (result != DATE_READ)
        return result;
    time_t minute = convert(dates, &written, &parts);
    *nsec = (uint64_t)(minute + written.second) * NUMBER_SEC + written.nsec;
    return minute >= 0 ? DATE_READ : DATE_WRONG;
}

uint64_t dates_unit(struct text name)
{
    static const struct {
        uint64_t nsec;
        const char *names[8];
    } units[] = {
        { 1, { "ns", "nsec", "nsecs", "nano", "nanos", "nanoseconds" } },
        { 1000, { "us", "usec", "usecs", "micros", "microseconds", "\u00b5s", "\u03bcs" } },
        { NUMBER_MSEC, { "ms", "msec", "msecs", "millis", "milliseconds" } },
        { NUMBER_SEC, { "s", "sec", "secs", "seconds" } },
    };

    for (size_t i = 0; i < ARRAY_COUNT(units); i++)
        for (const char *const *each = units[i].names; *each; each++)
            if (text_equals_any_case(name, *each))
                return units[i].nsec;
    return 0;
}
