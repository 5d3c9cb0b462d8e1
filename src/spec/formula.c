#include "spec/formula.h"

#include "base/nearest.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define OPERAND "a field, a number, text in quotes or a function"

const struct formula_operation formula_operations[FORMULA_KINDS] = {
    [FORMULA_AND] = { "&", "nn", .precedence = 1 },
    [FORMULA_SHIFT_LEFT] = { "<<", "nn", .precedence = 2 },
    [FORMULA_SHIFT_RIGHT] = { ">>", "nn", .precedence = 2 },
    [FORMULA_ADD] = { "+", "nn", .precedence = 3 },
    [FORMULA_SUBTRACT] = { "-", "nn", .precedence = 3 },
    [FORMULA_MULTIPLY] = { "*", "nn", .precedence = 4 },
    [FORMULA_DIVIDE] = { "/", "nn", .precedence = 4 },
    [FORMULA_REMAINDER] = { "%", "nn", .precedence = 4 },
    [FORMULA_BUCKET] = { "bucket", "nn" },
    [FORMULA_MIN] = { "min", "nn" },
    [FORMULA_MAX] = { "max", "nn" },
    [FORMULA_ABS] = { "abs", "n" },
    [FORMULA_LENGTH] = { "length", "t" },
    [FORMULA_BASENAME] = { "basename", "t", .gives_text = true },
    [FORMULA_DIRNAME] = { "dirname", "t", .gives_text = true },
    [FORMULA_ANCESTOR] = { "ancestor", "tn", .gives_text = true },
    [FORMULA_SUBSTR] = { "substr", "tnn", .gives_text = true },
    [FORMULA_WORD] = { "word", "tn", .gives_text = true },
    [FORMULA_TEXT] = { .gives_text = true },
    [FORMULA_NAME] = { .gives_text = true },
};

static int parse_above(struct scan *scan, unsigned precedence, struct formula **out);

void formula_free(struct formula *formula)
{
    if (!formula)
        return;
    for (size_t i = 0; i < FORMULA_OPERANDS_MAX; i++)
        formula_free(formula->operands[i]);
    free(formula->word.text);
    free(formula);
}

static int find_function(struct formula *call, struct why *why)
{
    struct nearest nearest;

    nearest_init(&nearest, call->word.text);
    for (call->kind = FORMULA_BUCKET; call->kind <= FORMULA_WORD; call->kind++) {
        if (strcasecmp(call->word.text, formula_operations[call->kind].name) == 0)
            return 0;
        nearest_offer(&nearest, formula_operations[call->kind].name);
    }
    why_set_at(why, 0, call->word.at, "unknown function \"%.64s\"%s", call->word.text,
               nearest.count ? "" : "; see ktrace-spec(7)");
    nearest_suggest(&nearest, why);
    return -EINVAL;
}

static int parse_arguments(struct scan *scan, struct formula *call)
{
    int opened_at = scan_at(scan);
    int status = find_function(call, scan->why);

    if (status < 0 || (status = scan_open(scan)) < 0)
        return status;
    size_t wanted = strlen(formula_operations[call->kind].operands), count = 0;
    do
        status = parse_above(scan, 0, &call->operands[count++]);
    while (status == 0 && count < wanted && scan_take(scan, ","));
    if (status < 0)
        return status;
    if (count < wanted ? scan_sees(scan, ")") : scan_sees(scan, ","))
        return why_set_at(scan->why, -EINVAL, scan_at(scan), "%s takes %zu argument%s",
                          call->word.text, wanted, wanted == 1 ? "" : "s");
    return scan_close(scan, opened_at, "an operator, a comma or )");
}

static int parse_number(struct scan *scan, struct formula *formula)
{
    struct scan rest = *scan;

    rest.next++; /* which may be a sign */
    size_t length = 1 + scan_word_length(&rest, "(),|+-*/%&<>");
    int status = scan_word(scan, length, OPERAND, &formula->word);
    if (status < 0)
        return status;
    const char *fault = number_parse(formula->word.text, NUMBER_ANY, &formula->number);
    formula->kind = FORMULA_NUMBER;
    return fault ? why_set_at(scan->why, -EINVAL, formula->word.at, "\"%.64s\" %s",
                              formula->word.text, fault)
                 : 0;
}

static int parse_operand(struct scan *scan, struct formula **out)
{
    int at = scan_at(scan);
    int status = scan_count_term(scan);

    if (status < 0)
        return status;
    if (scan_sees(scan, "(")) {
        if ((status = scan_open(scan)) < 0 || (status = parse_above(scan, 0, out)) < 0)
            return status;
        return scan_close(scan, at, "an operator or )");
    }
    struct formula *formula = *out = calloc(1, sizeof(*formula));
    if (!formula)
        return why_no_memory(scan->why);
    if (scan_sees_quote(scan)) {
        formula->kind = FORMULA_TEXT;
        return scan_quoted(scan, &formula->word);
    }
    if (isdigit((unsigned char)scan->next[*scan->next == '-']))
        return parse_number(scan, formula);
    scan->next += scan_sees(scan, "$");
    status = scan_word(scan, scan_name_length(scan), OPERAND, &formula->word);
    return status == 0 && scan_sees(scan, "(") ? parse_arguments(scan, formula) : status;
}

/* Returns FORMULA_FIELD if there is none. */
static enum formula_kind operator_ahead(const struct scan *scan)
{
    for (enum formula_kind kind = FORMULA_ADD; kind < FORMULA_BUCKET; kind++)
        if (scan_sees(scan, formula_operations[kind].name) && !scan_sees(scan, "->"))
            return kind;
    return FORMULA_FIELD;
}

/* Takes operands for as long as the operators between them bind tighter than precedence. */
static int parse_above(struct scan *scan, unsigned precedence, struct formula **out)
{
    int status = parse_operand(scan, out);

    while (status == 0) {
        enum formula_kind kind = operator_ahead(scan);
        const struct formula_operation *operation = &formula_operations[kind];

        if (operation->precedence <= precedence)
            break;
        if (!scan_sees_apart(scan, operation->name))
            return why_set_at(scan->why, -EINVAL, scan_at(scan), "put a space on each side of %s",
                              operation->name);
        struct formula *both = calloc(1, sizeof(*both));
        if (!both)
            return why_no_memory(scan->why);
        *both = (struct formula){ .kind = kind, .operands = { *out } };
        *out = both;
        if ((status = scan_word(scan, strlen(operation->name), "", &both->word)) < 0)
            break;
        scan_skip_lines(scan);
        status = parse_above(scan, operation->precedence, &both->operands[1]);
    }
    return status;
}

int formula_parse(struct scan *scan, struct formula **out)
{
    return parse_above(scan, 0, out);
}
