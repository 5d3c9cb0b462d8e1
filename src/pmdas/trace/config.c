#include "pmdas/trace/config.h"

#include "pmdas/trace/definition_text.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum { LINE_BYTES = SPEC_TEXT_MAX + 256 };

struct reading {
    struct config *config;
    FILE *file;
    int line;
    bool indented, has_equals; /* the line being read, which the library does not pass on */
    struct config_stream *last;
    int code;
    struct why *why;
};

static char *read_line(char *line, int size, void *context)
{
    struct reading *reading = context;

    if (reading->code < 0 || !fgets(line, size, reading->file))
        return NULL;
    reading->line++;
    if (!strchr(line, '\n') && !feof(reading->file)) {
        reading->code =
            why_set(reading->why, -E2BIG, "the line is too long, or the file is not UTF-8 text");
        return NULL;
    }
    reading->indented = isspace((unsigned char)line[0]);
    reading->has_equals = line[strcspn(line, "=:")] == '=';
    return line;
}

static int set_size(struct reading *reading, const char *name, const char *value)
{
    uint64_t *size = strcasecmp(name, "memory") == 0    ? &reading->config->memory
                     : strcasecmp(name, "backlog") == 0 ? &reading->config->backlog
                                                        : NULL;
    char word[64];
    size_t length = 0;

    if (!size)
        return why_set(reading->why, -EINVAL,
                       "[agent] has memory, backlog and snapshots, and no \"%.64s\"", name);
    for (; *value && !strchr("#;", *value) && length + 1 < sizeof(word); value++)
        if (!isspace((unsigned char)*value))
            word[length++] = *value;
    word[length] = '\0';
    int code = spec_parse_size(word, size, reading->why);
    if (code >= 0 && *size < 1024)
        return why_set(reading->why, -EINVAL, "%s must be at least 1KiB", name);
    return code;
}

static int set_snapshots(struct reading *reading, const char *value)
{
    if (*value != '/' || strlen(value) > PATH_MAX / 2)
        return why_set(reading->why, -EINVAL, "snapshots takes a directory's full path, unquoted");
    free(reading->config->snapshots);
    reading->config->snapshots = strdup(value);
    return reading->config->snapshots ? 0 : why_no_memory(reading->why);
}

static int add_stream(struct reading *reading, const char *name, const char *value)
{
    struct config_stream *stream;

    LL_FOREACH (reading->config->streams, stream)
        if (strcmp(stream->name, name) == 0)
            return why_set(reading->why, -EINVAL, "%s is defined on line %d too", name,
                           stream->line);
    if (!(stream = calloc(1, sizeof(*stream))))
        return why_no_memory(reading->why);
    LL_APPEND(reading->config->streams, stream);
    reading->last = stream;
    stream->line = reading->line;
    if (!(stream->name = strdup(name)) || !(stream->spec = strdup(value)))
        return why_no_memory(reading->why);
    return 0;
}

static int continue_stream(struct reading *reading, const char *value)
{
    char *old = reading->last->spec;
    char *joined;

    if (strlen(old) > SPEC_TEXT_MAX)
        return why_set(reading->why, -E2BIG, "a spec has at most %d bytes", SPEC_TEXT_MAX);
    if (asprintf(&joined, "%s%s%s", old, *old ? "\n" : "", value) < 0)
        return why_no_memory(reading->why);
    free(old);
    reading->last->spec = joined;
    return 0;
}

static int take(struct reading *reading, const char *section, const char *name, const char *value)
{
    bool streams = strcasecmp(section, "streams") == 0;

    if (streams && reading->indented && reading->last && strcmp(reading->last->name, name) == 0)
        return continue_stream(reading, value);
    if (!reading->has_equals)
        return why_set(reading->why, -EINVAL,
                       "expected NAME = VALUE; indent a line that continues a spec");
    if (streams)
        return add_stream(reading, name, value);
    if (strcasecmp(section, "agent") == 0 && strchr(value, '='))
        return why_set(reading->why, -EINVAL, "give each setting a line, and do not indent it");
    if (strcasecmp(section, "agent") == 0)
        return strcasecmp(name, "snapshots") == 0 ? set_snapshots(reading, value)
                                                  : set_size(reading, name, value);
    return why_set(reading->why, -EINVAL, "\"%.64s\" must come under [agent] or [streams]", name);
}

static int take_entry(void *context, const char *section, const char *name, const char *value)
{
    struct reading *reading = context;

    reading->code = take(reading, section, name, value);
    return reading->code >= 0;
}

static void parse(struct reading *reading)
{
    const struct config_stream *stream;
    struct definition_traits traits;

    ini_allow_inline_comments = false; /* ';' separates clauses */
    ini_max_line = LINE_BYTES;
    ini_stop_on_first_error = true;
    if (ini_parse_stream(read_line, reading, take_entry, reading) != 0 && reading->code >= 0)
        reading->code = why_set(reading->why, -EINVAL,
                                "expected [SECTION], NAME = VALUE or a comment that starts with #");
    if (ferror(reading->file))
        reading->code = why_set(reading->why, -EIO, "%s", strerror(errno));
    for (stream = reading->config->streams; stream && reading->code >= 0; stream = stream->next) {
        reading->line = stream->line;
        reading->code = definition_text_check(stream->name, stream->spec, &traits, reading->why);
    }
}

int config_read(const char *path, bool optional, struct config *config, struct why *why)
{
    struct reading reading = { .config = config, .file = fopen(path, "re"), .why = why };

    *config = (struct config){ .memory = 1ULL << 30, .backlog = 64ULL << 10 };
    if (!reading.file && optional && errno == ENOENT)
        return 0;
    if (!reading.file)
        return why_set(why, -errno, "cannot read %s: %s", path, strerror(errno));
    parse(&reading);
    fclose(reading.file);
    if (reading.code < 0)
        return why_set(why, reading.code, "%s:%d: %s", path, reading.line, why->text);
    return 0;
}

void config_clear(struct config *config)
{
    free(config->snapshots);
    config->snapshots = NULL;
    for (struct config_stream *stream; (stream = config->streams);) {
        config->streams = stream->next;
        free(stream->name);
        free(stream->spec);
        free(stream);
    }
}
