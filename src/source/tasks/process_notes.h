/* process_notes.h - has the kernel note each exec and exit, and keeps the notes until the events
 * that they are about have come.  Not thread-safe. */
#ifndef KTRACE_SOURCE_TASKS_PROCESS_NOTES_H
#define KTRACE_SOURCE_TASKS_PROCESS_NOTES_H

#include "base/why.h"
#include "source/tasks/process_note.h"

#include <stdbool.h>
#include <stdint.h>

struct process_notes;

/* Whether the kernel has what they need, and allows it.  It is asked only once. */
bool process_notes_are_possible(void);
/* On success the caller owns *out. */
int process_notes_new(struct process_notes **out, struct why *why);
void process_notes_free(struct process_notes *notes); /* accepts NULL */

/* Takes the kernel's new notes, and forgets those long before a boot time. */
void process_notes_advance(struct process_notes *notes, uint64_t nsec);
/* The number of execs since the last call whose events are too large for tracefs, which drops
 * them without counting. */
uint64_t process_notes_take_oversized(struct process_notes *notes);
/* Lends the note for an event at a boot time, until the next call; NULL if there is none.  That of
 * an exit has the arguments that the process last had, if it began after the notes did. */
const struct process_note *process_notes_find(struct process_notes *notes,
                                              enum process_note_kind kind, int tid, uint64_t nsec);
/* Whether a note for that time may have found no room in the kernel. */
bool process_notes_were_dropped(const struct process_notes *notes, uint64_t nsec);
/* It wakes a poll once the notes are piling up. */
int process_notes_fd(const struct process_notes *notes);

#endif
