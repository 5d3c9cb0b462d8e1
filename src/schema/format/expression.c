/* expression.c - evaluates an expression's tree. */
#include "base/output.h"
#include "schema/format/expression_tree.h"

#include <stdlib.h>

static uint64_t calculate(enum op op, uint64_t x, uint64_t y)
{
    // clang-format off
    switch (op) {
    case OR:        return x || y;
    case AND:       return x && y;
    case BIT_OR:    return x | y;
    case BIT_XOR:   return x ^ y;
    case BIT_AND:   return x & y;
    case EQUAL:     return x == y;
    case UNEQUAL:   return x != y;
    case AT_MOST:   return (int64_t)x <= (int64_t)y;
    case AT_LEAST:  return (int64_t)x >= (int64_t)y;
    case LESS:      return (int64_t)x < (int64_t)y;
    case MORE:      return (int64_t)x > (int64_t)y;
    case LEFT:      return y < 64 ? x << y : 0;
    case RIGHT:     return y < 64 ? x >> y : 0;
    case ADD:       return x + y;
    case SUBTRACT:  return x - y;
    case MULTIPLY:  return x * y;
    case DIVIDE:    return y ? x / y : 0;
    default:        return y ? x % y : 0;
    }
    // clang-format on
}

uint64_t expression_evaluate(const struct node *nodes, int index, uint64_t field)
{
    const struct node *node = &nodes[index];

    if (node->op == CONSTANT || node->op == FIELD)
        return node->op == FIELD ? field : node->value;
    uint64_t first = expression_evaluate(nodes, node->a[0], field);
    if (node->op == CHOOSE)
        return expression_evaluate(nodes, node->a[first ? 1 : 2], field);
    if (node->op != CAST)
        return calculate(node->op, first, expression_evaluate(nodes, node->a[1], field));
    int bits = (int)node->value, unused = 64 - abs(bits);
    return bits < 0 ? (uint64_t)((int64_t)(first << unused) >> unused) : first << unused >> unused;
}

/* text may span adjacent literals, with the quotes between them. */
static char *append(char *to, const char *end, const char *text, size_t length)
{
    bool in_seam = false;

    for (const char *at = text; at < text + length && to < end; at++) {
        if (*at == '"')
            in_seam = !in_seam;
        else if (!in_seam)
            *to++ = *(at += at[0] == '\\' && at[1] == '"');
    }
    return to;
}

/* As the kernel's trace_print_flags_seq() and trace_print_symbols_seq(). */
static char *write_table(const struct node *nodes, const struct node *table, uint64_t value,
                         char *to, const char *end)
{
    char number[PUT_NUMBER_MAX];
    size_t separator = 0;

    for (const struct node *entry = table + 1; entry < nodes + table->a[1]; entry++) {
        if (table->op == SYMBOLS && entry->value == value)
            return append(to, end, entry->text, entry->length);
        if (table->op == FLAGS && value && (value & entry->value) == entry->value) {
            to = append(append(to, end, table->text, separator), end, entry->text, entry->length);
            separator = table->length;
            value &= ~entry->value;
        }
    }
    if (table->op == FLAGS && !value)
        return to;
    to = append(to, end, table->text, separator);
    return append(to, end, number, (size_t)(put_hex(number, value) - number));
}

char *expression_text(const struct expression *expression, uint64_t field, char *to,
                      const char *end)
{
    const struct node *nodes = expression->nodes, *node = &nodes[expression->root];

    while (node->op == CHOOSE)
        node = &nodes[node->a[expression_evaluate(nodes, node->a[0], field) ? 1 : 2]];
    if (node->op == STRING)
        return append(to, end, node->text, node->length);
    return write_table(nodes, node, expression_evaluate(nodes, node->a[0], field), to, end);
}

uint64_t expression_number(const struct expression *expression, uint64_t field)
{
    return expression_evaluate(expression->nodes, expression->root, field);
}

void expression_visit_constants(const struct expression *expression,
                                void (*visit)(void *context, uint64_t value), void *context)
{
    for (int i = 0; i < expression->count; i++)
        if (expression->nodes[i].op == CONSTANT || expression->nodes[i].op == ENTRY)
            visit(context, expression->nodes[i].value);
}

void expression_free(struct expression *expression)
{
    free(expression);
}

const char *expression_field(const struct expression *expression)
{
    return expression->field;
}

enum expression_shape expression_shape(const struct expression *expression)
{
    return expression->shape;
}
