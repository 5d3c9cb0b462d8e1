/* replay_tasks.h - what an archive tells of its threads: their processes, and who is in a tree. */
#ifndef KTRACE_SOURCE_ARCHIVE_REPLAY_TASKS_H
#define KTRACE_SOURCE_ARCHIVE_REPLAY_TASKS_H

#include "engine/pipeline.h"
#include "engine/spans/task_source.h"
#include "source/archive/replay_probes.h"

struct replay_tasks;

/* Borrows the pipeline, which has the plan.  Refuses a tree in an archive with no births.  On
 * success the caller owns *out, which is NULL if the plan has no use for it. */
int replay_tasks_new(const struct replay_probes *probes, const struct plan *plan,
                     struct pipeline *pipeline, struct replay_tasks **out, struct why *why);
void replay_tasks_free(struct replay_tasks *tasks); /* accepts NULL */
struct task_source replay_tasks_source(struct replay_tasks *tasks);

/* Whether answers depend on threads that have yet to run.  If so, first preview every event. */
bool replay_tasks_look_ahead(const struct replay_tasks *tasks);
void replay_tasks_preview(struct replay_tasks *tasks, const struct shaped *record);
/* Takes every event in order, and returns whether a live trace would have had it. */
bool replay_tasks_follow(struct replay_tasks *tasks, const struct shaped *record);

#endif
