#include "source/offcpu/events.h"

#include "base/array.h"
#include "schema/record.h"
#include "schema/syscalls/probes.h"
#include "source/capture/stacks.h"
#include "spec/predicate.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/param.h>

#define PLACE(member)                                                                              \
    offsetof(struct offcpu_event, member), sizeof(((struct offcpu_event *)0)->member)
/* The members of a record, from first to last, that a field is made from. */
#define FROM(first, last)                                                                          \
    {                                                                                              \
        offsetof(struct offcpu_record, first),                                                     \
            offsetof(struct offcpu_record, last) + sizeof(((struct offcpu_record *)0)->last)       \
    }

struct origin {
    size_t start, end; /* both 0 for a time */
};

/* The kernel keeps these numbers for records of its own, which are no probes. */
enum { FIRST_ID = 7 };

static const char *const names[OFFCPU_PROBES] = {
    [OFFCPU_SPAN] = SPEC_OFFCPU,
    [OFFCPU_END] = "wait:end",
    [OFFCPU_LONG] = "wait:long",
};

static const struct {
    const char *type, *name;
    size_t offset, size;
    struct origin origin;
    bool of_end; /* it is not settled until the wait has ended */
} fields[] = {
    { "u64", RECORD_DURATION, PLACE(head.duration), { 0 }, true },
    { "char[]", "state", PLACE(state), FROM(state, waker_kind), false },
    { "u64", "blocked_ns", PLACE(blocked), { 0 }, true },
    { "u64", "throttled_ns", PLACE(throttled), { 0 }, true },
    { "u64", "runnable_ns", PLACE(runnable), { 0 }, true },
    { "u64", "ran_ns", PLACE(ran), { 0 }, false },
    { "char[]", "call", PLACE(call), FROM(call, flags), false },
    { "__data_loc char[]", "object", PLACE(object), FROM(file_bytes, file_bytes), false },
    { "void *", "futex", PLACE(address), FROM(address, address), false },
    { "int", "is_lock", PLACE(is_lock), FROM(flags, flags), false },
    { "char[]", "waker", PLACE(waker), FROM(waker_kind, waker_tid), true },
    { "int", "waker_tid", PLACE(waker_tid), FROM(waker_kind, waker_tid), true },
    { "char[]", "holder", PLACE(holder), FROM(holder, holder), true },
    { "int", "holder_tid", PLACE(holder_tid), FROM(holder_tid, holder_tid), true },
    { "__data_loc char[]", "quota", PLACE(quota), FROM(quota_bytes, quota_bytes), true },
    { "int", "ppid", PLACE(ppid), FROM(ppid, ppid), false },
};

/* Those of the running task.  Each CPU has its own sums. */
static const struct {
    size_t offset;
    struct origin origin;
} task_fields[] = {
    { offsetof(struct pmev_event, tid), FROM(tid, tid) },
    { offsetof(struct pmev_event, pid), FROM(pid, pid) },
    { offsetof(struct pmev_event, cpu), FROM(pid, pid) },
    { offsetof(struct pmev_event, comm), FROM(comm, comm) },
};

struct entry {
    struct catalog_entry entry;
    enum offcpu_probe which;
    struct pairing pairing;
};

static char *format_text(enum offcpu_probe which)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return NULL;
    fprintf(out, "name: %s\nID: %d\nformat:\n", strchr(names[which], ':') + 1, FIRST_ID + which);
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++) {
        if (strcmp(fields[i].type, "char[]") == 0)
            fprintf(out, "\tfield:char %s[%zu];", fields[i].name, fields[i].size);
        else
            fprintf(out, "\tfield:%s %s;", fields[i].type, fields[i].name);
        fprintf(out, "\toffset:%zu;\tsize:%zu;\tsigned:%d;\n", fields[i].offset, fields[i].size,
                strcmp(fields[i].type, "int") == 0);
    }
    fclose(out);
    return text;
}

/* An object reads as a call's fd_path does, and is as private. */
static int render_object(struct format *format, struct why *why)
{
    struct format *read;
    int code =
        syscall_probe_format((struct syscall_probe){ .call = syscall_by_name("read") }, &read, why);

    for (size_t i = 0; code >= 0 && i < read->count; i++) {
        for (struct pmev_field *own = format->fields; own < format->fields + format->count; own++) {
            if (strcmp(read->fields[i].name, "fd_path") == 0 && strcmp(own->name, "object") == 0) {
                own->kind = read->fields[i].kind;
                own->render = read->fields[i].render;
                own->render_context = read->fields[i].render_context;
            }
        }
    }
    if (code >= 0)
        format_free(read);
    return code;
}

static int make(struct catalog *catalog, struct catalog_entry *base, const void *argument,
                struct why *why)
{
    struct entry *entry = (struct entry *)base;
    char *text = format_text(entry->which = *(const enum offcpu_probe *)argument);
    struct format *format = NULL;
    int code = text ? format_parse(text, strlen(text), &format, why) : why_no_memory(why);

    if (format) { /* as in any span */
        free((char *)format->fields->source_name);
        format->fields->source_name = strdup("duration");
    }
    if (format && (code = render_object(format, why)) >= 0)
        code = catalog_lay_out(catalog, base, names[entry->which], format, why);
    /* Those who carry the events wait for each batch of them. */
    base->probe.echo = PROBE_ECHOES_ALL;
    entry->pairing.params[SPAN_END_TIME] = catalog_namer(catalog)->common[PMEV_TIME];
    base->probe.spans = entry->which == OFFCPU_SPAN ? &entry->pairing : NULL;
    format_free(format);
    free(text);
    return code;
}

static const struct catalog_kind kind = { .size = sizeof(struct entry), .make = make };

bool offcpu_knows(const char *text)
{
    return strcasecmp(text, SPEC_OFFCPU) == 0 || strncmp(text, "wait:", strlen("wait:")) == 0;
}

static int refuse(const char *text, struct why *why)
{
    return why_set(why, PM_ERR_NAME, "there is no probe %.80s; there are %s and %s", text,
                   names[OFFCPU_END], names[OFFCPU_LONG]);
}

int offcpu_resolve(struct source *source, const char *text, struct viewpoint from,
                   probe_found_fn *found, void *context, struct why *why)
{
    int code = 0, matches = 0;

    (void)from;
    for (enum offcpu_probe which = 0; which < OFFCPU_PROBES && code >= 0; which++) {
        if (fnmatch(text, names[which], FNM_CASEFOLD) != 0)
            continue;
        matches++;
        code =
            catalog_find(source->host->catalog, &kind, names[which], &which, found, context, why);
    }
    return matches ? code : refuse(text, why);
}

int offcpu_list(struct source *source, const char *pattern, int viewer, FILE *out, struct why *why)
{
    int matches = 0;

    (void)source, (void)viewer;
    for (enum offcpu_probe which = 0; which < OFFCPU_PROBES; which++) {
        if (fnmatch(pattern, names[which], FNM_CASEFOLD) != 0)
            continue;
        matches++;
        source_describe(out, names[which], format_text(which));
    }
    return matches ? 0 : refuse(pattern, why);
}

enum offcpu_probe offcpu_probe_of(const struct probe *probe)
{
    const struct entry *entry = (const struct entry *)probe;

    return entry->entry.kind == &kind ? entry->which : OFFCPU_PROBES;
}

/* NULL if it is not one of ours. */
static const struct origin *origin_of(const struct pmev_field *field)
{
    for (size_t i = 0; field->place == PMEV_HEADER && i < ARRAY_COUNT(task_fields); i++)
        if (field->offset == task_fields[i].offset)
            return &task_fields[i].origin;
    for (size_t i = 0; field->place <= PMEV_DATA_LOC && i < ARRAY_COUNT(fields); i++)
        if (field->offset == fields[i].offset && field->size == fields[i].size)
            return &fields[i].origin;
    return NULL;
}

bool offcpu_is_time(const struct pmev_field *field)
{
    return origin_of(field) && !origin_of(field)->end && field->width == sizeof(uint64_t);
}

bool offcpu_tests_end(const struct predicate *predicate)
{
    bool does = predicate_tests(predicate, "duration");

    for (size_t i = 0; i < ARRAY_COUNT(fields); i++)
        does |= fields[i].of_end && predicate_tests(predicate, fields[i].name);
    return does;
}

/* Texts and frames are always compared, so only their sizes are in the key. */
bool offcpu_keep_field(const struct pmev_field *field, struct offcpu_settings *settings)
{
    static const struct origin stack = FROM(file_bytes, flags);
    const struct origin *origin = strcmp(field->declared, "stack") == 0 ? &stack : origin_of(field);

    if (!origin || !origin->end)
        return false;
    memset((char *)&settings->key + origin->start, 0xff, origin->end - origin->start);
    settings->names_files |= origin != &stack && field->place == PMEV_DATA_LOC &&
                             field->offset == offsetof(struct offcpu_event, object);
    return true;
}

static enum syscall_abi abi_of(bool is_compat)
{
    return is_compat ? syscall_compat_abi(syscall_native_abi()) : syscall_native_abi();
}

static enum offcpu_call classify(const struct syscall *call)
{
    if (strcmp(call->name, "futex") == 0 || strcmp(call->name, "futex_time64") == 0)
        return OFFCPU_FUTEX;
    if (strcmp(call->name, "flock") == 0 || strncmp(call->name, "fcntl", strlen("fcntl")) == 0)
        return OFFCPU_FILE_LOCK;
    for (int i = 0; i < call->ncaptures[SYSCALL_ENTER]; i++)
        if (call->captures[SYSCALL_ENTER][i].method == SYSCALL_TAKE_FILE &&
            call->captures[SYSCALL_ENTER][i].arg == 0)
            return OFFCPU_FILE;
    return OFFCPU_OTHER;
}

void offcpu_classify_calls(struct offcpu_settings *settings)
{
    struct syscall_binding binding;

    for (int compat = 0; compat <= 1; compat++)
        for (int nr = 0; nr < OFFCPU_CALLS && abi_of(compat) != SYSCALL_ABIS; nr++)
            if (syscall_by_number(abi_of(compat), nr, &binding))
                settings->calls[compat][nr] = classify(binding.call);
}

static const char *state_of(const struct offcpu_record *record)
{
    if (record->waker_kind == OFFCPU_PARENT)
        return "new";
    if (record->state & OFFCPU_DEAD)
        return "X";
    if (record->state & (OFFCPU_STOPPED | OFFCPU_TRACED))
        return "T";
    if (record->state & OFFCPU_UNINTERRUPTIBLE)
        return record->state & OFFCPU_NO_LOAD ? "I" : "D";
    return record->state ? "S" : "R";
}

static void name_call(const struct offcpu_record *record, char *name, size_t size)
{
    enum syscall_abi abi = abi_of(record->flags & OFFCPU_COMPAT);
    struct syscall_binding binding;

    if (record->flags & OFFCPU_RECLAIMS)
        pmstrncpy(name, size, "reclaim");
    else if (!(record->state & ~OFFCPU_DEAD) || (record->flags & OFFCPU_IN_KERNEL))
        *name = '\0';
    else if (record->call < 0)
        pmstrncpy(name, size,
                  record->state & (OFFCPU_STOPPED | OFFCPU_TRACED) ? "stopped" : "page fault");
    else if (abi != SYSCALL_ABIS && syscall_by_number(abi, record->call, &binding))
        pmstrncpy(name, size, binding.call->name);
    else
        snprintf(name, size, "syscall_%d", record->call);
}

static void name_waker(const struct offcpu_record *record, struct offcpu_event *event)
{
    static const char *const softirqs[] = {
        "softirq HI",       "timer",           "softirq NET_TX", "softirq NET_RX", "softirq BLOCK",
        "softirq IRQ_POLL", "softirq TASKLET", "softirq SCHED",  "timer",          "softirq RCU",
    };
    bool is_task = record->waker_kind == OFFCPU_TASK || record->waker_kind == OFFCPU_PARENT;
    const char *name = is_task ? record->waker : "";

    if (record->waker_kind == OFFCPU_TIMER)
        name = "timer";
    if (record->waker_kind == OFFCPU_SOFTIRQ)
        name = (size_t)record->waker_tid < ARRAY_COUNT(softirqs) ? softirqs[record->waker_tid]
                                                                 : "softirq";
    if (record->waker_kind == OFFCPU_IRQ)
        snprintf(event->waker, sizeof(event->waker), *record->waker ? "irq %s" : "interrupt",
                 record->waker);
    else
        pmstrncpy(event->waker, sizeof(event->waker), name);
    event->waker_tid = is_task ? record->waker_tid : 0;
}

static uint32_t locate(const struct offcpu_event *event, const char *start, const char *end)
{
    return start == end ? 0
                        : (uint32_t)(end - start) << 16 | (uint32_t)(start - (const char *)event);
}

/* The names come innermost first. */
static char *put_cgroup(char *to, const char *parts, size_t size)
{
    for (const char *end = parts + size; end > parts;) {
        const char *before = memrchr(parts, '\0', (size_t)(end - 1 - parts));
        const char *part = before ? before + 1 : parts;
        *to++ = '/';
        to = mempcpy(to, part, (size_t)(end - 1 - part));
        end = part;
    }
    return to;
}

/* Returns the size of the event. */
static uint32_t fill_event(struct offcpu_event *event, const struct offcpu_record *record)
{
    const char *file = (const char *)(record + 1);
    struct offcpu_times times = offcpu_times_of(record);

    event->head.duration = record->end_at - record->left_at;
    event->ran = times.ran;
    event->blocked = times.blocked;
    event->throttled = times.throttled;
    event->runnable = times.runnable;
    event->address = record->address;
    event->ppid = record->ppid;
    event->is_lock = (record->flags & OFFCPU_LOCK) != 0;
    event->holder_tid = record->holder_tid;
    memcpy(event->holder, record->holder, sizeof(event->holder));
    pmstrncpy(event->state, sizeof(event->state), state_of(record));
    name_call(record, event->call, sizeof(event->call));
    name_waker(record, event);

    char *quota = mempcpy(event->texts, file, MIN(record->file_bytes, OFFCPU_FILE_BYTES));
    char *end =
        put_cgroup(quota, file + record->file_bytes, MIN(record->quota_bytes, OFFCPU_QUOTA_BYTES));
    event->object = locate(event, event->texts, quota);
    event->quota = locate(event, quota, end);
    return (uint32_t)(end - (char *)event);
}

static void fill_sample(struct offcpu_decoder *decoder, const struct offcpu_record *record,
                        size_t size, struct stack_sample *sample)
{
#if defined(__x86_64__) /* where each of perf's registers is in struct pt_regs */
    static const uint8_t places[] = { 10, 5, 11, 12, 13, 14, 4, 19, 16, 9, 8, 7, 6, 3, 2, 1, 0 };
#endif
    size_t texts = roundup(sizeof(*record) + record->file_bytes + record->quota_bytes, 8);
    const uint64_t *frames = (const void *)((const char *)record + texts);
    const uint64_t *registers = frames + record->frames;
    const char *copy = (const char *)(registers + REGS_WORDS), *end = (const char *)record + size;

    *sample =
        (struct stack_sample){ .kernel = frames, .nkernel = record->frames, .is_sample = true };
    if (copy > end || (record->flags & OFFCPU_COMPAT)) {
        sample->lacks_user = record->flags & OFFCPU_WANTS_COPY;
        return;
    }
    for (size_t i = 0; i < STACK_REGISTER_COUNT; i++) {
#if defined(__x86_64__)
        decoder->registers[i] = registers[places[i]];
#else
        decoder->registers[i] = registers[i];
#endif
    }
    sample->registers = decoder->registers;
    sample->copy = copy;
    sample->copy_size = (size_t)(end - copy);
}

uint32_t offcpu_decode(struct offcpu_decoder *decoder, struct pmev_event *event,
                       struct stack_sample *sample)
{
    const struct offcpu_record *record = event->data;
    struct span_head *head = &decoder->event.head;

    decoder->more = 0;
    if (event->size < sizeof(*record))
        return 0;
    enum offcpu_probe which = decoder->ids[OFFCPU_SPAN] ? OFFCPU_SPAN : OFFCPU_END;
    if (record->flags & OFFCPU_STILL_WAITS)
        which = OFFCPU_LONG;
    if (record->state & OFFCPU_DEAD)
        which = OFFCPU_END;
    decoder->more = record->more;
    if (decoder->has_stacks)
        fill_sample(decoder, record, event->size, sample);
    event->tid = record->tid;
    event->pid = record->pid;
    memcpy(event->comm, record->comm, sizeof(event->comm));
    event->data = &decoder->event;
    event->size = fill_event(&decoder->event, record);
    event->nsec -= record->nsec - record->end_at;
    head->until = event->nsec;
    head->start_loc = (uint32_t)(event->size + sizeof(struct stack_ids)) << 16;
    if (which == OFFCPU_SPAN)
        event->nsec -= head->duration;
    return decoder->ids[which];
}
