/* job_flame.c - a range's stacks as a profile: those of instants, or those of spans. */
#include "export/profile/formats.h"
#include "web/jobs.h"

static const char *const flame_names[FLAMES] = { "samples", "spans", "tasks" };

/* Each task has only the time that its spans cover within the range. */
static int trim_tasks(const struct excerpt *excerpt, struct tally *tally)
{
    struct period period = excerpt->period;
    struct excerpt later;
    int code = excerpt_init(&later, excerpt->timeline, (struct period){ period.to, period.to + 1 },
                            excerpt->track);

    for (size_t i = 0; code == 0 && i < excerpt->nearlier; i++)
        code = tally_task_time(tally, excerpt->earlier[i],
                               events_end(tally->events, excerpt->earlier[i]) - period.from);
    for (size_t i = 0; code == 0 && i < later.nearlier; i++)
        code = tally_task_time(tally, later.earlier[i],
                               period.to - events_end(tally->events, later.earlier[i]));
    excerpt_clear(&later);
    return code;
}

static int add_to_tree(const struct timeline *timeline, struct share share, struct call_tree *tree)
{
    const struct kind *kind = timeline_kind(timeline, share.id);
    struct event_task task = events_task(&timeline->events, share.id);
    struct call_node *node = call_tree_label(tree, &tree->root, task.comm, task.comm_size);

    if (share.flame != FLAME_TASKS) {
        uint32_t size;
        const char *stack = events_text(&timeline->events, kind, share.id, kind->stack, &size);
        node = call_tree_stack(tree, node, stack, size);
    } else if (!kind->is_task) {
        node = call_tree_label(tree, node, kind->title, strlen(kind->title));
    }
    if (!node)
        return -ENOMEM;
    call_tree_weigh(node, share.weight);
    return 0;
}

static int weigh(const struct excerpt *excerpt, enum flame flame, struct call_tree *tree)
{
    const struct timeline *timeline = excerpt->timeline;
    struct tally tally = { &timeline->events, timeline->kinds, .flames = 1U << flame };
    int code = 0;

    for (size_t i = 0; code == 0 && i < excerpt->count; i++)
        if (flame != FLAME_SAMPLES || !excerpt->stretches[i].has_spans)
            code = digests_tally(&timeline->digests, excerpt->stretches[i], &tally);
    if (code == 0 && flame == FLAME_TASKS)
        code = trim_tasks(excerpt, &tally);
    for (size_t i = 0; code == 0 && i < tally.count; i++)
        code = add_to_tree(timeline, tally.shares[i], tree);
    tally_clear(&tally);
    return code;
}

int job_flame(struct job_request *request, struct output *out, struct why *why)
{
    const struct excerpt *excerpt = &request->excerpt;
    enum flame flame = 0;
    struct profile profile;

    while (flame < FLAMES && strcmp(request->choice, flame_names[flame]) != 0)
        flame++;
    if (flame == FLAMES)
        return why_set(why, -EINVAL, "choice must be samples, spans or tasks");
    profile_init(&profile, kinds_glossary(&request->session->kinds));
    profile.tree.in_nsec = flame != FLAME_SAMPLES;
    profile.missed = timeline_missed(excerpt->timeline, excerpt->period);
    int code = weigh(excerpt, flame, &profile.tree) < 0 ? why_no_memory(why) : 0;
    if (code == 0)
        profile_write_json(&profile, "", out);
    profile_clear(&profile);
    return code;
}
