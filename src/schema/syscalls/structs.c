/* structs.c - captured structs as text, in strace's notation. */
#include "schema/syscalls/shapes.h"

#include "base/output.h"
#include "schema/value_names.h"

#include <pcp/event.h>
#include <sys/wait.h>

#define SIGNALS 64
#define ELEMENT_TEXT_MAX (SHAPE_MEMBERS_MAX * VALUE_TEXT_MAX + 256)

static uint64_t load(const char *from, size_t size, bool is_signed)
{
    union {
        int16_t half;
        int32_t word;
        uint64_t whole;
    } value;

    memcpy(&value, from, size);
    if (size == sizeof(value.half))
        return is_signed ? (uint64_t)value.half : (uint16_t)value.half;
    if (size == sizeof(value.word))
        return is_signed ? (uint64_t)value.word : (uint32_t)value.word;
    return value.whole;
}

static char *put_number(char *to, const char *names, enum syscall_abi abi, uint64_t value,
                        bool is_signed)
{
    char *end = names ? value_set_put(to, value_set_find(names), abi, value) : to;

    if (end > to)
        return end;
    return is_signed ? put_signed(to, (int64_t)value) : put_unsigned(to, value);
}

/* A mask that has most signals is shown by those that it lacks. */
static char *put_signals(char *to, uint64_t mask, enum syscall_abi abi)
{
    const struct value_set *signals = value_set_find("signal");
    char name[VALUE_TEXT_MAX];

    if (__builtin_popcountll(mask) >= SIGNALS * 2 / 3) {
        *to++ = '~';
        mask = ~mask;
    }
    *to++ = '[';
    for (; mask; mask &= mask - 1) {
        const char *end = value_set_put(name, signals, abi, __builtin_ctzll(mask) + 1U);

        to = put_bytes(to, name + strlen("SIG"), (size_t)(end - name) - strlen("SIG"));
        if (mask & (mask - 1))
            *to++ = ' ';
    }
    return PUT_LITERAL(to, "]");
}

static char *put_status(char *to, int status, enum syscall_abi abi)
{
    if (WIFEXITED(status))
        return put_signed(PUT_LITERAL(to, "WIFEXITED(s) && WEXITSTATUS(s) == "),
                          WEXITSTATUS(status));
    if (WIFCONTINUED(status))
        return PUT_LITERAL(to, "WIFCONTINUED(s)");
    if (WIFSTOPPED(status))
        return put_number(PUT_LITERAL(to, "WIFSTOPPED(s) && WSTOPSIG(s) == "), "signal", abi,
                          WSTOPSIG(status), false);
    to = put_number(PUT_LITERAL(to, "WIFSIGNALED(s) && WTERMSIG(s) == "), "signal", abi,
                    WTERMSIG(status), false);
    return WCOREDUMP(status) ? PUT_LITERAL(to, " && WCOREDUMP(s)") : to;
}

static char *put_element(char *to, const struct syscall_shape *shape, enum syscall_abi abi,
                         const char *bytes)
{
    const struct shape_member *member = shape->members;

    for (const char *at = shape->pattern; *at; at++) {
        if (*at != '%') {
            *to++ = *at;
            continue;
        }
        uint64_t value = load(bytes + member->at[abi], member->size[abi], *++at == 'd');
        if (*at == 'm')
            to = put_signals(to, value, abi);
        else if (*at == 'w')
            to = put_status(to, (int)value, abi);
        else
            to = put_number(to, member->names, abi, value, *at == 'd');
        member++;
    }
    return to;
}

char *shape_write_struct(char *to, const struct taken *taken)
{
    const char *end = to + PMEV_TEXT_MAX - ELEMENT_TEXT_MAX;
    size_t unit = taken->shape->unit[taken->abi], at = 0;

    /* A shape with a limit of its own is counted only to tell whether it is there. */
    if (!taken->is_array || taken->shape->limit)
        return taken->size < unit ? to : put_element(to, taken->shape, taken->abi, taken->bytes);
    *to++ = '[';
    for (; at + unit <= taken->size && to < end; at += unit)
        to = put_element(at ? PUT_LITERAL(to, ", ") : to, taken->shape, taken->abi,
                         taken->bytes + at);
    if (taken->cut || at < taken->size)
        to = PUT_LITERAL(to, ", " SYSCALL_CUT_MARK);
    return PUT_LITERAL(to, "]");
}

/* A socket's option, if it is an int. */
char *shape_write_option(char *to, const struct taken *taken)
{
    if (taken->cut || taken->size != sizeof(int32_t))
        return to;
    uint64_t value = load(taken->bytes, taken->size, true);
    return PUT_LITERAL(put_signed(PUT_LITERAL(to, "["), (int64_t)value), "]");
}

char *shape_write_total(char *to, const struct taken *taken)
{
    if (taken->cut || taken->size != sizeof(uint64_t))
        return to;
    return put_unsigned(to, load(taken->bytes, taken->size, false));
}
