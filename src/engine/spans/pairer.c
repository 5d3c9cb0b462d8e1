#include "engine/spans/pairer.h"

#include "engine/spans/join.h"
#include "engine/spans/key_set.h"
#include "engine/spans/lanes.h"
#include "engine/spans/twins.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

#define PIECE_NSEC 500000000 /* a shorter one can wait, as pmchart puts a dot at each end */
/* A frame further than this below another may be on a coroutine's stack, and still alive. */
#define SAME_STACK_BYTES 8192
#define LISTED_STARTS_MAX 1024 /* that one event can make */
#define OPEN_BYTES_EACH 512    /* on average */
#define OPEN_BYTES_LEAST (1024 * 1024)

#define COUNT_FAULT(pairer, member)                                                                \
    ((void)(pairer)->outlet.faults[0]->member++, (void)(pairer)->outlet.faults[1]->member++)

struct pairer {
    const struct plan *plan;
    struct pairer_outlet outlet;
    struct opens opens;
    struct lanes *lanes; /* NULL but in a chart */
    uint64_t timeout, most_open, most_bytes;
    uint64_t blind_from, blind_until, latest;
    const struct task_source *tasks; /* during an offer; may be NULL */
    /* A finished span that has yet to start or end another.  Its bytes are the pairer's. */
    const struct rule *side;
    struct pmev_event side_span;
    struct side_copy {
        char bytes[SPAN_BYTES_MAX], cgroup[PATH_MAX];
    } * side_copy;   /* NULL until it is needed */
    uint64_t *given; /* for twins_claim() */
    struct open_key key;
    union {
        struct span_head head;
        char bytes[SPAN_BYTES_MAX];
    };
};

struct pairer *pairer_new(const struct plan *plan, const struct pairer_outlet *outlet)
{
    struct pairer *pairer = calloc(1, sizeof(*pairer));

    if (!pairer || !(pairer->given = calloc(plan->pairing->twins + 1, sizeof(*pairer->given))) ||
        (plan->pairing->lanes.count && !(pairer->lanes = lanes_new(plan, outlet->ring)))) {
        pairer_free(pairer);
        return NULL;
    }
    pairer->plan = plan;
    pairer->outlet = *outlet;
    pairer->timeout = plan->open ? UINT64_MAX / 2 : plan->settings[SPEC_TIMEOUT];
    pairer->opens.payer = outlet->ring;
    pairer->most_open = plan->settings[SPEC_OPEN];
    pairer->most_bytes = OPEN_BYTES_LEAST + pairer->most_open * OPEN_BYTES_EACH;
    return pairer;
}

void pairer_free(struct pairer *pairer)
{
    if (!pairer)
        return;
    opens_clear(&pairer->opens);
    lanes_free(pairer->lanes);
    free(pairer->side_copy);
    free(pairer->given);
    free(pairer);
}

size_t pairer_open(const struct pairer *pairer)
{
    return pairer->opens.count;
}

static int32_t subject_of(const struct half *half, const struct pmev_event *event)
{
    uint64_t tid;

    return half->subject && pmev_field_integer(half->subject, event, &tid) >= 0 ? (int32_t)tid
                                                                                : event->tid;
}

/* Gives a span that is about another thread as much of that thread as its start tells. */
__attribute__((noinline)) static void name_subject(const struct half *half, int32_t tid,
                                                   struct pmev_event *start)
{
    char scratch[PMEV_TEXT_MAX];
    const char *comm = "";
    int length =
        half->subject_comm ? pmev_field_text(half->subject_comm, start, scratch, &comm) : 0;

    start->tid = tid;
    start->pid = -1;
    start->uid = UINT32_MAX;
    start->cgroup = NULL;
    memset(start->comm, 0, sizeof(start->comm));
    memcpy(start->comm, comm, (size_t)MAX(0, MIN(length, PMEV_COMM_SIZE - 1)));
}

/* Makes the span, or the piece of it that ends at until.  It is lent until the next call. */
static bool assemble(struct pairer *pairer, const struct open *open, const struct join *join,
                     const struct pmev_event *end, uint64_t until, struct pmev_event *span)
{
    bool ends_in_subject = open->half->subject && end->tid == open->start.tid;

    *span = ends_in_subject ? *end : open->start;
    span->nsec = open->shown;
    span->cpu = open->start.cpu;
    span->data = pairer->bytes;
    pairer->head = (struct span_head){
        .duration = until - open->start.nsec, .until = until, .id = open->id, .parent = open->parent
    };
    span->size = join_bytes(join, &open->start, end, &pairer->head);
    return span->size > 0;
}

static bool passes(const struct filter *filter, const struct pmev_event *event)
{
    return !filter || filter_accepts(filter, event);
}

/* A span that several clauses want goes to the first. */
static bool claims(struct pairer *pairer, const struct open *open, const struct join *join,
                   const struct pmev_event *end)
{
    return !join->twin || twins_claim(pairer->given, join, &open->start, end);
}

static void chart(struct pairer *pairer, struct open *open, const struct rule *rule,
                  struct pmev_event *bar, enum span_state state)
{
    if (open->lane == SPAN_NO_LANE)
        lanes_claim(pairer->lanes, open);
    if (open->lane == SPAN_NO_LANE && !open->crowded) {
        open->crowded = true;
        COUNT_FAULT(pairer, crowded);
    }
    pairer->head.lane = open->lane;
    pairer->head.parent_lane = open->in_pieces ? SPAN_NO_LANE : open->parent_lane;
    pairer->head.state = state;
    open->shown = pairer->head.until;
    lanes_add(pairer->lanes, rule, bar);
}

static void show_piece(struct pairer *pairer, struct open *open, uint64_t until,
                       enum span_state state)
{
    const struct join *join = open->half->open;
    const struct pairer_outlet *outlet = &pairer->outlet;
    struct pmev_event piece;

    if (!assemble(pairer, open, join, &open->start, until, &piece))
        return;
    if (!open->in_pieces && !passes(join->rule.filter, &piece))
        return;
    if (!open->in_pieces && (!claims(pairer, open, join, NULL) ||
                             !outlet->admit(outlet->context, &join->rule, until))) {
        open->muted = true;
        return;
    }
    chart(pairer, open, &join->rule, &piece, state);
    open->in_pieces = true;
}

static void forget(struct pairer *pairer, struct open *open)
{
    if (open->lane != SPAN_NO_LANE)
        lanes_release(pairer->lanes, open);
    opens_remove(&pairer->opens, open);
}

/* Nobody knows how long it went on, so its last piece has no length. */
static void abandon(struct pairer *pairer, struct open *open)
{
    if (open->in_pieces)
        show_piece(pairer, open, open->shown, SPAN_INCOMPLETE);
    if (!open->muted)
        COUNT_FAULT(pairer, incomplete);
    forget(pairer, open);
}

/* Where the open spans are what is wanted, one that cannot be kept is a loss. */
static void give_up(struct pairer *pairer, struct open *open)
{
    if (pairer->plan->open && !open->muted)
        ring_lose(pairer->outlet.ring, RING_FULL, pairer->latest, 1);
    abandon(pairer, open);
}

static bool is_overdue(const struct pairer *pairer, const struct open *open, uint64_t nsec)
{
    return nsec > open->start.nsec + pairer->timeout;
}

static void make_room(struct pairer *pairer, uint64_t nsec)
{
    const struct opens *opens = &pairer->opens;

    while (opens->oldest &&
           (opens->count > pairer->most_open || opens->bytes > pairer->most_bytes ||
            is_overdue(pairer, opens->oldest, nsec)))
        give_up(pairer, opens->oldest);
}

static void find_parent(struct pairer *pairer, struct open *open, const struct pmev_event *event)
{
    const struct half *half = open->half;
    const struct open *parent = open->outer;

    if (half->nparent)
        parent = opens_key(&pairer->key, half->space, half->parent, half->nparent, event)
                     ? opens_find(&pairer->opens, &pairer->key)
                     : NULL;
    if (parent == open)
        parent = open->outer;
    if (parent) {
        open->parent = parent->muted ? parent->parent : parent->id;
        open->parent_lane = parent->muted ? parent->parent_lane : parent->lane;
    }
}

static void open_span(struct pairer *pairer, const struct half *half, struct open *outer,
                      const struct pmev_event *event)
{
    int32_t subject = subject_of(half, event);
    bool with_cgroup = pairer->plan->uses & FILTER_USES_CGROUP;

    pairer->key.free_word = half->is_grouped ? 1 + half->set_at : 0;
    struct open *open = opens_add(&pairer->opens, &pairer->key, outer, event, with_cgroup);
    if (!open) {
        pairer_break(pairer, event->nsec); /* or its end might close another */
        COUNT_FAULT(pairer, incomplete);
        ring_lose(pairer->outlet.ring, RING_FULL, event->nsec, 1);
        return;
    }
    open->holds = 0;
    open->half = half;
    open->id = open->parent = 0;
    open->shown = event->nsec;
    open->lane = open->parent_lane = SPAN_NO_LANE;
    open->in_pieces = open->crowded = false;
    open->muted = !passes(half->late, event);
    if (subject != event->tid)
        name_subject(half, subject, &open->start);
    if (pairer->plan->pairing->identified) {
        open->id = ++*pairer->outlet.last_id;
        find_parent(pairer, open, event);
    }
    make_room(pairer, event->nsec);
    /* Those that may yet be filtered out take a lane only when they are shown. */
    if (pairer->lanes && pairer->opens.newest == open && !open->muted && !half->choosy)
        lanes_claim(pairer->lanes, open);
}

static uint64_t depth_of(const struct half *half, const struct pmev_event *event)
{
    return user_frame_read(&half->frame, event).depth;
}

/* Abandons the calls from first inwards that lie below a frame which is running, as an exception or
 * a jump has left them.  A tail call shares its caller's frame, so only a call of the function
 * that has just been entered there is known to be over. */
static void abandon_below(struct pairer *pairer, struct open *first, uint64_t depth,
                          const struct half *entered)
{
    uint64_t above = depth;

    for (struct open *open = first, *inner; open && open->half->is_framed; open = inner) {
        uint64_t its = depth_of(open->half, &open->start);

        inner = open->inner;
        if (its < above || (!open->half->frame.goroutine && its - above > SAME_STACK_BYTES))
            return;
        above = its;
        if (its > depth || open->half == entered)
            abandon(pairer, open);
    }
}

/* Returns the innermost that is left. */
static struct open *enter_frame(struct pairer *pairer, const struct half *half, struct open *open,
                                const struct pmev_event *event)
{
    uint64_t depth = depth_of(half, event);
    struct open *first = NULL;

    for (; open && open->half->is_framed && depth_of(open->half, &open->start) >= depth;
         open = open->outer)
        first = open;
    if (!first)
        return open;
    abandon_below(pairer, first, depth, half);
    return opens_find(&pairer->opens, &pairer->key);
}

/* Two events can have one time, if the clock is coarse or both reached the merge late. */
static bool is_same(const struct pmev_event *a, const struct pmev_event *b)
{
    return a->nsec == b->nsec && a->cpu == b->cpu && a->size == b->size &&
           memcmp(a->data, b->data, a->size) == 0;
}

static void start(struct pairer *pairer, const struct half *half, struct open *open,
                  const struct pmev_event *event)
{
    if (half->repeat == SPEC_HOLD) {
        if (open)
            open->holds++;
        return;
    }
    if (half->is_framed)
        open = enter_frame(pairer, half, open, event);
    if (open && half->repeat != SPEC_NESTED) {
        /* An event that two clauses take as a start belongs to the first. */
        if (half->repeat == SPEC_FIRST || (open->half != half && is_same(&open->start, event)))
            return;
        open->muted |= half->repeat == SPEC_CANCEL;
        abandon(pairer, open);
        open = NULL;
    }
    if (half->repeat == SPEC_CANCEL)
        return;
    if (event->nsec >= pairer->blind_from && event->nsec < pairer->blind_until)
        COUNT_FAULT(pairer, incomplete);
    else
        open_span(pairer, half, open, event);
}

static void start_listed(struct pairer *pairer, const struct half *half, const struct key_set *set,
                         const struct pmev_event *event)
{
    struct key_range range;
    uint64_t room = LISTED_STARTS_MAX;

    for (const char *cursor = set->list; key_set_next(set, &cursor, &range);) {
        if (range.greatest - range.least >= room) {
            ring_lose(pairer->outlet.ring, RING_MALFORMED, event->nsec, 1);
            return;
        }
        for (uint64_t i = 0; i <= range.greatest - range.least; i++, room--) {
            opens_set_word(&pairer->key, 1 + half->set_at, range.least + i);
            start(pairer, half, opens_find(&pairer->opens, &pairer->key), event);
        }
    }
}

static void cancel_group(struct pairer *pairer, const struct half *half, const struct key_set *set)
{
    struct open_key *key = &pairer->key;

    key->free_word = 1 + half->set_at;
    for (struct open *open = opens_next_in_group(&pairer->opens, key, NULL), *next; open;
         open = next) {
        enum key_membership membership = key_set_has(set, open->key[key->free_word]);

        next = opens_next_in_group(&pairer->opens, key, open);
        open->muted |= membership == KEY_IN;
        if (membership != KEY_OUT)
            give_up(pairer, open);
    }
}

/* Out of line, so that other starts do not pay for the large frame. */
__attribute__((noinline)) static void start_set(struct pairer *pairer, const struct half *half,
                                                const struct pmev_event *event)
{
    struct key_set set;

    if (!key_set_read(&set, half, event))
        ring_lose(pairer->outlet.ring, RING_MALFORMED, event->nsec, 1);
    else if (half->set == SPEC_LISTED_KEYS)
        start_listed(pairer, half, &set, event);
    else
        cancel_group(pairer, half, &set);
}

/* Returns false if the span might be wanted, or counted differently, were more known. */
static bool describe_subject(const struct pairer *pairer, struct pmev_event *span)
{
    struct pmev_event task = *span;

    if (!pairer->tasks || !pairer->tasks->describe)
        return true;
    task.nsec = pairer->latest;
    unsigned unsure = pairer->tasks->describe(pairer->tasks->context, &task);
    task.nsec = span->nsec;
    if (span->comm[0] || unsure & FILTER_USES_COMM) {
        memcpy(task.comm, span->comm, sizeof(task.comm));
        unsure &= ~(unsigned)FILTER_USES_COMM;
    }
    *span = task;
    return !(unsure & pairer->plan->uses);
}

/* It is offered once its own open span has been forgotten, which has its cgroup. */
static void hand_on(struct pairer *pairer, const struct rule *side, const struct pmev_event *span)
{
    if (!pairer->side_copy && !(pairer->side_copy = malloc(sizeof(*pairer->side_copy)))) {
        ring_lose(pairer->outlet.ring, RING_FULL, span->nsec, 1);
        return;
    }
    struct side_copy *copy = pairer->side_copy;
    pairer->side = side;
    pairer->side_span = *span;
    if (side->half->role == HALF_END)
        pairer->side_span.nsec = pairer->head.until;
    if (span->cgroup && span->cgroup != copy->cgroup)
        pmstrncpy(copy->cgroup, sizeof(copy->cgroup), span->cgroup);
    pairer->side_span.cgroup = span->cgroup ? copy->cgroup : NULL;
}

static void finish(struct pairer *pairer, struct open *open, const struct join *join,
                   const struct pmev_event *event, bool wanted)
{
    const struct pairer_outlet *outlet = &pairer->outlet;
    struct pmev_event span;

    if ((!open->in_pieces && !wanted) || (pairer->plan->open == SPEC_OPEN_ONLY && !join->is_side))
        return;
    if (!assemble(pairer, open, join, event, event->nsec, &span)) {
        if (open->in_pieces)
            show_piece(pairer, open, open->shown, SPAN_INCOMPLETE);
        ring_lose(outlet->ring, RING_MALFORMED, event->nsec, 1);
    } else if (span.pid == -1 && open->half->subject && !describe_subject(pairer, &span)) {
        ring_lose(outlet->ring, RING_OVERRUN, event->nsec, 1);
    } else if (join->is_side) {
        if (join->rule.half && passes(join->rule.filter, &span))
            hand_on(pairer, &join->rule, &span);
    } else if (open->in_pieces) {
        span.nsec = MIN(span.nsec, event->nsec);
        chart(pairer, open, &join->rule, &span, SPAN_ENDED);
    } else if (passes(join->rule.filter, &span) && claims(pairer, open, join, event) &&
               outlet->admit(outlet->context, &join->rule, event->nsec)) {
        if (pairer->lanes)
            chart(pairer, open, &join->rule, &span, SPAN_WHOLE);
        else
            outlet->sink(outlet->context, &join->rule, &span);
    }
}

static void take_task(struct pmev_event *start, const struct pmev_event *from)
{
    start->pid = from->pid;
    start->uid = from->uid;
    memcpy(start->comm, from->comm, sizeof(start->comm));
}

static bool is_other_call(const struct open *open, const struct half *end,
                          const struct pmev_event *event)
{
    return end->is_framed && open->half->is_framed &&
           depth_of(open->half, &open->start) != depth_of(end, event);
}

static void end(struct pairer *pairer, const struct rule *rule, struct open *open,
                const struct pmev_event *event)
{
    const struct join *join = NULL;

    while (open) {
        for (join = open->half->joins; join && join->end != rule->probe; join = join->next)
            continue;
        if (join && !is_other_call(open, rule->half, event))
            break;
        open = open->outer;
    }
    if (!open) {
        COUNT_FAULT(pairer, unpaired);
        return;
    }
    if (open->holds) {
        open->holds--;
        if (open->half->subject && event->tid == open->start.tid)
            take_task(&open->start, event);
        return;
    }
    if (open->half->is_framed)
        abandon_below(pairer, open->inner, depth_of(open->half, &open->start), NULL);
    while (open->inner && !open->half->is_framed) /* a call that was left without returning */
        abandon(pairer, open->inner);
    if (event->nsec < open->start.nsec || is_overdue(pairer, open, event->nsec)) {
        abandon(pairer, open);
        return;
    }
    finish(pairer, open, join, event, !open->muted && passes(rule->half->late, event));
    forget(pairer, open);
}

/* Where one probe both ends a CPU's span and starts its next, a span that is still in the lane at
 * a start has lost its end, and would crowd out all that follow. */
static void relieve(struct pairer *pairer, const struct rule *rule, int32_t cpu)
{
    const struct half *half = rule->half;
    struct open *holder = pairer->lanes ? lanes_cpu_holder(pairer->lanes, half, cpu) : NULL;

    if (holder && holder->half == half && half->repeat != SPEC_NESTED && half->joins &&
        half->joins->end == rule->probe)
        abandon(pairer, holder);
}

static void offer(struct pairer *pairer, const struct rule *rule, const struct pmev_event *event)
{
    const struct half *half = rule->half;

    if (pairer->outlet.tree && half->members_only &&
        !process_tree_has(pairer->outlet.tree, subject_of(half, event)))
        return;
    if (half->role == HALF_START)
        relieve(pairer, rule, event->cpu);
    if (half->role == HALF_BIRTH) {
        process_tree_put(pairer->outlet.tree, subject_of(half, event), !half->departs);
    } else if (!opens_key(&pairer->key, half->space, half->keys, half->nkeys, event)) {
        ring_lose(pairer->outlet.ring, RING_MALFORMED, event->nsec, 1);
    } else if (half->role == HALF_END) {
        end(pairer, rule, opens_find(&pairer->opens, &pairer->key), event);
    } else if (half->set) {
        start_set(pairer, half, event);
    } else {
        start(pairer, half, opens_find(&pairer->opens, &pairer->key), event);
    }
}

void pairer_offer(struct pairer *pairer, const struct rule *rule, const struct pmev_event *event,
                  const struct task_source *tasks)
{
    struct pmev_event span;

    pairer->latest = event->nsec;
    pairer->tasks = tasks;
    for (;;) {
        offer(pairer, rule, event);
        if (!(rule = pairer->side))
            return;
        pairer->side = NULL;
        span = pairer->side_span;
        span.data = memcpy(pairer->side_copy->bytes, span.data, span.size);
        event = &span;
    }
}

void pairer_visit_open(struct pairer *pairer, uint64_t nsec, pairer_visit_fn *visit, void *context)
{
    struct pmev_event span;

    memset(pairer->given, 0, pairer->plan->pairing->twins * sizeof(*pairer->given));
    for (const struct open *open = pairer->opens.oldest; open; open = open->newer) {
        const struct join *join = open->half->open;

        if (join && !open->muted &&
            assemble(pairer, open, join, &open->start, MAX(nsec, open->start.nsec), &span) &&
            passes(join->rule.filter, &span) && claims(pairer, open, join, NULL))
            visit(context, &join->rule, &span);
    }
}

void pairer_break(struct pairer *pairer, uint64_t nsec)
{
    while (pairer->opens.oldest)
        give_up(pairer, pairer->opens.oldest);
    if (pairer->lanes)
        lanes_flush(pairer->lanes);
    /* Bounded below, so that a clock that is set back does not stop the spans for long. */
    if (nsec > pairer->blind_until || pairer->latest < pairer->blind_from)
        pairer->blind_until = nsec;
    pairer->blind_from = pairer->latest;
}

void pairer_advance(struct pairer *pairer, uint64_t nsec)
{
    make_room(pairer, nsec);
    if (!pairer->lanes)
        return;
    for (struct open *open = pairer->opens.oldest; open; open = open->newer)
        if (!open->muted && open->shown + PIECE_NSEC <= nsec)
            show_piece(pairer, open, nsec, SPAN_CONTINUES);
    lanes_flush(pairer->lanes);
}
