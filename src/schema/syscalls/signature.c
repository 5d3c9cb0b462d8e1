/* signature.c - turns a line of signatures.c into a struct syscall. */
#include "schema/syscalls/shapes.h"
#include "schema/syscalls/tables.h"

#include "base/array.h"
#include "schema/value_names.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#define ELEMENTS_MAX 32 /* of an array of structs */

static const struct integer {
    const char *type;
    uint8_t width;
    bool is_signed, is_address, is_wide;
    const char *names, *shape;
} integers[] = {
    { "int", .width = 4, .is_signed = true },
    { "uint", .width = 4 },
    { "ptr", .width = 8, .is_address = true },
    { "ulong", .width = 8 },
    { "long", .width = 8, .is_signed = true },
    { "u64", .width = 8, .is_wide = true },
    { "s64", .width = 8, .is_signed = true, .is_wide = true },
    { "mode", .width = 2, .names = "mode" },
    { "id", .width = 4 },
    { "fd", .width = 4, .is_signed = true, .shape = "file" },
    { "ufd", .width = 4, .shape = "file" },
    { "dirfd", .width = 4, .is_signed = true, .names = "dirfd", .shape = "directory" },
};

static const struct integer pointer = { "", .width = 8, .is_address = true };

/* One argument, taken apart. */
struct words {
    bool at_enter, at_exit;
    char type[SYSCALL_NAME_SIZE], name[SYSCALL_NAME_SIZE], names[SYSCALL_NAME_SIZE];
    uint8_t count;
};

static void read_word(const char **at, char word[SYSCALL_NAME_SIZE])
{
    size_t length = strcspn(*at, " ,:=()[]");

    assert(length < SYSCALL_NAME_SIZE);
    *(char *)mempcpy(word, *at, length) = '\0';
    *at += length;
}

static bool skip(const char **at, const char *text)
{
    bool found = strncmp(*at, text, strlen(text)) == 0;

    if (found)
        *at += strlen(text);
    return found;
}

static struct words read_argument(const char **at)
{
    struct words words = { .count = SYSCALL_NONE };

    words.at_enter = !skip(at, "out ");
    words.at_exit = !words.at_enter || skip(at, "inout ");
    read_word(at, words.type);
    if (skip(at, "[ret]")) {
        words.count = SYSCALL_RESULT;
    } else if (skip(at, "[")) {
        words.count = (uint8_t)(**at - '0');
        *at += strlen("0]");
    }
    skip(at, " ");
    read_word(at, words.name);
    if (skip(at, ":"))
        read_word(at, words.names);
    skip(at, ", ");
    return words;
}

static void join(char joined[SYSCALL_NAME_SIZE], const char *name, const char *suffix)
{
    assert(strlen(name) + strlen(suffix) < SYSCALL_NAME_SIZE);
    stpcpy(stpcpy(joined, name), suffix);
}

static uint16_t limit_of(const struct syscall_shape *shape, uint8_t count)
{
    uint16_t largest = 0;

    for (size_t abi = 0; abi < SYSCALL_ABIS; abi++)
        if (shape->unit[abi] > largest)
            largest = shape->unit[abi];
    if (shape->limit)
        return shape->limit;
    return count == SYSCALL_NONE ? largest : largest * ELEMENTS_MAX;
}

static struct syscall_capture *add_capture(struct syscall *call, enum syscall_side side,
                                           const char *shape_name, uint8_t arg, uint8_t count)
{
    const struct syscall_shape *shape = syscall_shape_find(shape_name);

    assert(shape && call->ncaptures[side] < SYSCALL_CAPTURES_MAX);
    if (side == SYSCALL_EXIT && shape->at_exit)
        shape = syscall_shape_find(shape->at_exit);
    struct syscall_capture *capture = &call->captures[side][call->ncaptures[side]++];
    *capture = (struct syscall_capture){ .method = shape->method,
                                         .secrecy = shape->secrecy,
                                         .arg = arg,
                                         .count = count,
                                         .limit = limit_of(shape, count),
                                         .command_mask = shape->command_mask,
                                         .ncommands = shape->ncommands,
                                         .shape = shape };
    memcpy(capture->unit, shape->unit, sizeof(capture->unit));
    memcpy(capture->commands, shape->commands, sizeof(capture->commands));
    return capture;
}

static void add_pointee(struct syscall *call, enum syscall_side side, const struct words *words)
{
    struct syscall_capture *capture =
        add_capture(call, side, words->type, call->nargs, words->count);

    join(capture->field, words->name, capture->shape->takes_name ? "" : "_val");
    if (capture->shape->takes_name)
        join(call->args[call->nargs].field, words->name, "_ptr");
    if (capture->method == SYSCALL_TAKE_LENGTHS)
        join(capture->field, "msg_bytes", "");
    if (capture->method == SYSCALL_TAKE_MESSAGE)
        join(add_capture(call, side, "peer", call->nargs, SYSCALL_NONE)->field, "msg_name", "");
}

static void add_argument(struct syscall *call, const struct words *words)
{
    const struct integer *integer = &pointer;
    struct syscall_arg *arg = &call->args[call->nargs];

    assert(call->nargs < SYSCALL_ARGS);
    for (size_t i = 0; i < ARRAY_COUNT(integers) && integer == &pointer; i++)
        if (strcmp(integers[i].type, words->type) == 0)
            integer = &integers[i];
    const char *names = words->names[0] ? words->names : integer->names;
    *arg = (struct syscall_arg){ .width = integer->width,
                                 .is_signed = integer->is_signed,
                                 .is_address = integer->is_address,
                                 .is_wide = integer->is_wide,
                                 .names = names ? value_set_find(names) : NULL };
    assert(arg->names || !names);
    join(arg->name, words->name, "");
    join(arg->field, words->name, "");
    if (integer->shape)
        join(add_capture(call, SYSCALL_ENTER, integer->shape, call->nargs, SYSCALL_NONE)->field,
             words->name, "_path");
    if (integer == &pointer && words->at_enter)
        add_pointee(call, SYSCALL_ENTER, words);
    if (integer == &pointer && words->at_exit)
        add_pointee(call, SYSCALL_EXIT, words);
    call->nargs++;
}

static void read_result(struct syscall *call, const char *at)
{
    const char *shape = NULL;

    call->never_returns = skip(&at, " never");
    call->has_no_result = skip(&at, " none");
    call->returns_address = skip(&at, " address");
    if (skip(&at, " fd"))
        shape = "file";
    else if (skip(&at, " duplicate"))
        shape = "duplicate";
    if (shape)
        join(add_capture(call, SYSCALL_EXIT, shape, SYSCALL_RESULT, SYSCALL_NONE)->field, "ret",
             "_path");
    assert(*at == '\0');
}

void syscall_signature_parse(const char *line, struct syscall *call)
{
    read_word(&line, call->name);
    if (skip(&line, "="))
        read_word(&line, call->probe);
    else
        join(call->probe, call->name, "");
    skip(&line, "(");
    while (!skip(&line, ")")) {
        struct words words = read_argument(&line);

        add_argument(call, &words);
    }
    read_result(call, line);
}
