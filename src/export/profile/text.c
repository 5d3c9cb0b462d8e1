/* text.c - a profile for a terminal: the functions that cost most themselves, then the calls. */
#include "base/escape.h"
#include "export/profile/formats.h"

#include <inttypes.h>
#include <sys/param.h>

enum { HOTTEST = 10, LEAST_PER_MILLE = 5, INDENT_MOST = 48 };

static void put_line(struct output *out, const char *text)
{
    size_t length = strlen(text);

    output_commit(out, escape_line(output_reserve(out, ESCAPE_ROOM(length)), text, length));
}

static void put_function(struct output *out, const struct call_function *function)
{
    const char *slash = strrchr(function->object, '/');

    put_line(out, function->name);
    if (function->kind == CALL_KERNEL || *function->object) {
        output_print(out, "  [");
        put_line(out, *function->object ? slash ? slash + 1 : function->object : "kernel");
        output_print(out, "]");
    }
    output_print(out, "\n");
}

static void put_share(struct output *out, uint64_t weight, uint64_t whole)
{
    if (weight)
        output_print(out, "%6.1f%%", 100.0 * (double)weight / (double)whole);
    else
        output_print(out, "%7s", "");
}

static bool is_minor(const struct call_tree *tree, uint64_t weight)
{
    return (double)weight * 1000 < (double)tree->root.total * LEAST_PER_MILLE || weight == 0;
}

static void put_hottest(const struct call_tree *tree, struct output *out)
{
    const struct call_function *hottest[HOTTEST + 1] = { 0 };

    for (const struct call_function *each = tree->functions; each; each = each->hh.next) {
        size_t place = HOTTEST;
        for (; place > 0 && (!hottest[place - 1] || hottest[place - 1]->self < each->self); place--)
            hottest[place] = hottest[place - 1];
        hottest[place] = each;
    }
    output_print(out, "\n   SELF  FUNCTION\n");
    for (size_t i = 0; i < HOTTEST && hottest[i] && !is_minor(tree, hottest[i]->self); i++) {
        put_share(out, hottest[i]->self, tree->root.total);
        output_print(out, "  ");
        put_function(out, hottest[i]);
    }
}

/* Whether its parent shows another child, which comes first or second as they are sorted. */
static bool is_branch(const struct call_tree *tree, const struct call_node *node)
{
    const struct call_node *second = node->parent ? node->parent->child->sibling : NULL;

    return second && !is_minor(tree, second->total);
}

/* Only a branch is indented, so that a long chain of calls stays on the screen. */
static void put_calls(const struct call_tree *tree, struct output *out)
{
    const struct call_node *node = &tree->root;
    size_t depth = 0;

    output_print(out, "\n  TOTAL   SELF  CALLS, OUTERMOST FIRST\n");
    for (bool shown = true; (node = call_tree_next(node, shown, &depth));) {
        int indent = 0;

        if (!(shown = !is_minor(tree, node->total)))
            continue;
        for (const struct call_node *each = node; each->parent; each = each->parent)
            indent += 2 * is_branch(tree, each);
        put_share(out, node->total, tree->root.total);
        put_share(out, node->self, tree->root.total);
        output_print(out, "  %*s", MIN(indent, INDENT_MOST), is_branch(tree, node) ? "- " : "");
        put_function(out, node->function);
    }
}

void profile_write_text(struct profile *profile, const char *title, struct output *out)
{
    struct call_tree *tree = &profile->tree;
    char total[2 * PUT_NUMBER_MAX];

    call_tree_sort(tree, true);
    put_line(out, title);
    output_print(out, ": %s\n", profile_describe_total(profile, total));
    if (tree->root.total == 0)
        return;
    put_hottest(tree, out);
    put_calls(tree, out);
    output_print(out, "\nCalls under %.1f%% are left out.\n", LEAST_PER_MILLE / 10.0);
}
