#include "source/tasks/process_fields.h"

#include "base/output.h"
#include "schema/syscalls/probes.h"

#include <sys/param.h>
#include <sys/wait.h>

#define EXEC_PROBE "sched:sched_process_exec"
#define EXIT_PROBE "sched:sched_process_exit"
#define LOCATION_BITS 16
#define SIGNAL_STATUS 128 /* and the signal's number, as in a shell */

enum { PPID, ARGV, EXIT_STATUS, EXIT_SIGNAL, LIFETIME, EXIT_FIELDS, EXEC_FIELDS = EXIT_STATUS };

static const char *const declarations[EXIT_FIELDS] = { "pid_t ppid", "__data_loc char[] argv",
                                                       "int exit_status", "int exit_signal",
                                                       "u64 lifetime_ns" };

static size_t count_added(const char *probe)
{
    size_t count = strcmp(probe, EXEC_PROBE) == 0 ? EXEC_FIELDS : 0;

    if (strcmp(probe, EXIT_PROBE) == 0)
        count = EXIT_FIELDS;
    return count && process_notes_are_possible() ? count : 0;
}

char *process_fields_describe(const char *probe, char *text)
{
    size_t count = count_added(probe);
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
        output_print(&whole, "\n\tfield:%s;\toffset:%zu;\tsize:%d;\tsigned:%d;", declarations[i],
                     end + i * sizeof(uint32_t), i == LIFETIME ? 8 : 4, i != ARGV && i != LIFETIME);
    output_print(&whole, "%s", print);
    free(text);
    return whole.text;
}

/* None is inline, so that nothing takes them for fields that the kernel has. */
void process_fields_refine(const char *probe, struct format *format)
{
    size_t count = count_added(probe);

    if (count == 0 || format->count < count ||
        strcmp(format->fields[format->count - count].name, "ppid") != 0)
        return;
    struct pmev_field *added = format->fields + format->count - count;
    for (size_t i = 0; i < count; i++) {
        added[i].place = PMEV_DATA_LOC;
        added[i].size = sizeof(uint32_t);
        added[i].hidden = i == LIFETIME;
    }
    syscall_show_as_argv(&added[ARGV]);
    added[ARGV].hidden = count == EXIT_FIELDS; /* each thread would repeat it */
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

static int32_t number_of(size_t field, const struct process_note *note)
{
    if (!note)
        return -1;
    int signal = WIFSIGNALED(note->status) ? WTERMSIG(note->status) : 0;
    if (field == EXIT_STATUS)
        return signal ? SIGNAL_STATUS + signal : WEXITSTATUS(note->status);
    return field == PPID ? note->ppid : signal;
}

static char *put_field(char *to, size_t field, const struct process_note *note)
{
    if (field == ARGV)
        return put_argv(to, note);
    if (field == LIFETIME)
        return put_bytes(to, &(uint64_t){ note ? note->nsec - note->born : 0 }, sizeof(uint64_t));
    return put_bytes(to, &(int32_t){ number_of(field, note) }, sizeof(int32_t));
}

bool process_fields_complete(struct process_fields *fields, struct process_notes *notes,
                             uint32_t probe, uint64_t nsec, struct pmev_event *event)
{
    bool is_exec = probe == fields->exec.id;
    const struct pmev_layout *layout = is_exec ? fields->exec.layout : fields->exit.layout;
    const struct pmev_field *added = layout ? find_added(layout) : NULL;
    uint32_t count = is_exec ? EXEC_FIELDS : EXIT_FIELDS;
    char *bytes = fields->bytes;

    if (!added || event->size < added->offset || event->size > PROCESS_KERNEL_EVENT_MAX)
        return true;
    const struct process_note *note =
        notes ? process_notes_find(notes, is_exec ? PROCESS_EXECUTED : PROCESS_EXITED, event->tid,
                                   nsec)
              : NULL;
    char *to = copy_with_gap(bytes, event, layout, count * sizeof(uint32_t));
    for (size_t i = 0; i < count; i++) {
        char *end = put_field(to, i, note);
        uint32_t word = (uint32_t)((end - to) << LOCATION_BITS | (to - bytes));

        memcpy(bytes + added[i].offset, &word, sizeof(word));
        to = end;
    }
    event->data = bytes;
    event->size = (uint32_t)(to - bytes);
    return note || !notes || !process_notes_were_dropped(notes, nsec);
}
