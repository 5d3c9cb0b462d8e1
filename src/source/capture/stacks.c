#include "source/capture/stacks.h"

#include "schema/format/format.h"
#include "source/capture/record.h"
#include "source/tracefs/tracepoints.h"
#include "symbols/kallsyms.h"
#include "symbols/user_symbols.h"

#include <errno.h>
#include <stdlib.h>

enum { KERNEL, USER, KINDS };
enum { EVENT_MAX = 32768, STACK_TEXT_MAX = 12288, FRAME_TEXT_MAX = 1024 };

/* A joined event is its own bytes, the texts of its stacks, and this. */
struct trailer {
    uint16_t start[KINDS], length[KINDS];
};

struct stacks {
    struct {
        int probe;
        uint32_t frames_at;
    } records[KINDS];
    struct kallsyms *kernel_symbols;
    struct user_symbols *user_symbols;
    char joined[EVENT_MAX + KINDS * STACK_TEXT_MAX + sizeof(struct trailer)];
};

static size_t render(int kind, const char *bytes, size_t length, char *text, size_t size)
{
    struct trailer trailer;

    if (length < sizeof(trailer))
        return 0;
    memcpy(&trailer, bytes + length - sizeof(trailer), sizeof(trailer));
    if (trailer.start[kind] + trailer.length[kind] > (int)length || trailer.length[kind] > size)
        return 0;
    memcpy(text, bytes + trailer.start[kind], trailer.length[kind]);
    return trailer.length[kind];
}

static size_t render_kernel(void *context, const struct pmev_event *event, const void *bytes,
                            size_t length, char *text, size_t size)
{
    (void)context, (void)event;
    return render(KERNEL, bytes, length, text, size);
}

static size_t render_user(void *context, const struct pmev_event *event, const void *bytes,
                          size_t length, char *text, size_t size)
{
    (void)context, (void)event;
    return render(USER, bytes, length, text, size);
}

void stacks_field(enum spec_stack stack, struct pmev_field *field)
{
    *field = (struct pmev_field){
        .name = "stack",
        .source_name = "",
        .declared = "stack",
        .place = PMEV_TAIL,
        .kind = PMEV_CUSTOM,
        .render = stack == SPEC_USER_STACK ? render_user : render_kernel,
    };
}

/* A kernel that has no such record never writes one. */
static void learn_record(struct stacks *stacks, int kind, const char *name)
{
    char *text = tracepoints_read(name, "format");
    struct format *format = NULL;
    struct why ignored;

    stacks->records[kind].probe = -1;
    if (text && format_parse(text, strlen(text), &format, &ignored) >= 0) {
        for (size_t i = 0; i < format->count; i++) {
            if (strcmp(format->fields[i].name, "caller") == 0) {
                stacks->records[kind].probe = format->id;
                stacks->records[kind].frames_at = format->fields[i].offset;
            }
        }
    }
    format_free(format);
    free(text);
}

int stacks_new(unsigned kinds, struct stacks **out, struct why *why)
{
    struct stacks *stacks = calloc(1, sizeof(*stacks));
    int code;

    if (!stacks)
        return why_no_memory(why);
    learn_record(stacks, KERNEL, "ftrace:kernel_stack");
    learn_record(stacks, USER, "ftrace:user_stack");
    if ((code = kallsyms_new(KALLSYMS_PATH, &stacks->kernel_symbols, why)) < 0 ||
        ((kinds & 1U << SPEC_KERNEL_STACK) &&
         (code = kallsyms_load(stacks->kernel_symbols, why)) < 0) ||
        (code = user_symbols_new(&stacks->user_symbols, why)) < 0) {
        stacks_free(stacks);
        return code;
    }
    *out = stacks;
    return 0;
}

void stacks_free(struct stacks *stacks)
{
    if (stacks) {
        kallsyms_free(stacks->kernel_symbols);
        user_symbols_free(stacks->user_symbols);
    }
    free(stacks);
}

void stacks_forget(struct stacks *stacks, int pid)
{
    user_symbols_forget(stacks->user_symbols, pid);
}

static size_t name_frames(struct stacks *stacks, int kind, const struct merge_record *record,
                          int pid, char *text)
{
    unsigned long address;
    size_t length = 0;

    for (size_t at = stacks->records[kind].frames_at; at + sizeof(address) <= record->size;
         at += sizeof(address)) {
        memcpy(&address, (const char *)record->data + at, sizeof(address));
        if (address == 0 || address == ~0UL)
            break;
        if (length)
            text[length++] = '\n';
        char *frame = text + length;
        if (length + FRAME_TEXT_MAX + sizeof("\n...") > STACK_TEXT_MAX)
            return length + (size_t)(stpcpy(frame, "...") - frame);
        length +=
            kind == KERNEL
                ? kallsyms_describe(stacks->kernel_symbols, address, frame, FRAME_TEXT_MAX)
                : user_symbols_describe(stacks->user_symbols, pid, address, frame, FRAME_TEXT_MAX);
        for (; frame < text + length; frame++) /* a path must not forge a frame */
            if (*frame == '\n')
                *frame = '?';
    }
    return length;
}

bool stacks_join(struct stacks *stacks, struct merge *merge, struct pmev_event *event)
{
    struct record_head head = record_head(event->data, event->size);
    struct trailer trailer = { 0 };
    size_t size = event->size < EVENT_MAX ? event->size : EVENT_MAX;

    if (head.probe == stacks->records[KERNEL].probe || head.probe == stacks->records[USER].probe)
        return false;
    memcpy(stacks->joined, event->data, size);
    for (int kind = KERNEL; kind < KINDS; kind++) {
        const struct merge_record *next = merge_peek_cpu_buffer(merge);
        struct record_head its = next ? record_head(next->data, next->size) : head;

        if (!next || next->missed || its.probe != stacks->records[kind].probe ||
            its.tid != head.tid || ((its.flags ^ head.flags) & RECORD_INTERRUPT_FLAGS))
            continue;
        trailer.start[kind] = (uint16_t)size;
        trailer.length[kind] =
            (uint16_t)name_frames(stacks, kind, next, event->pid, stacks->joined + size);
        size += trailer.length[kind];
        merge_skip_peeked(merge);
    }
    memcpy(stacks->joined + size, &trailer, sizeof(trailer));
    event->data = stacks->joined;
    event->size = (uint32_t)(size + sizeof(trailer));
    return true;
}
