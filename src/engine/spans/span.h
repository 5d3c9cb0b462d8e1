/* span.h - what a plan knows about its spans.
 *
 * Two events, its halves, make a span.  A finished span is an event like any other, with a layout
 * and a rule, whose time is its start.  Its bytes are a struct span_head, the words that locate
 * variable fields, the end's fixed fields, the whole start, and the end's variable fields. */
#ifndef KTRACE_ENGINE_SPANS_SPAN_H
#define KTRACE_ENGINE_SPANS_SPAN_H

#include "engine/plan/plan.h"
#include "schema/user_frame.h"

#define SPAN_BYTES_MAX 60000 /* a location word has 16 bits for a start */
#define SPAN_NO_LANE UINT16_MAX

enum span_state {
    SPAN_WHOLE,
    SPAN_CONTINUES, /* this and the rest are pieces, which only charts get */
    SPAN_ENDED,
    SPAN_INCOMPLETE,
};

struct span_head {
    uint64_t duration;   /* since the span began, even in a piece */
    uint64_t until;      /* when this bar ends */
    uint64_t id, parent; /* 0 for none */
    uint32_t start_loc;  /* a location word for all the bytes of the event that began it */
    uint16_t lane, parent_lane;
    uint32_t merged; /* how many spans this stands for, if it is a merged one */
    uint32_t state;
    uint32_t end_loc; /* a location word for all of the end's bytes, if the join keeps them */
    struct span_task {
        int32_t cpu, pid, tid;
        char comm[PMEV_COMM_SIZE];
    } end; /* the task that was running then */
};

/* A variable field, whose location word has to be written again. */
struct span_move {
    uint32_t offset;
    enum pmev_place place;
    bool of_end;
};

/* The spans from one probe to another. */
struct join {
    const struct probe *end;              /* NULL in the one that shows a span that is still open */
    const struct pmev_layout *end_layout; /* the fields that the end gives; NULL with it */
    struct probe probe;                   /* has the layout with every field */
    struct rule rule;
    uint32_t start_fixed, end_fixed; /* bytes that each half must have */
    uint32_t end_at, start_at;
    struct span_move *moves;
    size_t nmoves;
    bool keeps_end;                  /* all its bytes, for its stack */
    bool is_side;                    /* its spans only start or end others, by its rule's half */
    bool start_is_span, end_is_span; /* as opposed to an event */
    struct join *next;
    /* A ring of the joins that could make the same span for one table, or NULL.  They are numbered
     * from 0 in the plan. */
    struct join *twin;
    uint32_t twin_number;
};

struct half {
    enum half_role {
        HALF_BIRTH, /* tells that a thread, its subject, has joined or left the plan's tree */
        HALF_END,   /* before starts, as one event can end a span and start the next */
        HALF_START,
    } role;
    uint32_t space; /* halves meet only within one */
    enum spec_repeat repeat;
    const struct pmev_field *keys[SPEC_KEYS_MAX + 1], *parent[SPEC_KEYS_MAX + 1]; /* and the host */
    size_t nkeys, nparent;
    /* A set of keys stands for keys[set_at], and these fields give it. */
    enum spec_key_set set;
    const struct pmev_field *set_fields[2];
    uint8_t set_at;
    bool is_grouped;     /* a start in its space looks for spans by all their keys but that one */
    struct filter *late; /* an event that fails this still pairs, but makes no span */
    const struct pmev_field *subject, *subject_comm; /* if it is about another thread */
    bool departs;                                    /* of a HALF_BIRTH: the thread has left */
    bool unwanted;                                   /* it can make no span that anybody wants */
    bool members_only; /* the kernel also shows such events about threads outside a tree */
    bool is_framed;    /* it is one end of a user function's calls, which pair by their frames */
    struct user_frame_fields frame;

    /* Of starts only. */
    bool choosy; /* not all of its spans will be wanted */
    unsigned first_lane;
    struct join *joins, *open;
    struct half *partner; /* the exit of a system call, which ends no other start's spans */
};

/* The parameters that stand outside a span's layout. */
enum span_param { SPAN_ID, SPAN_PARENT, SPAN_PARENT_LANE, SPAN_STATE, SPAN_END_TIME, SPAN_PARAMS };

struct pairing {
    pmID params[SPAN_PARAMS];
    uint32_t spaces, twins;
    bool identified; /* whether spans have ids */
    bool follows_tree;
    struct lane_map lanes;
    struct rule merged; /* in a chart */
};

static inline struct span_head span_head(const struct pmev_event *span)
{
    struct span_head head;

    memcpy(&head, span->data, sizeof(head));
    return head;
}

#endif
