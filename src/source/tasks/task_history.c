#include "source/tasks/task_history.h"

#include "base/array.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

/* Who a thread was from its previous change until this one. */
struct identity {
    uint64_t until;
    int32_t tid, pid;
    char comm[PMEV_COMM_SIZE];
};

struct task_history {
    struct tasks *tasks;
    const uint64_t *now;
    uint64_t changes, forgotten_until;
    struct identity past[TASK_HISTORY_CHANGES];
};

struct roster {
    uint64_t since;
    size_t count;
    const struct identity *recent;
    struct identity all[]; /* by thread, then time */
};

static void set_identity(struct identity *identity, uint64_t until, int tid, int pid,
                         const char *comm)
{
    *identity = (struct identity){ .until = until, .tid = tid, .pid = pid };
    memcpy(identity->comm, comm, sizeof(identity->comm));
}

static void remember(void *context, int tid, int pid, const char *comm)
{
    struct task_history *history = context;
    struct identity *slot = &history->past[history->changes++ % TASK_HISTORY_CHANGES];

    history->forgotten_until = slot->until;
    set_identity(slot, *history->now, tid, pid, comm);
}

struct task_history *task_history_new(struct tasks *tasks, const uint64_t *now)
{
    struct task_history *history = calloc(1, sizeof(*history));

    if (history) {
        history->tasks = tasks;
        history->now = now;
        tasks_watch(tasks, remember, history);
    }
    return history;
}

void task_history_free(struct task_history *history)
{
    if (history)
        tasks_watch(history->tasks, NULL, NULL);
    free(history);
}

static void add_present(void *context, int tid, int pid, const char *comm)
{
    struct roster *roster = context;

    set_identity(&roster->all[roster->count++], UINT64_MAX, tid, pid, comm);
}

static int compare_identities(const void *left, const void *right)
{
    const struct identity *a = left;
    const struct identity *b = right;

    if (a->tid != b->tid)
        return a->tid < b->tid ? -1 : 1;
    return (a->until > b->until) - (a->until < b->until);
}

struct roster *roster_new(const struct task_history *history)
{
    size_t past = history->changes < TASK_HISTORY_CHANGES ? history->changes : TASK_HISTORY_CHANGES;
    size_t count = past + tasks_count(history->tasks);
    struct roster *roster = malloc(sizeof(*roster) + count * sizeof(struct identity));

    if (!roster)
        return NULL;
    *roster = (struct roster){ .since = history->forgotten_until, .count = past };
    memcpy(roster->all, history->past, past * sizeof(struct identity));
    tasks_walk(history->tasks, add_present, roster);
    return roster;
}

static void write_present(void *out, int tid, int pid, const char *comm)
{
    struct identity identity;

    set_identity(&identity, UINT64_MAX, tid, pid, comm);
    fwrite(&identity, sizeof(identity), 1, out);
}

void roster_write(const struct task_history *history, size_t most_changes, FILE *out)
{
    uint64_t first = history->changes > most_changes ? history->changes - most_changes : 0;
    uint64_t since = first ? history->past[(first - 1) % TASK_HISTORY_CHANGES].until : 0;

    fwrite(&since, sizeof(since), 1, out);
    for (uint64_t i = first; i < history->changes; i++)
        fwrite(&history->past[i % TASK_HISTORY_CHANGES], sizeof(struct identity), 1, out);
    tasks_walk(history->tasks, write_present, out);
}

struct roster *roster_read(const char *bytes, size_t size)
{
    size_t head = sizeof(uint64_t);

    if (size < head || (size - head) % sizeof(struct identity))
        return NULL;
    struct roster *roster = calloc(1, sizeof(*roster) + size - head);
    if (!roster)
        return NULL;
    memcpy(&roster->since, bytes, head);
    memcpy(roster->all, bytes + head, size - head);
    roster->count = (size - head) / sizeof(struct identity);
    for (size_t i = 0; i < roster->count; i++)
        roster->all[i].comm[PMEV_COMM_SIZE - 1] = '\0';
    return roster;
}

void roster_sort(struct roster *roster)
{
    qsort(roster->all, roster->count, sizeof(struct identity), compare_identities);
}

void roster_free(struct roster *roster)
{
    free(roster);
}

uint64_t roster_since(const struct roster *roster)
{
    return roster->since;
}

struct search {
    const struct roster *roster;
    struct identity wanted;
};

static bool is_before(const void *sought, size_t index)
{
    const struct search *search = sought;

    return compare_identities(&search->roster->all[index], &search->wanted) < 0;
}

static const struct identity *look_up(const struct roster *roster, int tid, uint64_t time)
{
    struct search search = { roster, { .until = time, .tid = tid } };
    size_t low = bisect(0, roster->count, is_before, &search);

    return low < roster->count && roster->all[low].tid == tid ? &roster->all[low] : NULL;
}

void roster_describe(struct roster *roster, uint64_t time, struct pmev_event *event)
{
    const struct identity *found = roster->recent;

    /* Times only go forward. */
    if (!found || found->tid != event->tid || found->until < time)
        found = roster->recent = time > roster->since ? look_up(roster, event->tid, time) : NULL;
    tasks_describe_unlisted(event);
    if (found && event->tid != 0) {
        event->pid = found->pid;
        memcpy(event->comm, found->comm, sizeof(event->comm));
    }
}

void roster_seed(const struct roster *roster, uint64_t time, struct tasks *tasks)
{
    /* A thread takes the id of its process from its leader, so those go first. */
    for (int threads = 0; threads < 2; threads++) {
        for (const struct identity *each = roster->all; each < roster->all + roster->count; each++)
            if (each->tid > 0 && each->pid > 0 && (each->tid != each->pid) == threads &&
                look_up(roster, each->tid, time) == each)
                tasks_born(tasks, each->pid, each->tid, threads ? CLONE_THREAD : 0, each->comm,
                           sizeof(each->comm));
    }
}
