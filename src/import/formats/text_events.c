#include "import/formats/text_events.h"

#include "base/hashes.h"
#include "import/formats/text_kernel.h"
#include "import/formats/text_pairs.h"

#define EVENT_NAME_MAX 255
#define SHAPES_MAX 32 /* lists of names for one event; beyond them its text is kept whole */
#define PADDED_MAX 3  /* digits of a decimal with leading zeros; more make a mask or pointer */
#define LOC_START_BITS 16

struct __attribute__((packed)) slot {
    uint64_t number;
    uint32_t text; /* as PMEV_DATA_LOC */
};

/* What some value of a field has been. */
enum { SEEN_TEXT = 1, SEEN_NEGATIVE = 2, SEEN_OVER_32 = 4, SEEN_OVER_63 = 8 };

struct column {
    char name[TEXT_NAME_MAX + sizeof("_ptr_128")];
    size_t printed_size; /* of the name, without what we added */
    bool is_pointer;
    struct text_field field;
    unsigned seen;
};

struct shape {
    struct shape *next;
    struct import_probe *probe;
    size_t count;
    struct column columns[];
};

struct kind {
    char probe[2 * EVENT_NAME_MAX];
    const char *const *patterns;
    bool has_arguments;
    struct shape *shapes;
    size_t shape_count;
    UT_hash_handle hh;
};

struct text_events {
    struct import_file *file;
    struct kind *kinds;
    struct text_pairs pairs;
    char data[TEXT_PAIRS_MAX * sizeof(struct slot) + TEXT_BODY_MAX];
};

struct text_events *text_events_new(struct import_file *file)
{
    struct text_events *events = calloc(1, sizeof(*events));

    if (events)
        events->file = file;
    return events;
}

static struct kind *find_kind(struct text_events *events, struct text name)
{
    char event[EVENT_NAME_MAX + 1];
    struct kind *kind;

    HASH_FIND(hh, events->kinds, name.at, text_size(name), kind);
    if (kind || text_size(name) > EVENT_NAME_MAX || !(kind = calloc(1, sizeof(*kind))))
        return kind;
    snprintf(event, sizeof(event), "%.*s", (int)text_size(name), name.at);
    snprintf(kind->probe, sizeof(kind->probe), "%s:%s", text_kernel_subsystem(event), event);
    kind->patterns = text_kernel_patterns(event);
    kind->has_arguments = text_skip(&(struct text){ name.at, name.end }, "sys_enter_");
    HASH_ADD_KEYPTR(hh, events->kinds, strchr(kind->probe, ':') + 1, text_size(name), kind);
    return kind;
}

static void split(const struct kind *kind, struct text body, struct text_pairs *pairs)
{
    if (text_skip(&body, "[FAILED TO PARSE]")) { /* trace-cmd then prints the fields themselves */
        text_pairs_split(pairs, text_trim(body));
        return;
    }
    for (const char *const *pattern = kind->patterns; *pattern; pattern++)
        if (text_pairs_match(pairs, *pattern, body))
            return;
    if (!kind->has_arguments || !text_pairs_arguments(pairs, body))
        text_pairs_split(pairs, body);
}

static bool has_shape(const struct text_pairs *pairs, const struct shape *shape)
{
    if (shape->count != pairs->count)
        return false;
    for (size_t i = 0; i < shape->count; i++) {
        const struct column *column = &shape->columns[i];
        const struct text_pair *pair = &pairs->pair[i];

        if (column->printed_size != text_size(pair->name) ||
            column->is_pointer != pair->is_pointer ||
            memcmp(column->name, pair->name.at, column->printed_size) != 0)
            return false;
    }
    return true;
}

static void add_column(const struct kind *kind, struct shape *shape, const struct text_pair *pair)
{
    struct column *column = &shape->columns[shape->count];
    int length = sprintf(column->name, "%.*s%s", (int)text_size(pair->name), pair->name.at,
                         pair->is_pointer ? "_ptr" : "");
    unsigned char copies = 1;

    column->printed_size = text_size(pair->name);
    column->is_pointer = pair->is_pointer;
    column->field = text_kernel_field(kind->probe, column->name);
    if (shape->count > 0 && column[-1].is_pointer)
        column->field.type = TEXT_STRING;
    for (size_t i = 0; i < shape->count; i++)
        if (strcmp(shape->columns[i].name, column->name) == 0)
            sprintf(column->name + length, "_%u", ++copies);
    shape->count++;
}

static struct shape *find_shape(struct text_events *events, struct kind *kind, bool past_limit)
{
    const struct text_pairs *pairs = &events->pairs;
    struct shape *shape = kind->shapes;

    while (shape && !has_shape(pairs, shape))
        shape = shape->next;
    if (shape || (kind->shape_count >= SHAPES_MAX && !past_limit) ||
        !(shape = calloc(1, sizeof(*shape) + pairs->count * sizeof(struct column))))
        return shape;
    for (size_t i = 0; i < pairs->count; i++)
        add_column(kind, shape, &pairs->pair[i]);
    shape->probe = import_probe(events->file, kind->probe);
    shape->next = kind->shapes;
    kind->shapes = shape;
    kind->shape_count++;
    return shape;
}

/* Returns what kind of value it is, in SEEN_ bits. */
static unsigned read_value(const struct column *column, struct text text, bool bare_hex,
                           uint64_t *value)
{
    struct text digits = text;
    bool is_negative = text_skip(&digits, "-");
    unsigned base = text_skip(&digits, "0x") || bare_hex ? 16 : 10;

    if (column->field.type == TEXT_STRING)
        return SEEN_TEXT;
    if (!column->field.read || !column->field.read(text, value)) {
        if ((base == 10 && text_size(digits) > PADDED_MAX && *digits.at == '0') ||
            !text_take_number(&digits, base, value) || digits.at < digits.end)
            return SEEN_TEXT;
        if (is_negative) {
            *value = -*value;
            return (int64_t)*value > 0
                       ? SEEN_TEXT
                       : SEEN_NEGATIVE | ((int64_t)*value < INT32_MIN) * SEEN_OVER_32;
        }
    }
    if (base == 16 && (int64_t)*value < 0 && (int64_t)*value >= INT32_MIN)
        return SEEN_OVER_63; /* as a small negative int is in a register */
    return (*value > UINT32_MAX) * SEEN_OVER_32 | (*value > INT64_MAX) * SEEN_OVER_63;
}

bool text_events_add(struct text_events *events, struct text name, struct text body, bool bare_hex,
                     struct pmev_event *event)
{
    struct kind *kind = text_size(body) <= TEXT_BODY_MAX ? find_kind(events, name) : NULL;

    if (!kind)
        return false;
    split(kind, body, &events->pairs);
    struct shape *shape = find_shape(events, kind, false);
    if (!shape) {
        text_pairs_whole(&events->pairs, body);
        if (!(shape = find_shape(events, kind, true)))
            return false;
    }

    struct slot *slots = (struct slot *)events->data;
    size_t start = shape->count * sizeof(*slots);
    for (size_t i = 0; i < shape->count; i++) {
        struct text value = events->pairs.pair[i].value;
        uint64_t number = 0;

        shape->columns[i].seen |= read_value(&shape->columns[i], value, bare_hex, &number);
        slots[i] = (struct slot){ number, text_size(value) << LOC_START_BITS |
                                              (start + (size_t)(value.at - body.at)) };
    }
    memcpy(events->data + start, body.at, text_size(body));
    event->data = events->data;
    event->size = (uint32_t)(start + text_size(body));
    import_event(events->file, shape->probe, event);
    return true;
}

/* A field has one type in all the shapes of its event. */
static unsigned seen_in_kind(const struct kind *kind, const char *name)
{
    unsigned seen = 0;

    for (const struct shape *shape = kind->shapes; shape; shape = shape->next)
        for (size_t i = 0; i < shape->count; i++)
            if (strcmp(shape->columns[i].name, name) == 0)
                seen |= shape->columns[i].seen;
    return seen;
}

static enum text_type choose_type(enum text_type known, unsigned seen)
{
    bool is_narrow = known == TEXT_S32 || known == TEXT_U32;

    if (seen & SEEN_TEXT)
        return TEXT_STRING;
    if (known != TEXT_INFERRED && !(is_narrow && seen & SEEN_OVER_32))
        return known;
    if (!(seen & SEEN_OVER_63))
        return TEXT_S64;
    return seen & SEEN_NEGATIVE ? TEXT_STRING : TEXT_U64;
}

static void describe(struct import_file *file, const struct kind *kind, const struct shape *shape)
{
    static const struct pmev_field by_type[] = {
        [TEXT_STRING] = { .offset = offsetof(struct slot, text),
                          .size = sizeof(uint32_t),
                          .place = PMEV_DATA_LOC,
                          .kind = PMEV_STRING },
        [TEXT_S32] = { .size = sizeof(uint64_t), .width = sizeof(int32_t), .is_signed = true },
        [TEXT_U32] = { .size = sizeof(uint64_t), .width = sizeof(uint32_t) },
        [TEXT_S64] = { .size = sizeof(uint64_t), .width = sizeof(int64_t), .is_signed = true },
        [TEXT_U64] = { .size = sizeof(uint64_t), .width = sizeof(uint64_t) },
    };
    struct pmev_field fields[TEXT_PAIRS_MAX];

    for (size_t i = 0; i < shape->count; i++) {
        const struct column *column = &shape->columns[i];

        fields[i] = by_type[choose_type(column->field.type, seen_in_kind(kind, column->name))];
        fields[i].name = column->name;
        fields[i].offset += i * sizeof(struct slot);
    }
    import_describe(file, shape->probe, fields, shape->count);
}

static void kind_free(struct kind *kind)
{
    for (struct shape *shape = kind->shapes, *next; shape; shape = next) {
        next = shape->next;
        free(shape);
    }
    free(kind);
}

void text_events_finish(struct text_events *events)
{
    for (const struct kind *kind = events->kinds; kind; kind = kind->hh.next)
        for (const struct shape *shape = kind->shapes; shape; shape = shape->next)
            describe(events->file, kind, shape);
    HASH_RELEASE(events->kinds, kind_free);
    free(events);
}
