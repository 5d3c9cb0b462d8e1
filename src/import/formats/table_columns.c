#include "import/formats/table_columns.h"

#include "base/hashes.h"

#include <ctype.h>

#define COLUMNS_MAX 16384
#define FIELD_PREFIX "fields." /* as in our own JSON and CSV */
#define NAMES_MAX 20

/* Without case, punctuation or a unit.  The earlier of two names wins. */
static const char *const usual_names[ROLES][NAMES_MAX] = {
    [ROLE_TIME] = { "time", "timestamp", "ts", "datetime", "starttime", "start", "begin",
                    "begintime", "eventtime", "timeutc", "timestamputc", "timeunix", "unixtime",
                    "epoch", "startedat", "createdat", "date" },
    [ROLE_DATE] = { "date" },
    [ROLE_END] = { "endtime", "end", "lasttime", "endedat" },
    [ROLE_DURATION] = { "duration", "dur", "elapsed", "elapsedtime" },
    [ROLE_PROBE] = { "probe", "event", "eventname" },
    [ROLE_CPU] = { "cpu" },
    [ROLE_PID] = { "pid" },
    [ROLE_TID] = { "tid" },
    [ROLE_COMM] = { "comm" },
    [ROLE_MISSED] = { "missed" },
    [ROLE_SPAN_ID] = { "spanid", "fieldsspanid" },
    [ROLE_SPAN_PARENT] = { "spanparent", "fieldsspanparent" },
};

static bool is_in_name(char c)
{
    return isalnum((unsigned char)c) || (uint8_t)c > 0x7f;
}

static bool is_between_words(char c)
{
    return !is_in_name(c);
}

static bool is_lower(char c)
{
    return islower((unsigned char)c);
}

/* Takes it off the end of "time_ms", "Time (ms)" or "timeMs".  Returns its nanoseconds, or 0. */
static uint64_t cut_unit(struct text *heading)
{
    struct text rest = *heading;

    text_cut_while(&rest, is_between_words);
    struct text by_case = rest, word = text_cut_while(&rest, is_in_name);
    uint64_t unit = dates_unit(word);
    if (!unit) {
        word = text_cut_while(&by_case, is_lower);
        if (text_is_empty(by_case) || !isupper((unsigned char)by_case.end[-1]))
            return 0;
        rest.end = --word.at;
        unit = dates_unit(word);
    }
    if (!unit || text_is_empty(rest))
        return 0;
    *heading = rest;
    return unit;
}

static bool same_letters(struct text heading, struct text name)
{
    for (;; heading.at++, name.at++) {
        text_take_while(&heading, is_between_words);
        text_take_while(&name, is_between_words);
        if (text_is_empty(heading) || text_is_empty(name))
            return text_is_empty(heading) && text_is_empty(name);
        if (tolower((unsigned char)*heading.at) != tolower((unsigned char)*name.at))
            return false;
    }
}

/* From 0 for the best name, or NAMES_MAX. */
static size_t rank_of(struct text heading, enum table_role role)
{
    if (role <= ROLE_DURATION)
        cut_unit(&heading);
    for (size_t i = 0; usual_names[role][i]; i++)
        if (same_letters(heading, text_from(usual_names[role][i])))
            return i;
    return NAMES_MAX;
}

bool table_is_time_heading(const struct import_choices *choices, struct text heading)
{
    if (choices->time)
        return same_letters(heading, text_from(choices->time));
    return rank_of(heading, ROLE_TIME) < NAMES_MAX;
}

/* "Bytes sent (total)" becomes bytes_sent_total. */
static void set_name(struct table_column *column, struct text given, bool lower_case)
{
    char *to = column->name_bytes;

    given = text_first(given, TABLE_NAME_SIZE - 1);
    for (const char *at = given.at; at < given.end; at++) {
        if (is_in_name(*at) || *at == '_')
            *to++ = lower_case ? (char)tolower((unsigned char)*at) : *at;
        else if (to > column->name_bytes && to[-1] != '_')
            *to++ = '_';
    }
    if (to > column->name_bytes && to[-1] == '_' && given.end[-1] != '_')
        to--;
    *to = '\0';
    column->name = (struct text){ column->name_bytes, to };
}

static void assign(struct table_columns *columns, struct table_column *column, enum table_role role)
{
    columns->by_role[role] = column;
    if (column)
        column->role = role;
}

/* In JSON, a member that only some rows have may first come long after the survey. */
static void assign_late(struct table_columns *columns, struct table_column *column)
{
    for (enum table_role role = ROLE_DURATION; role < ROLES && !column->role; role++)
        if (columns->vacant & 1U << role && !columns->by_role[role] &&
            rank_of(column->heading, role) < NAMES_MAX && (role != ROLE_DURATION || column->unit))
            assign(columns, column, role);
}

struct table_column *table_columns_find(struct table_columns *columns, struct text heading)
{
    const struct table_dialect *dialect = columns->source->dialect;
    size_t size = text_size(heading);
    struct table_column *column;

    HASH_FIND(hh, columns->all, heading.at, size, column);
    if (column || HASH_COUNT(columns->all) == COLUMNS_MAX ||
        !(column = calloc(1, sizeof(*column) + size)))
        return column;
    memcpy(column->heading_bytes, heading.at, size);
    column->heading = (struct text){ column->heading_bytes, column->heading_bytes + size };
    HASH_ADD_KEYPTR(hh, columns->all, column->heading_bytes, size, column);

    const char *renamed = dialect ? dialect->rename(heading) : NULL;
    bool is_field = text_skip(&heading, FIELD_PREFIX);
    set_name(column, renamed ? text_from(renamed) : heading,
             columns->source->lower_case && !is_field);
    column->unit = cut_unit(&heading);
    assign_late(columns, column);
    return column;
}

static int refuse(const struct table_columns *columns, struct why *why)
{
    unsigned shown = 0;

    for (const struct table_column *each = columns->all; each; each = each->hh.next)
        why_set(why, -EINVAL, "%s%s%.*s", why->text, shown++ ? ", " : "; the columns are ",
                TEXT_SHOWN(each->heading));
    return -EINVAL;
}

static struct table_column *find_chosen(const struct table_columns *columns, const char *name)
{
    struct table_column *column;

    HASH_FIND(hh, columns->all, name, strlen(name), column);
    for (struct table_column *each = columns->all; each && !column; each = each->hh.next)
        if (same_letters(each->heading, text_from(name)))
            column = each;
    return column;
}

static struct table_column *find_usual(const struct table_columns *columns, enum table_role role)
{
    struct table_column *best = NULL;
    size_t best_rank = NAMES_MAX;

    for (struct table_column *each = columns->all; each; each = each->hh.next) {
        size_t rank = each->role ? NAMES_MAX : rank_of(each->heading, role);
        if (rank < best_rank) {
            best = each;
            best_rank = rank;
        }
    }
    return best;
}

int table_columns_choose(struct table_columns *columns, const struct import_choices *choices,
                         struct why *why)
{
    const char *chosen[ROLES] = { [ROLE_TIME] = choices->time,
                                  [ROLE_DURATION] = choices->duration,
                                  [ROLE_PROBE] = choices->probe };

    for (enum table_role role = ROLE_TIME; role < ROLES; role++) {
        if (!chosen[role] || !*chosen[role])
            continue;
        assign(columns, find_chosen(columns, chosen[role]), role);
        if (!columns->by_role[role]) {
            why_set(why, -EINVAL, "the table has no column \"%.100s\"", chosen[role]);
            return refuse(columns, why);
        }
    }
    for (enum table_role role = ROLE_TIME; role < ROLES; role++) {
        if (!chosen[role])
            assign(columns, find_usual(columns, role), role);
        columns->vacant |= (unsigned)(!chosen[role] && !columns->by_role[role]) << role;
    }
    struct table_column *end = columns->by_role[ROLE_END];
    if (end && (columns->by_role[ROLE_DURATION] || choices->duration)) {
        end->role = ROLE_FIELD;
        columns->by_role[ROLE_END] = NULL;
    }
    if (columns->by_role[ROLE_TIME])
        return 0;
    why_set(why, -EINVAL, "no column of the table is evidently the time, so name one with --time");
    return refuse(columns, why);
}

void table_columns_clear(struct table_columns *columns)
{
    HASH_RELEASE(columns->all, free);
}
