#include "pmktrace/calls/notation.h"

#include "base/clock.h"
#include "base/escape.h"
#include "pmktrace/calls/habits.h"
#include "schema/arrays.h"
#include "schema/record.h"
#include "schema/syscalls/shapes.h"
#include "schema/value_names.h"

#define FIXED_ROOM ((SYSCALL_ARGS + 2) * (VALUE_TEXT_MAX + PUT_NUMBER_MAX))

/* What a record has of one argument, or of its result. */
struct pointee {
    const struct syscall_capture *capture;
    const struct pmev_param *text;
};

int notation_slot(const struct syscall *call, const char *field)
{
    const char *end_field =
        strncmp(field, "end_", strlen("end_")) == 0 ? field + strlen("end_") : "";

    for (int i = 0; i < call->ncaptures[SYSCALL_ENTER]; i++)
        if (strcmp(call->captures[SYSCALL_ENTER][i].field, field) == 0)
            return SLOT_ENTER + i;
    for (int i = 0; i < call->ncaptures[SYSCALL_EXIT]; i++)
        if (strcmp(call->captures[SYSCALL_EXIT][i].field, *end_field ? end_field : field) == 0)
            return SLOT_EXIT + i;
    for (int i = 0; i < call->nargs; i++)
        if (strcmp(call->args[i].field, field) == 0)
            return i;
    if (strcmp(field, "syscall") == 0 || strcmp(end_field, "syscall") == 0)
        return SLOT_NAME;
    return strcmp(field, "ret") == 0 ? SLOT_RESULT : SLOT_NONE;
}

static const struct syscall_capture *capture_in(const struct call_record *record, int slot)
{
    const struct syscall *call = record->probe.call;

    return slot < SLOT_EXIT ? &call->captures[SYSCALL_ENTER][slot - SLOT_ENTER]
                            : &call->captures[SYSCALL_EXIT][slot - SLOT_EXIT];
}

void notation_start(struct call_record *record, struct syscall_probe probe, enum syscall_abi abi)
{
    memset(record, 0, offsetof(struct call_record, slots));
    record->probe = probe;
    record->abi = abi;
}

void notation_take(struct call_record *record, int slot, const struct pmev_param *param)
{
    bool is_capture = slot >= SLOT_ENTER && slot < SLOT_RESULT;
    bool is_number = param->type >= PM_TYPE_32 && param->type <= PM_TYPE_U64;

    /* Where the kernel gave no text, the pointer has the name. */
    if (is_capture && is_number && capture_in(record, slot)->shape->takes_name)
        slot = capture_in(record, slot)->arg;
    else if (is_capture || slot == SLOT_NAME ? param->type != PM_TYPE_STRING : !is_number)
        return;
    record->slots[slot] = *param;
    record->present |= 1U << slot;
    record->text_size += is_number ? 0 : param->size;
}

uint64_t notation_number(const struct call_record *record, int slot)
{
    return notation_has(record, slot) ? arrays_integer(&record->slots[slot]) : 0;
}

/* Finds the first capture of an argument on one side, from the one numbered skipped. */
static struct pointee find_pointee(const struct call_record *record, enum syscall_side side,
                                   int arg, int skipped)
{
    const struct syscall *call = record->probe.call;
    int first = side == SYSCALL_ENTER ? SLOT_ENTER : SLOT_EXIT;

    for (int i = 0; i < call->ncaptures[side]; i++)
        if (call->captures[side][i].arg == arg && skipped-- == 0)
            return (struct pointee){ &call->captures[side][i], notation_has(record, first + i)
                                                                   ? &record->slots[first + i]
                                                                   : NULL };
    return (struct pointee){ 0 };
}

static bool has_text(struct pointee pointee)
{
    return pointee.text && pointee.text->size > 0;
}

/* For text that has escapes of its own already.  The characters in kept stay as they are. */
static char *put_keeping(char *to, const char *text, size_t size, const char kept[2])
{
    size_t start = 0;

    for (size_t i = 0; i < size; i++) {
        if (text[i] == kept[0] || text[i] == kept[1]) {
            to = escape_line(to, text + start, i - start);
            *to++ = text[i];
            start = i + 1;
        }
    }
    return escape_line(to, text + start, size - start);
}

static bool is_cut(const struct pmev_param *text, size_t least)
{
    size_t mark = strlen(SYSCALL_CUT_MARK);

    return text->size >= least + mark &&
           record_text_is(text->data + text->size - mark, mark, SYSCALL_CUT_MARK);
}

static char *put_quoted(char *to, struct pointee pointee)
{
    bool cut = is_cut(pointee.text, pointee.capture->limit - 1U);
    size_t size = pointee.text->size - (cut ? strlen(SYSCALL_CUT_MARK) : 0);

    *to++ = '"';
    to = pointee.capture->shape->write == shape_write_buffer
             ? put_keeping(to, pointee.text->data, size, "\\\\")
             : escape_line(to, pointee.text->data, size);
    return stpcpy(to, cut ? "\"" SYSCALL_CUT_MARK : "\"");
}

/* Undoes the shell's quoting of one word, and moves *at past it. */
static char *put_word(char *to, const char **at, const char *end)
{
    const char *start = *at, *next = *at;
    bool quoted = false;

    *to++ = '"';
    for (; next < end && (quoted || *next != ' '); next++) {
        if (*next != '\'' && (quoted || *next != '\\'))
            continue;
        to = escape_line(to, start, (size_t)(next - start));
        start = next + 1;
        if (*next == '\'')
            quoted = !quoted;
        else if (next + 1 < end)
            next++;
    }
    *at = next + 1;
    return PUT_LITERAL(escape_line(to, start, (size_t)(next - start)), "\"");
}

static char *put_list(char *to, const struct pmev_param *text)
{
    const char *end = text->data + text->size;

    *to++ = '[';
    for (const char *at = text->data; at < end;) {
        if (at > text->data)
            to = PUT_LITERAL(to, ", ");
        if (record_text_is(at, (size_t)(end - at), SYSCALL_CUT_MARK))
            return PUT_LITERAL(to, SYSCALL_CUT_MARK "]");
        to = put_word(to, &at, end);
    }
    return PUT_LITERAL(to, "]");
}

static char *put_pointee(char *to, struct pointee pointee)
{
    shape_write_fn *kind = pointee.capture->shape->write;
    const struct pmev_param *text = pointee.text;

    if (kind == shape_write_string || kind == shape_write_buffer)
        return put_quoted(to, pointee);
    if (kind == shape_write_strings)
        return put_list(to, text);
    if (kind == shape_write_sockaddr)
        return PUT_LITERAL(escape_line(PUT_LITERAL(to, "{"), text->data, text->size), "}");
    return put_keeping(to, text->data, text->size, "\\\"");
}

static char *put_path(char *to, struct pointee file)
{
    if (!has_text(file))
        return to;
    return PUT_LITERAL(escape_line(PUT_LITERAL(to, "<"), file.text->data, file.text->size), ">");
}

static char *put_named(char *to, const struct value_set *names, enum syscall_abi abi,
                       uint64_t value, bool is_signed)
{
    char *end = names ? value_set_put(to, names, abi, value) : to;

    if (end > to)
        return end;
    return is_signed ? put_signed(to, (int64_t)value) : put_unsigned(to, value);
}

static char *put_pointer(char *to, uint64_t pointer)
{
    return pointer ? put_hex(to, pointer) : PUT_LITERAL(to, "NULL");
}

/* Whether the text is what the pointer led to.  What could not be read is the pointer itself. */
static bool was_read(const struct call_record *record, struct pointee pointee)
{
    char pointer[PUT_NUMBER_MAX];

    if (!pointee.capture || !pointee.text)
        return false;
    int arg = pointee.capture->arg;
    shape_write_fn *kind = pointee.capture->shape->write;
    bool failed = pointee.text >= &record->slots[SLOT_EXIT] &&
                  (int64_t)notation_number(record, SLOT_RESULT) < 0;
    if (pointee.text->size == 0)
        return !failed && notation_number(record, arg) &&
               (kind == shape_write_string || kind == shape_write_buffer ||
                kind == shape_write_strings);
    *put_pointer(pointer, notation_number(record, arg)) = '\0';
    return !notation_has(record, arg) ||
           !record_text_is(pointee.text->data, pointee.text->size, pointer);
}

static char *put_message(char *to, const struct call_record *record, struct pointee data,
                         struct pointee peer)
{
    if (has_text(peer))
        to = put_pointee(PUT_LITERAL(to, "msg_name="), peer);
    if (was_read(record, data))
        to = put_pointee(stpcpy(to, has_text(peer) ? ", msg_iov=" : "msg_iov="), data);
    return PUT_LITERAL(to, ", ...}");
}

static char *put_number(char *to, const struct call_record *record, int index, const char *names)
{
    const struct syscall_arg *arg = &record->probe.call->args[index];
    const struct value_set *set = names ? value_set_find(names) : arg->names;
    uint64_t value = notation_number(record, index);

    if (!notation_has(record, index))
        return PUT_LITERAL(to, "?");
    if (arg->is_address && !names)
        return put_pointer(to, value);
    if (arg->width < sizeof(value) && (!arg->is_signed || (set && value_set_is_of_bits(set))))
        value &= (1ULL << 8 * arg->width) - 1;
    return put_named(to, set, record->abi, value, arg->is_signed);
}

static char *put_argument(char *to, const struct call_record *record, int index, const char *names)
{
    enum syscall_side side = SYSCALL_ENTER;
    struct pointee pointee = find_pointee(record, side, index, 0);

    if (!pointee.capture)
        pointee = find_pointee(record, side = SYSCALL_EXIT, index, 0);
    if (!pointee.capture || pointee.capture->method == SYSCALL_TAKE_LENGTHS)
        return put_number(to, record, index, names);
    if (pointee.capture->method == SYSCALL_TAKE_FILE && notation_has(record, index))
        return put_path(put_signed(to, (int32_t)notation_number(record, index)), pointee);
    if (pointee.capture->shape->write == shape_write_file)
        return put_path(put_number(to, record, index, names), pointee);
    if (pointee.capture->method == SYSCALL_TAKE_MESSAGE) {
        struct pointee peer = find_pointee(record, side, index, 1);

        if (!was_read(record, peer) || record_text_is(peer.text->data, peer.text->size, "NULL"))
            peer.text = NULL;
        if (has_text(peer) || was_read(record, pointee))
            return put_message(PUT_LITERAL(to, "{"), record, pointee, peer);
    }
    return was_read(record, pointee) ? put_pointee(to, pointee)
                                     : put_number(to, record, index, names);
}

static char *put_failure(char *to, int64_t result)
{
    const char *meaning =
        value_is_restart(result) ? "To be restarted" : strerrordesc_np((int)-result);

    to = stpcpy(to, value_is_restart(result) ? "? " : "-1 ");
    to = put_named(to, value_set_find("error"), SYSCALL_ABIS, (uint64_t)-result, false);
    return meaning ? PUT_LITERAL(stpcpy(PUT_LITERAL(to, " ("), meaning), ")") : to;
}

/* An argument that the call both reads and writes shows again after the result. */
static char *put_changes(char *to, const struct call_record *record)
{
    const struct syscall *call = record->probe.call;

    for (int i = 0; i < call->ncaptures[SYSCALL_EXIT]; i++) {
        int arg = call->captures[SYSCALL_EXIT][i].arg;
        struct pointee after = find_pointee(record, SYSCALL_EXIT, arg, 0);

        if (find_pointee(record, SYSCALL_ENTER, arg, 0).capture && was_read(record, after))
            to = PUT_LITERAL(put_pointee(PUT_LITERAL(to, " ("), after), ")");
    }
    return to;
}

static char *put_result(char *to, const struct call_record *record, const char *names)
{
    const struct syscall *call = record->probe.call;
    int64_t result = (int64_t)notation_number(record, SLOT_RESULT);

    if (!notation_has(record, SLOT_RESULT) || call->has_no_result)
        return PUT_LITERAL(to, "?");
    if (value_is_error(result) || value_is_restart(result))
        return put_failure(to, result);
    if (call->returns_address)
        return put_hex(to, (uint64_t)result);
    to = put_named(to, names ? value_set_find(names) : NULL, record->abi, (uint64_t)result, true);
    to = put_path(to, find_pointee(record, SYSCALL_EXIT, SYSCALL_RESULT, 0));
    return result > 0 ? put_changes(to, record) : to;
}

static char *put_name(char *to, const struct call_record *record)
{
    const struct pmev_param *name = &record->slots[SLOT_NAME];

    return notation_has(record, SLOT_NAME) ? escape_line(to, name->data, name->size)
                                           : stpcpy(to, record->probe.call->name);
}

static char *put_duration_in_seconds(char *to, uint64_t nsec)
{
    to = put_unsigned(PUT_LITERAL(to, " <"), nsec / CLOCK_SEC);
    return PUT_LITERAL(put_digits(PUT_LITERAL(to, "."), nsec % CLOCK_SEC, 9), ">");
}

void notation_write(const struct call_record *record, struct output *output)
{
    struct habit habit = habit_of(record);
    char *to = output_reserve(output, FIXED_ROOM + 2 * ESCAPE_ROOM(record->text_size));

    if (record->probe.side == SYSCALL_EXIT) {
        to = PUT_LITERAL(put_name(PUT_LITERAL(to, "<... "), record), " resumed>");
    } else {
        to = PUT_LITERAL(put_name(to, record), "(");
        for (int i = 0; i < habit.nargs; i++)
            if (i == 0 || i != habit.unused)
                to = put_argument(i ? PUT_LITERAL(to, ", ") : to, record, i, habit.names[i]);
    }
    if (notation_has(record, SLOT_RESULT) || record->probe.call->never_returns ||
        record->probe.call->has_no_result || (record->timed && !record->is_open))
        to = put_result(PUT_LITERAL(to, ") = "), record, habit.result_names);
    else
        to = PUT_LITERAL(to, " <unfinished ...>");
    output_commit(output, record->timed ? put_duration_in_seconds(to, record->duration) : to);
}
