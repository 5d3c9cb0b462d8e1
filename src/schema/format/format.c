/* format.c - has libtraceevent read a format file's fields, then names them. */
#include "schema/format/format.h"

#include "base/array.h"
#include "schema/format/format_lines.h"
#include "schema/format/format_print.h"
#include "schema/format/format_probe.h"
#include "schema/format/format_type.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event-parse.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT_SIZE_MAX ((size_t)256 * 1024)
#define FORMAT_EVENT_MAX (1 << 24)
#define PRINT_LABEL "print fmt:"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* libtraceevent's tokenizer keeps its place in globals. */
static pthread_mutex_t tokenizer_lock = PTHREAD_MUTEX_INITIALIZER;

void format_free(struct format *format)
{
    if (!format)
        return;
    for (size_t i = 0; i < format->count; i++) {
        free((char *)format->fields[i].name);
        free((char *)format->fields[i].source_name);
        free((char *)format->fields[i].declared);
    }
    free(format->fields);
    free(format->hints);
    free(format->name);
    free((char *)format->print);
    free(format);
}

/* A copy as a string, without a byte order mark or carriage returns. */
static char *clean_copy(const char *text, size_t length)
{
    size_t mark = strlen(BYTE_ORDER_MARK), kept = 0;
    char *copy = malloc(length + 1);

    if (!copy)
        return NULL;
    if (length < mark || memcmp(text, BYTE_ORDER_MARK, mark) != 0)
        mark = 0;
    for (size_t i = mark; i < length; i++)
        if (text[i] != '\r')
            copy[kept++] = text[i];
    copy[kept] = '\0';
    return copy;
}

/* Ends text before its print fmt, and returns a copy of that. */
static char *cut_print(char *text)
{
    char *label = strstr(text, "\n" PRINT_LABEL);

    if (!label)
        return strdup("");
    const char *print = label + strlen("\n" PRINT_LABEL);
    print += strspn(print, " ");
    size_t length = strlen(print);
    while (length > 0 && print[length - 1] == '\n')
        length--;
    *label = '\0';
    return strndup(print, length);
}

static bool is_hidden(const char *name)
{
    return strcmp(name, "__syscall_nr") == 0 ||
           strncmp(name, "__probe_", strlen("__probe_")) == 0 ||
           strncmp(name, "common_", strlen("common_")) == 0;
}

static int add_field(struct format *format, const struct tep_format_field *source, struct why *why)
{
    struct pmev_field *field = &format->fields[format->count];

    if (source->offset < 0 || source->size < 0 || source->size > FORMAT_EVENT_MAX - source->offset)
        return why_set(why, -EINVAL, "field %s of %s has an impossible offset or size",
                       source->name, format->name);
    format->count++;
    *field = (struct pmev_field){ .name = strdup(source->name),
                                  .source_name = strdup(source->name),
                                  .declared = strdup(source->type),
                                  .offset = (uint32_t)source->offset,
                                  .size = (uint32_t)source->size,
                                  .source_signed = source->flags & TEP_FIELD_IS_SIGNED,
                                  .hidden = is_hidden(source->name) };
    return field->name && field->source_name && field->declared ? 0 : why_no_memory(why);
}

static int copy_event(struct format *format, const struct tep_event *event, size_t declared,
                      struct why *why)
{
    format->id = event->id;
    format->name = strdup(event->name);
    format->fields = calloc(declared + 1, sizeof(*format->fields));
    format->hints = calloc(declared + 1, sizeof(*format->hints));
    if (!format->name || !format->fields || !format->hints)
        return why_no_memory(why);
    for (const struct tep_format_field *field = event->format.common_fields;
         field && format->count < declared; field = field->next) {
        int status = add_field(format, field, why);
        if (status < 0)
            return status;
    }
    if (format->count < declared) /* the library can stop early and say nothing */
        return why_set(why, -EINVAL, "cannot parse field %zu of %s", format->count + 1,
                       format->name);
    return 0;
}

static int ask_library(struct format *format, const char *text, size_t declared, struct why *why)
{
    struct tep_handle *library = tep_alloc();
    struct tep_event *event = NULL;

    if (!library)
        return why_no_memory(why);
    pthread_mutex_lock(&tokenizer_lock);
    tep_set_loglevel(TEP_LOG_NONE);
    tep_parse_format(library, &event, text, strlen(text), "");
    pthread_mutex_unlock(&tokenizer_lock);
    int status = event ? copy_event(format, event, declared, why)
                       : why_set(why, -EINVAL, "libtraceevent cannot parse the format's fields");
    tep_free(library);
    return status;
}

static int read_fields(struct format *format, char *text, struct why *why)
{
    char *prepared;
    int declared = format_lines_prepare(text, &prepared, why);

    if (declared < 0)
        return declared;
    int status = ask_library(format, prepared, (size_t)declared, why);
    free(prepared);
    return status;
}

/* Takes name, which is NULL if there was no memory for it. */
static int rename_field(struct pmev_field *field, char *name)
{
    if (!name)
        return -ENOMEM;
    free((char *)field->name);
    field->name = name;
    return 0;
}

static char *suffixed(const char *name, const char *suffix)
{
    char *joined;

    return asprintf(&joined, "%s_%s", name, suffix) < 0 ? NULL : joined;
}

/* Whether value is __NAME_val, the kernel's copy of what the pointer NAME points to. */
static bool is_pointee(const struct pmev_field *value, const struct pmev_field *pointer)
{
    const char *name = value->source_name;
    size_t length = strlen(pointer->source_name);

    return value->kind != PMEV_INTEGER && pointer->kind == PMEV_INTEGER &&
           strncmp(name, "__", 2) == 0 && strncmp(name + 2, pointer->source_name, length) == 0 &&
           strcmp(name + 2 + length, "_val") == 0;
}

static int name_pointees(struct format *format)
{
    struct pmev_field *end = format->fields + format->count;

    for (struct pmev_field *value = format->fields; value < end; value++)
        for (struct pmev_field *pointer = format->fields; pointer < end; pointer++)
            if (is_pointee(value, pointer) &&
                (rename_field(value, strdup(pointer->source_name)) < 0 ||
                 rename_field(pointer, suffixed(pointer->source_name, "ptr")) < 0))
                return -ENOMEM;
    return 0;
}

static bool name_is_among(const char *name, const struct pmev_field *fields, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(fields[i].name, name) == 0)
            return true;
    return false;
}

/* NAME_2, or the next such name that no field has. */
static char *unused_name(const struct format *format, const char *name)
{
    for (int number = 2;; number++) {
        char *candidate;

        if (asprintf(&candidate, "%s_%d", name, number) < 0)
            return NULL;
        if (!name_is_among(candidate, format->fields, format->count))
            return candidate;
        free(candidate);
    }
}

static int name_duplicates(struct format *format)
{
    for (size_t i = 0; i < format->count; i++) {
        struct pmev_field *field = &format->fields[i];

        if (name_is_among(field->name, format->fields, i) &&
            rename_field(field, unused_name(format, field->name)) < 0)
            return -ENOMEM;
    }
    return 0;
}

static size_t render_either_address(void *context, const struct pmev_event *event,
                                    const void *bytes, size_t length, char *text, size_t size)
{
    struct in6_addr address;

    (void)context, (void)event, (void)length;
    memcpy(&address, bytes, sizeof(address));
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&address);
    return inet_ntop(is_ipv4 ? AF_INET : AF_INET6,
                     is_ipv4 ? (void *)&address.s6_addr32[3] : &address, text, (socklen_t)size)
               ? strlen(text)
               : 0;
}

/* Beside NAME_v6, which the kernel fills for both families, NAME would be 0.0.0.0 over IPv6. */
static void join_address_families(struct format *format)
{
    struct pmev_field *end = format->fields + format->count;

    for (struct pmev_field *old = format->fields; old < end; old++) {
        for (struct pmev_field *both = format->fields; both < end && old->kind == PMEV_IPV4;
             both++) {
            size_t length = strlen(old->name);

            if (both->kind != PMEV_IPV6 || both->place != PMEV_INLINE ||
                old->place != PMEV_INLINE || strncmp(both->name, old->name, length) != 0 ||
                strcmp(both->name + length, "_v6") != 0)
                continue;
            old->kind = PMEV_CUSTOM;
            old->render = render_either_address;
            old->offset = both->offset;
            old->size = both->size;
        }
    }
}

static int build(struct format *format, char *text, struct why *why)
{
    format->print = cut_print(text);
    if (!format->print)
        return why_no_memory(why);
    int status = read_fields(format, text, why);
    if (status < 0)
        return status;
    format_type_classify(format);
    format_print_refine(format);
    join_address_families(format);
    if (format_probe_refine(format) < 0 || name_pointees(format) < 0 || name_duplicates(format) < 0)
        return why_no_memory(why);
    return 0;
}

int format_parse(const char *text, size_t length, struct format **out, struct why *why)
{
    if (length > FORMAT_SIZE_MAX)
        return why_set(why, -E2BIG, "the format has %zu bytes; the limit is %zu", length,
                       FORMAT_SIZE_MAX);

    char *copy = clean_copy(text, length);
    struct format *format = calloc(1, sizeof(*format));
    int status = copy && format ? build(format, copy, why) : why_no_memory(why);

    free(copy);
    if (status < 0)
        format_free(format);
    else
        *out = format;
    return status;
}
