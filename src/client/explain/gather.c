#include "client/explain/gather.h"

#include "base/array.h"
#include "schema/arrays.h"
#include "schema/frame.h"
#include "schema/names.h"
#include "schema/shapes.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <pcp/event_archive.h>
#include <sys/param.h>

enum meaning { NOTHING, WAIT, LONG_WAIT, SAMPLE, SWITCH, WAKING };

static const struct {
    const char *probes;
    enum meaning meaning;
} meanings[] = {
    { "wait:end", WAIT },         { SPEC_OFFCPU, WAIT },       { "wait:long", LONG_WAIT },
    { "profile:*", SAMPLE },      { "*sched_switch", SWITCH }, { "*sched_waking", WAKING },
    { "*sched_wakeup*", WAKING },
};

/* clang-format off */
#define FIELDS(ROW)                                                                                \
    ROW(duration_ns) ROW(blocked_ns) ROW(throttled_ns) ROW(ran_ns) ROW(state) ROW(call)            \
    ROW(object) ROW(futex) ROW(is_lock) ROW(waker) ROW(waker_tid) ROW(holder) ROW(holder_tid)      \
    ROW(quota) ROW(ppid) ROW(stack) ROW(pid) ROW(prev_pid) ROW(prev_comm) ROW(prev_state)          \
    ROW(next_pid) ROW(next_comm) ROW(interrupt)
/* clang-format on */
#define AS_ENUMERATOR(name) FIELD_##name,
#define AS_NAME(name) #name,
enum field { FIELDS(AS_ENUMERATOR) FIELD_COMM, FIELD_COUNT };
static const char *const field_names[] = { FIELDS(AS_NAME) };

/* What one shape of record means, and where it has each field; one past its last if it has none. */
struct form {
    enum meaning meaning;
    size_t places[FIELD_COUNT];
};

struct gatherer {
    struct glossary glossary;
    struct schedule *schedule;
    struct intervals *spans;
    struct schedule switches; /* made from plain tracepoints, in case there is nothing better */
    struct shapes shapes;
    struct shaped record;
    const struct form *form;
    text_id recent[FIELD_COUNT]; /* most fields have the text that they had last time */
    uint64_t missed;
    bool has_long_waits;
};

struct gatherer *gatherer_new(struct glossary glossary, struct schedule *schedule,
                              struct intervals *spans)
{
    struct gatherer *gatherer = schedule_allocate(sizeof(*gatherer));

    gatherer->glossary = glossary;
    gatherer->schedule = schedule;
    gatherer->spans = spans;
    gatherer->switches.since = schedule ? schedule->since : 0;
    for (int i = 0; i < PMEV_COMMONS; i++)
        gatherer->shapes.common[i] = shapes_common(i)->desc.pmid;
    return gatherer;
}

static const struct form *form_of(const struct gatherer *gatherer, struct shape *shape)
{
    if (shape->user)
        return shape->user;
    struct form *form = shape->user = schedule_allocate(sizeof(*form));
    for (size_t i = 0; i < ARRAY_COUNT(meanings); i++)
        if (fnmatch(meanings[i].probes, shape->probe, 0) == 0)
            form->meaning = meanings[i].meaning;
    for (size_t field = 0; field < FIELD_COUNT; field++)
        form->places[field] = shape->count;
    for (size_t i = 0; i < shape->count; i++) {
        char *metric =
            gatherer->glossary.metric_name(gatherer->glossary.context, shape->fields[i].pmid);
        const char *name = metric ? names_last_part(metric) : "";
        for (size_t field = 0; field < ARRAY_COUNT(field_names); field++)
            if (strcmp(name, field_names[field]) == 0)
                form->places[field] = i;
        free(metric);
    }
    /* A wait cannot be split without these, so one that lacks them is as if it were left out. */
    if ((form->meaning == WAIT || form->meaning == LONG_WAIT) && gatherer->schedule &&
        MAX(form->places[FIELD_duration_ns],
            MAX(form->places[FIELD_blocked_ns], form->places[FIELD_throttled_ns])) ==
            shape->count) {
        gatherer->schedule->omits.waits = gatherer->schedule->omits.ends = true;
        form->meaning = NOTHING;
    }
    if (!form->meaning && form->places[FIELD_stack] < shape->count && strstr(shape->probe, "clock"))
        form->meaning = SAMPLE; /* as perf has them */
    return form;
}

static const struct pmev_param *param_of(const struct gatherer *gatherer, enum field field)
{
    static const struct pmev_param absent = { .type = PM_TYPE_U64, .data = "" };
    size_t place = gatherer->form->places[field];

    if (field == FIELD_COMM)
        return &gatherer->record.common[PMEV_COMM];
    return place < gatherer->record.count ? &gatherer->record.fields[place] : &absent;
}

static uint64_t number_of(const struct gatherer *gatherer, enum field field)
{
    const struct pmev_param *param = param_of(gatherer, field);

    return param->type == PM_TYPE_STRING ? 0 : arrays_integer(param);
}

static bool says(const struct gatherer *gatherer, enum field field, const char *word)
{
    const struct pmev_param *param = param_of(gatherer, field);

    return param->type == PM_TYPE_STRING && record_text_is(param->data, param->size, word);
}

static text_id text_of(struct gatherer *gatherer, enum field field)
{
    const struct pmev_param *param = param_of(gatherer, field);
    text_id *recent = &gatherer->recent[field];

    if (param->type != PM_TYPE_STRING || param->size == 0)
        return 0;
    if (!says(gatherer, field, schedule_text(gatherer->schedule, *recent)))
        *recent = schedule_intern(gatherer->schedule, param->data, param->size);
    return *recent;
}

/* A stack that could not be taken must not stand in for that of a shorter wait. */
static text_id stack_of(struct gatherer *gatherer)
{
    return says(gatherer, FIELD_stack, FRAME_INCOMPLETE) ? 0 : text_of(gatherer, FIELD_stack);
}

static struct thread *running_thread(struct gatherer *gatherer)
{
    const struct pmev_param *common = gatherer->record.common;
    struct thread *thread = schedule_thread(gatherer->schedule, common[PMEV_TID].atom.l);

    thread->pid = MAX(common[PMEV_PID].atom.l, 0);
    thread->comm = text_of(gatherer, FIELD_COMM);
    thread->ppid = (int32_t)number_of(gatherer, FIELD_ppid) ?: thread->ppid;
    return thread;
}

static text_id object_of(struct gatherer *gatherer)
{
    uint64_t futex = number_of(gatherer, FIELD_futex);
    char text[32];

    if (!futex)
        return text_of(gatherer, FIELD_object);
    return schedule_intern(gatherer->schedule, text, (size_t)sprintf(text, "0x%" PRIx64, futex));
}

static void take_wait(struct gatherer *gatherer, bool is_open)
{
    const struct shaped *record = &gatherer->record;
    uint64_t duration = number_of(gatherer, FIELD_duration_ns);
    uint64_t start = record->nsec - (record->shape->kind == RECORD_SPAN ? 0 : duration);
    struct thread *thread = running_thread(gatherer);
    struct wait wait = {
        .ran_since = start - MIN(start, number_of(gatherer, FIELD_ran_ns)),
        .start = start,
        .ready = start + MIN(duration, number_of(gatherer, FIELD_blocked_ns)),
        .end = start + duration,
        .comm = thread->comm,
        .call = text_of(gatherer, FIELD_call),
        .object = object_of(gatherer),
        .waker = text_of(gatherer, FIELD_waker),
        .holder = text_of(gatherer, FIELD_holder),
        .quota = text_of(gatherer, FIELD_quota),
        .stack = stack_of(gatherer),
        .waker_tid = (int32_t)number_of(gatherer, is_open ? FIELD_holder_tid : FIELD_waker_tid),
        .holder_tid = is_open ? 0 : (int32_t)number_of(gatherer, FIELD_holder_tid),
        .is_birth = says(gatherer, FIELD_state, "new"),
        .is_death = says(gatherer, FIELD_state, "X"),
        .is_lock = number_of(gatherer, FIELD_is_lock),
        .is_uninterruptible = says(gatherer, FIELD_state, "D"),
        .is_open = is_open,
    };

    wait.released = MIN(wait.ready + number_of(gatherer, FIELD_throttled_ns), wait.end);
    gatherer->has_long_waits |= is_open;
    schedule_add_wait(gatherer->schedule, thread, &wait);
}

/* The program's own innermost function, or the file that it is in if it has no name. */
static text_id function_of(struct gatherer *gatherer)
{
    const struct pmev_param *stack = param_of(gatherer, FIELD_stack);
    const char *at = stack->data, *end = at + (stack->type == PM_TYPE_STRING ? stack->size : 0);
    struct frame_text name = { 0 }, unknown = { "[unknown]", strlen("[unknown]") };

    for (struct frame frame; frame_next(&at, end, &frame) && !frame.is_mark;) {
        bool is_bare = record_probe_starts(frame.function.start, frame.function.length, "0x");
        if (!frame.is_kernel || !name.length)
            name = is_bare && frame.object.length ? frame.object : frame.function;
        if (!frame.is_kernel)
            break;
    }
    name = name.length ? name : unknown;
    return schedule_intern(gatherer->schedule, name.start, name.length);
}

static void take_sample(struct gatherer *gatherer)
{
    if (gatherer->record.common[PMEV_TID].atom.l > 0)
        schedule_add_sample(gatherer->schedule, running_thread(gatherer),
                            (struct sample){ gatherer->record.nsec, function_of(gatherer) });
}

/* The wait that a thread is in, as far as the plain tracepoints have told it, or NULL. */
static struct wait *current_wait(const struct gatherer *gatherer, enum field tid)
{
    const struct thread *thread =
        schedule_find(&gatherer->switches, (int32_t)number_of(gatherer, tid));

    return thread ? (struct wait *)schedule_open_wait(&gatherer->switches, thread) : NULL;
}

static void take_waking(struct gatherer *gatherer)
{
    struct wait *wait = current_wait(gatherer, FIELD_pid);
    int32_t waker = gatherer->record.common[PMEV_TID].atom.l;

    if (!wait || wait->ready != UINT64_MAX)
        return;
    wait->ready = gatherer->record.nsec;
    if (waker > 0 &&
        (says(gatherer, FIELD_interrupt, "none") || !text_of(gatherer, FIELD_interrupt))) {
        wait->waker_tid = waker;
        wait->waker = text_of(gatherer, FIELD_COMM);
    } else {
        wait->waker = schedule_intern(gatherer->schedule, "interrupt", strlen("interrupt"));
    }
    gatherer->schedule->lacks_interrupts |= !text_of(gatherer, FIELD_interrupt);
}

static void take_leaving(struct gatherer *gatherer, int32_t tid)
{
    enum { SLEEPING_STATES = 0xff, DEAD_STATES = 0x30 };
    struct schedule *switches = &gatherer->switches;
    struct thread *thread = schedule_thread(switches, tid);
    const struct wait *last = thread->nwaits ? &thread->waits[thread->nwaits - 1] : NULL;
    const struct pmev_param *letters = param_of(gatherer, FIELD_prev_state);
    uint64_t now = gatherer->record.nsec, state = number_of(gatherer, FIELD_prev_state);
    bool ran = last && !last->is_open && last->end >= switches->last_gap;

    if (letters->type == PM_TYPE_STRING && letters->size > 0 && *letters->data != 'R')
        state = strchr("XZx", *letters->data) ? DEAD_STATES : 1;
    thread->pid = MAX(gatherer->record.common[PMEV_PID].atom.l, 0);
    schedule_add_wait(switches, thread,
                      &(struct wait){ .ran_since = ran ? last->end : now,
                                      .start = now,
                                      .ready = state & SLEEPING_STATES ? UINT64_MAX : now,
                                      .released = now,
                                      .end = now,
                                      .comm = text_of(gatherer, FIELD_prev_comm),
                                      .is_death = (state & DEAD_STATES) != 0,
                                      .is_open = !(state & DEAD_STATES) });
}

static void take_switch(struct gatherer *gatherer)
{
    int32_t prev = (int32_t)number_of(gatherer, FIELD_prev_pid);
    int32_t next = (int32_t)number_of(gatherer, FIELD_next_pid);
    struct wait *wait = current_wait(gatherer, FIELD_next_pid);
    uint64_t now = gatherer->record.nsec;

    if (wait) {
        wait->is_open = false;
        wait->released = wait->ready = MIN(wait->ready, now);
        wait->end = now;
        wait->holder_tid = prev;
        wait->holder = prev ? text_of(gatherer, FIELD_prev_comm) : 0;
    } else if (next) { /* nothing is known of it before now */
        const struct wait none = { now, now, now,
                                   now, now, .comm = text_of(gatherer, FIELD_next_comm) };
        schedule_add_wait(&gatherer->switches, schedule_thread(&gatherer->switches, next), &none);
    }
    if (prev)
        take_leaving(gatherer, prev);
}

static void take_span(struct gatherer *gatherer)
{
    const struct shaped *record = &gatherer->record;
    struct intervals *spans = gatherer->spans;

    spans->items = schedule_grow(spans->items, spans->count, sizeof(*spans->items));
    spans->items[spans->count++] = (struct interval){ record->common[PMEV_TID].atom.l, record->nsec,
                                                      record->nsec + shapes_duration(record) };
}

static void take_record(struct gatherer *gatherer)
{
    const struct shaped *record = &gatherer->record;

    if (!record->shape) {
        if (record->nsec >= gatherer->switches.since)
            gatherer->missed += MAX(record->head.missed, 1);
        gatherer->switches.last_gap = record->nsec + 1;
        if (gatherer->schedule)
            gatherer->schedule->last_gap = MAX(record->nsec, gatherer->schedule->last) + 1;
        return;
    }
    if (shapes_is_span_end(record))
        return;
    enum meaning meaning = (gatherer->form = form_of(gatherer, record->shape))->meaning;
    if (!gatherer->schedule || record->shape->kind == RECORD_SPAN) {
        if (gatherer->spans && record->shape->kind == RECORD_SPAN &&
            (meaning != WAIT || !gatherer->schedule))
            take_span(gatherer);
        meaning = gatherer->schedule && meaning == WAIT ? WAIT : NOTHING;
    }
    if (meaning == WAIT || meaning == LONG_WAIT)
        take_wait(gatherer, meaning == LONG_WAIT);
    else if (meaning == SAMPLE)
        take_sample(gatherer);
    else if (meaning == SWITCH)
        take_switch(gatherer);
    else if (meaning == WAKING)
        take_waking(gatherer);
}

int gatherer_take(struct gatherer *gatherer, const pmValueSet *records, uint64_t until,
                  struct why *why)
{
    struct pmev_cursor cursor;
    int code = 0;

    for (int i = 0; i < records->numval && code >= 0; i++) {
        code = pmev_cursor_init(&cursor, records, i);
        while (code >= 0 &&
               (code = shapes_read(&gatherer->shapes, &cursor, NULL, &gatherer->record)) > 0)
            take_record(gatherer);
    }
    if (code < 0)
        return why_set(why, code, "cannot read the events: %s", pmErrStr(code));
    size_t count = gatherer->switches.nwaits + (gatherer->spans ? gatherer->spans->count : 0) +
                   (gatherer->schedule ? gatherer->schedule->nwaits : 0);
    if (count > SCHEDULE_WAITS_MAX)
        return why_set(why, -E2BIG, "there are over %d waits and spans; choose less time with -T",
                       SCHEDULE_WAITS_MAX);
    return gatherer->record.nsec > until;
}

static void adopt_switches(struct schedule *schedule, struct schedule *switches)
{
    for (struct thread *each = switches->threads; each; each = each->hh.next) {
        struct thread *thread = schedule_thread(schedule, each->tid);
        thread->pid = each->pid ?: thread->pid;
        for (struct wait *wait = each->waits; wait < each->waits + each->nwaits; wait++) {
            wait->released = wait->ready =
                MIN(wait->ready, wait->is_open ? wait->start : wait->end);
            schedule_add_wait(schedule, thread, wait);
        }
    }
    schedule->lacks_calls = true;
    schedule->omits.waits = schedule->omits.ends = false;
    schedule->sure_until = schedule->last;
}

uint64_t gatherer_finish(struct gatherer *gatherer)
{
    struct schedule *schedule = gatherer->schedule;
    uint64_t missed = gatherer->missed;

    if (schedule && schedule->nwaits == 0 && gatherer->switches.nwaits && !schedule->omits.switches)
        adopt_switches(schedule, &gatherer->switches);
    else if (schedule && gatherer->has_long_waits)
        schedule->sure_until = schedule->last - GATHER_LONG_NSEC;
    schedule_clear(&gatherer->switches);
    shapes_clear(&gatherer->shapes, free);
    free(gatherer);
    return missed;
}
