/* dense.c - writes the dense form, by the same steps as a layout packs ordinary records. */
#include "dense.h"

#include "layout.h"
#include "stacks.h"

#include <errno.h>
#include <sys/param.h>

#define CARRIER_SIZE (WIRE_ARRAY_HEAD + WIRE_RECORD_HEAD + WIRE_PARAM_HEAD)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

HOT char *put_word(char *out, uint32_t word)
{
    wire_store(out, htole32(word));
    return out + WIRE_WORD;
}

HOT char *put_integer(char *out, uint64_t value, bool is_signed)
{
    return dense_put_number(out, is_signed ? dense_fold_sign(value) : value);
}

HOT size_t room(const struct pmev_dense *dense, const char *out)
{
    return (size_t)(dense->end - out);
}

int pmev_dense_init(struct pmev_dense *dense, void *buffer, size_t size)
{
    memset(dense, 0, sizeof(*dense));
    if (size < CARRIER_SIZE + DENSE_HEADER)
        return PM_ERR_TOOSMALL;
    dense->start = (char *)buffer + CARRIER_SIZE;
    dense->next = dense->start + DENSE_HEADER;
    dense->end =
        (char *)buffer + ((size < PMEV_ARRAY_MAX ? size : PMEV_ARRAY_MAX) & ~(WIRE_WORD - 1));
    dense->expanded = WIRE_ARRAY_HEAD;
    return 0;
}

void pmev_dense_stacks_once(struct pmev_dense *dense, struct pmev_stacks *stacks)
{
    dense->stacks = stacks;
}

/* Returns its place, or 0 if there is no room. */
static uint32_t add_layout(struct pmev_dense *dense, const struct pmev_layout *layout)
{
    size_t probe_size = strlen(layout->probe);
    size_t size = DENSE_LAYOUT_HEAD + probe_size + layout->step_count * DENSE_FIELD;

    if (room(dense, dense->next) < 1 + WIRE_WORD + size)
        return 0;
    char *out = put_word(dense_put_number(dense->next, DENSE_LAYOUT), (uint32_t)size);
    uint32_t place = (uint32_t)(out - dense->start);

    out = put_word(put_word(out, (uint32_t)probe_size), layout->step_count);
    for (size_t i = 0; i < PMEV_COMMONS; i++)
        out = put_word(out, layout->common[i].pmid);
    out = mempcpy(out, layout->probe, probe_size);
    for (size_t i = 0; i < layout->step_count; i++) {
        out = put_word(out, layout->steps[i].field->pmid);
        *out++ = (char)pmev_field_type(layout->steps[i].field);
    }
    dense->next = out;
    return place;
}

/* Recent layouts and tasks are found again; the rest are simply written once more. */
HOT uint32_t place_task(struct pmev_dense *dense, const struct pmev_layout *layout,
                        const struct pmev_event *event)
{
    size_t slot = ((uintptr_t)layout * 0x9e3779b97f4a7c15 >> 40) % COUNT_OF(dense->layouts);

    if (unlikely(dense->layouts[slot].layout != layout)) {
        uint32_t place = add_layout(dense, layout);
        if (!place)
            return 0;
        dense->layouts[slot].layout = layout;
        dense->layouts[slot].at = place;
    }
    uint32_t at = dense->layouts[slot].at;
    uint32_t *known = &dense->tasks[(at + (uint32_t)event->tid + 37U * (uint32_t)event->cpu) %
                                    COUNT_OF(dense->tasks)];
    const char *old = dense->start + *known;

    if (*known && dense_word(old, DENSE_TASK_LAYOUT) == at &&
        dense_word(old, DENSE_CPU) == (uint32_t)event->cpu &&
        dense_word(old, DENSE_PID) == (uint32_t)event->pid &&
        dense_word(old, DENSE_TID) == (uint32_t)event->tid &&
        memcmp(old + DENSE_TASK_WORDS * WIRE_WORD, event->comm, PMEV_COMM_SIZE) == 0)
        return *known;
    if (room(dense, dense->next) < 1 + DENSE_TASK_SIZE)
        return 0;
    char *out = dense_put_number(dense->next, DENSE_TASK);
    *known = (uint32_t)(out - dense->start);
    out = put_word(put_word(out, at), (uint32_t)event->cpu);
    out = put_word(put_word(out, (uint32_t)event->pid), (uint32_t)event->tid);
    dense->next = mempcpy(out, event->comm, PMEV_COMM_SIZE);
    return *known;
}

struct progress {
    char *out;
    size_t spare;    /* beyond what is set aside for a number in each field */
    size_t expanded; /* the size that the array would have in the ordinary form */
};

/* Out of line, so that its scratch space does not weigh on events that have only integers. */
__attribute__((noinline)) static int put_field(struct progress *progress, const struct step *step,
                                               const struct pmev_event *event,
                                               struct pmev_stacks *stacks)
{
    const struct pmev_field *field = step->field;
    char scratch[PMEV_TEXT_MAX];
    struct bytes value;

    if (layout_value(field, event, scratch, &value) < 0)
        return PM_ERR_CONV;
    size_t whole = value.size;
    if (step->is_stack && stacks)
        stacks_shorten(stacks, &value);
    progress->expanded += wire_param_size(pmev_field_type(field), MAX(whole, value.size));
    if (field->kind == PMEV_INTEGER) {
        uint64_t number = field_load(value.data, value.size, field->is_signed);
        progress->out = put_integer(progress->out, number, field->is_signed);
        return 0;
    }
    if (value.size > progress->spare)
        return PM_ERR_TOOBIG;
    progress->spare -= value.size;
    progress->out = mempcpy(dense_put_number(progress->out, value.size), value.data, value.size);
    return 0;
}

static int accept_item(struct pmev_dense *dense, char *end, uint64_t nsec, size_t expanded)
{
    if (unlikely(expanded > PMEV_ARRAY_MAX))
        return PM_ERR_TOOBIG;
    dense->next = end;
    dense->nsec = nsec;
    dense->expanded = (uint32_t)expanded;
    dense->records++;
    return 0;
}

int pmev_dense_event(struct pmev_dense *dense, const struct pmev_layout *layout,
                     const struct pmev_event *event)
{
    if (unlikely(event->size < layout->event_size))
        return PM_ERR_CONV;
    size_t numbers = (2 + (size_t)layout->step_count) * DENSE_NUMBER_MAX;
    uint32_t task = place_task(dense, layout, event);
    if (unlikely(!task || room(dense, dense->next) < numbers))
        return PM_ERR_TOOBIG;

    const char *data = event->data;
    const struct step *end = layout->steps + layout->step_count;
    char *out = put_integer(dense_put_number(dense->next, task), event->nsec - dense->nsec, true);
    struct progress progress = { .spare = room(dense, dense->next) - numbers,
                                 .expanded =
                                     dense->expanded + layout_known_size(layout, PMEV_COMM_SIZE) };

    for (const struct step *step = layout->steps; step < end; step++) {
        const struct pmev_field *field = step->field;

        if (step->action != ANY_FIELD) {
            out = put_integer(out, field_load(data + step->offset, field->width, field->is_signed),
                              field->is_signed);
            continue;
        }
        progress.out = out;
        int status = put_field(&progress, step, event, dense->stacks);
        if (status < 0)
            return status;
        out = progress.out;
    }
    return accept_item(dense, out, event->nsec, progress.expanded);
}

int pmev_dense_missed(struct pmev_dense *dense, uint64_t nsec, int32_t count)
{
    if (count < 0)
        return -EINVAL;
    if (room(dense, dense->next) < 1 + 2 * DENSE_NUMBER_MAX)
        return PM_ERR_TOOBIG;
    char *out = put_integer(dense_put_number(dense->next, DENSE_GAP), nsec - dense->nsec, true);
    return accept_item(dense, dense_put_number(out, (uint64_t)count), nsec,
                       dense->expanded + WIRE_RECORD_HEAD);
}

pmValueBlock *pmev_dense_finish(struct pmev_dense *dense)
{
    if (!dense->start)
        return NULL;
    char *array = dense->start - CARRIER_SIZE;
    size_t size = (size_t)(dense->next - dense->start);
    size_t total = dense->records ? CARRIER_SIZE + wire_padded(size) : WIRE_ARRAY_HEAD;
    char *param = wire_put_record(array + WIRE_ARRAY_HEAD, dense->nsec, PM_EVENT_FLAG_POINT, 1);

    wire_store(array, wire_tag(PM_TYPE_EVENT, total - WIRE_TAG_SIZE));
    wire_store(array + WIRE_TAG_SIZE, dense->records > 0);
    wire_store(param, DENSE_PMID);
    wire_store(param + sizeof(pmID), wire_tag(PM_TYPE_AGGREGATE, size));
    put_word(put_word(dense->start, PMEV_DENSE_VERSION), dense->records);
    memset(dense->next, 0, wire_padded(size) - size);
    return (pmValueBlock *)array;
}
