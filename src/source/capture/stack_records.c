#include "source/capture/stack_records.h"

#include "schema/format/format.h"
#include "source/capture/record.h"
#include "source/tracefs/tracepoints.h"

#include <stdlib.h>
#include <sys/param.h>

enum { KERNEL, USER };

static struct stack_record_form learn(const char *name)
{
    struct stack_record_form form = { .probe = -1 };
    char *text = tracepoints_read(name, "format");
    struct format *format = NULL;
    struct why ignored;

    if (text && format_parse(text, strlen(text), &format, &ignored) >= 0)
        for (size_t i = 0; i < format->count; i++)
            if (strcmp(format->fields[i].name, "caller") == 0)
                form = (struct stack_record_form){ format->id, format->fields[i].offset };
    format_free(format);
    free(text);
    return form;
}

void stack_records_learn(struct stack_records *records)
{
    records->forms[KERNEL] = learn("ftrace:kernel_stack");
    records->forms[USER] = learn("ftrace:user_stack");
}

static size_t read_frames(const struct merge_record *record, size_t at, uint64_t *frames)
{
    unsigned long address;
    size_t count = 0;

    for (; at + sizeof(address) <= record->size && count < STACK_FRAMES_MAX;
         at += sizeof(address)) {
        memcpy(&address, (const char *)record->data + at, sizeof(address));
        if (address == 0 || address == ~0UL)
            break;
        frames[count++] = address;
    }
    return count;
}

bool stack_records_take(struct stack_records *records, struct merge *merge, const void **data,
                        uint32_t *size, struct stack_sample *sample)
{
    struct record_head head = record_head(*data, *size);
    size_t counts[STACK_RECORD_KINDS] = { 0 };

    if (head.probe == records->forms[KERNEL].probe || head.probe == records->forms[USER].probe)
        return false;
    *size = MIN(*size, sizeof(records->event));
    *data = memcpy(records->event, *data, *size);
    for (int kind = KERNEL; kind <= USER; kind++) {
        const struct merge_record *next = merge_peek_cpu_buffer(merge);
        struct record_head its = next ? record_head(next->data, next->size) : head;

        if (!next || next->missed || its.probe != records->forms[kind].probe ||
            its.tid != head.tid || ((its.flags ^ head.flags) & RECORD_INTERRUPT_FLAGS))
            continue;
        counts[kind] = read_frames(next, records->forms[kind].frames_at, records->frames[kind]);
        merge_skip_peeked(merge);
    }
    *sample = (struct stack_sample){ .kernel = records->frames[KERNEL],
                                     .nkernel = counts[KERNEL],
                                     .user = records->frames[USER],
                                     .nuser = counts[USER] };
    return true;
}
