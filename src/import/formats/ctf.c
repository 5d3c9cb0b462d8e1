/* ctf.c - directories of the Common Trace Format, through libbabeltrace2.  Streams are read one
 * after another, as the importer sorts anyway, and so damage to one costs no other its events. */
#include "import/formats/ctf_events.h"

#include <dirent.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEPTH_MAX 16
#define METADATA "metadata"

/* The directories of a rotated session are parts of one trace, and have the same group. */
struct trace {
    char *path, *group;
    bool is_read;
};

struct ctf {
    struct import_file *file;
    struct ctf_events *events;
    const bt_component_class_source *source;
    struct trace *traces;
    size_t count, done, size;
    uint64_t ports;
    char fault[256];
};

static bool has_file(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat status;

    return snprintf(path, sizeof(path), "%s/%s", folder, name) < PATH_MAX &&
           stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static int by_name(const FTSENT **left, const FTSENT **right)
{
    return strcmp((*left)->fts_name, (*right)->fts_name);
}

/* With no reader, stops at the first.  Returns whether there is any. */
static bool find_traces(const char *top, struct ctf *reader)
{
    FTS *walk = fts_open((char *[]){ (char *)top, NULL }, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    bool found = false;

    for (FTSENT *entry; walk && (reader || !found) && (entry = fts_read(walk));) {
        if (entry->fts_level > DEPTH_MAX)
            fts_set(walk, entry, FTS_SKIP);
        if (reader && entry->fts_info == FTS_F)
            reader->size += (size_t)entry->fts_statp->st_size;
        if (entry->fts_info != FTS_D || !has_file(entry->fts_path, METADATA))
            continue;
        found = true;
        struct trace *more = reader ? grow(reader->traces, reader->count, sizeof(*more)) : NULL;
        if (more && ((reader->traces = more)[reader->count].path = strdup(entry->fts_path)))
            more[reader->count++].group = NULL;
        else if (reader)
            import_no_memory(reader->file);
    }
    if (walk)
        fts_close(walk);
    return found;
}

static bool recognises_directory(const char *path)
{
    return find_traces(path, NULL);
}

/* Keeps the deepest cause of the library's error. */
static void take_fault(struct ctf *reader)
{
    const bt_error *error = bt_current_thread_take_error();
    const char *text = "libbabeltrace2 gives no reason";

    if (error && bt_error_get_cause_count(error) > 0)
        text = bt_error_cause_get_message(bt_error_borrow_cause_by_index(error, 0));
    const char *details = strstr(text, ": ");
    snprintf(reader->fault, sizeof(reader->fault), "%.*s",
             details ? (int)(details - text) : (int)strlen(text), text);
    if (error)
        bt_error_release(error);
}

static char *find_group(struct ctf *reader, const char *path)
{
    bt_value *parameters = bt_value_map_create();
    const bt_value *result = NULL, *group = NULL;

    if (!parameters)
        return NULL;
    bt_value_map_insert_string_entry(parameters, "type", "directory");
    bt_value_map_insert_string_entry(parameters, "input", path);
    bt_query_executor *query =
        bt_query_executor_create(bt_component_class_source_as_component_class_const(reader->source),
                                 "babeltrace.support-info", parameters);
    if (query && bt_query_executor_query(query, &result) == 0 && bt_value_is_map(result))
        group = bt_value_map_borrow_entry_value_const(result, "group");
    char *name = group && bt_value_is_string(group) ? strdup(bt_value_string_get(group)) : NULL;
    bt_current_thread_clear_error();
    bt_value_put_ref(result);
    bt_query_executor_put_ref(query);
    bt_value_put_ref(parameters);
    return name;
}

static bt_component_class_initialize_method_status
start_sink(bt_self_component_sink *sink, bt_self_component_sink_configuration *configuration,
           const bt_value *parameters, void *context)
{
    struct ctf *reader = context;
    char name[32];

    (void)configuration, (void)parameters;
    bt_self_component_set_data(bt_self_component_sink_as_self_component(sink), reader);
    for (uint64_t i = 0; i < reader->ports; i++) {
        snprintf(name, sizeof(name), "%u", (unsigned)i);
        if (bt_self_component_sink_add_input_port(sink, name, NULL, NULL) != 0)
            return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_MEMORY_ERROR;
    }
    return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_OK;
}

/* Returns false if the stream is damaged. */
static bool read_stream(struct ctf *reader, bt_message_iterator *stream)
{
    bt_message_array_const messages;
    uint64_t count;
    int status = 0;

    /* Progress is a guess, as the library does not tell where it is. */
    while (import_progress(reader->file, reader->done, reader->size) &&
           (status = bt_message_iterator_next(stream, &messages, &count)) == 0) {
        for (uint64_t i = 0; i < count; i++) {
            ctf_events_add(reader->events, messages[i]);
            bt_message_put_ref(messages[i]);
        }
        reader->done += count * 32;
    }
    return status >= 0;
}

static bt_component_class_sink_consume_method_status read_streams(bt_self_component_sink *sink)
{
    struct ctf *reader = bt_self_component_get_data(bt_self_component_sink_as_self_component(sink));

    for (uint64_t i = 0; i < reader->ports; i++) {
        bt_self_component_port_input *port =
            bt_self_component_sink_borrow_input_port_by_index(sink, i);
        bt_message_iterator *stream = NULL;

        if (bt_message_iterator_create_from_sink_component(sink, port, &stream) != 0 ||
            !read_stream(reader, stream)) {
            take_fault(reader);
            import_damaged(reader->file, "stopped inside a stream: %s", reader->fault);
        }
        bt_message_iterator_put_ref(stream);
    }
    return BT_COMPONENT_CLASS_SINK_CONSUME_METHOD_STATUS_END;
}

static int connect_sink(struct ctf *reader, bt_graph *graph, const bt_component_source *source)
{
    bt_component_class_sink *class = bt_component_class_sink_create("import", read_streams);
    const bt_component_sink *sink = NULL;
    int status = -1;

    reader->ports = bt_component_source_get_output_port_count(source);
    if (class && bt_component_class_sink_set_initialize_method(class, start_sink) == 0)
        status = bt_graph_add_sink_component_with_initialize_method_data(
            graph, class, "sink", NULL, reader, BT_LOGGING_LEVEL_NONE, &sink);
    bt_component_class_sink_put_ref(class);
    for (uint64_t i = 0; i < reader->ports && status == 0; i++)
        status = bt_graph_connect_ports(
            graph, bt_component_source_borrow_output_port_by_index_const(source, i),
            bt_component_sink_borrow_input_port_by_index_const(sink, i), NULL);
    return status;
}

/* Reads the directories of one trace.  Returns false if they cannot be opened. */
static bool read_parts(struct ctf *reader, const char *const *paths, size_t count)
{
    bt_value *parameters = bt_value_map_create(), *inputs = NULL;
    bt_graph *graph = bt_graph_create(0);
    const bt_component_source *source;
    int status = parameters && graph
                     ? bt_value_map_insert_empty_array_entry(parameters, "inputs", &inputs)
                     : -1;

    for (size_t i = 0; i < count && status == 0; i++)
        status = bt_value_array_append_string_element(inputs, paths[i]);
    if (status == 0)
        status = bt_graph_add_source_component(graph, reader->source, "source", parameters,
                                               BT_LOGGING_LEVEL_NONE, &source);
    if (status == 0 && (status = connect_sink(reader, graph, source)) == 0)
        status = bt_graph_run(graph);
    if (status < 0)
        take_fault(reader);
    bt_graph_put_ref(graph);
    bt_value_put_ref(parameters);
    return status >= 0;
}

/* Copies all before the last packet.  Each packet starts with the same magic number. */
static bool copy_whole_packets(struct ctf *reader, const char *from, const char *to)
{
    struct import_input input;

    if (input_open(from, import_folder(reader->file), &input) < 0)
        return false;
    size_t size = input.size < sizeof(uint32_t) ? 0 : input.size - sizeof(uint32_t);
    while (size > 0 && memcmp(input.data + size, input.data, sizeof(uint32_t)) != 0)
        size--;
    FILE *copy = size > 0 ? fopen(to, "wxe") : NULL;
    bool is_copied = copy && fwrite(input.data, size, 1, copy) == 1;
    if (copy)
        is_copied &= fclose(copy) == 0;
    import_damaged(reader->file, "stopped at byte %zu of %zu in %s: %s", size, input.size, from,
                   reader->fault);
    input_close(&input);
    return is_copied;
}

static void read_stream_alone(struct ctf *reader, const char *path, const char *folder)
{
    char stream[PATH_MAX + sizeof("/stream")];

    snprintf(stream, sizeof(stream), "%s/stream", folder);
    bool is_read = symlink(path, stream) == 0 && read_parts(reader, &folder, 1);
    unlink(stream);
    if (!is_read && copy_whole_packets(reader, path, stream) && !read_parts(reader, &folder, 1))
        import_damaged(reader->file, "none of %s can be read: %s", path, reader->fault);
    unlink(stream);
}

/* The library refuses a whole trace for one stream that is cut short, so it is shown a directory
 * of links that has one stream at a time. */
static void salvage(struct ctf *reader, const char *given)
{
    char trace[PATH_MAX], folder[PATH_MAX], metadata[2 * PATH_MAX], path[2 * PATH_MAX];
    struct dirent **entries = NULL;

    snprintf(folder, sizeof(folder), "%s/.ctf-XXXXXX", import_folder(reader->file));
    if (!realpath(given, trace) || !mkdtemp(folder)) {
        import_damaged(reader->file, "%s cannot be read: %s", given, reader->fault);
        return;
    }
    snprintf(metadata, sizeof(metadata), "%s/" METADATA, folder);
    snprintf(path, sizeof(path), "%s/" METADATA, trace);
    int count = symlink(path, metadata) == 0 ? scandir(trace, &entries, NULL, alphasort) : 0;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;

        snprintf(path, sizeof(path), "%s/%s", trace, name);
        if (*name != '.' && strcmp(name, METADATA) != 0 && has_file(trace, name))
            read_stream_alone(reader, path, folder);
        free(entries[i]);
    }
    free((void *)entries);
    unlink(metadata);
    rmdir(folder);
}

static void read_group(struct ctf *reader, struct trace *first, const char **paths)
{
    size_t count = 0;

    for (struct trace *each = first; each < reader->traces + reader->count; each++) {
        if (each == first || (first->group && each->group && !strcmp(first->group, each->group))) {
            paths[count++] = each->path;
            each->is_read = true;
        }
    }
    if (!read_parts(reader, paths, count))
        for (size_t i = 0; i < count; i++)
            salvage(reader, paths[i]);
}

static int read_traces(struct ctf *reader, struct why *why)
{
    const char **paths = (const char **)calloc(reader->count + 1, sizeof(*paths));

    if (!paths || !(reader->events = ctf_events_new(reader->file))) {
        free((void *)paths);
        return why_no_memory(why);
    }
    for (size_t i = 0; i < reader->count; i++) {
        reader->traces[i].is_read = false;
        reader->traces[i].group =
            reader->count > 1 ? find_group(reader, reader->traces[i].path) : NULL;
    }
    for (size_t i = 0; i < reader->count; i++)
        if (!reader->traces[i].is_read)
            read_group(reader, &reader->traces[i], paths);
    ctf_events_free(reader->events);
    free((void *)paths);
    if (*reader->fault && import_newest(reader->file) == 0)
        return why_set(why, -EINVAL, "libbabeltrace2 can read none of it: %s", reader->fault);
    if (import_newest(reader->file) > IMPORT_UPTIME_MAX)
        import_set_origin(reader->file, 0);
    return 0;
}

/* Only the system's own plug-in is used, and none that is written in Python is loaded. */
static int read_directory(struct import_file *file, const char *path, struct why *why)
{
    struct ctf reader = { .file = file };
    const bt_plugin *plugin = NULL;

    setenv("LIBBABELTRACE2_DISABLE_PYTHON_PLUGINS", "1", 1);
    bt_logging_set_global_level(BT_LOGGING_LEVEL_NONE);
    if (bt_plugin_find("ctf", BT_FALSE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE, &plugin) != 0 ||
        !(reader.source = bt_plugin_borrow_source_component_class_by_name_const(plugin, "fs"))) {
        bt_plugin_put_ref(plugin);
        return why_set(why, -ENOENT, "libbabeltrace2's plug-in for CTF is not installed");
    }
    find_traces(path, &reader);
    int code = read_traces(&reader, why);
    for (size_t i = 0; i < reader.count; i++) {
        free(reader.traces[i].path);
        free(reader.traces[i].group);
    }
    free(reader.traces);
    bt_plugin_put_ref(plugin);
    return code;
}

static bool recognises(struct bytes bytes)
{
    struct bytes first = bytes;
    uint32_t magic = bytes_u32(&first);

    for (int turn = 0; turn < 2; turn++, magic = __builtin_bswap32(magic))
        if (magic == 0x75d11d57 || magic == 0xc1fc1fc1)
            return true;
    return BYTES_SKIP(&bytes, "/* CTF 1.");
}

static int refuse_part(struct import_file *file, struct bytes bytes, struct why *why)
{
    (void)file, (void)bytes;
    return why_set(why, -EINVAL, "this is part of a CTF trace; name the directory that it is in");
}

const struct reader ctf_reader = { "CTF directories", recognises, refuse_part,
                                   .recognises_directory = recognises_directory,
                                   .read_directory = read_directory };
