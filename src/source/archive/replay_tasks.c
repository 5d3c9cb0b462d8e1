#include "source/archive/replay_tasks.h"

#include "base/array.h"
#include "schema/names.h"

#include <errno.h>
#include <fnmatch.h>

#define MENTIONS_MAX 32

/* The events that are about a second thread. */
static const struct meaning {
    const char *probes, *field;
    bool is_birth;
} meanings[] = {
    { "sched:sched_process_fork", NAMES_FIELD "s32.child_pid", true },
    { "task:task_newtask", NAMES_FIELD "s32.pid", true },
    { "sched:sched_switch", NAMES_FIELD "s32.next_pid", false },
    { "sched:sched_wak@(ing|eup|eup_new)", NAMES_FIELD "s32.pid", false },
};

struct replay_tasks {
    struct process_tree *tree; /* NULL if the plan has none */
    int32_t root;
    bool looks_ahead;
    struct mention {
        const struct shape *shape;
        size_t field;
        bool is_birth;
    } mentions[MENTIONS_MAX];
    size_t nmentions;
    int32_t pids[PROCESS_TREE_IDS]; /* by thread; 0 where it is not known */
};

/* Returns whether the shape tells of births. */
static bool note_shape(struct replay_tasks *tasks, const struct replay_probes *probes,
                       const struct shape *shape, const struct meaning *meaning)
{
    for (size_t i = 0; i < shape->count && tasks->nmentions < MENTIONS_MAX; i++) {
        const char *name = replay_probes_name(probes, shape->fields[i].pmid);

        if (name && strcmp(name, meaning->field) == 0) {
            tasks->mentions[tasks->nmentions++] = (struct mention){ shape, i, meaning->is_birth };
            return meaning->is_birth;
        }
    }
    return false;
}

/* The ids of several hosts would be taken for one another. */
static bool has_subjects(const struct plan *plan)
{
    for (const struct rule *rule = plan->rules; rule < plan->rules + plan->nrules; rule++)
        if (rule->half && rule->half->subject && !filter_field(rule->probe->layout, PROBE_HOST))
            return true;
    return false;
}

/* An archive of a quiet time may have no births though they were traced. */
static bool traced_births(const char *text)
{
    struct spec *spec;
    struct why ignored;
    bool traced = false;

    if (!text || spec_parse(text, strlen(text), &spec, &ignored) < 0)
        return false;
    for (const struct spec_clause *clause = spec->clauses; clause < spec->clauses + spec->nclauses;
         clause++)
        for (size_t i = 0; i < ARRAY_COUNT(meanings); i++)
            traced |= meanings[i].is_birth && !clause->span && !clause->predicate &&
                      !spec->bare.predicate && named_starts_with(clause, meanings[i].probes);
    spec_free(spec);
    return traced;
}

static int plant_tree(struct replay_tasks *tasks, const struct replay_probes *probes,
                      struct why *why)
{
    bool has_births = traced_births(probes->notes->spec);

    for (const struct shape *shape = probes->shapes->table; shape; shape = shape->hh.next)
        for (size_t i = 0; i < ARRAY_COUNT(meanings) && shape->kind == RECORD_EVENT; i++)
            if (fnmatch(meanings[i].probes, shape->probe, FNM_EXTMATCH) == 0)
                has_births |= note_shape(tasks, probes, shape, &meanings[i]);
    if (!has_births)
        return why_set(why, -EINVAL,
                       "set tree needs the events of %s, which the archive lacks; TGID == %d "
                       "gives the process without its descendants",
                       meanings[0].probes, tasks->root);
    if (!tasks->tree)
        return why_no_memory(why);
    process_tree_put(tasks->tree, tasks->root, true);
    return 0;
}

int replay_tasks_new(const struct replay_probes *probes, const struct plan *plan,
                     struct pipeline *pipeline, struct replay_tasks **out, struct why *why)
{
    bool has_tree = plan->given[SPEC_TREE];

    if (!has_tree && !has_subjects(plan))
        return 0;
    struct replay_tasks *tasks = calloc(1, sizeof(*tasks));
    if (!tasks)
        return why_no_memory(why);
    tasks->root = (int32_t)plan->settings[SPEC_TREE];
    tasks->tree = has_tree ? pipeline_tree(pipeline) : NULL;
    tasks->looks_ahead = has_subjects(plan) && (has_tree || plan->uses & FILTER_USES_PID);
    int code = has_tree ? plant_tree(tasks, probes, why) : 0;
    if (code < 0)
        free(tasks);
    else
        *out = tasks;
    return code;
}

void replay_tasks_free(struct replay_tasks *tasks)
{
    free(tasks);
}

static unsigned describe(void *context, struct pmev_event *event)
{
    const struct replay_tasks *tasks = context;

    if ((uint32_t)event->tid >= PROCESS_TREE_IDS || !tasks->pids[event->tid])
        return FILTER_USES_PID | FILTER_USES_COMM;
    event->pid = tasks->pids[event->tid];
    return FILTER_USES_COMM;
}

struct task_source replay_tasks_source(struct replay_tasks *tasks)
{
    return (struct task_source){ tasks, describe };
}

bool replay_tasks_look_ahead(const struct replay_tasks *tasks)
{
    return tasks->looks_ahead;
}

void replay_tasks_preview(struct replay_tasks *tasks, const struct shaped *record)
{
    int32_t tid = record->common[PMEV_TID].atom.l, pid = record->common[PMEV_PID].atom.l;

    if ((uint32_t)tid >= PROCESS_TREE_IDS || pid <= 0 || tasks->pids[tid])
        return;
    tasks->pids[tid] = pid;
    if (tasks->tree && pid == tasks->root)
        process_tree_put(tasks->tree, tid, true);
}

bool replay_tasks_follow(struct replay_tasks *tasks, const struct shaped *record)
{
    int32_t tid = record->common[PMEV_TID].atom.l, pid = record->common[PMEV_PID].atom.l;

    if ((uint32_t)tid < PROCESS_TREE_IDS && pid > 0)
        tasks->pids[tid] = pid;
    if (!tasks->tree)
        return true;
    /* A thread that was there before the archive began is known by its process. */
    bool inside = process_tree_has(tasks->tree, tid) || process_tree_has(tasks->tree, pid);
    process_tree_put(tasks->tree, tid, inside);
    for (const struct mention *mention = tasks->mentions;
         mention < tasks->mentions + tasks->nmentions; mention++) {
        if (record->shape != mention->shape)
            continue;
        int32_t other = record->fields[mention->field].atom.l;
        if (mention->is_birth)
            process_tree_put(tasks->tree, other, inside || other == tasks->root);
        return inside || process_tree_has(tasks->tree, other);
    }
    return inside;
}
