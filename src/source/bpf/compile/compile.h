/* compile.h - turns a plan into pieces of BPF code, one set for each site.  No I/O.
 *
 * Only numbers and bytes that the plan has checked become operands, and nothing else of a spec. */
#ifndef KTRACE_SOURCE_BPF_COMPILE_COMPILE_H
#define KTRACE_SOURCE_BPF_COMPILE_COMPILE_H

#include "engine/spans/span.h"
#include "source/bpf/code/kernel.h"
#include "source/bpf/compile/frame.h"

/* Those that a whole plan runs in the kernel. */
#define COMPILE_STAGES                                                                             \
    (STAGE_BIT(STAGE_SCOPE) | STAGE_BIT(STAGE_FILTER) | STAGE_BIT(STAGE_PAIR) |                    \
     STAGE_BIT(STAGE_SPAN_FILTER) | STAGE_BIT(STAGE_PERIOD) | STAGE_BIT(STAGE_TABLE))

enum compile_mode {
    /* System calls only.  It sends at least the events that the plan needs, and the engine runs
     * the whole plan on them again. */
    COMPILE_STREAM,
    /* Every stage.  Only rows leave the kernel, and in messages the events or spans that have no
     * row or that need the engine's word. */
    COMPILE_WHOLE,
};

/* The probes that give one kind of image.  The system calls' are in the order that they run. */
enum site_kind {
    SITE_RAW_ENTER,
    SITE_ENTER,
    SITE_RAW_EXIT,
    SITE_EXIT,
    SITE_TRACEPOINT,
    SITE_BIRTHS, /* has no probe, and keeps the plan's tree up to date */
    /* All user probes, and the kernel functions whose calls are paired.  Each has a program of its
     * own, and they share their areas. */
    SITE_FUNCTIONS,
};

/* A word of a row's key, and where it goes in a message that is to stand for the row. */
struct key_word {
    uint32_t offset;
    uint64_t mask;
    uint64_t divisor; /* only its multiples count, unless it is 1 */
};

/* A way in which an event can count: by itself, or as the end of a span. */
struct outcome {
    const struct rule *rule;
    const struct rule *start; /* these two are NULL unless rule is the end of a span */
    const struct join *join;
    struct key_word keys[KEY_WORDS_MAX];
    size_t nkeys;
};

struct site_probe {
    const struct rule *rules; /* NULL if the plan does not want it */
    uint16_t variant;         /* from 1 */
    uint8_t captures;         /* a bit for each of a system call's that the plan uses */
    size_t first_outcome, noutcomes;
    /* These are for SITE_FUNCTIONS. */
    uint32_t needs; /* its own part of the site's */
    bool needs_depth, needs_caller;
};

struct site {
    enum site_kind kind;
    const struct probe *probe; /* of SITE_TRACEPOINT */
    uint32_t needs;            /* words of the image */
    struct site_probe *probes; /* by the index of the call, or one for each function, or just one */
    size_t nprobes;
    struct code *variants; /* most probes have the same code as some other */
    size_t nvariants;
    struct outcome *outcomes;
    size_t noutcomes;
    bool has_areas;
    bool streams, sends_starts; /* it may add to the frame's audience, and to its start_audience */
};

/* The size of each half of a table. */
struct table_size {
    size_t key_words, values, rows;
};

struct compiled {
    enum compile_mode mode;
    const struct plan *plan;
    uint32_t id;
    struct site *sites;
    size_t nsites;
    enum { HOLD_NOTHING, HOLD_BY_TASK, HOLD_BY_KEY, HOLD_BY_FRAME } holding;
    size_t held_bytes, key_bytes;
    size_t call_rows;     /* a power of two, with HOLD_BY_FRAME */
    bool is_keyed_by_cpu; /* so few are open at once */
    uint32_t start_needs;
    struct table_size table;
    const struct pattern *cgroup_tests[CGROUP_TESTS_MAX];
    size_t ncgroup_tests;
    bool uses_cgroup;
    bool can_be_undecided;          /* as the frame says of an event */
    const struct plan_limit *limit; /* the one that a stream can apply, or NULL */
};

/* Borrows the plan.  Messages carry id.  A stream has only the plan's system calls.  Fails with
 * -ENOTSUP, and the reason, for a plan that needs the engine.  On success the caller owns *out. */
int compile_plan(const struct plan *plan, enum compile_mode mode, const struct kernel *kernel,
                 uint32_t id, struct compiled **out, struct why *why);
void compile_free(struct compiled *compiled); /* accepts NULL */

/* A site's code, with the maps that it is to use. */
struct piece {
    const struct site *site;
    int maps[PLAN_MAPS];
};

/* Appends one variant of a piece, counting from 1. */
void compile_link(struct code *code, const struct piece *piece, size_t variant);

/* The table that an outcome counts in, or NULL. */
const struct summary_shape *outcome_shape(const struct plan *plan, const struct outcome *outcome);

static inline const struct rule *outcome_rule(const struct outcome *outcome)
{
    return outcome->join ? &outcome->join->rule : outcome->rule;
}

/* How many pairs of areas it has. */
static inline size_t site_frames(const struct site *site, const struct kernel *kernel)
{
    return site->kind == SITE_FUNCTIONS ? kernel->frames : kernel->cpus;
}

static inline size_t call_row_bytes(const struct compiled *compiled)
{
    return sizeof(struct call_row) + CALL_WAYS * compiled->held_bytes;
}

static inline size_t table_row_bytes(const struct table_size *table)
{
    return (table->key_words + 1) * WORD + table->values * sizeof(struct row_value);
}

static inline size_t table_rows_at(const struct table_size *table)
{
    return sizeof(struct area) + table->rows * sizeof(uint16_t);
}

static inline size_t table_area_bytes(const struct table_size *table)
{
    return table_rows_at(table) + table->rows * table_row_bytes(table);
}

#endif
