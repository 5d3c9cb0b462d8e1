#include "engine/stats/summary.h"

#include <endian.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A key is a run of words, to be hashed and compared a word at a time.  A number takes one.  Text
 * takes its length and then its bytes, or one of these marks and then what to make it from. */
#define MARK_NEGATIVE UINT64_MAX
#define MARK_NUMBER (UINT64_MAX - 1)
#define MARK_CONSTANT (UINT64_MAX - 2)

enum {
    WORD = sizeof(uint64_t),
    KEY_WORDS = SUMMARY_KEY_BYTES / WORD + 3 * SPEC_TABLE_KEYS_MAX,
    FIRST_SLOTS = 64,
    ROW_OVERHEAD = 128, /* in slots and in the allocator */
    KEY_MALFORMED = -1,
    KEY_TOO_LONG = -2,
};

struct entry {
    struct summary_row row;
    uint64_t hash;
    size_t length;
    uint64_t words[];
};

struct summary {
    const struct summary_shape *shape;
    struct summary_totals totals;
    struct summary_bounds bounds;
    size_t charged;
    uint64_t step;          /* of the window: which one is going on, counted from the epoch */
    struct entry **entries; /* in the order that they came, with room for half of the slots */
    struct entry **slots;   /* by hash */
    size_t nslots;
    struct entry *recent; /* events come in runs */
    struct summary_row overflow;
    uint64_t key[KEY_WORDS];
    char scratch[PMEV_TEXT_MAX];
};

static size_t words_for(size_t bytes)
{
    return (bytes + WORD - 1) / WORD;
}

/* Stores only whole words: loading one that was stored in pieces stalls the processor. */
static uint64_t *put_words(uint64_t *to, const char *text, size_t length)
{
    uint64_t tail = 0;

    for (; length >= WORD; length -= WORD, text += WORD)
        memcpy(to++, text, WORD);
    if (length == 0)
        return to;
    while (length > 0)
        tail = tail << CHAR_BIT | (uint8_t)text[--length];
    *to = htole64(tail);
    return to + 1;
}

/* Puts the event's key in summary->key, and returns its length in words, or a KEY_ code. */
__attribute__((always_inline)) static inline int read_key(struct summary *summary,
                                                          const struct summary_reader *reader,
                                                          const struct pmev_event *event)
{
    const struct summary_shape *shape = summary->shape;
    uint64_t *to = summary->key;
    size_t room = SUMMARY_KEY_BYTES;

    for (size_t i = 0; i < shape->nkeys; i++) {
        const struct pmev_field *field = reader->keys[i];
        const char *text;

        if (reader->constants[i]) {
            *to++ = MARK_CONSTANT;
            *to++ = (uintptr_t)reader->constants[i];
        } else if (!field) {
            *to++ = 0; /* as an empty text */
        } else if (field->kind == PMEV_INTEGER) {
            uint64_t number;
            if (pmev_field_integer(field, event, &number) < 0)
                return KEY_MALFORMED;
            if (shape->keys[i].is_text)
                *to++ = field->is_signed && (int64_t)number < 0 ? MARK_NEGATIVE : MARK_NUMBER;
            *to++ = number;
        } else {
            int length = pmev_field_text(field, event, summary->scratch, &text);
            if (length < 0 || (size_t)length > room)
                return length < 0 ? KEY_MALFORMED : KEY_TOO_LONG;
            room -= (size_t)length;
            *to++ = (uint64_t)length;
            to = put_words(to, text, (size_t)length);
        }
    }
    return (int)(to - summary->key);
}

/* Starts from the table's address, which a traced program that picks its keys cannot know. */
static uint64_t hash_key(const struct summary *summary, size_t length)
{
    uint64_t hash = (uintptr_t)summary;

    for (size_t i = 0; i < length; i++) {
        hash = (hash ^ summary->key[i]) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return hash * 0xbf58476d1ce4e5b9 >> 32;
}

/* Returns the text that starts at *words, and steps past it. */
static char *take_text(const struct summary_key *key, const uint64_t **words)
{
    const uint64_t *at = *words;
    char text[KEY_NAME_SIZE];

    if (at[0] < MARK_CONSTANT) {
        *words += 1 + words_for(at[0]);
        return strndup((const char *)(at + 1), at[0]);
    }
    *words += 2;
    if (at[0] == MARK_CONSTANT)
        return strdup((const char *)(uintptr_t)at[1]); // NOLINT(performance-no-int-to-ptr)
    if (!key->namer || !key->namer->write(key->namer->context, at[1], text))
        snprintf(text, sizeof(text), at[0] == MARK_NEGATIVE ? "%" PRId64 : "%" PRIu64, at[1]);
    return strdup(text);
}

static bool row_init(struct summary_row *row, const struct summary *summary, const uint64_t *words)
{
    const struct summary_shape *shape = summary->shape;

    if (!(row->measures = calloc(shape->nvalues + 1, sizeof(*row->measures))) ||
        (words && !(row->parts = calloc(shape->nkeys + 1, sizeof(*row->parts)))))
        return false;
    for (size_t i = 0; i < shape->nvalues; i++)
        if (!measure_init(&row->measures[i], &shape->values[i], summary->bounds.window))
            return false;
    for (size_t i = 0; words && i < shape->nkeys; i++) {
        if (!shape->keys[i].is_text)
            row->parts[i].number = *words++;
        else if (!(row->parts[i].text = take_text(&shape->keys[i], &words)))
            return false;
    }
    return true;
}

static void row_clear(struct summary_row *row, const struct summary_shape *shape)
{
    for (size_t i = 0; row->parts && i < shape->nkeys; i++)
        free(row->parts[i].text);
    free(row->parts);
    for (size_t i = 0; row->measures && i < shape->nvalues; i++)
        measure_clear(&row->measures[i]);
    free(row->measures);
}

static void place(struct summary *summary, struct entry *entry)
{
    size_t slot = entry->hash;

    while (summary->slots[slot &= summary->nslots - 1])
        slot++;
    summary->slots[slot] = entry;
}

static bool grow(struct summary *summary)
{
    size_t count = summary->nslots ? 2 * summary->nslots : FIRST_SLOTS;
    struct entry **entries = reallocarray(summary->entries, count / 2, sizeof(struct entry *));

    if (!entries)
        return false;
    summary->entries = entries;
    struct entry **slots = calloc(count, sizeof(struct entry *));
    if (!slots)
        return false;
    free(summary->slots);
    summary->slots = slots;
    summary->nslots = count;
    for (size_t i = 0; i < summary->totals.rows; i++)
        place(summary, entries[i]);
    return true;
}

/* A key is kept as words and as text. */
static bool charge_row(struct summary *summary, size_t length)
{
    const struct summary_shape *shape = summary->shape;
    size_t bytes = sizeof(struct entry) + 2 * length * WORD + ROW_OVERHEAD;

    for (size_t i = 0; i < shape->nvalues; i++)
        bytes += measure_bytes(&shape->values[i], summary->bounds.window);
    if (shape->nkeys == 0 || !ring_reserve(summary->bounds.payer, bytes))
        return shape->nkeys == 0;
    summary->charged += bytes;
    return true;
}

/* Returns the overflow row if there is no room or no memory. */
static struct summary_row *add_row(struct summary *summary, size_t length, uint64_t hash)
{
    size_t rows = summary->totals.rows;

    if (rows == summary->bounds.rows || (rows == summary->nslots / 2 && !grow(summary)) ||
        !charge_row(summary, length))
        return &summary->overflow;
    struct entry *entry = calloc(1, sizeof(*entry) + length * WORD);
    if (!entry)
        return &summary->overflow;
    if (!row_init(&entry->row, summary, summary->key)) {
        row_clear(&entry->row, summary->shape);
        free(entry);
        return &summary->overflow;
    }
    entry->hash = hash;
    entry->length = length;
    memcpy(entry->words, summary->key, length * WORD);
    summary->entries[summary->totals.rows++] = entry;
    place(summary, entry);
    return &entry->row;
}

static bool holds_key(const struct entry *entry, const uint64_t *key, size_t length)
{
    size_t same = 0;

    while (same < length && same < entry->length && entry->words[same] == key[same])
        same++;
    return same == length; /* no key is the start of another */
}

__attribute__((always_inline)) static inline struct summary_row *find_row(struct summary *summary,
                                                                          size_t length)
{
    struct entry *entry = summary->recent;

    if (entry && holds_key(entry, summary->key, length))
        return &entry->row;
    uint64_t hash = hash_key(summary, length);
    for (size_t slot = hash; (entry = summary->slots[slot &= summary->nslots - 1]); slot++)
        if (entry->hash == hash && holds_key(entry, summary->key, length))
            return &(summary->recent = entry)->row;
    return add_row(summary, length, hash);
}

struct summary *summary_new(const struct summary_shape *shape, struct summary_bounds bounds)
{
    struct summary *summary = calloc(1, sizeof(*summary));

    if (!summary)
        return NULL;
    summary->shape = shape;
    summary->bounds = bounds;
    if (!row_init(&summary->overflow, summary, NULL) || !grow(summary) ||
        (shape->nkeys == 0 && find_row(summary, 0) == &summary->overflow)) {
        summary_free(summary);
        return NULL;
    }
    return summary;
}

static void remove_rows(struct summary *summary)
{
    for (size_t i = 0; i < summary->totals.rows; i++) {
        row_clear(&summary->entries[i]->row, summary->shape);
        free(summary->entries[i]);
    }
    ring_release(summary->bounds.payer, summary->charged);
    summary->charged = 0;
    summary->recent = NULL;
    summary->totals = (struct summary_totals){ 0 };
}

void summary_free(struct summary *summary)
{
    if (!summary)
        return;
    remove_rows(summary);
    row_clear(&summary->overflow, summary->shape);
    free(summary->entries);
    free(summary->slots);
    free(summary);
}

void summary_reset(struct summary *summary)
{
    if (summary->totals.events == 0 && (summary->totals.rows == 0 || summary->shape->nkeys == 0)) {
        summary->totals.lost = 0;
        return;
    }
    remove_rows(summary);
    memset((void *)summary->slots, 0, summary->nslots * sizeof(struct entry *));
    summary->overflow.count = 0;
    for (size_t i = 0; i < summary->shape->nvalues; i++)
        measure_reset(&summary->overflow.measures[i]);
    if (summary->shape->nkeys == 0)
        find_row(summary, 0);
}

__attribute__((always_inline)) static inline void add(struct summary *summary,
                                                      const struct summary_reader *reader,
                                                      const struct pmev_event *event,
                                                      uint64_t copies, size_t count)
{
    const struct summary_shape *shape = summary->shape;
    uint64_t values[SPEC_TABLE_VALUES_MAX];
    int length = read_key(summary, reader, event);

    if (length == KEY_MALFORMED)
        goto lost;
    for (size_t i = 0; i < count; i++)
        if (pmev_field_integer(reader->values[i], event, &values[i]) < 0)
            goto lost;
    struct summary_row *row = length < 0 ? &summary->overflow : find_row(summary, (size_t)length);
    for (size_t i = 0; i < count; i++)
        if (!measure_add(&row->measures[i], &shape->values[i], values[i], copies))
            goto lost;
    row->count += copies;
    summary->totals.events += copies;
    return;
lost:
    summary->totals.lost += copies;
}

void summary_add_copies(struct summary *summary, const struct summary_reader *reader,
                        const struct pmev_event *event, uint64_t copies)
{
    add(summary, reader, event, copies, summary->shape->nvalues);
}

/* The usual tables get code of their own, with no loops over values. */
void summary_add(struct summary *summary, const struct summary_reader *reader,
                 const struct pmev_event *event)
{
    if (summary->shape->nvalues == 0)
        add(summary, reader, event, 1, 0);
    else if (summary->shape->nvalues == 1)
        add(summary, reader, event, 1, 1);
    else
        summary_add_copies(summary, reader, event, 1);
}

void summary_merge(struct summary *summary, const struct summary_reader *reader,
                   const struct pmev_event *sample, const struct summary_counted *counted)
{
    const struct summary_shape *shape = summary->shape;

    if (counted->count == 0 && counted->missed == 0)
        return;
    int length = sample ? read_key(summary, reader, sample) : KEY_TOO_LONG;
    struct summary_row *row = length < 0 ? &summary->overflow : find_row(summary, (size_t)length);
    bool merged = length != KEY_MALFORMED;
    for (size_t i = 0; i < shape->nvalues && merged && counted->count; i++)
        merged = measure_merge(&row->measures[i], &shape->values[i], &counted->values[i]);
    row->missed += counted->missed;
    summary->totals.lost += counted->missed;
    row->count += merged ? counted->count : 0;
    *(merged ? &summary->totals.events : &summary->totals.lost) += counted->count;
}

uint64_t summary_slide(struct summary *summary, uint64_t nsec)
{
    uint64_t length = summary->bounds.window / MEASURE_STEPS, step = nsec / length;
    /* Unsigned, so that a step back of the clock empties the window. */
    uint64_t steps = summary->step ? MIN(step - summary->step, MEASURE_STEPS + 1) : 0;

    for (; steps > 0; steps--) {
        for (size_t i = 0; i < summary->shape->nvalues; i++) {
            measure_step(&summary->overflow.measures[i]);
            for (size_t row = 0; row < summary->totals.rows; row++)
                measure_step(&summary->entries[row]->row.measures[i]);
        }
    }
    summary->step = step;
    return (step + 1) * length;
}

bool summary_figure(const struct summary_shape *shape, const struct summary_row *row, size_t column,
                    uint64_t *figure)
{
    const struct spec_column *wanted = &shape->columns[column];

    *figure = row->count;
    return wanted->figure == SPEC_FIGURE_COUNT ||
           measure_figure(&row->measures[wanted->value], &shape->values[wanted->value], wanted,
                          row->count, figure);
}

uint64_t *summary_lost(struct summary *summary)
{
    return &summary->totals.lost;
}

const struct summary_shape *summary_shape(const struct summary *summary)
{
    return summary->shape;
}

struct summary_totals summary_totals(const struct summary *summary)
{
    return summary->totals;
}

const struct summary_row *summary_row(const struct summary *summary, size_t index)
{
    return &summary->entries[index]->row;
}

const struct summary_row *summary_overflow(const struct summary *summary)
{
    return &summary->overflow;
}
