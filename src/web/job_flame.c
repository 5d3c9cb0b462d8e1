/* job_flame.c - a range's stacks as a profile: those of instants, or those of spans. */
#include "export/profile/formats.h"
#include "web/extract.h"
#include "web/jobs.h"

static bool is_sample(const struct kind *kind)
{
    return kind->has_stack && kind->shape->kind == RECORD_EVENT;
}

static bool is_timed(const struct kind *kind)
{
    return kind->has_stack && kind->shape->kind == RECORD_SPAN;
}

static int take(void *profile, const pmValueSet *batch, struct why *why)
{
    return profile_take(profile, batch, UINT64_MAX, why);
}

static int weigh_span(struct call_tree *tree, const struct excerpt *excerpt, uint32_t id)
{
    const struct events *events = &excerpt->timeline->events;
    const struct kind *kind = timeline_kind(excerpt->timeline, id);
    struct event_task task = events_task(events, id);
    uint64_t start = events_get(events, id)->start, end = start + events_duration(events, id);
    struct call_node *node = call_tree_label(tree, &tree->root, task.comm, task.comm_size);

    if (node && !kind->is_task)
        node = call_tree_label(tree, node, kind->title, strlen(kind->title));
    if (!node)
        return -ENOMEM;
    call_tree_weigh(node, (end < excerpt->period.to ? end : excerpt->period.to) -
                              (start > excerpt->period.from ? start : excerpt->period.from));
    return 0;
}

/* This needs no stacks: each task has the time that its spans cover within the range. */
static int weigh_tasks(struct profile *profile, const struct excerpt *excerpt, struct why *why)
{
    const struct events *events = &excerpt->timeline->events;
    uint64_t *members = excerpt_members(excerpt, true);
    int code = members ? 0 : -ENOMEM;

    profile->tree.in_nsec = true;
    for (uint64_t i = 0; code == 0 && excerpt_next_member(events, members, &i); i++)
        if (events_duration(events, events->first + (uint32_t)i))
            code = weigh_span(&profile->tree, excerpt, events->first + (uint32_t)i);
    free(members);
    profile->missed = timeline_missed(excerpt->timeline, excerpt->period);
    return code < 0 ? why_no_memory(why) : 0;
}

int job_flame(struct job_request *request, struct output *out, struct why *why)
{
    struct extract extract = { &request->excerpt, .wants = is_sample };
    struct profile profile;
    int code;

    if (strcmp(request->choice, "spans") == 0)
        extract.wants = is_timed;
    profile_init(&profile, kinds_glossary(&request->session->kinds));
    if (strcmp(request->choice, "tasks") == 0)
        code = weigh_tasks(&profile, &request->excerpt, why);
    else
        code = extract_batches(&extract, take, &profile, why);
    if (code >= 0)
        profile_write_json(&profile, "", out);
    profile_clear(&profile);
    return code;
}
