#include "source/dynamic/dynamic_probe.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define COMMON_FIELDS                                                                              \
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"                         \
    "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"                         \
    "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"                 \
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n"
/* The common fields, then the probe's address, and for a return probe the caller's too. */
#define ENTRY_HEADER_SIZE 16
#define RETURN_HEADER_SIZE 24

/* *text may be NULL, and is left alone on failure. */
__attribute__((format(printf, 3, 4))) static int append(char **text, struct why *why,
                                                        const char *fmt, ...)
{
    size_t used = *text ? strlen(*text) : 0;
    char *piece;
    va_list args;

    va_start(args, fmt);
    int length = vasprintf(&piece, fmt, args);
    va_end(args);
    if (length < 0)
        return why_no_memory(why);
    char *longer = realloc(*text, used + length + 1);
    if (longer) {
        memcpy(longer + used, piece, length + 1);
        *text = longer;
    }
    free(piece);
    return longer ? 0 : why_no_memory(why);
}

int probe_file_new(int fd, struct probe_file **out, struct why *why)
{
    struct stat status;
    struct probe_file *file = fstat(fd, &status) < 0 ? NULL : malloc(sizeof(*file));

    if (!file) {
        int result = why_set(why, -errno, "cannot keep the file open: %m");
        close(fd);
        return result;
    }
    *file = (struct probe_file){ fd, 1, status.st_dev, status.st_ino };
    *out = file;
    return 0;
}

void probe_file_release(struct probe_file *file)
{
    if (!file || --file->references)
        return;
    close(file->fd);
    free(file);
}

static int set_name(struct dynamic_probe *probe, const struct probe_text *text, const char *scope,
                    const char *name, struct why *why)
{
    const struct probe_file *file = probe->file;
    const char *quote = text->kind->family == PROBE_USER ? probe_quote_for(name) : "";

    int result = append(&probe->name, why, "%s:%.*s%s%s%s%s%s%s", text->kind->name,
                        text->path.end - text->path.at, text->source + text->path.at,
                        file ? ":" : "", scope, *scope ? ":" : "", quote, name, quote);
    if (result < 0)
        return result;
    if (!(probe->function = strdup(name)))
        return why_no_memory(why);
    why_make_printable(probe->name);
    why_make_printable(probe->function);
    result = append(&probe->key, why, "%s %jx:%jx\n", probe->name,
                    (uintmax_t)(file ? file->device : 0), (uintmax_t)(file ? file->inode : 0));
    if (result >= 0)
        probe->facts.sites_at = strlen(probe->key);
    return result;
}

struct dynamic_probe *dynamic_probe_blank(const struct resolution *resolution)
{
    struct dynamic_probe *probe = calloc(1, sizeof(*probe));

    if (!probe)
        return NULL;
    probe->kind = resolution->text->kind;
    probe->file = resolution->file;
    if (probe->file)
        probe->file->references++;
    return probe;
}

int dynamic_probe_new(const struct resolution *resolution, const char *scope, const char *name,
                      struct dynamic_probe **out, struct why *why)
{
    struct dynamic_probe *probe = dynamic_probe_blank(resolution);
    if (!probe)
        return why_no_memory(why);
    int result = set_name(probe, resolution->text, scope, name, why);
    if (result < 0)
        dynamic_probe_free(probe);
    else
        *out = probe;
    return result;
}

struct dynamic_probe *dynamic_probe_hold(struct dynamic_probe *probe)
{
    probe->other_holders++;
    return probe;
}

void dynamic_probe_free(struct dynamic_probe *probe)
{
    if (!probe || probe->other_holders--)
        return;
    probe_file_release(probe->file);
    free(probe->name);
    free(probe->function);
    free(probe->key);
    free(probe->fields);
    free(probe->notes);
    free(probe->names);
    free(probe->jumps);
    free(probe->left_out);
    free(probe);
}

/* As the kernel will lay them out: packed, in order. */
static int describe_fields(struct dynamic_probe *probe, const struct fetch_list *values,
                           struct why *why)
{
    unsigned offset =
        probe->kind->returns && !probe->facts.probes_exits ? RETURN_HEADER_SIZE : ENTRY_HEADER_SIZE;
    int result = append(&probe->fields, why, "%s\n", COMMON_FIELDS);

    for (size_t i = 0; result >= 0 && i < values->count; i++) {
        const struct fetch *value = &values->items[i];
        bool is_string = value->type.form == FETCH_STRING;
        bool is_signed = is_string || value->type.form == FETCH_SIGNED;
        unsigned size = fetch_size(value);
        char type[24] = "__data_loc char[]", length[16] = "";
        if (!is_string)
            snprintf(type, sizeof(type), "%c%d", is_signed ? 's' : 'u', 8 * value->type.size);
        if (!is_string && value->count)
            snprintf(length, sizeof(length), "[%u]", value->count);
        result = append(&probe->fields, why, "\tfield:%s %s%s;\toffset:%u;\tsize:%u;\tsigned:%d;\n",
                        type, value->name, length, offset, size, is_signed);
        offset += size;
    }
    return result;
}

int dynamic_probe_add_line(char **sites, const char *place, const struct fetch_list *values,
                           struct why *why)
{
    char text[FETCH_TEXT_MAX + 1];
    int result = append(sites, why, "%s", place);

    for (size_t i = 0; result >= 0 && i < values->count; i++)
        if ((result = fetch_render(&values->items[i], text, why)) >= 0)
            result = append(sites, why, " %s=%s", values->items[i].name, text);
    return result < 0 ? result : append(sites, why, "\n");
}

int dynamic_probe_add_site(struct dynamic_probe *probe, const char *place,
                           const struct fetch_list *values, struct why *why)
{
    int result = dynamic_probe_add_line(&probe->key, place, values, why);

    return result < 0 || probe->fields ? result : describe_fields(probe, values, why);
}

int dynamic_probe_note(struct dynamic_probe *probe, struct why *why, const char *fmt, ...)
{
    char note[sizeof(why->text)];
    va_list args;

    va_start(args, fmt);
    vsnprintf(note, sizeof(note), fmt, args);
    va_end(args);
    why_make_printable(note);
    return append(&probe->notes, why, "note: %s\n", note);
}

const char *dynamic_probe_name(const struct dynamic_probe *probe)
{
    return probe->name;
}

const char *dynamic_probe_names(const struct dynamic_probe *probe)
{
    return probe->names;
}

const char *dynamic_probe_key(const struct dynamic_probe *probe)
{
    return probe->key;
}

char *dynamic_probe_describe(const struct dynamic_probe *probe)
{
    char *text;

    if (asprintf(&text, "name: %s\nID: 0\nformat:\n%s\nprint fmt: \"\"\n%s", probe->kind->name,
                 probe->fields, probe->notes ? probe->notes : "") < 0)
        return NULL;
    return text;
}
