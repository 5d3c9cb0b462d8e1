/* expression_parse.c - reads the part of C that print formats use. */
#include "base/array.h"
#include "schema/format/expression_tree.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DEPTH_MAX 100
#define NODES_MAX 4096

struct parser {
    const char *at;
    int depth;
    bool failed;
    struct expression *tree;
};

/* Longer marks come before their prefixes. */
static const struct binary {
    const char *mark;
    enum op op;
    int precedence;
} binaries[] = {
    { "||", OR, 1 },     { "&&", AND, 2 },       { "|", BIT_OR, 3 },    { "^", BIT_XOR, 4 },
    { "&", BIT_AND, 5 }, { "==", EQUAL, 6 },     { "!=", UNEQUAL, 6 },  { "<<", LEFT, 8 },
    { ">>", RIGHT, 8 },  { "<=", AT_MOST, 7 },   { ">=", AT_LEAST, 7 }, { "<", LESS, 7 },
    { ">", MORE, 7 },    { "+", ADD, 9 },        { "-", SUBTRACT, 9 },  { "*", MULTIPLY, 10 },
    { "/", DIVIDE, 10 }, { "%", REMAINDER, 10 },
};

/* Each is a binary operator with a constant on its left. */
static const struct {
    const char *mark;
    enum op op;
    uint64_t left;
} unaries[] = { { "!", EQUAL, 0 }, { "~", BIT_XOR, UINT64_MAX }, { "-", SUBTRACT, 0 } };

/* Casts to other types change nothing. */
static const struct {
    const char *type;
    int bits;
} casts[] = { { "unsigned int", 32 },   { "unsigned", 32 }, { "u32", 32 },   { "__u32", 32 },
              { "unsigned short", 16 }, { "u16", 16 },      { "u8", 8 },     { "unsigned char", 8 },
              { "int", -32 },           { "s32", -32 },     { "short", -16 } };

static const struct {
    const char *call;
    enum op op;
} tables[] = { { "__print_flags_u64", FLAGS },
               { "__print_flags", FLAGS },
               { "__print_symbolic_u64", SYMBOLS },
               { "__print_symbolic", SYMBOLS } };

/* The kernel leaves these, which are numbered from 1 and part of its ABI, as names. */
static const char *const tcp_states[] = {
    "TCP_ESTABLISHED", "TCP_SYN_SENT",     "TCP_SYN_RECV",       "TCP_FIN_WAIT1", "TCP_FIN_WAIT2",
    "TCP_TIME_WAIT",   "TCP_CLOSE",        "TCP_CLOSE_WAIT",     "TCP_LAST_ACK",  "TCP_LISTEN",
    "TCP_CLOSING",     "TCP_NEW_SYN_RECV", "TCP_BOUND_INACTIVE",
};

/* After a failure the parser sees only the end of the text, and every node is node 0. */
static int fail(struct parser *parser)
{
    parser->failed = true;
    parser->at = "";
    return 0;
}

static const char *peek(struct parser *parser)
{
    return parser->at += strspn(parser->at, " \t\n");
}

static bool take(struct parser *parser, const char *mark)
{
    bool found = strncmp(peek(parser), mark, strlen(mark)) == 0;

    parser->at += found ? strlen(mark) : 0;
    return found;
}

static void expect(struct parser *parser, const char *mark)
{
    if (!take(parser, mark))
        fail(parser);
}

static struct node *node_at(const struct parser *parser, int index)
{
    return &parser->tree->nodes[index];
}

static int add(struct parser *parser, struct node node)
{
    if (parser->failed || parser->tree->count == NODES_MAX)
        return fail(parser);
    *node_at(parser, parser->tree->count) = node;
    return parser->tree->count++;
}

static int add_constant(struct parser *parser, uint64_t value)
{
    return add(parser, (struct node){ .op = CONSTANT, .value = value });
}

/* Takes numbers.  Constants are folded, so that each always is the last node made. */
static int add_operation(struct parser *parser, enum op op, int left, int right, uint64_t value)
{
    const struct node *x = node_at(parser, left), *y = node_at(parser, right);

    if (x->is_text || y->is_text)
        return fail(parser);
    int index = add(parser, (struct node){ .op = op, .a = { left, right }, .value = value });
    if (parser->failed || x->op != CONSTANT || y->op != CONSTANT)
        return index;
    parser->tree->count = left;
    return add_constant(parser, expression_evaluate(parser->tree->nodes, index, 0));
}

static size_t word_length(const char *text)
{
    size_t length = 0;

    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

static struct node parse_string(struct parser *parser, enum op op)
{
    struct node node = { .op = op, .text = "", .is_text = true };
    const char *first = peek(parser), *end;

    do {
        end = *parser->at == '"' ? expression_literal_end(parser->at) : "";
        if (!*end) {
            fail(parser);
            return node;
        }
        parser->at = end + 1;
    } while (*peek(parser) == '"');
    node.text = first + 1;
    node.length = (size_t)(end - node.text);
    return node;
}

static int parse_choice(struct parser *parser);
static int parse_operand(struct parser *parser);

static bool is_whole_field(const struct parser *parser, int index)
{
    while (node_at(parser, index)->op == CAST)
        index = node_at(parser, index)->a[0];
    return node_at(parser, index)->op == FIELD;
}

/* Returns false for the entry with no name that ends some tables. */
static bool parse_entry(struct parser *parser, struct node *entry)
{
    int count = parser->tree->count;

    expect(parser, "{");
    if (take(parser, "}"))
        return false;
    struct node key = *node_at(parser, parse_choice(parser));
    expect(parser, ",");
    bool named = *peek(parser) == '"';
    if (named)
        *entry = parse_string(parser, ENTRY);
    else
        parse_choice(parser);
    expect(parser, "}");
    if (key.op != CONSTANT)
        fail(parser);
    entry->value = key.value;
    parser->tree->count = count;
    return named;
}

static int parse_table(struct parser *parser, enum op op)
{
    struct node table = { .op = op, .text = "", .is_text = true }, entry;

    expect(parser, "(");
    int subject = parse_choice(parser);
    if (op == FLAGS) {
        expect(parser, ",");
        table = parse_string(parser, op);
    }
    table.a[0] = subject;
    int index = node_at(parser, subject)->is_text ? fail(parser) : add(parser, table);
    for (bool ended = false; take(parser, ",") && *peek(parser) != ')';)
        if (!(ended |= !parse_entry(parser, &entry)))
            add(parser, entry);
    expect(parser, ")");
    node_at(parser, index)->a[1] = parser->tree->count;
    parser->tree->shape =
        is_whole_field(parser, subject) ? EXPRESSION_WHOLE_NAMED : EXPRESSION_PART_NAMED;
    return index;
}

static int parse_field(struct parser *parser)
{
    char *field = parser->tree->field;
    size_t length = word_length(parser->at);

    if (length >= EXPRESSION_FIELD_MAX ||
        (*field && (strlen(field) != length || strncmp(field, parser->at, length) != 0)))
        return fail(parser);
    memcpy(field, parser->at, length);
    parser->at += length;
    return add(parser, (struct node){ .op = FIELD });
}

/* After a "(": words and stars up to a ")" are a type, as no other name has a known value. */
static int parse_bracket(struct parser *parser)
{
    const char *type = peek(parser), *end = type;

    while (word_length(end) || *end == ' ' || *end == '*')
        end += word_length(end) ? word_length(end) : 1;
    if (*end != ')' || isdigit((unsigned char)*type)) {
        int inner = parse_choice(parser);
        expect(parser, ")");
        return inner;
    }
    parser->at = end + 1;
    /* "(NAME) - 1" is more likely a constant that we do not know than a cast. */
    if (isupper((unsigned char)*type))
        return fail(parser);
    int operand = parse_operand(parser);
    for (size_t i = 0, length = (size_t)(end - type); i < ARRAY_COUNT(casts); i++)
        if (strlen(casts[i].type) == length && strncmp(casts[i].type, type, length) == 0)
            return add_operation(parser, CAST, operand, operand, (uint64_t)casts[i].bits);
    return operand;
}

static int parse_any_operand(struct parser *parser)
{
    if (take(parser, "(REC)->") || take(parser, "REC->"))
        return parse_field(parser);
    if (take(parser, "("))
        return parse_bracket(parser);
    if (*peek(parser) == '"')
        return add(parser, parse_string(parser, STRING));
    if (isdigit((unsigned char)*parser->at)) {
        uint64_t value = strtoull(parser->at, NULL, 0);
        parser->at += word_length(parser->at);
        return add_constant(parser, value);
    }
    for (size_t i = 0; i < ARRAY_COUNT(unaries); i++) {
        if (take(parser, unaries[i].mark)) {
            int left = add_constant(parser, unaries[i].left);
            return add_operation(parser, unaries[i].op, left, parse_operand(parser), 0);
        }
    }
    for (size_t i = 0; i < ARRAY_COUNT(tables); i++)
        if (take(parser, tables[i].call))
            return parse_table(parser, tables[i].op);
    for (size_t i = 0; i < ARRAY_COUNT(tcp_states); i++)
        if (word_length(parser->at) == strlen(tcp_states[i]) && take(parser, tcp_states[i]))
            return add_constant(parser, i + 1);
    return fail(parser);
}

static int parse_nested(struct parser *parser, int (*parse)(struct parser *))
{
    int index = ++parser->depth > DEPTH_MAX ? fail(parser) : parse(parser);

    parser->depth--;
    return index;
}

static int parse_operand(struct parser *parser)
{
    return parse_nested(parser, parse_any_operand);
}

static int parse_binary(struct parser *parser, int least)
{
    for (int left = parse_operand(parser);;) {
        const struct binary *row = binaries;
        while (row < binaries + ARRAY_COUNT(binaries) &&
               strncmp(peek(parser), row->mark, strlen(row->mark)) != 0)
            row++;
        if (row == binaries + ARRAY_COUNT(binaries) || row->precedence < least)
            return left;
        parser->at += strlen(row->mark);
        left = add_operation(parser, row->op, left, parse_binary(parser, row->precedence + 1), 0);
    }
}

static int parse_choice(struct parser *parser)
{
    int test = parse_binary(parser, 1);

    if (!take(parser, "?"))
        return test;
    int yes = parse_nested(parser, parse_choice);
    expect(parser, ":");
    int no = parse_nested(parser, parse_choice);
    bool is_text = node_at(parser, yes)->is_text;
    if (node_at(parser, test)->is_text || node_at(parser, no)->is_text != is_text)
        return fail(parser);
    return add(parser, (struct node){ .op = CHOOSE, .a = { test, yes, no }, .is_text = is_text });
}

const char *expression_literal_end(const char *quote)
{
    const char *at = quote + 1;

    while (*at && *at != *quote)
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return at;
}

static const char *argument_end(const char *at)
{
    for (long depth = 0; *at && (depth > 0 || *at != ','); at += *at != '\0') {
        if (*at == '"' || *at == '\'')
            at = expression_literal_end(at);
        depth += (*at == '(' || *at == '{') - (*at == ')' || *at == '}');
    }
    return at;
}

struct expression *expression_parse(const char **text)
{
    struct parser parser = { .at = *text };
    const char *end = argument_end(*text);
    struct expression *tree = parser.tree = malloc(sizeof(*tree) + NODES_MAX * sizeof(struct node));

    *text = end + (*end == ',');
    if (!tree)
        return NULL;
    *tree = (struct expression){ .shape = EXPRESSION_CHOICE };
    add_constant(&parser, 0);
    tree->root = parse_choice(&parser);
    if (parser.failed || peek(&parser) != end || !*tree->field) {
        free(tree);
        return NULL;
    }
    if (!node_at(&parser, tree->root)->is_text)
        tree->shape = is_whole_field(&parser, tree->root) ? EXPRESSION_FIELD : EXPRESSION_NUMBER;
    struct expression *fitted = realloc(tree, sizeof(*tree) + tree->count * sizeof(struct node));
    return fitted ? fitted : tree;
}
