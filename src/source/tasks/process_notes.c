#include "source/tasks/process_notes.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/hashes.h"
#include "source/capture/fence.h"
#include "source/tasks/process_notes.skel.h"
#include "symbols/kernel_types.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#define NEAR_NSEC CLOCK_SEC /* the most by which a note's time may differ from its event's */
#define CLOSE_NSEC 100000   /* as they are unless a CPU stalls; an exec takes longer */
/* Besides the file's name, a page has its own head, the record's, and the event's fixed fields. */
#define EXEC_OVERHEAD (16 + 8 + 20)

struct process {
    int pid;
    struct process_note *last; /* of its birth or its latest exec */
    UT_hash_handle hh;
};

struct process_notes {
    struct process_notes_bpf *bpf;
    struct ring_buffer *ring;
    struct process_note **kept; /* from first on; in the order of time, or nearly */
    size_t first, count, capacity;
    struct process *processes;
    uint64_t began, dropped, oversized;
    uint64_t first_began; /* began moves on past each loss */
};

static bool possible;

static void ask_kernel(void)
{
    int map = bpf_map_create(BPF_MAP_TYPE_RINGBUF, NULL, 0, 0, (uint32_t)getpagesize(), NULL);

    possible = map >= 0 && access(KERNEL_TYPES_PATH, R_OK) == 0;
    if (map >= 0)
        close(map);
}

bool process_notes_are_possible(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, ask_kernel);
    return possible;
}

static struct process *find_process(const struct process_notes *notes, int pid)
{
    struct process *process;

    HASH_FIND_INT(notes->processes, &pid, process);
    return process;
}

/* A note, with the arguments of another or of itself. */
static struct process_note *copy_note(const struct process_note *note,
                                      const struct process_note *arguments)
{
    struct process_note *copy = malloc(sizeof(*copy) + arguments->size + note->fds_size);

    if (copy) {
        *copy = *note;
        copy->size = arguments->size;
        copy->cut = arguments->cut;
        copy->fds_at = arguments->size;
        memcpy(copy + 1, arguments + 1, arguments->size);
        memcpy((char *)(copy + 1) + copy->fds_at, (const char *)(note + 1) + note->fds_at,
               note->fds_size);
    }
    return copy;
}

static void free_process(struct process *process)
{
    free(process->last);
    free(process);
}

static void remember_arguments(struct process_notes *notes, const struct process_note *note)
{
    struct process *process = find_process(notes, note->pid);

    if (!process && (process = calloc(1, sizeof(*process)))) {
        process->pid = note->pid;
        HASH_ADD_INT(notes->processes, pid, process);
    }
    if (process) {
        free(process->last);
        process->last = copy_note(note, note);
    }
}

static bool make_room(struct process_notes *notes)
{
    if (notes->count < notes->capacity)
        return true;
    if (notes->first > notes->count / 2) {
        notes->count -= notes->first;
        memmove((void *)notes->kept, (void *)(notes->kept + notes->first),
                notes->count * sizeof(void *));
        notes->first = 0;
        return true;
    }
    void *kept = reallocarray((void *)notes->kept, 2 * notes->capacity + 1, sizeof(void *));
    if (kept) {
        notes->kept = (struct process_note **)kept;
        notes->capacity = 2 * notes->capacity + 1;
    }
    return kept != NULL;
}

static int take_note(void *context, void *bytes, size_t size)
{
    struct process_notes *notes = context;
    const struct process_note *note = bytes, *arguments = note;

    (void)size;
    notes->oversized += note->name_size + EXEC_OVERHEAD > getpagesize();
    if (note->kind == PROCESS_EXITED) {
        const struct process *process = find_process(notes, note->pid);
        arguments = process && process->last ? process->last : note;
    } else {
        remember_arguments(notes, note);
    }
    if (note->kind != PROCESS_BORN && make_room(notes) &&
        (notes->kept[notes->count] = copy_note(note, arguments)))
        notes->count++;
    return 0;
}

/* A process is forgotten only now, since its threads can be noted after the one that was last. */
static void forget_first(struct process_notes *notes)
{
    struct process_note *note = notes->kept[notes->first++];
    struct process *process = note->is_last ? find_process(notes, note->pid) : NULL;

    if (process && (!process->last || process->last->nsec <= note->nsec)) {
        HASH_DEL(notes->processes, process);
        free_process(process);
    }
    free(note);
}

void process_notes_advance(struct process_notes *notes, uint64_t nsec)
{
    ring_buffer__consume(notes->ring);
    /* What was dropped may have been an exec, after which the old arguments would be wrong. */
    if (notes->dropped != notes->bpf->bss->dropped) {
        notes->dropped = notes->bpf->bss->dropped;
        notes->began = clock_now(CLOCK_BOOTTIME);
        HASH_RELEASE(notes->processes, free_process);
    }
    while (notes->first < notes->count && notes->kept[notes->first]->nsec + NEAR_NSEC < nsec)
        forget_first(notes);
}

uint64_t process_notes_take_oversized(struct process_notes *notes)
{
    uint64_t count = notes->oversized;

    notes->oversized = 0;
    return count;
}

struct sought {
    const struct process_notes *notes;
    uint64_t nsec;
};

static bool is_earlier(const void *context, size_t index)
{
    const struct sought *sought = context;

    return sought->notes->kept[index]->nsec < sought->nsec;
}

static uint64_t distance(const struct process_note *note, uint64_t nsec)
{
    return note->nsec > nsec ? note->nsec - nsec : nsec - note->nsec;
}

/* Looks both ways from the time, always at whichever note is nearer. */
static const struct process_note *find_nearest(const struct process_notes *notes,
                                               enum process_note_kind kind, int tid, uint64_t nsec)
{
    size_t after = bisect(notes->first, notes->count, is_earlier, &(struct sought){ notes, nsec });

    for (size_t before = after; before > notes->first || after < notes->count;) {
        bool back = after == notes->count ||
                    (before > notes->first &&
                     distance(notes->kept[before - 1], nsec) < distance(notes->kept[after], nsec));
        const struct process_note *note = notes->kept[back ? --before : after++];

        if (distance(note, nsec) > NEAR_NSEC)
            break;
        if (note->tid == tid && note->kind == kind)
            return note;
    }
    return NULL;
}

const struct process_note *process_notes_find(struct process_notes *notes,
                                              enum process_note_kind kind, int tid, uint64_t nsec)
{
    process_notes_advance(notes, nsec);
    const struct process_note *note = find_nearest(notes, kind, tid, nsec);
    if (note && distance(note, nsec) < CLOSE_NSEC)
        return note;
    if (nsec < notes->began)
        return NULL;
    /* Its CPU has stalled between the tracepoint's two callers, so the note may be yet to come. */
    fence_wait();
    process_notes_advance(notes, nsec);
    return find_nearest(notes, kind, tid, nsec);
}

bool process_notes_were_dropped(const struct process_notes *notes, uint64_t nsec)
{
    return notes->first_began <= nsec && nsec < notes->began;
}

int process_notes_fd(const struct process_notes *notes)
{
    return bpf_map__fd(notes->bpf->maps.notes);
}

int process_notes_new(struct process_notes **out, struct why *why)
{
    struct process_notes *notes = calloc(1, sizeof(*notes));

    if (!notes)
        return why_no_memory(why);
    if (!(notes->bpf = process_notes_bpf__open_and_load()) ||
        process_notes_bpf__attach(notes->bpf) < 0 ||
        !(notes->ring = ring_buffer__new(process_notes_fd(notes), take_note, notes, NULL))) {
        int code = why_set(why, -ENOTSUP, "cannot use BPF for command lines and exit statuses: %s",
                           strerror(errno));
        process_notes_free(notes);
        return code;
    }
    notes->first_began = notes->began = clock_now(CLOCK_BOOTTIME);
    *out = notes;
    return 0;
}

void process_notes_free(struct process_notes *notes)
{
    if (!notes)
        return;
    ring_buffer__free(notes->ring);
    process_notes_bpf__destroy(notes->bpf);
    for (size_t i = notes->first; i < notes->count; i++)
        free(notes->kept[i]);
    free((void *)notes->kept);
    HASH_RELEASE(notes->processes, free_process);
    free(notes);
}
