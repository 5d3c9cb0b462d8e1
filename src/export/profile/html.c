/* html.c - a flame graph in one file, which loads nothing from anywhere. */
#include "base/array.h"
#include "base/escape.h"
#include "export/profile/formats.h"

#include <inttypes.h>
#include <stdlib.h>

static const struct {
    const char *name, *text;
} files[] = {
#include "flame_files.h"
};

/* A < could end the script element, or start a comment in it. */
static void put_string(struct output *out, const char *text)
{
    struct output plain = { 0 };
    size_t length = strlen(text);
    const char *end = escape_json(output_reserve(&plain, ESCAPE_ROOM(length)), text, length);
    char *to = output_reserve(out, ESCAPE_ROOM(end - plain.text));

    for (const char *at = plain.text; at < end; at++)
        to = *at == '<' ? PUT_LITERAL(to, "\\u003c") : put_bytes(to, at, 1);
    output_commit(out, to);
    free(plain.text);
}

void profile_write_json(struct profile *profile, const char *title, struct output *out)
{
    struct call_tree *tree = &profile->tree;
    const struct call_node *node = &tree->root;
    char total[2 * PUT_NUMBER_MAX];
    size_t depth = 0;

    call_tree_sort(tree, false);
    output_print(out, "{\"title\":");
    put_string(out, title);
    output_print(out, ",\"summary\":");
    put_string(out, profile_describe_total(profile, total));
    output_print(out, ",\"missed\":%" PRIu64 ",\"inNsec\":%s,\"functions\":[", profile->missed,
                 tree->in_nsec ? "true" : "false");
    for (const struct call_function *each = tree->functions; each; each = each->hh.next) {
        output_print(out, "%s[%d,", each->number ? "," : "", each->kind);
        put_string(out, each->name);
        output_print(out, ",");
        put_string(out, each->object);
        output_print(out, "]");
    }
    output_print(out, "],\"total\":%" PRIu64 ",\"nodes\":[", node->total);
    for (const char *comma = ""; (node = call_tree_next(node, true, &depth)); comma = ",")
        output_print(out, "%s%zu,%" PRIu32 ",%" PRIu64, comma, depth, node->function->number,
                     node->total);
    output_print(out, "]}");
}

static const char *file_text(const char *name)
{
    size_t i = 0;

    while (i + 1 < ARRAY_COUNT(files) && strcmp(files[i].name, name) != 0)
        i++;
    return files[i].text;
}

void profile_write_html(struct profile *profile, const char *title, struct output *out)
{
    output_print(out,
                 "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                 "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                 "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
                 "<meta name=\"viewport\" content=\"width=device-width\">\n"
                 "<title>Flame graph</title>\n<style>\n%s</style>\n"
                 "<body class=\"flame-page\">\n<script type=\"module\">\n%s\nconst profile = ",
                 file_text("flame.css"), file_text("flame.js"));
    profile_write_json(profile, title, out);
    output_print(out, ";\ndocument.title = profile.title;\n"
                      "new FlameGraph(document.body).show(profile);\n</script>\n");
}
