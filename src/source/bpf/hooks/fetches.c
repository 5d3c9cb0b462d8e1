#include "source/bpf/hooks/fetches.h"

#include "base/array.h"
#include "source/bpf/compile/frame.h"
#include "source/dynamic/dynamic_probe.h"

#include <stdio.h>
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
                                         "%x28", "%x29", "%x30", "%sp" };
#endif

static bool write_register(struct code *code, const char *name, size_t length)
{
    for (size_t i = 0; length && i < ARRAY_COUNT(registers); i++) {
        if (strlen(registers[i]) == length && memcmp(registers[i], name, length) == 0) {
            code_load(code, WORD, R1, FP, SLOT_CONTEXT);
            code_load(code, WORD, R1, R1, (int32_t)i * WORD);
            return true;
        }
    }
    return false;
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
static bool write_value(struct code *code, const char *text, unsigned size)
{
    char *end;

    if (strncmp(text, "$retval", strlen("$retval")) == 0)
        return write_register(code, arch_native()->result, strlen(arch_native()->result));
    if (strncmp(text, "$stack", strlen("$stack")) == 0) {
        long slot = strtol(text + strlen("$stack"), &end, 10);

        write_register(code, "%sp", strlen("%sp"));
        write_follow(code, slot * WORD, WORD);
        return end > text + strlen("$stack");
    }
    if (*text != '+' && *text != '-')
        return write_register(code, text, strcspn(text, "):"));
    long offset = strtol(text, &end, 10);
    if (*end != '(' || !write_value(code, end + 1, WORD))
        return false;
    write_follow(code, offset, size);
    return true;
}

/* The probe's sites are a line each.  Lends the fetch that they all have for the name, or NULL. */
static const char *find_fetch(const struct dynamic_probe *probe, const char *name)
{
    char label[FETCH_NAME_MAX + 3];
    const char *first = NULL;

    snprintf(label, sizeof(label), " %s=", name);
    for (const char *at = probe->key + probe->facts.sites_at; (at = strstr(at, label));) {
        at += strlen(label);
        first = first ?: at;
        if (strcspn(at, " \n") != strcspn(first, " \n") ||
            memcmp(at, first, strcspn(at, " \n")) != 0)
            return NULL;
    }
    return first;
}

static bool write_field(struct code *code, const struct dynamic_probe *probe,
                        const struct pmev_field *field)
{
    const char *fetch = find_fetch(probe, field->source_name);
    unsigned width, skipped;

    if (!fetch || field->kind != PMEV_INTEGER || !write_value(code, fetch, field->size))
        return false;
    if (sscanf(fetch + strcspn(fetch, ":"), ":b%u@%u", &width, &skipped) == 2) {
        code_op(code, R1, BPF_LSH, 64 - width - skipped);
        code_op(code, R1, BPF_RSH, 64 - width);
    }
    code_store(code, field->size, FRAME, FRAME_NOW(event) + (int32_t)field->offset, R1);
    return true;
}

const struct pmev_field *fetches_write_image(struct code *code, const struct dynamic_probe *probe,
                                             const struct pmev_layout *layout, uint32_t needs)
{
    size_t count;

    for (const struct pmev_field *field = pmev_layout_fields(layout, &count); count > 0;
         count--, field++) {
        if (field->place != PMEV_INLINE || field->offset < WORD || field->size == 0 ||
            field->offset + field->size > IMAGE_EVENT_BYTES)
            continue;
        if (needs & IMAGE_WORDS(offsetof(struct image, event) + field->offset, field->size) &&
            !write_field(code, probe, field))
            return field;
    }
    return NULL;
}
