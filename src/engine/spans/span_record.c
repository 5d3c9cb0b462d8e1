#include "engine/spans/span_record.h"

static const char *const state_names[] = {
    [SPAN_CONTINUES] = "continues", [SPAN_ENDED] = "ended", [SPAN_INCOMPLETE] = "incomplete"
};

/* After a call that fails, the packer fails the rest of that record in the same way. */
static int put_number(struct pmev_packer *packer, pmID pmid, uint64_t number)
{
    return pmev_packer_param(packer, &(struct pmev_param){ pmid, PM_TYPE_U64, .atom.ull = number });
}

static int put_text(struct pmev_packer *packer, pmID pmid, const char *text)
{
    return pmev_packer_param(packer, &(struct pmev_param){ pmid, PM_TYPE_STRING, .data = text,
                                                           .size = (uint32_t)strlen(text) });
}

/* PCP wants the id first and the parent second, and pmchart wants that parent to be a lane. */
static int put_start(const struct pairing *pairing, const struct pmev_layout *layout,
                     const struct pmev_event *span, const struct span_head *head,
                     struct pmev_packer *packer)
{
    const pmID *params = pairing->params;
    bool in_chart = pairing->lanes.count;
    bool has_line = in_chart ? head->parent_lane != SPAN_NO_LANE : head->parent != 0;
    char lane[LANE_NAME_SIZE];

    if (!head->id)
        return pmev_layout_pack(layout, span, PM_EVENT_FLAG_START, packer);
    pmev_packer_record(packer, span->nsec,
                       PM_EVENT_FLAG_START | PM_EVENT_FLAG_ID |
                           (has_line ? PM_EVENT_FLAG_PARENT : 0));
    put_number(packer, params[SPAN_ID], head->id);
    if (has_line && in_chart) {
        lane_map_name(&pairing->lanes, head->parent_lane, lane);
        put_text(packer, params[SPAN_PARENT_LANE], lane);
    } else if (has_line) {
        put_number(packer, params[SPAN_PARENT], head->parent);
    }
    int code = pmev_layout_append(layout, span, packer);
    if (in_chart && head->parent)
        code = put_number(packer, params[SPAN_PARENT], head->parent);
    return head->state ? put_text(packer, params[SPAN_STATE], state_names[head->state]) : code;
}

int span_record_pack(const struct pairing *pairing, const struct pmev_layout *layout,
                     const struct pmev_event *span, struct pmev_packer *packer)
{
    struct pmev_packer before = *packer;
    struct span_head head = span_head(span);
    int code = put_start(pairing, layout, span, &head, packer);

    if (code < 0)
        return code;
    pmev_packer_record(packer, head.until, PM_EVENT_FLAG_END | (head.id ? PM_EVENT_FLAG_ID : 0));
    if (head.id)
        put_number(packer, pairing->params[SPAN_ID], head.id);
    if ((code = put_number(packer, pairing->params[SPAN_END_TIME], head.until)) < 0)
        *packer = before;
    return code;
}
