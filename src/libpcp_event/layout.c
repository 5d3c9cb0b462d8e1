/* layout.c - a probe's fields, compiled into the steps that pack one of its events. */
#include "layout.h"

#include "packer.h"
#include "stacks.h"

#include <stdlib.h>

#define LAYOUT_FIELDS_MAX 65536

static const int common_types[PMEV_COMMONS] = {
    [PMEV_PROBE] = PM_TYPE_STRING, [PMEV_TIME] = PM_TYPE_U64, [PMEV_CPU] = PM_TYPE_32,
    [PMEV_PID] = PM_TYPE_32,       [PMEV_TID] = PM_TYPE_32,   [PMEV_COMM] = PM_TYPE_STRING,
};

static bool field_is_valid(const struct pmev_field *field)
{
    if (!field->name || field->place > PMEV_COMPUTED || field->kind > PMEV_REAL ||
        (field->place == PMEV_COMPUTED && !field->render))
        return false;
    if (field->kind == PMEV_REAL)
        return field->place == PMEV_INLINE && !field->is_signed && field->size == field->width &&
               (field->width == sizeof(float) || field->width == sizeof(double));
    if (field->kind == PMEV_INTEGER)
        return field_is_width(field->width) &&
               (field->place != PMEV_INLINE || field->width <= field->size);
    return field->kind != PMEV_CUSTOM || field->render;
}

/* Strings that are absent are copied as fallback, so that readers meet no NULL. */
static const char *copy_string(const char *string, const char *fallback)
{
    return strdup(string ? string : fallback);
}

static int add_field(struct pmev_layout *layout, const struct pmev_field *field)
{
    struct pmev_field *copy = &layout->fields[layout->field_count++];

    *copy = *field;
    copy->name = strdup(field->name);
    copy->source_name = copy_string(field->source_name, field->name);
    copy->declared = copy_string(field->declared, "");
    return copy->name && copy->source_name && copy->declared ? 0 : -ENOMEM;
}

/* Sets a number's head, and counts its bytes in the record's constant size. */
static struct wire_head plan_head(struct pmev_layout *layout, pmID pmid, int type)
{
    size_t size = wire_number_size(type);

    if (size > 0)
        layout->record_size += WIRE_PARAM_HEAD + size;
    return (struct wire_head){ pmid, wire_tag(type, size) };
}

static void add_step(struct pmev_layout *layout, const struct pmev_field *field)
{
    struct step *step = &layout->steps[layout->step_count++];
    uint64_t end = (uint64_t)field->offset + field->size;

    *step = (struct step){ .action = ANY_FIELD, .field = field };
    step->is_stack = pmev_field_type(field) == PM_TYPE_STRING && stacks_are_in(field->name);
    if ((field->kind != PMEV_INTEGER && field->kind != PMEV_REAL) || field->place != PMEV_INLINE)
        return;
    step->head = plan_head(layout, field->pmid, pmev_field_type(field));
    step->offset = field->offset + (uint32_t)field_low_offset(field->size, field->width);
    if (field->width < sizeof(uint32_t))
        step->action = WIDEN;
    else
        step->action = field->width == sizeof(uint32_t) ? COPY_32 : COPY_64;
    if (end > layout->event_size)
        layout->event_size = end;
}

static int build(struct pmev_layout *layout, const char *probe, const pmID common[PMEV_COMMONS],
                 const struct pmev_field *fields, size_t count)
{
    layout->probe_param_size = wire_param_size(PM_TYPE_STRING, strlen(probe));
    layout->probe_param = malloc(layout->probe_param_size);
    layout->probe = strdup(probe);
    layout->fields = calloc(count + 1, sizeof(*layout->fields));
    layout->steps = calloc(count + 1, sizeof(*layout->steps));
    if (!layout->probe_param || !layout->probe || !layout->fields || !layout->steps)
        return -ENOMEM;

    wire_put_param(layout->probe_param, common[PMEV_PROBE], PM_TYPE_STRING, probe, strlen(probe));
    layout->record_size = WIRE_RECORD_HEAD + layout->probe_param_size;
    for (size_t i = 0; i < PMEV_COMMONS; i++)
        layout->common[i] = plan_head(layout, common[i], common_types[i]);
    for (size_t i = 0; i < count; i++) {
        if (!field_is_valid(&fields[i]))
            return -EINVAL;
        if (add_field(layout, &fields[i]) < 0)
            return -ENOMEM;
        if (!fields[i].hidden)
            add_step(layout, &layout->fields[i]);
    }
    return 0;
}

int pmev_layout_new(const char *probe, const pmID common[PMEV_COMMONS],
                    const struct pmev_field *fields, size_t count, struct pmev_layout **out)
{
    if (count > LAYOUT_FIELDS_MAX)
        return -EINVAL;
    struct pmev_layout *layout = calloc(1, sizeof(*layout));
    int status = layout ? build(layout, probe, common, fields, count) : -ENOMEM;

    if (status < 0)
        pmev_layout_free(layout);
    else
        *out = layout;
    return status;
}

void pmev_layout_free(struct pmev_layout *layout)
{
    if (!layout)
        return;
    for (size_t i = 0; i < layout->field_count; i++) {
        free((char *)layout->fields[i].name);
        free((char *)layout->fields[i].source_name);
        free((char *)layout->fields[i].declared);
    }
    free(layout->fields);
    free(layout->steps);
    free(layout->probe);
    free(layout->probe_param);
    free(layout);
}

const char *pmev_layout_probe(const struct pmev_layout *layout)
{
    return layout->probe;
}

const struct pmev_field *pmev_layout_fields(const struct pmev_layout *layout, size_t *count)
{
    *count = layout->field_count;
    return layout->fields;
}

HOT char *put_number(char *out, const struct wire_head *head, const void *value, size_t size)
{
    memcpy(out, head, sizeof(*head));
    memcpy(out + sizeof(*head), value, size);
    return out + sizeof(*head) + size;
}

HOT char *put_commons(char *out, const struct pmev_layout *layout, const struct pmev_event *event,
                      size_t comm_length)
{
    const struct wire_head *heads = layout->common;

    memcpy(out, layout->probe_param, layout->probe_param_size);
    out += layout->probe_param_size;
    out = put_number(out, &heads[PMEV_TIME], &event->nsec, sizeof(event->nsec));
    out = put_number(out, &heads[PMEV_CPU], &event->cpu, sizeof(event->cpu));
    out = put_number(out, &heads[PMEV_PID], &event->pid, sizeof(event->pid));
    out = put_number(out, &heads[PMEV_TID], &event->tid, sizeof(event->tid));
    return wire_put_param(out, heads[PMEV_COMM].pmid, PM_TYPE_STRING, event->comm, comm_length);
}

int layout_value(const struct pmev_field *field, const struct pmev_event *event,
                 char scratch[PMEV_TEXT_MAX], struct bytes *value)
{
    uint64_t number;

    if (field->kind == PMEV_INTEGER) {
        if (pmev_field_integer(field, event, &number) < 0)
            return PM_ERR_CONV;
        memcpy(scratch, &number, sizeof(number));
        value->size = wire_number_size(pmev_field_type(field));
        value->data = scratch + field_low_offset(sizeof(number), value->size);
    } else if (field_locate(field, event, value) < 0) {
        return PM_ERR_CONV;
    } else if (field->kind != PMEV_STRING && field->kind != PMEV_BYTES) {
        *value = (struct bytes){ scratch, field_render(field, event, *value, scratch) };
    }
    return 0;
}

/* Returns the size of the parameter, which may be at most room.  It is kept out of line so that
 * its scratch space does not weigh on events that have only integers. */
__attribute__((noinline)) static int put_field(char *out, size_t room, const struct step *step,
                                               const struct pmev_event *event,
                                               struct pmev_stacks *stacks)
{
    const struct pmev_field *field = step->field;
    char scratch[PMEV_TEXT_MAX];
    int type = pmev_field_type(field);
    struct bytes value;

    if (layout_value(field, event, scratch, &value) < 0)
        return PM_ERR_CONV;
    if (step->is_stack && stacks)
        stacks_shorten(stacks, &value);
    if (value.size > room || wire_param_size(type, value.size) > room)
        return PM_ERR_TOOBIG;
    return (int)(wire_put_param(out, field->pmid, type, value.data, value.size) - out);
}

int pmev_layout_pack(const struct pmev_layout *layout, const struct pmev_event *event,
                     uint32_t flags, struct pmev_packer *packer)
{
    size_t comm_length = strnlen(event->comm, sizeof(event->comm));
    size_t known_size = layout_known_size(layout, comm_length);

    if (unlikely(flags & PM_EVENT_FLAG_MISSED))
        return packer_refuse(packer, -EINVAL);
    if (unlikely(event->size < layout->event_size))
        return packer_refuse(packer, PM_ERR_CONV);
    if (unlikely(known_size > packer_room(packer)))
        return packer_refuse(packer, PM_ERR_TOOBIG);

    size_t spare = packer_room(packer) - known_size;
    const char *data = event->data;
    const struct step *end = layout->steps + layout->step_count;
    char *out =
        wire_put_record(packer->next, event->nsec, flags, PMEV_COMMONS + layout->step_count);

    out = put_commons(out, layout, event, comm_length);
    for (const struct step *step = layout->steps; step < end; step++) {
        if (step->action == COPY_64) {
            out = put_number(out, &step->head, data + step->offset, sizeof(uint64_t));
        } else if (step->action == COPY_32) {
            out = put_number(out, &step->head, data + step->offset, sizeof(uint32_t));
        } else if (step->action == WIDEN) {
            uint32_t wide = (uint32_t)field_load(data + step->offset, step->field->width,
                                                 step->field->is_signed);
            out = put_number(out, &step->head, &wide, sizeof(wide));
        } else {
            int size = put_field(out, spare, step, event, packer->stacks);
            if (size < 0)
                return packer_refuse(packer, size);
            out += size;
            spare -= (size_t)size;
        }
    }
    return packer_accept(packer, out);
}

int pmev_layout_append(const struct pmev_layout *layout, const struct pmev_event *event,
                       struct pmev_packer *packer)
{
    char *record = packer->record;
    char *seam = packer->next;
    char covered[WIRE_RECORD_HEAD];

    if (!record)
        return packer->error;
    /* Packs a record whose head lies over the end of this one, then puts that end back. */
    memcpy(covered, seam - sizeof(covered), sizeof(covered));
    packer->next -= sizeof(covered);
    packer->records--;
    int status = pmev_layout_pack(layout, event, 0, packer);
    if (status < 0) {
        packer->next = record;
        return status;
    }
    memcpy(seam - sizeof(covered), covered, sizeof(covered));
    char *count = record + offsetof(pmEventRecord, er_nparams);
    wire_store(count, wire_load(count) + PMEV_COMMONS + layout->step_count);
    packer->record = record;
    return 0;
}
