#include "source/tasks/process_fields.h"

#include "base/array.h"
#include "base/output.h"
#include "schema/syscalls/probes.h"

#include <limits.h>
#include <sys/param.h>
#include <sys/wait.h>

#define EXEC_PROBE "sched:sched_process_exec"
#define EXIT_PROBE "sched:sched_process_exit"
#define LOCATION_BITS 16
#define SIGNAL_STATUS 128 /* and the signal's number, as in a shell */

enum field { PPID, ARGV, FDS, STATUS, SIGNAL, LIFETIME, IS_LAST, PROCESS_COMM, PROCESS_LIFETIME };

static const struct {
    const char *declaration;
    int size;
    bool is_signed, is_hidden;
} forms[] = {
    [PPID] = { "pid_t ppid", 4, .is_signed = true },
    [ARGV] = { "__data_loc char[] argv", 4 },
    [FDS] = { "__data_loc char[] open_fds", 4, .is_hidden = true },
    [STATUS] = { "int exit_status", 4, .is_signed = true },
    [SIGNAL] = { "int exit_signal", 4, .is_signed = true },
    [LIFETIME] = { "u64 lifetime_ns", 8, .is_hidden = true },
    [IS_LAST] = { "int is_last", 4, .is_signed = true, .is_hidden = true },
    [PROCESS_COMM] = { "__data_loc char[] process_comm", 4, .is_hidden = true },
    [PROCESS_LIFETIME] = { "u64 process_lifetime_ns", 8, .is_hidden = true },
};

/* Both start alike. */
static const enum field of_exec[] = { PPID, ARGV, FDS };
static const enum field of_exit[] = { PPID,     ARGV,    STATUS,       SIGNAL,
                                      LIFETIME, IS_LAST, PROCESS_COMM, PROCESS_LIFETIME };

static size_t list_added(const char *probe, const enum field **fields)
{
    bool is_exec = strcmp(probe, EXEC_PROBE) == 0;

    *fields = is_exec ? of_exec : of_exit;
    if ((!is_exec && strcmp(probe, EXIT_PROBE) != 0) || !process_notes_are_possible())
        return 0;
    return is_exec ? ARRAY_COUNT(of_exec) : ARRAY_COUNT(of_exit);
}

static size_t count_added(const char *probe)
{
    const enum field *fields;

    return list_added(probe, &fields);
}

static bool has_bit(const char *words, size_t bit)
{
    unsigned long word;

    memcpy(&word, words + bit / LONG_BIT * sizeof(word), sizeof(word));
    return word >> bit % LONG_BIT & 1;
}

/* Writes "0-2,5".  The bytes are words of bits, and then one that says whether there were more. */
static size_t render_fds(void *context, const struct pmev_event *event, const void *bytes,
                         size_t length, char *text, size_t size)
{
    size_t bits = length ? (length - 1) / sizeof(long) * LONG_BIT : 0;
    bool is_cut = length && ((const char *)bytes)[length - 1];
    char *to = text;

    (void)context, (void)event;
    if (size < PMEV_TEXT_MAX)
        return 0;
    for (size_t fd = 0; fd < bits; fd++) {
        size_t first = fd;

        if (!has_bit(bytes, fd))
            continue;
        if ((size_t)(to - text) + sizeof(",65535-65535...") > size) {
            is_cut = true;
            break;
        }
        while (fd + 1 < bits && has_bit(bytes, fd + 1))
            fd++;
        to = put_unsigned(to > text ? PUT_LITERAL(to, ",") : to, first);
        if (fd > first)
            to = put_unsigned(PUT_LITERAL(to, "-"), fd);
    }
    return (size_t)((is_cut ? PUT_LITERAL(to, "...") : to) - text);
}

char *process_fields_describe(const char *probe, char *text)
{
    const enum field *added;
    size_t count = list_added(probe, &added);
    const char *print = count && text ? strstr(text, "\n\nprint fmt:") : NULL;
    struct output whole = { 0 };
    struct format *format;
    struct why ignored; /* whoever parses it next will report it */
    size_t end = 0;

    if (!print || format_parse(text, strlen(text), &format, &ignored) < 0)
        return text;
    for (size_t i = 0; i < format->count; i++)
        end = MAX(end, format->fields[i].offset + format->fields[i].size);
    format_free(format);
    output_print(&whole, "%.*s", (int)(print - text), text);
    for (size_t i = 0; i < count; i++)
        output_print(&whole, "\n\tfield:%s;\toffset:%zu;\tsize:%d;\tsigned:%d;",
                     forms[added[i]].declaration, end + i * sizeof(uint32_t), forms[added[i]].size,
                     forms[added[i]].is_signed);
    output_print(&whole, "%s", print);
    free(text);
    return whole.text;
}

/* None is inline, so that nothing takes them for fields that the kernel has. */
void process_fields_refine(const char *probe, struct format *format)
{
    const enum field *list;
    size_t count = list_added(probe, &list);

    if (count == 0 || format->count < count ||
        strcmp(format->fields[format->count - count].name, "ppid") != 0)
        return;
    struct pmev_field *added = format->fields + format->count - count;
    for (size_t i = 0; i < count; i++) {
        added[i].place = PMEV_DATA_LOC;
        added[i].size = sizeof(uint32_t);
        added[i].hidden = forms[list[i]].is_hidden;
    }
    syscall_show_as_argv(&added[ARGV]);
    if (list == of_exit) {
        added[ARGV].hidden = true; /* each thread would repeat it */
    } else {
        added[FDS].kind = PMEV_CUSTOM;
        added[FDS].render = render_fds;
    }
}

/* Returns the first of the fields that we added, or NULL. */
static const struct pmev_field *find_added(const struct pmev_layout *layout)
{
    size_t total, count = count_added(pmev_layout_probe(layout));
    const struct pmev_field *fields = pmev_layout_fields(layout, &total);

    return count && total > count && syscall_field_capture(&fields[total - count + ARGV])
               ? &fields[total - count]
               : NULL;
}

bool process_fields_are_in(const struct plan *plan)
{
    for (const struct rule *rule = plan->rules; rule; rule = plan_next_probe(plan, rule))
        if (find_added(rule->probe->layout))
            return true;
    return false;
}

struct search {
    const struct pmev_field *first, *end, *found;
};

static void look_for_added(void *context, const struct pmev_field *field)
{
    struct search *search = context;

    for (const struct pmev_field *added = search->first; added < search->end; added++)
        if (added == field)
            search->found = field;
}

const char *process_fields_tested(const struct plan *plan)
{
    for (const struct rule *rule = plan->rules; rule < plan->rules + plan->nrules; rule++) {
        const struct pmev_layout *layout = rule->probe->layout;
        struct search search = { .first = find_added(layout) };

        if (!search.first || !rule->filter)
            continue;
        search.end = search.first + count_added(pmev_layout_probe(layout));
        filter_visit_fields(rule->filter, look_for_added, &search);
        if (search.found)
            return search.found->name;
    }
    return NULL;
}

void process_fields_learn(struct process_fields *fields, const struct probe *probe)
{
    bool is_exec = strcmp(pmev_layout_probe(probe->layout), EXEC_PROBE) == 0;

    if (find_added(probe->layout))
        *(is_exec ? &fields->exec : &fields->exit) =
            (struct process_probe){ probe->id, probe->layout };
}

/* Opens a gap for our location words, and moves the kernel's own to match. */
static char *copy_with_gap(char *bytes, const struct pmev_event *event,
                           const struct pmev_layout *layout, uint32_t gap)
{
    const struct pmev_field *added = find_added(layout);
    size_t count;

    memcpy(bytes, event->data, added->offset);
    for (const struct pmev_field *field = pmev_layout_fields(layout, &count); field < added;
         field++) {
        uint32_t word;

        if (field->place != PMEV_DATA_LOC && field->place != PMEV_REL_LOC)
            continue;
        memcpy(&word, bytes + field->offset, sizeof(word));
        memcpy(bytes + field->offset, &(uint32_t){ word + gap }, sizeof(word));
    }
    return put_bytes(bytes + added->offset + gap, (const char *)event->data + added->offset,
                     event->size - added->offset);
}

static char *put_argv(char *to, const struct process_note *note)
{
    if (!note)
        return to;
    struct syscall_captured head = { .state = note->cut ? SYSCALL_CUT : SYSCALL_WHOLE };
    return put_bytes(put_bytes(to, &head, sizeof(head)), note + 1, note->size);
}

static char *put_fds(char *to, const struct process_note *note)
{
    if (!note)
        return to;
    to = put_bytes(to, (const char *)(note + 1) + note->fds_at, note->fds_size);
    return put_bytes(to, &note->fds_cut, sizeof(note->fds_cut));
}

static int32_t number_of(enum field field, const struct process_note *note)
{
    if (!note)
        return -1;
    int signal = WIFSIGNALED(note->status) ? WTERMSIG(note->status) : 0;
    if (field == STATUS)
        return signal ? SIGNAL_STATUS + signal : WEXITSTATUS(note->status);
    if (field == IS_LAST)
        return note->is_last;
    return field == PPID ? note->ppid : signal;
}

static char *put_field(char *to, enum field field, const struct process_note *note)
{
    switch (field) {
    case ARGV:
        return put_argv(to, note);
    case FDS:
        return put_fds(to, note);
    case PROCESS_COMM:
        return note ? put_bytes(to, note->process_comm, sizeof(note->process_comm)) : to;
    case LIFETIME:
        return put_bytes(to, &(uint64_t){ note ? note->nsec - note->born : 0 }, sizeof(uint64_t));
    case PROCESS_LIFETIME:
        return put_bytes(to, &(uint64_t){ note ? note->nsec - note->process_born : 0 },
                         sizeof(uint64_t));
    default:
        return put_bytes(to, &(int32_t){ number_of(field, note) }, sizeof(int32_t));
    }
}

bool process_fields_complete(struct process_fields *fields, struct process_notes *notes,
                             uint32_t probe, uint64_t nsec, struct pmev_event *event)
{
    bool is_exec = probe == fields->exec.id;
    const struct pmev_layout *layout = is_exec ? fields->exec.layout : fields->exit.layout;
    const struct pmev_field *added = layout ? find_added(layout) : NULL;
    uint32_t count = is_exec ? ARRAY_COUNT(of_exec) : ARRAY_COUNT(of_exit);
    char *bytes = fields->bytes;

    if (!added || event->size < added->offset || event->size > PROCESS_KERNEL_EVENT_MAX)
        return true;
    const struct process_note *note =
        notes ? process_notes_find(notes, is_exec ? PROCESS_EXECUTED : PROCESS_EXITED, event->tid,
                                   nsec)
              : NULL;
    char *to = copy_with_gap(bytes, event, layout, count * sizeof(uint32_t));
    for (size_t i = 0; i < count; i++) {
        char *end = put_field(to, is_exec ? of_exec[i] : of_exit[i], note);
        uint32_t word = (uint32_t)((end - to) << LOCATION_BITS | (to - bytes));

        memcpy(bytes + added[i].offset, &word, sizeof(word));
        to = end;
    }
    event->data = bytes;
    event->size = (uint32_t)(to - bytes);
    return note || !notes || !process_notes_were_dropped(notes, nsec);
}
