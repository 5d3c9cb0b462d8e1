#include "pmdas/trace/config.h"

#include "base/array.h"
#include "pmdas/trace/definitions/definition_text.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum { LINE_BYTES = SPEC_TEXT_MAX + 256 };

#define NUMBER(member, is_size)                                                                    \
    {                                                                                              \
#member, offsetof(struct config, member), is_size                                          \
    }

static const struct {
    const char *name;
    size_t offset;
    bool is_size; /* or else a count */
} numbers[] = {
    NUMBER(memory, true),       NUMBER(user_memory, true),   NUMBER(backlog, true),
    NUMBER(all_streams, false), NUMBER(user_streams, false), NUMBER(all_probes, false),
    NUMBER(user_probes, false), NUMBER(all_contexts, false), NUMBER(user_contexts, false),
};

enum { NUMBERS = ARRAY_COUNT(numbers) };

struct reading {
    struct config *config;
    FILE *file;
    int line;
    bool continues, has_equals; /* the line being read, which the library does not pass on */
    struct config_stream *open; /* the one that a line indented more than its own continues */
    size_t indent, open_indent;
    int set_on[NUMBERS]; /* the line of each, or 0 */
    int code;
    struct why *why;
};

/* Unlike fgets(), gives the length, so that a NUL cannot hide the rest of a line. */
static size_t get_line(FILE *file, char *line, size_t size)
{
    size_t length = 0;

    for (int c = 0; c != '\n' && length + 1 < size && (c = getc(file)) != EOF;)
        line[length++] = (char)c;
    line[length] = '\0';
    return length;
}

static int check_line(const char *line, size_t length, size_t size, struct why *why)
{
    const char *carriage = strchr(line, '\r');

    if (strlen(line) < length)
        return why_set(why, -EINVAL, "the file is not UTF-8 text; save it as that");
    if (carriage && carriage[strspn(carriage, "\r\n")])
        return why_set(why, -EINVAL, "lines must end with LF or CRLF, and not with CR alone");
    if (length + 1 == size)
        return why_set(why, -E2BIG, "the line is too long: a spec has at most %d bytes",
                       SPEC_TEXT_MAX);
    return 0;
}

static char *read_line(char *line, int size, void *context)
{
    struct reading *reading = context;
    size_t length = reading->code < 0 ? 0 : get_line(reading->file, line, (size_t)size);

    if (length == 0)
        return NULL;
    reading->line++;
    if ((reading->code = check_line(line, length, (size_t)size, reading->why)) < 0)
        return NULL;
    reading->indent = strspn(line, " \t\f\v");
    if (line[reading->indent] == '[')
        reading->open = NULL;
    reading->continues = reading->open && reading->indent > reading->open_indent;
    reading->has_equals = line[strcspn(line, "=:")] == '=';
    /* The library takes any indented line to continue the one before. */
    if (!reading->continues)
        memmove(line, line + reading->indent, length - reading->indent + 1);
    return line;
}

/* Takes a comment after the size, and a space before its unit. */
static int parse_size(const char *value, uint64_t *size, struct why *why)
{
    char word[64];
    int digits = (int)strspn(value, "0123456789.");
    const char *unit = value + digits + strspn(value + digits, " \t");
    int length = (int)strcspn(unit, "#;");

    while (length && isspace((unsigned char)unit[length - 1]))
        length--;
    snprintf(word, sizeof(word), "%.*s%s%.*s", digits, value,
             isdigit((unsigned char)*unit) ? " " : "", length, unit);
    return spec_parse_size(word, size, why);
}

static int set_size(const char *name, const char *value, uint64_t *size, struct why *why)
{
    int code = parse_size(value, size, why);

    if (code >= 0 && *size < 1024)
        return why_set(why, -EINVAL, "%s must be at least 1KiB", name);
    return code;
}

static int set_count(const char *name, const char *value, uint64_t *count, struct why *why)
{
    size_t digits = strspn(value, "0123456789");
    char after = value[digits + strspn(value + digits, " \t")];

    *count = strtoull(value, NULL, 10);
    if (digits == 0 || digits > 9 || *count == 0 || (after && !strchr("#;", after)))
        return why_set(why, -EINVAL, "%s takes a whole number from 1 to 999999999", name);
    return 0;
}

static int set_snapshots(struct reading *reading, const char *value)
{
    if (*value != '/' || strlen(value) > PATH_MAX / 2)
        return why_set(reading->why, -EINVAL, "snapshots takes a directory's full path, unquoted");
    free(reading->config->snapshots);
    reading->config->snapshots = strdup(value);
    return reading->config->snapshots ? 0 : why_no_memory(reading->why);
}

static int set_option(struct reading *reading, const char *name, const char *value)
{
    if (strcasecmp(name, "snapshots") == 0)
        return set_snapshots(reading, value);
    for (size_t i = 0; i < NUMBERS; i++) {
        uint64_t *number = (uint64_t *)((char *)reading->config + numbers[i].offset);

        if (strcasecmp(name, numbers[i].name) != 0)
            continue;
        if (reading->set_on[i])
            return why_set(reading->why, -EINVAL, "%s is set on line %d too", name,
                           reading->set_on[i]);
        reading->set_on[i] = reading->line;
        return (numbers[i].is_size ? set_size : set_count)(name, value, number, reading->why);
    }
    return why_set(reading->why, -EINVAL,
                   "[agent] has memory, user_memory, backlog, snapshots, and all_ and user_ limits "
                   "on contexts, streams and probes, but no \"%.64s\"",
                   name);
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
    reading->open = stream;
    reading->open_indent = reading->indent;
    stream->line = reading->line;
    if (!(stream->name = strdup(name)) || !(stream->spec = strdup(value)))
        return why_no_memory(reading->why);
    return 0;
}

static int continue_stream(struct reading *reading, const char *value)
{
    char *old = reading->open->spec;
    char *joined;

    if (strlen(old) > SPEC_TEXT_MAX)
        return why_set(reading->why, -E2BIG, "a spec has at most %d bytes", SPEC_TEXT_MAX);
    if (asprintf(&joined, "%s%s%s", old, *old ? "\n" : "", value) < 0)
        return why_no_memory(reading->why);
    free(old);
    reading->open->spec = joined;
    return 0;
}

static bool is_section(const char *section, const char *name)
{
    section += strspn(section, " \t");
    if (strncasecmp(section, name, strlen(name)) != 0)
        return false;
    section += strlen(name);
    return section[strspn(section, " \t")] == '\0';
}

static int take(struct reading *reading, const char *section, const char *name, const char *value)
{
    if (reading->continues)
        return continue_stream(reading, value);
    if (!reading->has_equals || !*name)
        return why_set(reading->why, -EINVAL,
                       "expected NAME = VALUE; indent a line that continues a spec");
    if (is_section(section, "streams"))
        return add_stream(reading, name, value);
    if (is_section(section, "agent"))
        return set_option(reading, name, value);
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

    *config = (struct config){
        .memory = 1ULL << 30,
        .user_memory = 768ULL << 20,
        .backlog = 64ULL << 10,
        .all_contexts = 4096,
        .user_contexts = 2048,
        .all_streams = 8192,
        .user_streams = 4096,
        .all_probes = 200000,
        .user_probes = 100000,
    };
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
