/* rows.c - an event is a span's head if it has one, a slot for each value, and then the texts. */
#include "import/rows.h"

#include "base/hashes.h"
#include "schema/record.h"

#include <math.h>

#define NAME_SIZE 100 /* with every byte escaped, it still fits in a metric's name */
#define PROBE_SIZE 200
#define LOC_START_BITS 16

enum type { TYPE_TEXT, TYPE_SIGNED, TYPE_UNSIGNED, TYPE_FLOAT, TYPE_DOUBLE, TYPE_CELL };
enum { SEEN_TEXT = 1, SEEN_REAL = 2, SEEN_NEGATIVE = 4, SEEN_OVER_63 = 8 };

/* A value in each form that its field may turn out to have. */
struct __attribute__((packed)) cell {
    uint32_t text; /* as PMEV_DATA_LOC */
    uint64_t integer;
    double real;
    uint8_t seen;
};

static const struct pmev_field by_type[] = {
    [TYPE_TEXT] = { .size = sizeof(uint32_t), .place = PMEV_DATA_LOC, .kind = PMEV_STRING },
    [TYPE_SIGNED] = { .size = sizeof(int64_t), .width = sizeof(int64_t), .is_signed = true },
    [TYPE_UNSIGNED] = { .size = sizeof(uint64_t), .width = sizeof(uint64_t) },
    [TYPE_FLOAT] = { .size = sizeof(float), .width = sizeof(float), .kind = PMEV_REAL },
    [TYPE_DOUBLE] = { .size = sizeof(double), .width = sizeof(double), .kind = PMEV_REAL },
    [TYPE_CELL] = { .size = sizeof(struct cell) },
};

/* What the cells of one name have been, in all the shapes of a probe. */
struct column {
    uint8_t seen;
    UT_hash_handle hh;
    char key[];
};

struct member {
    enum type type;
    uint32_t offset;
    struct column *column; /* of a cell */
    char *name;
};

struct shape {
    struct import_probe *probe;
    size_t count;
    struct member *members;
    UT_hash_handle hh;
    char signature[];
};

struct sizes {
    size_t count, signature, slots, texts;
    bool is_too_large;
};

struct held_row {
    struct sizes sizes;
    char bytes[];
};

struct rows {
    struct import_file *file;
    struct shape *shapes, *recent;
    struct column *columns;
    struct sizes sizes;
    /* For each value its type, the size of its name, and that name; then the probe likewise. */
    char signature[ROW_FIELDS_MAX * (2 + NAME_SIZE) + 2 + PROBE_SIZE];
    char slots[ROW_FIELDS_MAX * sizeof(struct cell)];
    char texts[IMPORT_EVENT_MAX];
    char data[IMPORT_EVENT_MAX];
};

struct rows *rows_new(void)
{
    return calloc(1, sizeof(struct rows));
}

void rows_free(struct rows *rows)
{
    free(rows);
}

void rows_start_file(struct rows *rows, struct import_file *file)
{
    rows->file = file;
    row_drop(rows);
}

void row_drop(struct rows *rows)
{
    rows->sizes = (struct sizes){ 0 };
}

static void sign(struct rows *rows, uint8_t type, struct text name)
{
    char *to = rows->signature + rows->sizes.signature;

    to[0] = (char)type;
    to[1] = (char)text_size(name);
    memcpy(to + 2, name.at, text_size(name));
    rows->sizes.signature += 2 + text_size(name);
}

static inline void add(struct rows *rows, enum type type, struct text name, const void *slot,
                       size_t size)
{
    if (rows->sizes.count == ROW_FIELDS_MAX) {
        rows->sizes.is_too_large = true;
        return;
    }
    rows->sizes.count++;
    sign(rows, type, text_first(name, NAME_SIZE));
    memcpy(rows->slots + rows->sizes.slots, slot, size);
    rows->sizes.slots += size;
}

/* Returns its size and place among the texts. */
static uint32_t keep_text(struct rows *rows, struct text text)
{
    size_t start = rows->sizes.texts;

    if (text_size(text) > sizeof(rows->texts) - start) {
        rows->sizes.is_too_large = true;
        return 0;
    }
    memcpy(rows->texts + start, text.at, text_size(text));
    rows->sizes.texts += text_size(text);
    return (uint32_t)(text_size(text) << LOC_START_BITS | start);
}

void row_text(struct rows *rows, struct text name, struct text value)
{
    add(rows, TYPE_TEXT, name, &(uint32_t){ keep_text(rows, value) }, sizeof(uint32_t));
}

void row_signed(struct rows *rows, struct text name, int64_t value)
{
    add(rows, TYPE_SIGNED, name, &value, sizeof(value));
}

void row_unsigned(struct rows *rows, struct text name, uint64_t value)
{
    add(rows, TYPE_UNSIGNED, name, &value, sizeof(value));
}

void row_float(struct rows *rows, struct text name, float value)
{
    add(rows, TYPE_FLOAT, name, &value, sizeof(value));
}

void row_double(struct rows *rows, struct text name, double value)
{
    add(rows, TYPE_DOUBLE, name, &value, sizeof(value));
}

/* A whole number past 64 bits is a name of some kind, and would not survive as a real. */
static void read_numeral(const struct numeral *numeral, struct cell *cell)
{
    bool is_over_63 = numeral->digits > (uint64_t)INT64_MAX + numeral->is_negative;

    cell->real = numeral_real(numeral);
    cell->integer = numeral->is_negative ? -numeral->digits : numeral->digits;
    if (numeral->is_padded || !isfinite(cell->real))
        cell->seen = SEEN_TEXT;
    else if (!numeral->is_whole)
        cell->seen = SEEN_REAL;
    else if (numeral->exponent != 0 || (is_over_63 && numeral->is_negative))
        cell->seen = SEEN_TEXT;
    else
        cell->seen = numeral->is_negative * SEEN_NEGATIVE | is_over_63 * SEEN_OVER_63;
}

void row_cell(struct rows *rows, struct text name, struct text value, const struct numeral *numeral)
{
    struct cell cell = { keep_text(rows, value), .seen = SEEN_TEXT };

    if (numeral)
        read_numeral(numeral, &cell);
    add(rows, TYPE_CELL, name, &cell, sizeof(cell));
}

void row_guess(struct rows *rows, struct text name, struct text value)
{
    struct numeral numeral = { .is_whole = true };
    struct text digits = value;
    bool is_number = text_skip(&digits, "0x")
                         ? text_take_number(&digits, 16, &numeral.digits) && text_is_empty(digits)
                         : numeral_read(value, NUMERAL_PLAIN, &numeral);

    row_cell(rows, name, value, is_number ? &numeral : NULL);
}

static struct text take_signed(const char **signature, uint8_t *type)
{
    struct text name = { *signature + 2, *signature + 2 + (uint8_t)(*signature)[1] };

    *type = (uint8_t) * *signature;
    *signature = name.end;
    return name;
}

static bool has_name(const struct shape *shape, const char *name)
{
    for (size_t i = 0; i < shape->count; i++)
        if (strcmp(shape->members[i].name, name) == 0)
            return true;
    return shape->probe->span_words && strcmp(name, RECORD_DURATION) == 0;
}

/* The caller frees it. */
static char *choose_name(const struct shape *shape, struct text given)
{
    char name[NAME_SIZE + sizeof("__4294967295")], *end = name;

    if (text_is_empty(given) || text_is_digit(*given.at))
        *end++ = '_';
    for (const char *at = given.at; at < given.end; at++)
        *end++ = text_is_word(*at) || (uint8_t)*at > 0x7f ? *at : '_';
    *end = '\0';
    for (unsigned copy = 2; has_name(shape, name); copy++)
        sprintf(end, "_%u", copy);
    return strdup(name);
}

static struct column *find_column(struct rows *rows, const char *probe, const char *name)
{
    char key[PROBE_SIZE + 2 * NAME_SIZE];
    size_t size = (size_t)snprintf(key, sizeof(key), "%s %s", probe, name);
    struct column *column;

    HASH_FIND(hh, rows->columns, key, size, column);
    if (!column && (column = calloc(1, sizeof(*column) + size)))
        HASH_ADD_KEYPTR(hh, rows->columns, memcpy(column->key, key, size), size, column);
    return column;
}

static bool add_members(struct rows *rows, struct shape *shape, unsigned span_words)
{
    uint32_t offset = span_words * sizeof(uint64_t);
    const char *signature = rows->signature;
    uint8_t type;

    shape->probe->span_words = span_words;
    while (shape->count < rows->sizes.count) {
        struct text given = take_signed(&signature, &type);
        struct member member = { type, offset, NULL, choose_name(shape, given) };

        if (!member.name)
            return false;
        if (type == TYPE_CELL)
            member.column = find_column(rows, shape->probe->name, member.name);
        shape->members[shape->count++] = member;
        if (type == TYPE_CELL && !member.column)
            return false;
        offset += by_type[type].size;
    }
    return true;
}

static void shape_free(struct shape *shape)
{
    for (size_t i = 0; i < shape->count; i++)
        free(shape->members[i].name);
    free(shape->members);
    free(shape);
}

static struct shape *add_shape(struct rows *rows, struct text probe, unsigned span_words)
{
    size_t size = rows->sizes.signature;
    struct shape *shape = calloc(1, sizeof(*shape) + size);
    char name[PROBE_SIZE + 1];

    if (!shape || !(shape->members = calloc(rows->sizes.count + 1, sizeof(struct member))) ||
        !(shape->probe = import_probe(rows->file, text_copy(name, sizeof(name), probe))) ||
        !add_members(rows, shape, span_words)) {
        if (shape)
            shape_free(shape);
        import_no_memory(rows->file);
        return NULL;
    }
    HASH_ADD_KEYPTR(hh, rows->shapes, memcpy(shape->signature, rows->signature, size), size, shape);
    return shape;
}

static struct shape *find_shape(struct rows *rows, struct text probe, unsigned span_words)
{
    struct shape *shape = rows->recent;

    sign(rows, (uint8_t)(UINT8_MAX - span_words), text_first(probe, PROBE_SIZE));
    size_t size = rows->sizes.signature;
    if (!shape || shape->hh.keylen != size || memcmp(shape->signature, rows->signature, size) != 0)
        HASH_FIND(hh, rows->shapes, rows->signature, size, shape);
    return rows->recent = shape ? shape : add_shape(rows, probe, span_words);
}

/* The texts of a slot were placed from 0, and now start at base. */
static void move_text(char *slot, size_t base)
{
    uint32_t word;

    memcpy(&word, slot, sizeof(word));
    word += (uint32_t)base;
    memcpy(slot, &word, sizeof(word));
}

static void emit(struct rows *rows, struct text probe, struct pmev_event event,
                 const uint64_t *head, unsigned span_words)
{
    const struct sizes *sizes = &rows->sizes;
    size_t head_size = span_words * sizeof(*head), base = head_size + sizes->slots;
    const struct shape *shape;

    if (sizes->is_too_large || base + sizes->texts > IMPORT_EVENT_MAX) {
        import_refuse(rows->file);
    } else if ((shape = find_shape(rows, probe, span_words))) {
        char *data = rows->data;

        memcpy(mempcpy(data, head, head_size), rows->slots, sizes->slots);
        memcpy(data + base, rows->texts, sizes->texts);
        for (const struct member *member = shape->members; member < shape->members + shape->count;
             member++) {
            if (member->column)
                member->column->seen |= (uint8_t)data[member->offset + offsetof(struct cell, seen)];
            if (member->column || member->type == TYPE_TEXT)
                move_text(data + member->offset, base);
        }
        event.data = data;
        event.size = (uint32_t)(base + sizes->texts);
        import_event(rows->file, shape->probe, &event);
    }
    row_drop(rows);
}

void row_emit(struct rows *rows, struct text probe, const struct pmev_event *event)
{
    emit(rows, probe, *event, &(uint64_t){ 0 }, 0);
}

void row_emit_span(struct rows *rows, struct text probe, const struct pmev_event *start,
                   const struct import_span *span)
{
    const uint64_t head[] = { span->duration, span->id, span->parent };

    emit(rows, probe, *start, head, 1 + (span->id != 0) + (span->id && span->parent));
}

struct held_row *row_hold(struct rows *rows)
{
    struct sizes sizes = rows->sizes;
    struct held_row *held = malloc(sizeof(*held) + sizes.signature + sizes.slots + sizes.texts);

    row_drop(rows);
    if (!held) {
        import_no_memory(rows->file);
        return NULL;
    }
    held->sizes = sizes;
    char *to = mempcpy(held->bytes, rows->signature, sizes.signature);
    memcpy(mempcpy(to, rows->slots, sizes.slots), rows->texts, sizes.texts);
    return held;
}

void row_add_held(struct rows *rows, const struct held_row *held)
{
    const char *signature = held->bytes, *slot = signature + held->sizes.signature;
    const char *texts = slot + held->sizes.slots;
    size_t base = rows->sizes.texts;
    char copy[sizeof(struct cell)];
    uint8_t type;

    keep_text(rows, (struct text){ texts, texts + held->sizes.texts });
    rows->sizes.is_too_large |= held->sizes.is_too_large;
    for (size_t i = 0; i < held->sizes.count; i++, slot += by_type[type].size) {
        struct text name = take_signed(&signature, &type);

        memcpy(copy, slot, by_type[type].size);
        if (type == TYPE_TEXT || type == TYPE_CELL)
            move_text(copy, base);
        add(rows, type, name, copy, by_type[type].size);
    }
}

static struct pmev_field field_of_cell(uint8_t seen)
{
    struct pmev_field field = by_type[seen & SEEN_OVER_63 ? TYPE_UNSIGNED : TYPE_SIGNED];

    field.offset = offsetof(struct cell, integer);
    if (seen & SEEN_TEXT || (seen & SEEN_OVER_63 && seen != SEEN_OVER_63))
        return by_type[TYPE_TEXT];
    if (seen & SEEN_REAL) {
        field = by_type[TYPE_DOUBLE];
        field.offset = offsetof(struct cell, real);
    }
    return field;
}

static void describe(struct rows *rows, const struct shape *shape, struct pmev_field *fields)
{
    static const char *const head[] = { RECORD_DURATION, RECORD_SPAN_ID, RECORD_SPAN_PARENT };
    size_t count = 0;

    for (; count < shape->probe->span_words && count < ARRAY_COUNT(head); count++) {
        fields[count] = by_type[TYPE_UNSIGNED];
        fields[count].name = head[count];
        fields[count].offset = count * sizeof(uint64_t);
        fields[count].hidden = count > 0;
    }
    for (size_t i = 0; i < shape->count; i++, count++) {
        const struct member *member = &shape->members[i];

        fields[count] =
            member->column ? field_of_cell(member->column->seen) : by_type[member->type];
        fields[count].name = member->name;
        fields[count].offset += member->offset;
    }
    import_describe(rows->file, shape->probe, fields, count);
}

void rows_finish_file(struct rows *rows)
{
    struct pmev_field *fields = rows->shapes ? calloc(ROW_FIELDS_MAX + 3, sizeof(*fields)) : NULL;

    if (rows->shapes && !fields)
        import_no_memory(rows->file);
    for (const struct shape *shape = rows->shapes; shape && fields; shape = shape->hh.next)
        describe(rows, shape, fields);
    free(fields);
    HASH_RELEASE(rows->shapes, shape_free);
    HASH_RELEASE(rows->columns, free);
    rows->recent = NULL;
}
