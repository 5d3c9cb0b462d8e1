/* formula_bind.c - makes a formula into a computed field of one probe, minding types and units. */
#include "spec/formula.h"
#include "spec/vocabulary.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

enum { COST_MAX = 256 };

struct binding {
    const struct vocabulary *vocabulary;
    struct computed **pool;
    struct why *why;
};

/* An archive has only the text of an address, and whatever a system call points to is text. */
static bool spells_number(const struct pmev_field *field)
{
    if (field->place == PMEV_INLINE || field->kind == PMEV_INTEGER)
        return false;
    return strcmp(field->name, "msg_bytes") == 0 ||
           (field->kind == PMEV_STRING &&
            fnmatch("?(*_)@(address|addr|ip|site)", field->name, FNM_EXTMATCH) == 0);
}

const struct pmev_field *vocabulary_as_number(const struct pmev_field *field,
                                              struct computed **pool)
{
    struct computed *number = NULL;

    if (field->kind == PMEV_CUSTOM && field->place == PMEV_INLINE &&
        (field->size == sizeof(uint32_t) || field->size == sizeof(uint64_t))) {
        if (!(number = computed_rename(pool, field->name, field)))
            return NULL;
        number->field.kind = PMEV_INTEGER;
        number->field.width = (uint8_t)field->size;
        number->field.is_signed = false;
    } else if (spells_number(field)) {
        number = computed_new(pool, field->name, FORMULA_ADDRESS,
                              (const struct pmev_field *[FORMULA_OPERANDS_MAX]){ field });
    }
    return number ? &number->field : NULL;
}

static int give(const struct binding *binding, struct computed *computed, struct unit unit,
                const struct pmev_field **out)
{
    if (!computed) {
        why_no_memory(binding->why);
        return -ENOMEM;
    }
    computed->unit = unit;
    *out = &computed->field;
    return 0;
}

static int multiply(const struct binding *binding, const struct pmev_field **field, uint64_t factor,
                    struct unit unit)
{
    const struct pmev_field *operands[FORMULA_OPERANDS_MAX] = { *field };
    int code = give(binding, computed_number(binding->pool, factor, false), unit, &operands[1]);

    return code < 0 ? code
                    : give(binding, computed_new(binding->pool, "", FORMULA_MULTIPLY, operands),
                           unit, field);
}

/* Brings two operands to one unit: the field's, if a constant is a whole number of that, and
 * otherwise the finer. */
static int agree(const struct binding *binding, const struct pmev_field **sides, int at,
                 struct unit *unit)
{
    struct unit units[2] = { vocabulary_unit(binding->vocabulary, sides[0]),
                             vocabulary_unit(binding->vocabulary, sides[1]) };

    *unit = units[0].kind ? units[0] : units[1];
    if (!units[0].kind || !units[1].kind)
        return 0;
    if (units[0].kind != units[1].kind)
        return why_set_at(binding->why, PM_ERR_TYPE, at,
                          "one side is a duration, and the other is a size");
    int fine = units[1].scale < units[0].scale;
    uint64_t ratio = units[!fine].scale / units[fine].scale;
    const struct computed *constant = computed_of(sides[fine]);
    if (ratio == 1)
        return 0;
    if (computed_is(sides[fine], FORMULA_NUMBER) && !constant->field.is_signed &&
        constant->number % ratio == 0) {
        *unit = units[!fine];
        return give(binding, computed_number(binding->pool, constant->number / ratio, false), *unit,
                    &sides[fine]);
    }
    *unit = units[fine];
    return multiply(binding, &sides[!fine], ratio, *unit);
}

static int choose_unit(const struct binding *binding, const struct formula *formula,
                       const struct pmev_field **operands, struct unit *unit)
{
    int code = 0;

    *unit = (struct unit){ 0 };
    switch (formula->kind) {
    case FORMULA_ADD:
    case FORMULA_SUBTRACT:
    case FORMULA_REMAINDER:
    case FORMULA_BUCKET:
    case FORMULA_MIN:
    case FORMULA_MAX:
        return agree(binding, operands, formula->word.at, unit);
    case FORMULA_DIVIDE: /* a size may be divided by a duration */
        if (vocabulary_unit(binding->vocabulary, operands[0]).kind ==
            vocabulary_unit(binding->vocabulary, operands[1]).kind)
            code = agree(binding, operands, formula->word.at, &(struct unit){ 0 });
        return code;
    case FORMULA_ABS:
        *unit = vocabulary_unit(binding->vocabulary, operands[0]);
        return 0;
    default:
        return 0;
    }
}

static int check_constant(const struct formula *formula, struct why *why)
{
    const struct formula *second = formula->operands[1];
    bool is_constant = second && second->kind == FORMULA_NUMBER;

    if (formula->kind == FORMULA_BUCKET && second &&
        (!is_constant || second->number.negative || !second->number.magnitude))
        return why_set_at(why, PM_ERR_TYPE, second->word.at,
                          "a bucket's width is a constant above zero, such as 100 or 1ms");
    if ((formula->kind == FORMULA_DIVIDE || formula->kind == FORMULA_REMAINDER) && is_constant &&
        !second->number.magnitude)
        return why_set_at(why, PM_ERR_TYPE, second->word.at, "this divides by zero");
    return 0;
}

static int check_type(const struct binding *binding, const struct formula *formula, size_t index,
                      const struct pmev_field **operand)
{
    const struct formula_operation *operation = &formula_operations[formula->kind];
    const struct spec_word *word = &formula->operands[index]->word;
    bool is_number = (*operand)->kind == PMEV_INTEGER;

    if (is_number == (operation->operands[index] == 'n') ||
        (!is_number && (*operand = vocabulary_as_number(*operand, binding->pool))))
        return 0;
    why_set_at(binding->why, 0, word->at, "\"%.64s\" %s %s, and %s needs %s here", word->text,
               formula->operands[index]->operands[0] ? "gives" : "is",
               is_number ? "a number" : "text", operation->name, is_number ? "text" : "a number");
    return PM_ERR_TYPE;
}

static int bind_leaf(const struct binding *binding, const struct formula *formula,
                     const struct pmev_field **out)
{
    const struct number *number = &formula->number;
    struct unit unit = { 0 };

    if (formula->kind == FORMULA_FIELD)
        return (*out = vocabulary_field(binding->vocabulary, formula->word.text)) ? 0 : PM_ERR_NAME;
    if (formula->kind == FORMULA_TEXT)
        return give(binding, computed_text(binding->pool, "", formula->word.text), unit, out);
    if (number->negative && number->magnitude - 1 > INT64_MAX) {
        why_set_at(binding->why, 0, formula->word.at, "\"%.64s\" is too large for 64 bits",
                   formula->word.text);
        return PM_ERR_TYPE;
    }
    if (number->unit != NUMBER_PLAIN)
        unit = (struct unit){ number->unit, 1 };
    uint64_t bits = number->negative ? -number->magnitude : number->magnitude;
    return give(binding, computed_number(binding->pool, bits, number->negative), unit, out);
}

static int bind_formula(const struct binding *binding, const struct formula *formula,
                        const struct pmev_field **out)
{
    const struct pmev_field *operands[FORMULA_OPERANDS_MAX] = { 0 };
    struct unit unit;
    int code;

    if (!formula->operands[0])
        return bind_leaf(binding, formula, out);
    for (size_t i = 0; i < FORMULA_OPERANDS_MAX && formula->operands[i]; i++)
        if ((code = bind_formula(binding, formula->operands[i], &operands[i])) < 0 ||
            (code = check_type(binding, formula, i, &operands[i])) < 0)
            return code;
    if ((code = check_constant(formula, binding->why)) < 0 ||
        (code = choose_unit(binding, formula, operands, &unit)) < 0)
        return code;
    struct computed *computed = computed_new(binding->pool, "", formula->kind, operands);
    if (computed && computed->cost > COST_MAX) {
        why_set_at(binding->why, 0, formula->word.at,
                   "with the lets that it uses, this takes over %d steps for each event", COST_MAX);
        return -E2BIG;
    }
    return give(binding, computed, unit, out);
}

/* A stored field is read where it is, so that sources can still tell which one it is. */
static struct computed *copy_of(const struct binding *binding, const char *name,
                                const struct pmev_field *field)
{
    const struct pmev_field *operands[FORMULA_OPERANDS_MAX] = { field };
    struct computed *zero = computed_number(binding->pool, 0, false);
    struct computed *all = computed_number(binding->pool, PMEV_TEXT_MAX, false);

    if (!zero || !all)
        return NULL;
    operands[1] = &zero->field;
    if (field->kind == PMEV_INTEGER)
        return computed_new(binding->pool, name, FORMULA_ADD, operands);
    operands[2] = &all->field;
    return computed_new(binding->pool, name, FORMULA_SUBSTR, operands);
}

int vocabulary_compute(const struct vocabulary *vocabulary, const struct spec_let *let,
                       struct computed **pool, const struct pmev_field **out, struct why *why)
{
    struct binding binding = { vocabulary, pool, why };
    const struct pmev_field *field;
    int code = bind_formula(&binding, let->formula, &field);

    if (code < 0)
        return code;
    struct unit unit = vocabulary_unit(vocabulary, field);
    return give(&binding,
                computed_of(field) ? computed_rename(pool, let->name.text, field)
                                   : copy_of(&binding, let->name.text, field),
                unit, out);
}

static int check_fields(const struct formula *formula, const struct vocabulary *vocabularies,
                        size_t count, struct why *why)
{
    int code = 0;

    if (formula->kind == FORMULA_FIELD)
        return vocabulary_check(&formula->word, vocabularies, count, why);
    for (size_t i = 0; i < FORMULA_OPERANDS_MAX && formula->operands[i] && code == 0; i++)
        code = check_fields(formula->operands[i], vocabularies, count, why);
    return code;
}

int vocabulary_check_let(const struct spec_let *let, const struct vocabulary *vocabularies,
                         size_t count, struct why *why)
{
    int code = check_fields(let->formula, vocabularies, count, why), worst = PM_ERR_NAME;

    if (code < 0)
        return code;
    why_set_at(why, 0, let->name.at, "no one probe has all the fields that %.64s needs",
               let->name.text);
    for (size_t i = 0; i < count; i++) {
        struct computed *pool = NULL;
        const struct pmev_field *field;

        code = vocabulary_compute(&vocabularies[i], let, &pool, &field, why);
        computed_free_pool(pool);
        if (code == 0)
            return 0;
        if (code != PM_ERR_NAME)
            worst = code;
    }
    return worst;
}

int vocabulary_compare(const struct vocabulary *vocabulary, const struct pmev_field *const sides[2],
                       int at, struct computed **pool, const struct pmev_field **out,
                       struct why *why)
{
    struct binding binding = { vocabulary, pool, why };
    const struct pmev_field *operands[FORMULA_OPERANDS_MAX] = { sides[0], sides[1] };
    int code = agree(&binding, operands, at, &(struct unit){ 0 });

    return code < 0 ? code
                    : give(&binding, computed_new(pool, "", FORMULA_COMPARE, operands),
                           (struct unit){ 0 }, out);
}
