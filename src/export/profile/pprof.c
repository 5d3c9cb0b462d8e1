/* pprof.c - a profile as the message perftools.profiles.Profile, which pprof reads as it is.
 * Each function is one location with one line, in a mapping that stands for its object file. */
#include "export/profile/formats.h"
#include "export/protobuf.h"

enum profile_field {
    SAMPLE_TYPE = 1,
    SAMPLE,
    MAPPING,
    LOCATION,
    FUNCTION,
    STRING,
    TIME = 9,
    DURATION,
    COMMENT = 13,
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES };
enum { ID = 1, MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7 };
enum { LOCATION_MAPPING = 2, LOCATION_LINE = 4, LINE_FUNCTION = 1 };
enum { FUNCTION_NAME = 2 };

struct writer {
    struct output *out;
    uint64_t strings;
};

/* Returns its index.  It cannot be called inside a nested message. */
static uint64_t put_string(struct writer *writer, const char *text)
{
    protobuf_bytes(writer->out, STRING, text, strlen(text));
    return writer->strings++;
}

static void put_function(struct writer *writer, const struct call_function *function)
{
    struct output *out = writer->out;
    uint64_t id = function->number + 1, name = put_string(writer, function->name);
    bool is_bare_kernel = function->kind == CALL_KERNEL && !*function->object;
    uint64_t object = put_string(writer, is_bare_kernel ? "[kernel]" : function->object);

    size_t start = protobuf_begin(out, MAPPING);
    protobuf_number(out, ID, id);
    protobuf_number(out, MAPPING_FILE, object);
    protobuf_number(out, MAPPING_HAS_FUNCTIONS, true);
    protobuf_end(out, start);

    start = protobuf_begin(out, FUNCTION);
    protobuf_number(out, ID, id);
    protobuf_number(out, FUNCTION_NAME, name);
    protobuf_end(out, start);

    start = protobuf_begin(out, LOCATION);
    protobuf_number(out, ID, id);
    protobuf_number(out, LOCATION_MAPPING, id);
    size_t line = protobuf_begin(out, LOCATION_LINE);
    protobuf_number(out, LINE_FUNCTION, id);
    protobuf_end(out, line);
    protobuf_end(out, start);
}

static void put_sample(struct output *out, const struct call_node *node)
{
    size_t start = protobuf_begin(out, SAMPLE), list = protobuf_begin(out, SAMPLE_LOCATIONS);

    for (const struct call_node *each = node; each->function; each = each->parent)
        protobuf_varint(out, each->function->number + 1);
    protobuf_end(out, list);
    protobuf_number(out, SAMPLE_VALUES, node->self);
    protobuf_end(out, start);
}

void profile_write_pprof(struct profile *profile, const char *title, struct output *out)
{
    const struct call_tree *tree = &profile->tree;
    struct writer writer = { out, 0 };
    size_t depth = 0;

    put_string(&writer, "");
    protobuf_number(out, COMMENT, put_string(&writer, title));
    uint64_t name = put_string(&writer, tree->in_nsec ? "time" : "samples");
    uint64_t unit = put_string(&writer, tree->in_nsec ? "nanoseconds" : "count");
    size_t start = protobuf_begin(out, SAMPLE_TYPE);
    protobuf_number(out, TYPE_NAME, name);
    protobuf_number(out, TYPE_UNIT, unit);
    protobuf_end(out, start);
    protobuf_number(out, TIME, profile->first);
    protobuf_number(out, DURATION, profile->last - profile->first);

    for (const struct call_function *each = tree->functions; each; each = each->hh.next)
        put_function(&writer, each);
    for (const struct call_node *node = &tree->root; node;
         node = call_tree_next(node, true, &depth))
        if (node->self)
            put_sample(out, node);
}
