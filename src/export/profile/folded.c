/* folded.c - a line for each stack: "comm;outermost;...;innermost WEIGHT". */
#include "base/escape.h"
#include "export/profile/formats.h"

#include <inttypes.h>
#include <stdlib.h>

static void push_name(struct output *path, const char *name)
{
    size_t length = strlen(name);
    char *start = output_reserve(path, ESCAPE_ROOM(length)),
         *end = escape_line(start, name, length);

    for (char *at = start; (at = memchr(at, ';', (size_t)(end - at)));)
        *at = ':';
    *end++ = ';';
    output_commit(path, end);
}

static void pop_name(struct output *path)
{
    const char *last = memrchr(path->text, ';', path->length - 1);

    path->length = last ? (size_t)(last + 1 - path->text) : 0;
}

void profile_write_folded(struct profile *profile, const char *title, struct output *out)
{
    const struct call_node *node = &profile->tree.root;
    struct output path = { 0 };
    size_t depth = 0, names = 0;

    (void)title;
    call_tree_sort(&profile->tree, false);
    if (node->self)
        output_print(out, "[no stack] %" PRIu64 "\n", node->self);
    while ((node = call_tree_next(node, true, &depth))) {
        for (; names > 0 && names >= depth; names--)
            pop_name(&path);
        push_name(&path, node->function->name);
        names++;
        if (node->self)
            output_print(out, "%.*s %" PRIu64 "\n", (int)path.length - 1, path.text, node->self);
    }
    free(path.text);
}
