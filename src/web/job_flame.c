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

static bool may_have(const struct kinds *kinds, const struct track *track,
                     bool (*wants)(const struct kind *kind))
{
    for (size_t i = 0; i < kinds->count; i++)
        if (kinds->list[i]->probe_number == (int32_t)track->key && wants(kinds->list[i]))
            return true;
    return false;
}

/* Only the probes that have stacks are read, as those may be few among many. */
static int weigh_stacks(struct profile *profile, const struct job_request *request,
                        bool (*wants)(const struct kind *kind), struct why *why)
{
    struct timeline *timeline = request->excerpt.timeline;
    struct excerpt probes = { .timeline = timeline, .period = request->excerpt.period };
    const struct extract extract = { request->is_narrowed ? &request->excerpt : &probes,
                                     .wants = wants };
    int code = 0;

    for (struct track *track = timeline->tracks[BY_NAME].table; track && code == 0;
         track = track->hh.next)
        if (may_have(timeline->kinds, track, wants))
            code = excerpt_add_track(&probes, track);
    code = code < 0 ? why_no_memory(why) : extract_batches(&extract, take, profile, why);
    excerpt_clear(&probes);
    return code;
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
    bool of_spans = strcmp(request->choice, "spans") == 0;
    struct profile profile;
    int code;

    profile_init(&profile, kinds_glossary(&request->session->kinds));
    if (strcmp(request->choice, "tasks") == 0)
        code = weigh_tasks(&profile, &request->excerpt, why);
    else
        code = weigh_stacks(&profile, request, of_spans ? is_timed : is_sample, why);
    if (code >= 0)
        profile_write_json(&profile, "", out);
    profile_clear(&profile);
    return code;
}
