#include "schema/value_names.h"

#include "base/array.h"
#include "base/output.h"
#include "schema/value_sets.h"

#include <assert.h>
#include <pthread.h>

#define SETS_MAX 128
#define ENTRIES_MAX 2048
#define NAME_SIZE 36
#define ERRNO_MAX 4095

enum { RESTARTSYS = 512, RESTARTNOHAND = 514, RESTART_RESTARTBLOCK = 516 };

/* A value has this name if value & mask is the entry's. */
struct entry {
    uint64_t value, mask;
    unsigned abis;
    char name[NAME_SIZE];
};

struct value_set {
    const char *name;
    const struct entry *first, *end;
    uint64_t least, most; /* if every name is of a whole value, the range that they are in */
    char base;
};

/* These are written once, from the rows. */
static struct entry entries[ENTRIES_MAX];
static struct value_set sets[SETS_MAX];
static size_t entry_count, set_count;
static pthread_once_t once = PTHREAD_ONCE_INIT;

static void add_entry(const struct value_row *row, const char *word, size_t length, uint64_t value)
{
    struct entry *entry = &entries[entry_count++];

    assert(entry_count <= ENTRIES_MAX && strlen(row->prefix) + length < NAME_SIZE);
    *entry = (struct entry){ .value = row->prefix[0] == '-' ? -value : value,
                             .mask = row->mask == VALUE_BITS ? value : row->mask,
                             .abis = row->abis };
    memcpy(stpcpy(entry->name, row->prefix), word, length);
}

static void read_row(const struct value_row *row)
{
    uint64_t value = 0;

    for (const char *at = row->words; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, "= ");

        if (at[length] == '=')
            value = strtoull(at + length + 1, NULL, 0);
        if (*at != '-')
            add_entry(row, at, length, value);
        value = row->mask == VALUE_BITS ? value << 1 : value + 1;
        at += strcspn(at, " ");
    }
}

static void find_range(struct value_set *set)
{
    set->least = UINT64_MAX;
    for (const struct entry *entry = set->first; entry < set->end; entry++) {
        uint64_t least = entry->mask == VALUE_WHOLE ? entry->value : 0;
        uint64_t most = entry->mask == VALUE_WHOLE ? entry->value : UINT64_MAX;

        if (least < set->least)
            set->least = least;
        if (most > set->most)
            set->most = most;
    }
}

static void read_rows(void)
{
    for (const struct value_row *row = value_rows; row < value_rows + value_row_count; row++) {
        int order = set_count ? strcmp(sets[set_count - 1].name, row->set) : -1;

        assert(order <= 0 && set_count < SETS_MAX);
        if (order < 0)
            sets[set_count++] =
                (struct value_set){ row->set, entries + entry_count, .base = row->base };
        read_row(row);
        sets[set_count - 1].end = entries + entry_count;
    }
    for (size_t i = 0; i < set_count; i++)
        find_range(&sets[i]);
}

static bool is_before(const void *name, size_t index)
{
    return strcmp(sets[index].name, name) < 0;
}

const struct value_set *value_set_find(const char *name)
{
    pthread_once(&once, read_rows);
    size_t index = bisect(0, set_count, is_before, name);

    return index < set_count && strcmp(sets[index].name, name) == 0 ? &sets[index] : NULL;
}

static bool applies(const struct entry *entry, enum syscall_abi abi)
{
    return !entry->abis || entry->abis >> abi & 1;
}

/* Writes the names that value has, and leaves in it the bits that have none. */
static char *put_names(char *to, const struct value_set *set, enum syscall_abi abi, uint64_t *value)
{
    const char *start = to;
    uint64_t named = 0;

    for (const struct entry *entry = set->first; entry < set->end && named != VALUE_WHOLE;
         entry++) {
        if ((*value & entry->mask) != entry->value || entry->mask & named || !applies(entry, abi))
            continue;
        if (to > start)
            *to++ = '|';
        to = stpcpy(to, entry->name);
        named |= entry->mask;
    }
    *value &= ~named;
    return to;
}

bool value_set_is_of_bits(const struct value_set *set)
{
    return set->base || (set->least == 0 && set->most == UINT64_MAX);
}

char *value_set_put(char *to, const struct value_set *set, enum syscall_abi abi, uint64_t value)
{
    char *end = value >= set->least && value <= set->most ? put_names(to, set, abi, &value) : to;

    if (end > to && (value || set->base == 'o'))
        *end++ = '|';
    else if (end > to || (!value && set->base != 'o') || !value_set_is_of_bits(set))
        return end;
    return set->base == 'o' ? put_octal(end, value) : put_hex(end, value);
}

bool value_set_read(const struct value_set *set, enum syscall_abi abi, const char *name,
                    uint64_t *value)
{
    for (const struct entry *entry = set->first; entry < set->end; entry++) {
        if (applies(entry, abi) && strcmp(entry->name, name) == 0) {
            *value = entry->value;
            return true;
        }
    }
    return false;
}

void value_set_visit(const struct value_set *set, enum syscall_abi abi, value_name_fn *visit,
                     void *context)
{
    for (const struct entry *entry = set->first; entry < set->end; entry++)
        if (applies(entry, abi))
            visit(context, entry->name, entry->value);
}

bool value_is_restart(int64_t result)
{
    return (result <= -RESTARTSYS && result >= -RESTARTNOHAND) || result == -RESTART_RESTARTBLOCK;
}

bool value_is_error(int64_t result)
{
    return result < 0 && result >= -ERRNO_MAX && !value_is_restart(result);
}
