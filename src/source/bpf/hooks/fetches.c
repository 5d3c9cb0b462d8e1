#include "source/bpf/hooks/fetches.h"

#include "base/array.h"
#include "base/text.h"
#include "schema/user_frame.h"
#include "source/bpf/compile/frame.h"
#include "source/dynamic/fetch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLOT_WORD = SLOT_KEY };

/* The kernel's struct pt_regs. */
#if defined(__x86_64__)
static const char *const registers[] = { "%r15", "%r14", "%r13", "%r12", "%bp",    "%bx", "%r11",
                                         "%r10", "%r9",  "%r8",  "%ax",  "%cx",    "%dx", "%si",
                                         "%di",  "",     "%ip",  "",     "%flags", "%sp" };
#else
static const char *const registers[] = { "%x0",  "%x1",  "%x2",  "%x3",  "%x4",  "%x5",  "%x6",
                                         "%x7",  "%x8",  "%x9",  "%x10", "%x11", "%x12", "%x13",
                                         "%x14", "%x15", "%x16", "%x17", "%x18", "%x19", "%x20",
                                         "%x21", "%x22", "%x23", "%x24", "%x25", "%x26", "%x27",
                                         "%x28", "%x29", "%x30", "%sp",  "%pc" };
#endif

/* Returns its index among the names, or -1. */
static int find_register(const char *const *names, size_t count, const char *text)
{
    size_t length = strcspn(text, "):");

    for (size_t i = 0; length && i < count; i++)
        if (strlen(names[i]) == length && memcmp(names[i], text, length) == 0)
            return (int)i;
    return -1;
}

/* The argument is -1 for the result.  One that the function does not have is 0. */
static void write_from_trampoline(struct code *code, int argument)
{
    code_put(code, WORD, FP, SLOT_WORD, 0);
    code_load(code, WORD, R1, FP, SLOT_CONTEXT);
    if (argument >= 0)
        code_set(code, R2, argument);
    code_address(code, argument >= 0 ? R3 : R2, FP, SLOT_WORD);
    code_helper(code, argument >= 0 ? BPF_FUNC_get_func_arg : BPF_FUNC_get_func_ret);
    code_load(code, WORD, R1, FP, SLOT_WORD);
}

static bool write_register(struct code *code, enum fetch_context context, const char *text)
{
    const struct arch *arch = arch_native();
    bool is_result = text_starts_with(text, "$retval");

    if (context == FETCH_FROM_TRAMPOLINE) {
        int argument = find_register(arch->arguments, arch->narguments, text);

        write_from_trampoline(code, argument);
        return argument >= 0 || is_result;
    }
    int index = find_register(registers, ARRAY_COUNT(registers), is_result ? arch->result : text);
    code_load(code, WORD, R1, FP, SLOT_CONTEXT);
    code_load(code, WORD, R1, R1, index * WORD);
    return index >= 0;
}

/* As in tracefs, an address in the lower half is the user's. */
static void write_follow(struct code *code, int64_t offset, unsigned size)
{
    int is_kernel = code_label(code), done = code_label(code);

    code_move(code, R3, R1);
    code_op(code, R3, BPF_ADD, offset);
    code_address(code, R1, FP, SLOT_WORD);
    code_set(code, R2, size);
    code_if(code, R3, BPF_JSLT, 0, is_kernel);
    code_helper(code, BPF_FUNC_probe_read_user);
    code_goto(code, done);
    code_place(code, is_kernel);
    code_helper(code, BPF_FUNC_probe_read_kernel);
    code_place(code, done);
    code_load(code, size, R1, FP, SLOT_WORD);
}

/* Leaves the value in R1.  size is how much of it to read, if it is in memory. */
static bool write_value(struct code *code, enum fetch_context context, const char *text,
                        unsigned size)
{
    char *end;

    if (*text == '\\') {
        code_set(code, R1, (int64_t)strtoull(text + 1, &end, 0));
        return end > text + 1;
    }
    if (text_starts_with(text, "$stack")) {
        long slot = strtol(text + strlen("$stack"), &end, 10);

        if (end == text + strlen("$stack") || !write_register(code, context, "%sp"))
            return false;
        write_follow(code, slot * WORD, WORD);
        return true;
    }
    if (*text != '+' && *text != '-')
        return write_register(code, context, text);
    long offset = strtol(text, &end, 10);
    if (*end != '(' || !write_value(code, context, end + 1, WORD))
        return false;
    write_follow(code, offset, size);
    return true;
}

bool fetches_write_word(struct code *code, enum fetch_context context, const char *text)
{
    return write_value(code, context, text, WORD);
}

const char *fetches_find(struct fetch_site site, const char *name)
{
    char label[FETCH_NAME_MAX + 3];
    size_t length = (size_t)snprintf(label, sizeof(label), " %s=", name);
    const char *first = NULL, *end = site.lines + site.length;

    if (length >= sizeof(label))
        return NULL;
    for (const char *at = site.lines; (at = memmem(at, (size_t)(end - at), label, length));) {
        at += length;
        first = first ?: at;
        if (strcspn(at, " \n") != strcspn(first, " \n") ||
            memcmp(at, first, strcspn(at, " \n")) != 0)
            return NULL;
    }
    return first;
}

/* tracefs waits for a user's page that is not in memory, and a program cannot.  So it reads only
 * the stack, and the goroutine that is running. */
static bool is_at_hand(const struct pmev_field *field, const char *fetch)
{
    if ((*fetch != '+' && *fetch != '-') || strcmp(field->source_name, USER_FRAME_TOP) == 0)
        return true;
    const char *base = fetch + strcspn(fetch, "( \n");
    return text_starts_with(base, "(%sp)") || (*fetch == '-' && text_starts_with(base, "(%bp)"));
}

static bool write_field(struct code *code, struct fetch_site site, const struct pmev_field *field)
{
    const char *fetch = fetches_find(site, field->source_name);
    unsigned width, skipped;

    if (!fetch || field->kind != PMEV_INTEGER ||
        (site.context == FETCH_FROM_UPROBE && !is_at_hand(field, fetch)) ||
        !write_value(code, site.context, fetch, field->size))
        return false;
    if (sscanf(fetch + strcspn(fetch, ":"), ":b%u@%u", &width, &skipped) == 2) {
        code_op(code, R1, BPF_LSH, 64 - width - skipped);
        code_op(code, R1, BPF_RSH, 64 - width);
    }
    code_store(code, field->size, FRAME, FRAME_NOW(event) + (int32_t)field->offset, R1);
    return true;
}

const struct pmev_field *fetches_write_image(struct code *code, struct fetch_site site,
                                             const struct pmev_layout *layout, uint32_t needs)
{
    size_t count;

    for (const struct pmev_field *field = pmev_layout_fields(layout, &count); count > 0;
         count--, field++) {
        if (field->place != PMEV_INLINE || field->offset < WORD || field->size == 0 ||
            field->offset + field->size > IMAGE_EVENT_BYTES ||
            (field->hidden && field->kind != PMEV_INTEGER))
            continue;
        if (needs & IMAGE_WORDS(offsetof(struct image, event) + field->offset, field->size) &&
            !write_field(code, site, field))
            return field;
    }
    return NULL;
}
