/* comparison.c - makes one comparison into a test on one probe's events, or says why it cannot. */
#include "spec/program.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct binding {
    struct node *test;
    const struct predicate *comparison;
    const struct vocabulary *vocabulary;
    struct computed **pool;
    bool explains; /* a refusal will be shown, so it is worth some work */
    struct why *why;
};

static int refuse_operator(const struct binding *binding)
{
    const struct predicate *comparison = binding->comparison;

    return why_set_at(binding->why, PM_ERR_TYPE, comparison->operator_at,
                      binding->test->field->kind == PMEV_INTEGER
                          ? "%.64s is a number, and %s matches text; use ==, !=, <, <=, >, >= or &"
                          : "%.64s is text, which %s cannot compare; use ==, !=, ~ or !~",
                      comparison->field.text, comparison->operator_text);
}

static int compare_fields(const struct binding *binding, const struct pmev_field *other)
{
    const struct predicate *comparison = binding->comparison;
    struct node *test = binding->test;
    const struct pmev_field *sides[] = { test->field, other };
    bool is_number = test->field->kind == PMEV_INTEGER;

    if (comparison->kind == PREDICATE_BITS || comparison->kind == PREDICATE_GLOB)
        return why_set_at(binding->why, PM_ERR_TYPE, comparison->operator_at,
                          "%s needs a constant, and %.64s is a field", comparison->operator_text,
                          comparison->value.text);
    if (is_number != (other->kind == PMEV_INTEGER))
        return why_set_at(binding->why, PM_ERR_TYPE, comparison->value.at,
                          "%.64s is %s, but %.64s is %s", comparison->field.text,
                          is_number ? "a number" : "text", comparison->value.text,
                          is_number ? "text" : "a number");
    if (!is_number && comparison->kind != PREDICATE_EQUAL)
        return refuse_operator(binding);
    int code = vocabulary_compare(binding->vocabulary, sides, comparison->operator_at,
                                  binding->pool, &test->field, binding->why);
    if (code == 0)
        filter_bind_integer(test, comparison->kind, (struct number){ 0 });
    return code;
}

static int compare_amount(const struct binding *binding, struct number number)
{
    const struct predicate *comparison = binding->comparison;
    struct unit unit = { 0 };

    if (number.unit != NUMBER_PLAIN)
        unit = vocabulary_unit(binding->vocabulary, binding->test->field);
    if (unit.kind && unit.kind != number.unit)
        return why_set_at(binding->why, PM_ERR_TYPE, comparison->value.at,
                          "%.64s is a %s, but \"%.64s\" is not", comparison->field.text,
                          unit.kind == NUMBER_NSEC ? "duration" : "size", comparison->value.text);
    if (unit.kind) {
        bool is_between = number.magnitude % unit.scale != 0;

        if (is_between && comparison->kind == PREDICATE_EQUAL) {
            filter_bind_constant(binding->test, false);
            return 0;
        }
        number.magnitude /= unit.scale;
        number.magnitude += is_between && (comparison->kind == PREDICATE_LESS) != number.negative;
        number.negative &= number.magnitude > 0;
    }
    filter_bind_integer(binding->test, comparison->kind, number);
    return 0;
}

/* Compares the number in a field with the one that the word names for another, or the same. */
static bool compare_named(const struct binding *binding, const struct pmev_field *field)
{
    struct lexicon *lexicon = binding->vocabulary->lexicon;
    uint64_t value;

    if (!lexicon || !lexicon->read_value(lexicon, binding->test->field,
                                         binding->comparison->value.text, &value))
        return false;
    bool negative = (int64_t)value < 0 && field->is_signed;
    value = negative ? -value : value & filter_mask(field->width);
    binding->test->field = field;
    filter_bind_integer(binding->test, binding->comparison->kind,
                        (struct number){ value, negative, .hex = !negative });
    return true;
}

static int refuse_word(const struct binding *binding, bool may_be_field)
{
    const struct predicate *comparison = binding->comparison;
    struct lexicon *lexicon = binding->vocabulary->lexicon;
    struct nearest nearest;

    if (!binding->explains)
        return PM_ERR_TYPE;
    nearest_init(&nearest, comparison->value.text);
    if (lexicon)
        lexicon->offer(lexicon, binding->test->field, &nearest);
    if (may_be_field)
        vocabulary_offer(binding->vocabulary, &nearest);
    why_set_at(binding->why, 0, comparison->value.at,
               may_be_field ? "%.64s is a number, but \"%.64s\" is not a number, the name of one "
                              "of its values, or a field"
                            : "%.64s is never \"%.64s\"",
               comparison->field.text, comparison->value.text);
    nearest_suggest(&nearest, binding->why);
    return PM_ERR_TYPE;
}

static int compare_number(const struct binding *binding)
{
    const struct predicate *comparison = binding->comparison;
    const struct spec_word *value = &comparison->value;
    struct number number;
    const char *fault = number_parse(value->text, NUMBER_ANY, &number);

    if (comparison->kind == PREDICATE_GLOB)
        return refuse_operator(binding);
    if (!fault && comparison->quoted)
        return why_set_at(binding->why, PM_ERR_TYPE, value->at,
                          "%.64s is a number; remove the quotes from \"%.64s\"",
                          comparison->field.text, value->text);
    if (!fault)
        return compare_amount(binding, number);
    if (compare_named(binding, binding->test->field))
        return 0;
    const struct pmev_field *other = vocabulary_field(binding->vocabulary, value->text);
    if (other && !comparison->quoted)
        return compare_fields(binding, other);
    if (isalpha((unsigned char)*value->text) || *value->text == '_')
        return refuse_word(binding, true);
    return why_set_at(binding->why, PM_ERR_TYPE, value->at, "%.64s is a number, but \"%.64s\" %s",
                      comparison->field.text, value->text, fault);
}

/* Spells an IPv6 address, which may be in brackets before a port, as it is printed. */
static bool respell_ipv6(const char *text, char *to, size_t size)
{
    char given[INET6_ADDRSTRLEN], printed[INET6_ADDRSTRLEN];
    bool has_port = *text == '[';
    size_t length = strcspn(text + has_port, "]");
    struct in6_addr address;

    snprintf(given, sizeof(given), "%.*s", (int)length, text + has_port);
    return length < sizeof(given) && inet_pton(AF_INET6, given, &address) == 1 &&
           inet_ntop(AF_INET6, &address, printed, sizeof(printed)) &&
           snprintf(to, size, "%s%s%s", has_port ? "[" : "", printed, text + has_port + length) <
               (int)size;
}

static bool is_task_name(const struct pmev_field *field)
{
    size_t length = strlen(field->name);

    return field->kind == PMEV_STRING && length >= strlen("comm") &&
           strcasecmp(field->name + length - strlen("comm"), "comm") == 0 &&
           (field->place != PMEV_INLINE || field->size == PMEV_COMM_SIZE);
}

static bool read_real(const char *text, double *real)
{
    char *end;

    *real = strtod(text, &end);
    return end > text && !*end;
}

/* Two real numbers are equal just when they are rendered alike. */
static char *respell_real(const struct pmev_field *field, const char *text, double real)
{
    char *spelt;
    int length = field->width == sizeof(float) ? asprintf(&spelt, "%.9g", strtof(text, NULL))
                                               : asprintf(&spelt, "%.17g", real);

    return length < 0 ? NULL : spelt;
}

/* The value as the field would have it, for the caller to free. */
static char *respell(const struct pmev_field *field, const char *text, bool is_glob)
{
    char address[2 * INET6_ADDRSTRLEN];
    size_t mark = is_glob && *text == '!';
    double real;

    if (!is_glob && field->kind == PMEV_REAL && read_real(text, &real))
        return respell_real(field, text, real);
    /* The kernel keeps only the start of a long name. */
    if (is_task_name(field) && (!is_glob || strcspn(text, "*?[\\") >= mark + PMEV_COMM_SIZE - 1))
        return strndup(text, mark + PMEV_COMM_SIZE - 1);
    if (!is_glob &&
        (field->kind == PMEV_IPV6 || field->kind == PMEV_SOCKADDR || strstr(field->name, "addr")) &&
        respell_ipv6(text, address, sizeof(address)))
        return strdup(address);
    char *copy = strdup(text);
    for (char *at = copy; at && *at && field->kind == PMEV_MAC; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy;
}

static bool could_equal(const struct pmev_field *field, const char *text)
{
    struct in6_addr address;
    double real;

    if (field->kind == PMEV_REAL)
        return read_real(text, &real);
    if (field->kind == PMEV_IPV4 || field->kind == PMEV_IPV6)
        return field->place != PMEV_INLINE ||
               inet_pton(field->kind == PMEV_IPV4 ? AF_INET : AF_INET6, text, &address) == 1;
    return field->kind != PMEV_STRING || field->place != PMEV_INLINE || strlen(text) <= field->size;
}

static int match_text(const struct binding *binding)
{
    struct node *test = binding->test;
    bool is_glob = binding->comparison->kind == PREDICATE_GLOB;
    char scratch[PMEV_TEXT_MAX];
    const char *constant = vocabulary_constant(binding->vocabulary, test->field, scratch);
    char *text = respell(test->field, binding->comparison->value.text, is_glob);

    if (!text)
        return why_no_memory(binding->why);
    bool inverted = is_glob && *text == '!';
    struct pattern pattern = is_glob ? pattern_glob(text + inverted) : pattern_literal(text);
    test->negated ^= inverted;
    if (constant) {
        filter_bind_constant(test, pattern_matches(&pattern, constant, strlen(constant)));
    } else if (!is_glob && !could_equal(test->field, text)) {
        filter_bind_constant(test, false);
    } else {
        test->kind = NODE_TEXT;
        test->pattern = pattern;
        test->text = text;
        return 0;
    }
    free(text);
    return 0;
}

static int compare_text(const struct binding *binding)
{
    const struct predicate *comparison = binding->comparison;
    const struct pmev_field *field = binding->test->field, *address;
    struct number number;
    bool is_number =
        !comparison->quoted && !number_parse(comparison->value.text, NUMBER_ANY, &number);

    if (comparison->kind == PREDICATE_GLOB)
        return match_text(binding);
    if (is_number && (address = vocabulary_as_number(field, binding->pool))) {
        binding->test->field = address;
        return compare_amount(binding, number);
    }
    if (comparison->kind != PREDICATE_EQUAL)
        return refuse_operator(binding);
    if (!computed_of(field) || !computed_of(field)->is_reversible || is_number)
        return match_text(binding);
    return compare_named(binding, computed_of(field)->operands[0]) ? 0
                                                                   : refuse_word(binding, false);
}

static int bind_test(const struct binding *binding)
{
    const struct predicate *comparison = binding->comparison;
    struct node *test = binding->test;

    test->kind = NODE_FALSE;
    if (!(test->field = vocabulary_field(binding->vocabulary, comparison->field.text)))
        return PM_ERR_NAME;
    if (!comparison->names_field)
        return test->field->kind == PMEV_INTEGER ? compare_number(binding) : compare_text(binding);
    const struct pmev_field *other = vocabulary_field(binding->vocabulary, comparison->value.text);
    return other ? compare_fields(binding, other) : PM_ERR_NAME;
}

bool comparison_bind(struct node *test, const struct predicate *comparison,
                     const struct vocabulary *vocabulary, struct computed **pool)
{
    struct why unused;

    return bind_test(&(struct binding){ test, comparison, vocabulary, pool, false, &unused }) !=
           -ENOMEM;
}

static int refuse_never(const struct predicate *comparison, const struct pmev_field *field,
                        struct why *why)
{
    uint64_t most = filter_mask(field->width) >> field->is_signed;
    char reason[128] = "none of these probes has that value";

    if (field->kind == PMEV_INTEGER && comparison->kind == PREDICATE_BITS)
        snprintf(reason, sizeof(reason), "the value has none of the field's %d bits set",
                 8 * field->width);
    else if (field->kind == PMEV_INTEGER)
        snprintf(reason, sizeof(reason),
                 "the field holds a whole number of its own unit, from %" PRId64 " to %" PRIu64,
                 field->is_signed ? (int64_t)~most : 0, most);
    else if (field->kind == PMEV_IPV4 || field->kind == PMEV_IPV6)
        snprintf(reason, sizeof(reason), "the field holds an IPv%d address; ~ matches part of one",
                 field->kind == PMEV_IPV4 ? 4 : 6);
    else if (field->kind == PMEV_REAL)
        snprintf(reason, sizeof(reason), "the field holds a real number, with no unit");
    else if (field->kind == PMEV_STRING)
        snprintf(reason, sizeof(reason), "the field holds at most %" PRIu32 " bytes", field->size);
    return why_set_at(why, PM_ERR_TYPE, comparison->value.at,
                      "%.64s %s %.64s can never be true: %s", comparison->field.text,
                      comparison->operator_text, comparison->value.text, reason);
}

static int try_one(const struct predicate *comparison, const struct vocabulary *vocabulary,
                   bool explains, struct why *why)
{
    struct computed *pool = NULL;
    struct node test = { .negated = comparison->operator_negates };
    int code = bind_test(&(struct binding){ &test, comparison, vocabulary, &pool, explains, why });

    if (code == 0 && test.kind == NODE_FALSE)
        code = refuse_never(comparison, test.field, why);
    if (test.kind == NODE_TEXT)
        free(test.text);
    computed_free_pool(pool);
    return code;
}

int comparison_check(const struct predicate *comparison, const struct vocabulary *vocabularies,
                     size_t count, struct why *why)
{
    const struct vocabulary *refuser = NULL;
    int code = vocabulary_check(&comparison->field, vocabularies, count, why);

    if (code == 0 && comparison->names_field)
        code = vocabulary_check(&comparison->value, vocabularies, count, why);
    if (code < 0)
        return code;
    for (size_t i = 0; i < count; i++) {
        if ((code = try_one(comparison, &vocabularies[i], false, why)) == 0)
            return 0;
        if (code != PM_ERR_NAME && !refuser)
            refuser = &vocabularies[i];
    }
    if (refuser)
        return try_one(comparison, refuser, true, why);
    return why_set_at(why, PM_ERR_NAME, comparison->value.at,
                      "no one probe has both %.64s and %.64s", comparison->field.text,
                      comparison->value.text);
}
