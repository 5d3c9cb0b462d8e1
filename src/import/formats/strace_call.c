#include "import/formats/strace_call.h"

#include "schema/syscalls/syscalls.h"

#include <fcntl.h>

#define ERRNO_LIMIT 134
#define VALUE_SIZE 16384

static void skip_string(struct text *text)
{
    for (text->at++; text->at < text->end && *text->at != '"'; text->at++)
        text->at += *text->at == '\\' && text_size(*text) > 1;
    text->at += text->at < text->end;
}

/* -y puts a descriptor's file after it: 3</etc/passwd>, or 4<TCP:[1.2.3.4:5->6.7.8.9:10]>. */
static void skip_file(struct text *text)
{
    for (int depth = 0; text->at < text->end;) {
        char next = *text->at++;
        depth += next == '<';
        if (next == '>' &&
            (text->at[-2] != '-' || text_is_empty(*text) || strchr(",)]}", *text->at)) &&
            --depth == 0)
            return;
    }
}

/* Stops at a comma or a closing bracket that is inside nothing. */
static struct text take_argument(struct text *text)
{
    const char *start = text->at;

    for (int depth = 0; text->at < text->end;) {
        char next = *text->at;

        if (depth == 0 && (next == ',' || next == ')'))
            break;
        depth += (next == '(' || next == '[' || next == '{') -
                 (next == ')' || next == ']' || next == '}');
        if (next == '"')
            skip_string(text);
        else if (next == '<' && text->at > start && text_is_word(text->at[-1]) &&
                 !text_starts(*text, "<<"))
            skip_file(text);
        else
            text->at++;
    }
    return text_trim((struct text){ start, text->at });
}

static int64_t find_error(struct text name)
{
    static const char *const restarts[] = { "ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
                                            "ENOIOCTLCMD", "ERESTART_RESTARTBLOCK" };

    for (int error = 1; error < ERRNO_LIMIT; error++)
        if (strerrorname_np(error) && text_equals(name, strerrorname_np(error)))
            return error;
    for (size_t i = 0; i < ARRAY_COUNT(restarts); i++)
        if (text_equals(name, restarts[i]))
            return 512 + (int64_t)i;
    return text_equals(name, "ENOTSUPP") ? 524 : 0;
}

/* As C reads it. */
static bool take_integer(struct text *text, int64_t *value)
{
    char digits[32], *end;

    text_copy(digits, sizeof(digits), *text);
    *value = (int64_t)strtoull(digits, &end, 0);
    text->at += end - digits;
    return end > digits && *digits != ' ';
}

static bool is_in_seconds(char c)
{
    return text_is_digit(c) || c == '.';
}

/* "= 3", "= -1 ENOENT (No such file or directory)", "= ? ERESTARTSYS (...)" or "= ?" */
static void read_result(struct text text, struct strace_call *call)
{
    struct text before = text;

    if (text_cut(&before, ">")) {
        struct text seconds = text_cut_while(&before, is_in_seconds);
        call->has_duration =
            text_cut(&before, " <") && numeral_take_time(&seconds, NUMBER_SEC, &call->duration);
    }
    text_take_while(&text, text_is_blank);
    if (!text_skip(&text, "= "))
        return;
    call->has_result = !text_skip(&text, "?") && take_integer(&text, &call->result);
    int64_t error = text_skip(&text, " ") && text_starts(text, "E")
                        ? find_error(text_take_while(&text, text_is_word))
                        : 0;
    if (error) {
        call->result = -error;
        call->has_result = true;
    }
}

bool strace_call_parse(struct text text, struct strace_call *call)
{
    *call = (struct strace_call){ .name = text_take_while(&text, text_is_word) };
    if (text_is_empty(call->name) || text_is_digit(*call->name.at) || !text_skip(&text, "("))
        return false;
    do {
        struct text argument = take_argument(&text);
        if (text_is_empty(argument) || text_equals(argument, "<unfinished ...>"))
            continue;
        if (call->count < STRACE_ARGUMENTS_MAX)
            call->arguments[call->count++] = argument;
    } while (text_skip(&text, ","));
    if ((call->is_closed = text_skip(&text, ")")))
        read_result(text, call);
    return true;
}

struct text strace_unquote(struct text text, char *scratch)
{
    struct text inner = text;
    bool is_cut = text_cut(&inner, "...");

    if (!text_skip(&inner, "\"") || !text_cut(&inner, "\""))
        return text;
    char *end = text_unescape(scratch, inner);
    if (memchr(scratch, '\0', (size_t)(end - scratch))) /* which would end a field's text */
        return text;
    return (struct text){ scratch, is_cut ? mempcpy(end, "...", 3) : end };
}

static const struct syscall *find_call(const struct strace_call *call)
{
    char name[SYSCALL_NAME_SIZE];

    return syscall_by_name(text_copy(name, sizeof(name), call->name));
}

struct text strace_call_probe(const struct strace_call *call, const char *side, char probe[128])
{
    const struct syscall *known = find_call(call);
    struct text name = known ? text_from(known->probe) : text_first(call->name, 64);
    char *end = stpcpy(stpcpy(stpcpy(probe, "syscalls:sys_"), side), "_");

    return (struct text){ probe, mempcpy(end, name.at, text_size(name)) };
}

/* Returns false if it is no number, and no descriptor with its file. */
static bool add_number(struct rows *rows, struct text name, struct text value)
{
    struct text rest = value;
    char text[VALUE_SIZE], label[SYSCALL_NAME_SIZE + sizeof("_path")];
    int64_t number = AT_FDCWD;

    if (!text_skip(&rest, "AT_FDCWD") && !take_integer(&rest, &number))
        return false;
    if (!text_is_empty(rest) && !(text_skip(&rest, "<") && text_cut(&rest, ">")))
        return false;
    bool is_negative = number < 0 && *value.at != '0' && !text_is_digit(*value.at);
    row_cell(rows, name, value,
             &(struct numeral){ is_negative ? -(uint64_t)number : (uint64_t)number,
                                .is_negative = is_negative, .is_whole = true });
    if (!text_is_empty(rest)) {
        strcat(text_copy(label, SYSCALL_NAME_SIZE, name), "_path"); // NOLINT: it fits
        row_text(rows, text_from(label),
                 (struct text){ text, text_unescape(text, text_first(rest, sizeof(text))) });
    }
    return true;
}

void strace_call_add_arguments(const struct strace_call *call, struct rows *rows)
{
    const struct syscall *known = find_call(call);
    char scratch[VALUE_SIZE], numbered[sizeof("arg18446744073709551615")];

    for (size_t i = 0; i < call->count; i++) {
        struct text value = call->arguments[i], rest = value;
        struct text name = text_take_while(&rest, text_is_word);

        if (!text_is_empty(name) && text_skip(&rest, "=")) /* as clone's are written */
            value = rest;
        else if (known && i < known->nargs)
            name = text_from(known->args[i].name);
        else
            name = (struct text){ numbered, numbered + sprintf(numbered, "arg%zu", i + 1) };
        if (text_size(value) > sizeof(scratch))
            row_cell(rows, name, text_first(value, sizeof(scratch)), NULL);
        else if (text_equals(value, "NULL"))
            row_cell(rows, name, value, &(struct numeral){ .is_whole = true });
        else if (text_is_empty(value) || !add_number(rows, name, value))
            row_cell(rows, name, strace_unquote(value, scratch), NULL);
    }
}
