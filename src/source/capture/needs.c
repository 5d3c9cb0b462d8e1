/* needs.c - starts and stops what the capture keeps only while some run needs it: the details and
 * the past of tasks, the tools that name frames, and the notes of processes. */
#include "source/capture/parts.h"
#include "source/capture/stacks.h"
#include "source/capture/waiter.h"
#include "source/tasks/uids.h"

#include <utlist.h>

static void read_details(struct capture *capture)
{
    while (tasks_detail_some(capture->tasks))
        capture_yield(capture);
}

static int track_tasks(struct capture *capture, unsigned uses, struct why *why)
{
    bool detailed = uses & (FILTER_USES_UID | FILTER_USES_CGROUP);
    bool started = (uses & FILTER_USES_UID) && !capture->uids;

    if (started) {
        int code = uids_new(&capture->uids, why);
        if (code < 0)
            return code;
    } else if (!(uses & FILTER_USES_UID)) {
        uids_free(capture->uids);
        capture->uids = NULL;
    }
    if (started || detailed != capture->detailed)
        tasks_set_detailed(capture->tasks, detailed);
    if (started || (detailed && !capture->detailed)) {
        read_details(capture);
        /* Those still to be born, in the stream, would inherit what was read too late for them. */
        capture_unlock(capture);
        capture_catch_up(capture);
        capture_lock(capture);
        read_details(capture);
    }
    capture->detailed = detailed;
    return 0;
}

static int name_frames(struct capture *capture, unsigned kinds, struct why *why)
{
    struct stack_tools tools;

    if (kinds == capture->stack_kinds)
        return 0;
    capture_unlock(capture);
    if (!capture->stack_records.forms->probe)
        stack_records_learn(&capture->stack_records);
    int code = stacks_start_tools(capture->stacks, kinds, &tools, why);
    capture_lock(capture);
    if (code < 0)
        return code;
    stacks_swap_tools(capture->stacks, kinds, &tools);
    capture->stack_kinds = kinds;
    capture_unlock(capture);
    stacks_end_tools(&tools);
    capture_lock(capture);
    return 0;
}

static int remember_tasks(struct capture *capture, bool wanted, struct why *why)
{
    if (!wanted) {
        task_history_free(capture->history);
        capture->history = NULL;
    } else if (!capture->history &&
               !(capture->history = task_history_new(capture->tasks, &capture->routed_to))) {
        return why_no_memory(why);
    }
    return 0;
}

static int note_processes(struct capture *capture, bool wanted, struct why *why)
{
    struct process_notes *notes = capture->process_notes;
    int code = 0;

    if (wanted == (notes != NULL))
        return 0;
    capture->process_notes = NULL;
    waiter_set_notes(capture->waiter, -1);
    capture_unlock(capture);
    process_notes_free(notes);
    notes = NULL;
    if (wanted)
        code = process_notes_new(&notes, why);
    capture_lock(capture);
    capture->process_notes = notes;
    if (notes)
        waiter_set_notes(capture->waiter, process_notes_fd(notes));
    return code;
}

static int meet_needs(struct capture *capture, struct why *why)
{
    struct capture_needs all = { 0 };
    bool has_old_stacks = false;

    for (const struct capture_needs *each = capture->needs; each; each = each->next) {
        all.uses |= each->uses;
        all.stacks |= each->stacks;
        all.history |= each->history;
        has_old_stacks |= each->history && each->stacks;
        all.processes |= each->processes;
    }
    capture_lock(capture);
    int code = track_tasks(capture, all.uses, why);
    if (code >= 0 && (code = name_frames(capture, all.stacks, why)) >= 0)
        code = remember_tasks(capture, all.history, why);
    stacks_keep_history(capture->stacks, has_old_stacks);
    if (code >= 0)
        code = note_processes(capture, all.processes, why);
    capture_unlock(capture);
    return code;
}

int capture_need(struct capture *capture, struct capture_needs *needs, struct why *why)
{
    if (!(needs->uses & (FILTER_USES_UID | FILTER_USES_CGROUP)) && !needs->stacks &&
        !needs->history && !needs->processes)
        return 0;
    pthread_mutex_lock(&capture->needs_lock);
    LL_PREPEND(capture->needs, needs);
    int code = meet_needs(capture, why);
    if (code < 0) { /* so that it does not fail the next one too */
        capture->needs = needs->next;
        meet_needs(capture, &(struct why){ 0 });
    }
    if (code >= 0 && (needs->stacks & 1U << SPEC_USER_STACK))
        stacks_expect(capture->stacks, needs->tree);
    needs->listed = code >= 0;
    pthread_mutex_unlock(&capture->needs_lock);
    return code;
}

void capture_drop_needs(struct capture *capture, struct capture_needs *needs)
{
    if (!needs->listed)
        return;
    pthread_mutex_lock(&capture->needs_lock);
    LL_DELETE(capture->needs, needs);
    meet_needs(capture, &(struct why){ 0 });
    pthread_mutex_unlock(&capture->needs_lock);
}
