#include "schema/syscalls/probes.h"

#include "base/output.h"
#include "schema/syscalls/shapes.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define FIELDS_MAX (SYSCALL_ARGS + SYSCALL_CAPTURES_MAX + 7)
#define HEAD(member)                                                                               \
    .offset = offsetof(struct syscall_head, member),                                               \
    .size = sizeof(((struct syscall_head *)0)->member)

static const char *const raw_names[SYSCALL_SIDES] = { "raw_syscalls:sys_enter",
                                                      "raw_syscalls:sys_exit" };
static const char *const prefixes[SYSCALL_SIDES] = { "syscalls:sys_enter_", "syscalls:sys_exit_" };

bool syscall_probe_find(const char *name, struct syscall_probe *probe)
{
    for (enum syscall_side side = 0; side < SYSCALL_SIDES; side++) {
        size_t length = strlen(prefixes[side]);

        *probe = (struct syscall_probe){ .side = side };
        if (strcmp(name, raw_names[side]) == 0)
            return true;
        if (strncmp(name, prefixes[side], length) == 0)
            return (probe->call = syscall_by_probe(name + length)) != NULL;
    }
    return false;
}

static bool is_here(const struct syscall *call)
{
    enum syscall_abi native = syscall_native_abi();
    struct syscall_binding binding;

    return syscall_bind(native, call, &binding) ||
           syscall_bind(syscall_compat_abi(native), call, &binding) || call == syscall_unknown();
}

bool syscall_probe_next(size_t *cursor, struct syscall_probe *probe)
{
    while (*cursor / SYSCALL_SIDES <= syscall_count()) {
        *probe = (struct syscall_probe){ syscall_at(*cursor / SYSCALL_SIDES),
                                         (enum syscall_side)(*cursor % SYSCALL_SIDES) };
        ++*cursor;
        if (!probe->call || is_here(probe->call))
            return true;
    }
    return false;
}

void syscall_probe_name(struct syscall_probe probe, char name[SYSCALL_PROBE_SIZE])
{
    if (probe.call)
        stpcpy(stpcpy(name, prefixes[probe.side]), probe.call->probe);
    else
        stpcpy(name, raw_names[probe.side]);
}

static size_t render_capture(void *context, const struct pmev_event *event, const void *bytes,
                             size_t length, char *text, size_t size)
{
    const struct syscall_capture *capture = context;
    struct syscall_captured head;
    uint64_t pointer = 0;

    (void)event;
    if (length < sizeof(head) || size < PMEV_TEXT_MAX)
        return 0;
    memcpy(&head, bytes, sizeof(head));
    length -= sizeof(head);
    struct taken taken = { .shape = capture->shape,
                           .bytes = (const char *)bytes + sizeof(head),
                           .size = length < capture->limit ? length : capture->limit,
                           .abi = head.abi < SYSCALL_ABIS ? head.abi : 0,
                           .cut = head.state == SYSCALL_CUT || length > capture->limit,
                           .is_array = capture->count != SYSCALL_NONE };
    if (head.state != SYSCALL_UNREADABLE)
        return (size_t)(capture->shape->write(text, &taken) - text);
    if (length >= sizeof(pointer))
        memcpy(&pointer, taken.bytes, sizeof(pointer));
    return (size_t)((pointer ? put_hex(text, pointer) : PUT_LITERAL(text, "NULL")) - text);
}

/* The call is the context, or else the bytes are a struct syscall_head's call. */
static size_t render_name(void *context, const struct pmev_event *event, const void *bytes,
                          size_t length, char *text, size_t size)
{
    const struct syscall *call = context;
    uint16_t index = call ? call->index : 0;

    (void)event;
    if (size < SYSCALL_NAME_SIZE)
        return 0;
    if (length == sizeof(index))
        memcpy(&index, bytes, sizeof(index));
    syscall_name(index, text);
    return strlen(text);
}

const struct syscall_capture *syscall_field_capture(const struct pmev_field *field)
{
    return field->render == render_capture ? field->render_context : NULL;
}

void syscall_show_as_argv(struct pmev_field *field)
{
    const struct syscall_capture *capture = syscall_by_name("execve")->captures[SYSCALL_ENTER];

    while (strcmp(capture->field, "argv") != 0)
        capture++;
    field->kind = PMEV_CUSTOM;
    field->render = render_capture;
    field->render_context = (void *)capture;
}

bool syscall_field_is_private(const struct pmev_field *field)
{
    const struct syscall_capture *capture = syscall_field_capture(field);

    return capture && capture->secrecy != SYSCALL_PLAIN;
}

bool syscall_field_is_name(const struct pmev_field *field)
{
    return field->render == render_name;
}

static struct pmev_field name_field(const struct syscall *call)
{
    return (struct pmev_field){ .name = "syscall",
                                .source_name = "syscall",
                                .declared = "char[]",
                                .kind = PMEV_CUSTOM,
                                .hidden = true,
                                .render = render_name,
                                .render_context = (void *)call };
}

size_t syscall_add_name_field(const char *probe, struct pmev_field *fields, size_t count)
{
    struct syscall_probe found;

    if (!syscall_probe_find(probe, &found) || !found.call || found.call == syscall_unknown())
        return count;
    fields[count] = name_field(found.call);
    return count + 1;
}

static struct pmev_field integer_field(const char *name, size_t offset, const char *declared)
{
    return (struct pmev_field){ .name = name,
                                .declared = declared,
                                .offset = (uint32_t)offset,
                                .size = sizeof(uint64_t),
                                .width = sizeof(uint64_t),
                                .is_signed = strcmp(declared, "long") == 0 };
}

/* As in tracefs, only an int is narrower than a register. */
static struct pmev_field argument_field(const struct syscall_arg *arg, size_t index)
{
    size_t offset = sizeof(struct syscall_head) + index * sizeof(uint64_t);
    bool is_narrow = arg->width < sizeof(uint64_t);

    if (arg->is_address)
        return integer_field(arg->field, offset, "void *");
    if (!arg->is_signed)
        return integer_field(arg->field, offset, is_narrow ? "unsigned int" : "unsigned long");
    struct pmev_field field = integer_field(arg->field, offset, is_narrow ? "int" : "long");
    field.width = arg->width;
    field.is_signed = true;
    return field;
}

static struct pmev_field capture_field(struct syscall_probe probe, size_t index)
{
    const struct syscall_capture *capture = &probe.call->captures[probe.side][index];

    return (struct pmev_field){ .name = capture->field,
                                .declared = "char[]",
                                .offset = (uint32_t)(syscall_locations_at(probe.call, probe.side) +
                                                     index * sizeof(uint32_t)),
                                .size = sizeof(uint32_t),
                                .place = PMEV_DATA_LOC,
                                .kind = PMEV_CUSTOM,
                                .hidden = capture->secrecy == SYSCALL_SECRET,
                                .render = render_capture,
                                .render_context = (void *)capture };
}

static struct pmev_field *add_head(struct pmev_field *to, const struct syscall *call)
{
    static const struct pmev_field head[] = {
        { "common_type", .declared = "unsigned short", HEAD(common_type) },
        { "common_flags", .declared = "unsigned char", HEAD(common_flags) },
        { "common_preempt_count", .declared = "unsigned char", HEAD(common_preempt_count) },
        { "common_pid", .declared = "int", HEAD(common_pid), .is_signed = true },
        { "__syscall_nr", .declared = "int", HEAD(nr), .is_signed = true },
    };
    const struct pmev_field *end = head + sizeof(head) / sizeof(head[0]) - !call;

    for (const struct pmev_field *field = head; field < end; field++, to++) {
        *to = *field;
        to->width = (uint8_t)to->size;
        to->hidden = true;
    }
    return to;
}

/* Where the probe does not say which call it was, the name is in every record. */
static struct pmev_field visible_name_field(void)
{
    struct pmev_field field = name_field(NULL);

    field.offset = offsetof(struct syscall_head, call);
    field.size = sizeof(uint16_t);
    field.hidden = false;
    return field;
}

static struct pmev_field *add_raw(struct pmev_field *to, enum syscall_side side)
{
    *to++ = integer_field("id", offsetof(struct syscall_raw_enter, id), "long");
    if (side == SYSCALL_EXIT) {
        *to++ = integer_field("ret", offsetof(struct syscall_raw_exit, ret), "long");
    } else {
        *to = integer_field("args", offsetof(struct syscall_raw_enter, args), "unsigned long[6]");
        to->size *= SYSCALL_ARGS;
        to++->kind = PMEV_ARRAY;
    }
    *to++ = visible_name_field();
    return to;
}

/* The arguments, and then what was taken of them. */
static struct pmev_field *add_call(struct pmev_field *to, struct syscall_probe probe)
{
    const struct syscall *call = probe.call;

    if (probe.side == SYSCALL_EXIT)
        *to++ = integer_field("ret", sizeof(struct syscall_head), "long");
    for (size_t i = 0; probe.side == SYSCALL_ENTER && i < call->nargs; i++)
        *to++ = argument_field(&call->args[i], i);
    for (size_t i = 0; i < call->ncaptures[probe.side]; i++)
        *to++ = capture_field(probe, i);
    *to++ = call == syscall_unknown() ? visible_name_field() : name_field(call);
    return to;
}

static size_t list_fields(struct syscall_probe probe, struct pmev_field fields[FIELDS_MAX])
{
    struct pmev_field *to = add_head(fields, probe.call);

    return (size_t)((probe.call ? add_call(to, probe) : add_raw(to, probe.side)) - fields);
}

static char *print_format(void)
{
    char *text;

    return asprintf(&text, SYSCALL_FORMAT_MARK "%s\"", syscall_abi_name(syscall_native_abi())) < 0
               ? NULL
               : text;
}

int syscall_probe_format(struct syscall_probe probe, struct format **out, struct why *why)
{
    char name[SYSCALL_PROBE_SIZE];
    struct pmev_field fields[FIELDS_MAX];
    size_t count = list_fields(probe, fields);
    struct format *format = calloc(1, sizeof(*format));

    syscall_probe_name(probe, name);
    bool ready = format && (format->name = strdup(strchr(name, ':') + 1)) &&
                 (format->print = print_format()) &&
                 (format->fields = calloc(count + 1, sizeof(*format->fields))) &&
                 (format->hints = calloc(count + 1, sizeof(*format->hints)));
    for (size_t i = 0; ready && i < count; i++) {
        struct pmev_field *field = &format->fields[format->count++];

        *field = fields[i];
        field->name = strdup(fields[i].name);
        field->source_name = strdup(fields[i].name);
        field->declared = strdup(fields[i].declared);
        field->source_signed = field->is_signed;
        ready = field->name && field->source_name && field->declared;
    }
    if (!ready) {
        format_free(format);
        return why_no_memory(why);
    }
    *out = format;
    return 0;
}

static void describe(struct output *text, const struct pmev_field *field)
{
    int type_length = (int)strcspn(field->declared, "[");

    if (field->kind == PMEV_CUSTOM)
        output_print(text, "\tfield:__data_loc char[] %s;", field->name);
    else
        output_print(text, "\tfield:%.*s %s%s;", type_length, field->declared, field->name,
                     field->declared + type_length);
    output_print(text, "\toffset:%u;\tsize:%u;\tsigned:%d;\n", field->offset,
                 field->kind == PMEV_CUSTOM ? (unsigned)sizeof(uint32_t) : field->size,
                 field->is_signed);
}

char *syscall_probe_format_text(struct syscall_probe probe)
{
    char name[SYSCALL_PROBE_SIZE];
    struct pmev_field fields[FIELDS_MAX];
    size_t count = list_fields(probe, fields);
    struct output text = { 0 };

    syscall_probe_name(probe, name);
    output_print(&text, "name: %s\nID: 0\nformat:\n", strchr(name, ':') + 1);
    for (size_t i = 0; i < count; i++) {
        if (fields[i].size > 0)
            describe(&text, &fields[i]);
        if (strcmp(fields[i].name, "common_pid") == 0)
            output_print(&text, "\n");
    }
    output_print(&text, "\nprint fmt: " SYSCALL_FORMAT_MARK "%s\"\n",
                 syscall_abi_name(syscall_native_abi()));
    return text.text;
}

enum syscall_abi syscall_format_abi(const struct format *format)
{
    char name[SYSCALL_NAME_SIZE];

    if (!format || sscanf(format->print, SYSCALL_FORMAT_MARK "%31[a-z0-9_]", name) != 1)
        return SYSCALL_ABIS;
    return syscall_abi_by_name(name);
}
