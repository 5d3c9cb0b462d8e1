#include "spec/computed.h"

#include "spec/filter.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { BITS = 64, TEXT_COST = 16 /* each such step has a large frame */ };

struct text {
    const char *start, *end;
};

static size_t give_number(uint64_t number, char *to)
{
    memcpy(to, &number, sizeof(number));
    return sizeof(number);
}

size_t computed_give_text(const char *text, size_t length, char *to, size_t size)
{
    memmove(to, text, MIN(length, size));
    return MIN(length, size);
}

/* Wide enough for every value of either sign, so that no step but a product can overflow. */
__extension__ typedef __int128 wide;

static bool read_number(const struct pmev_field *field, const struct pmev_event *event, wide *value)
{
    uint64_t bits;

    if (pmev_field_integer(field, event, &bits) < 0)
        return false;
    *value = field->is_signed ? (wide)(int64_t)bits : (wide)bits;
    return true;
}

static bool read_text(const struct pmev_field *field, const struct pmev_event *event,
                      char scratch[PMEV_TEXT_MAX], struct text *text)
{
    int length = pmev_field_text(field, event, scratch, &text->start);

    if (length >= 0)
        text->end = text->start + length;
    return length >= 0;
}

static wide calculate(enum formula_kind kind, wide a, wide b)
{
    switch (kind) {
    case FORMULA_ADD:
        return a + b;
    case FORMULA_SUBTRACT:
        return a - b;
    case FORMULA_MULTIPLY:
        return (uint64_t)((uint64_t)a * (uint64_t)b);
    case FORMULA_DIVIDE:
        return b ? a / b : 0;
    case FORMULA_REMAINDER:
        return b ? a % b : 0;
    case FORMULA_AND:
        return a & b;
    case FORMULA_SHIFT_LEFT:
        return b >= 0 && b < BITS ? (uint64_t)a << b : 0;
    case FORMULA_SHIFT_RIGHT:
        return a >> (b >= 0 && b < BITS ? b : BITS);
    case FORMULA_BUCKET:
        return b > 0 ? a - (a % b + b) % b : 0;
    case FORMULA_MIN:
        return MIN(a, b);
    case FORMULA_MAX:
        return MAX(a, b);
    case FORMULA_ABS:
        return a < 0 ? -a : a;
    default:
        return (a > b) - (a < b);
    }
}

static size_t render_number(void *context, const struct pmev_event *event, const void *bytes,
                            size_t length, char *to, size_t size)
{
    const struct computed *computed = context;
    wide a, b = 0;

    (void)bytes, (void)length, (void)size;
    if (computed->kind == FORMULA_NUMBER)
        return give_number(computed->number, to);
    if (!read_number(computed->operands[0], event, &a) ||
        (computed->operands[1] && !read_number(computed->operands[1], event, &b)))
        return 0;
    return give_number((uint64_t)calculate(computed->kind, a, b), to);
}

static struct text without_last_slashes(struct text path)
{
    while (path.end > path.start + 1 && path.end[-1] == '/')
        path.end--;
    return path;
}

static struct text base_name(struct text path)
{
    path = without_last_slashes(path);
    const char *slash = memrchr(path.start, '/', (size_t)(path.end - path.start));
    if (slash && path.end > path.start + 1)
        path.start = slash + 1;
    return path;
}

static struct text directory_name(struct text path)
{
    static const char here[] = ".";

    path = without_last_slashes(path);
    const char *slash = memrchr(path.start, '/', (size_t)(path.end - path.start));
    return slash ? without_last_slashes((struct text){ path.start, slash + 1 })
                 : (struct text){ here, here + 1 };
}

/* The part of that number, from 1, among those that the marks divide.  Empty after the last. */
static struct text nth_part(struct text text, wide number, const char *marks)
{
    struct text part = { text.start, text.start };

    for (; number > 0 && part.start < text.end; number--) {
        for (part.start = part.end; part.start < text.end && strchr(marks, *part.start);)
            part.start++;
        for (part.end = part.start; part.end < text.end && !strchr(marks, *part.end);)
            part.end++;
    }
    return part;
}

static struct text cut(enum formula_kind kind, struct text text, wide first, wide second)
{
    wide length = text.end - text.start;

    switch (kind) {
    case FORMULA_BASENAME:
        return base_name(text);
    case FORMULA_DIRNAME:
        return directory_name(text);
    case FORMULA_ANCESTOR:
        return (struct text){ text.start, nth_part(text, first, "/").end };
    case FORMULA_WORD:
        return nth_part(text, first, " \t\n");
    default:
        first = first < 0 ? MAX(0, length + first) : MIN(first, length);
        return (struct text){ text.start + (size_t)first,
                              text.start + (size_t)MIN(length, first + MAX(0, second)) };
    }
}

static size_t render_text(void *context, const struct pmev_event *event, const void *bytes,
                          size_t length, char *to, size_t size)
{
    const struct computed *computed = context;
    char scratch[PMEV_TEXT_MAX];
    struct text text;
    wide numbers[FORMULA_OPERANDS_MAX] = { 0 };

    (void)bytes, (void)length;
    if (computed->text)
        return computed_give_text(computed->text, strlen(computed->text), to, size);
    if (!read_text(computed->operands[0], event, scratch, &text))
        return 0;
    for (size_t i = 1; i < FORMULA_OPERANDS_MAX && computed->operands[i]; i++)
        if (!read_number(computed->operands[i], event, &numbers[i]))
            return 0;
    text = cut(computed->kind, text, numbers[1], numbers[2]);
    return computed_give_text(text.start, (size_t)(text.end - text.start), to, size);
}

static size_t give_address(struct text text, char *to)
{
    char digits[sizeof("0x") + BITS / 4] = "", *end;
    size_t length = (size_t)(text.end - text.start);

    if (length == 0 || length >= sizeof(digits) || !isdigit((unsigned char)*text.start))
        return 0;
    uint64_t address = strtoull(memcpy(digits, text.start, length), &end, 0);
    return *end ? 0 : give_number(address, to);
}

static size_t render_measure(void *context, const struct pmev_event *event, const void *bytes,
                             size_t length, char *to, size_t size)
{
    const struct computed *computed = context;
    char scratch[2][PMEV_TEXT_MAX];
    struct text a, b;

    (void)bytes, (void)size;
    if (!read_text(computed->operands[0], event, scratch[0], &a))
        return 0;
    length = (size_t)(a.end - a.start);
    if (computed->kind == FORMULA_LENGTH)
        return give_number(length, to);
    if (computed->kind == FORMULA_ADDRESS)
        return give_address(a, to);
    if (!read_text(computed->operands[1], event, scratch[1], &b))
        return 0;
    return give_number(length != (size_t)(b.end - b.start) || memcmp(a.start, b.start, length) != 0,
                       to);
}

static void choose_type(struct computed *computed)
{
    struct pmev_field *field = &computed->field;
    enum formula_kind kind = computed->kind;
    bool of_text = computed->operands[0] && computed->operands[0]->kind != PMEV_INTEGER;

    computed->cost += of_text ? TEXT_COST : 1;
    if (formula_operations[kind].gives_text) {
        field->kind = PMEV_CUSTOM;
        field->render = render_text;
        field->is_signed = false;
        return;
    }
    field->size = field->width = sizeof(uint64_t);
    field->render = of_text ? render_measure : render_number;
    if (kind == FORMULA_SUBTRACT || kind == FORMULA_COMPARE)
        field->is_signed = true;
    else if (kind == FORMULA_ABS)
        field->is_signed = false;
}

struct computed *computed_new(struct computed **pool, const char *name, enum formula_kind kind,
                              const struct pmev_field *const operands[FORMULA_OPERANDS_MAX])
{
    struct computed *computed = calloc(1, sizeof(*computed) + strlen(name) + 1);

    if (!computed)
        return NULL;
    stpcpy(computed->name, name);
    computed->kind = kind;
    computed->field = (struct pmev_field){ .name = computed->name,
                                           .pmid = PM_ID_NULL,
                                           .place = PMEV_COMPUTED,
                                           .render_context = computed };
    for (size_t i = 0; operands && i < FORMULA_OPERANDS_MAX && operands[i]; i++) {
        computed->operands[i] = operands[i];
        computed->field.is_signed |= operands[i]->is_signed;
        computed->uses |= filter_field_uses(operands[i]);
        computed->cost += computed_of(operands[i]) ? computed_of(operands[i])->cost : 0;
    }
    choose_type(computed);
    computed->next = *pool;
    return *pool = computed;
}

struct computed *computed_number(struct computed **pool, uint64_t number, bool is_signed)
{
    struct computed *computed = computed_new(pool, "", FORMULA_NUMBER, NULL);

    if (computed) {
        computed->number = number;
        computed->field.is_signed = is_signed;
    }
    return computed;
}

struct computed *computed_text(struct computed **pool, const char *name, const char *text)
{
    struct computed *computed = computed_new(pool, name, FORMULA_TEXT, NULL);

    return computed && (computed->text = strdup(text)) ? computed : NULL;
}

struct computed *computed_rename(struct computed **pool, const char *name,
                                 const struct pmev_field *field)
{
    struct computed *computed = computed_new(pool, name, FORMULA_FIELD, NULL);

    if (!computed)
        return NULL;
    computed->field = *field;
    computed->field.name = computed->name;
    computed->field.source_name = NULL;
    computed->field.pmid = PM_ID_NULL;
    computed->field.hidden = false;
    return computed;
}

void computed_free_pool(struct computed *pool)
{
    for (struct computed *next; pool; pool = next) {
        next = pool->next;
        free(pool->text);
        free(pool);
    }
}

void computed_visit(const struct pmev_field *field, computed_visit_fn *visit, void *context)
{
    const struct computed *computed = computed_of(field);

    if (!computed)
        visit(context, field);
    for (size_t i = 0; computed && i < FORMULA_OPERANDS_MAX && computed->operands[i]; i++)
        computed_visit(computed->operands[i], visit, context);
}
