/* layout.h - the steps that read a probe's fields, which both wire forms follow. */
#ifndef PCP_EVENT_LAYOUT_H
#define PCP_EVENT_LAYOUT_H

#include "field.h"

enum action {
    COPY_32, /* most fields are one of these two, and need no look at their description */
    COPY_64,
    WIDEN, /* an inline integer of one or two bytes */
    ANY_FIELD,
};

struct step {
    struct wire_head head;
    uint32_t offset;
    enum action action;
    const struct pmev_field *field;
    bool is_stack;
};

struct pmev_layout {
    struct step *steps; /* one for each field that is not hidden */
    uint32_t step_count;
    uint64_t event_size; /* the least that holds every inline integer */
    size_t record_size;  /* without comm and what ANY_FIELD steps add */
    char *probe_param;   /* ready packed */
    size_t probe_param_size;
    struct wire_head common[PMEV_COMMONS];
    char *probe;
    struct pmev_field *fields;
    size_t field_count;
};

/* The bytes of an ANY_FIELD step's parameter, from the event or from scratch. */
int layout_value(const struct pmev_field *field, const struct pmev_event *event,
                 char scratch[PMEV_TEXT_MAX], struct bytes *value);

/* The size of an event's record, but for its ANY_FIELD steps. */
HOT size_t layout_known_size(const struct pmev_layout *layout, size_t comm_length)
{
    return layout->record_size + wire_param_size(PM_TYPE_STRING, comm_length);
}

#endif
