#include "schema/format/format_probe.h"

#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static bool starts(const struct pmev_field *field, const char *prefix)
{
    return text_starts_with(field->source_name, prefix);
}

/* The bytes are the text's length, and then its start. */
static size_t render_counted(void *context, const struct pmev_event *event, const void *bytes,
                             size_t length, char *text, size_t size)
{
    const char *start = (const char *)bytes + sizeof(uint64_t);
    uint64_t whole;

    (void)context, (void)event;
    if (length < sizeof(whole) || size < length + strlen(FORMAT_PROBE_CUT))
        return 0;
    memcpy(&whole, bytes, sizeof(whole));
    size_t kept = strnlen(start, MIN(whole, length - sizeof(whole)));
    char *end = mempcpy(text, start, kept);
    if (kept < whole)
        end = mempcpy(end, FORMAT_PROBE_CUT, strlen(FORMAT_PROBE_CUT));
    return (size_t)(end - text);
}

static int replace(const char **text, const char *by)
{
    char *copy = strdup(by);

    if (!copy)
        return -ENOMEM;
    free((char *)*text);
    *text = copy;
    return 0;
}

static int join_length(const struct pmev_field *length, struct pmev_field *text)
{
    if (length->size != sizeof(uint64_t) || text->kind != PMEV_ARRAY ||
        text->place != PMEV_INLINE || text->offset != length->offset + length->size)
        return 0;
    text->offset = length->offset;
    text->size += length->size;
    text->kind = PMEV_CUSTOM;
    text->render = render_counted;
    return replace(&text->declared, "string");
}

/* A string with a head stops being one of char, which keeps its predicates from the kernel.  That
 * would test what it has cut, and not what we make of it. */
int format_probe_refine(struct format *format)
{
    int status = 0;

    for (size_t i = 0; status == 0 && i < format->count; i++) {
        struct pmev_field *field = &format->fields[i];

        if (starts(field, FORMAT_PROBE_ALIAS) && field->source_name[strlen(FORMAT_PROBE_ALIAS)])
            status = replace(&field->name, field->source_name + strlen(FORMAT_PROBE_ALIAS));
        else if (starts(field, FORMAT_PROBE_LENGTH) && i + 1 < format->count)
            status = join_length(field, field + 1);
        else if (starts(field, FORMAT_PROBE_HEAD) && i + 1 < format->count)
            status = replace(&field[1].declared, "string");
    }
    return status;
}
