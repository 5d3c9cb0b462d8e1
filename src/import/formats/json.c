#include "import/formats/json.h"

#include "import/lines.h"

#include <ctype.h>
#include <yajl/yajl_parse.h>

#define DEPTH_MAX 128
#define PATH_SIZE 512
#define TITLE_LINES_MAX 8

struct walker {
    struct json_walk *walk;
    yajl_handle parser;
    struct text text;
    const char *record, *array; /* where each began, or NULL outside one */
    unsigned depth, record_depth, array_depth;
    unsigned list_depth; /* at which objects are records */
    bool has_stopped;
    size_t path_size, prefix_sizes[DEPTH_MAX + 1];
    char path[PATH_SIZE];
};

static const char *place_of(const struct walker *walker)
{
    return walker->text.at + yajl_get_bytes_consumed(walker->parser);
}

static int give(struct walker *walker, const char *text, size_t size, bool is_number)
{
    const struct json_walk *walk = walker->walk;
    struct json_value value = { { walker->path, walker->path + walker->path_size },
                                { text, text + size },
                                is_number };

    if (walker->array)
        return true;
    if (walker->record)
        walk->value(walk->context, &value);
    else if (walk->list && walker->depth > 0 && walker->depth != walker->list_depth)
        walk->outside(walk->context, &value);
    else
        snprintf(walker->walk->fault, sizeof(walk->fault), "a value stands where an object should");
    return !*walk->fault;
}

static int on_boolean(void *walker, int value)
{
    return give(walker, value ? "1" : "0", 1, true);
}

static int on_number(void *walker, const char *text, size_t size)
{
    return give(walker, text, size, true);
}

static int on_string(void *walker, const unsigned char *text, size_t size)
{
    return give(walker, (const char *)text, size, false);
}

static int on_key(void *context, const unsigned char *key, size_t size)
{
    struct walker *walker = context;
    size_t used = walker->prefix_sizes[walker->depth];

    if (walker->array)
        return true;
    if (used > 0 && used < PATH_SIZE)
        walker->path[used++] = '.';
    size = size < PATH_SIZE - used ? size : PATH_SIZE - used;
    memcpy(walker->path + used, key, size);
    walker->path_size = used + size;
    return true;
}

static bool descend(struct walker *walker)
{
    if (walker->depth == DEPTH_MAX) {
        snprintf(walker->walk->fault, sizeof(walker->walk->fault), "it is nested more than %d deep",
                 DEPTH_MAX);
        return false;
    }
    walker->prefix_sizes[++walker->depth] = walker->path_size;
    return true;
}

static int on_object(void *context)
{
    struct walker *walker = context;
    bool is_listed = walker->depth == walker->list_depth && (walker->depth || !walker->walk->list);

    if (walker->depth == 0)
        walker->path_size = 0;
    if (is_listed && !walker->record && !walker->array) {
        walker->record = place_of(walker) - 1;
        walker->record_depth = walker->depth;
        walker->path_size = 0;
    }
    return descend(walker);
}

static int on_object_end(void *context)
{
    struct walker *walker = context;
    const char *start = walker->record;

    if (--walker->depth != walker->record_depth || !start)
        return true;
    walker->record = NULL;
    walker->has_stopped = !walker->walk->record(walker->walk->context, start);
    return !walker->has_stopped;
}

static int on_array(void *context)
{
    struct walker *walker = context;
    struct text path = { walker->path, walker->path + walker->path_size };
    const char *list = walker->walk->list;

    if (walker->depth == 0 ||
        (walker->depth == 1 && !walker->list_depth && list && text_equals(path, list))) {
        walker->list_depth = walker->depth + 1;
    } else if (!walker->array) {
        walker->array = place_of(walker) - 1;
        walker->array_depth = walker->depth;
    }
    return descend(walker);
}

static int on_array_end(void *context)
{
    struct walker *walker = context;
    const char *start = walker->array;

    if (walker->depth-- == walker->list_depth)
        walker->list_depth = 0;
    if (!start || walker->depth != walker->array_depth)
        return true;
    walker->array = NULL;
    return give(walker, start, (size_t)(place_of(walker) - start), false);
}

static void note_fault(struct walker *walker)
{
    unsigned char *message = yajl_get_error(walker->parser, 0, NULL, 0);
    char *fault = walker->walk->fault;

    if (!*fault)
        snprintf(fault, sizeof(walker->walk->fault), "%s", message ? (char *)message : "not JSON");
    fault[strcspn(fault, "\n")] = '\0';
    yajl_free_error(walker->parser, message);
}

static bool is_space(char c)
{
    return isspace((unsigned char)c);
}

bool json_walk(struct json_walk *walk, struct text text)
{
    static const yajl_callbacks callbacks = {
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_object_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_array_end,
    };
    struct walker walker = { .walk = walk };

    text_skip(&text, BYTE_ORDER_MARK);
    walker.text = text;
    walk->fault[0] = '\0';
    walk->unfinished = text.at;
    if (!(walker.parser = yajl_alloc(&callbacks, NULL, &walker)))
        return false;
    yajl_config(walker.parser, yajl_allow_multiple_values, 1);
    yajl_config(walker.parser, yajl_dont_validate_strings, 1);
    yajl_config(walker.parser, yajl_allow_comments, 1);
    bool is_sound = yajl_parse(walker.parser, (const unsigned char *)text.at, text_size(text)) ==
                    yajl_status_ok;
    walk->unfinished = walker.record ? walker.record : place_of(&walker);
    walk->is_cut = is_sound && walker.depth > 0;
    walk->only_list_is_open = walker.depth == 1 && walker.list_depth == 1;
    if (!is_sound && !walker.has_stopped)
        note_fault(&walker);
    yajl_free(walker.parser);
    return walker.has_stopped || (is_sound && !walk->is_cut);
}

static bool starts_records(struct text text)
{
    text_skip(&text, BYTE_ORDER_MARK);
    text_take_while(&text, is_space);
    text_skip(&text, "[");
    text_take_while(&text, is_space);
    if (!text_skip(&text, "{"))
        return false;
    text_take_while(&text, is_space);
    return text_starts(text, "\"") || text_starts(text, "}");
}

struct text json_find_records(struct bytes bytes)
{
    struct lines lines = lines_to_sniff(bytes);
    struct text text = text_of(bytes), line;

    for (int i = 0; i < TITLE_LINES_MAX && !starts_records(text) && lines_take(&lines, &line); i++)
        text.at = lines.rest.at;
    return starts_records(text) ? text : TEXT("");
}
