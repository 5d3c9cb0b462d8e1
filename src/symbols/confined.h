/* confined.h - runs a function in a child process that cannot harm or hold up its parent.
 *
 * Whatever parses a user's file runs there.  The child is a new run of this program.  It has no
 * capabilities, is the user nobody if we can make it so, and may not open files, make sockets or
 * signal anyone: it is handed descriptors.  It is killed if it misses a deadline, and the next call
 * starts another.  Its replies are input like any other, so check them.  One thread at a time may
 * use a child, and the child ends with the thread that started it. */
#ifndef KTRACE_SYMBOLS_CONFINED_H
#define KTRACE_SYMBOLS_CONFINED_H

#include "base/why.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#define CONFINED_NAME "ktrace-symbols"
#define CONFINED_QUESTION_MAX 8192
#define CONFINED_REPLY_MAX ((size_t)256 << 20)
#define CONFINED_MEMORY_MAX ((size_t)4 << 30)
#define CONFINED_STEPS_MAX 8 /* a whole call may take this many times its patience */

struct confined;

/* Runs in the child, whose static variables last from one call to the next.  It must be part of
 * the program, and not of a shared library.  Takes over fd, which is -1 if none was given. */
typedef int confined_fn(const void *input, size_t size, int fd, FILE *reply, struct why *why);
/* Runs in the parent, for confined_ask().  Returns a descriptor to give away, or -errno. */
typedef int confined_answer_fn(void *context, uint64_t step, const void *question, size_t size);

struct confined_call {
    confined_fn *run;
    const void *input;
    size_t size;
    int fd;              /* lent to the child if it is above 0 */
    const char *subject; /* the file, for messages */
    uint64_t patience;   /* nanoseconds, for each step; 0 means 30 seconds */
    confined_answer_fn *answer;
    void *context;
};

struct confined_reply {
    char *bytes; /* with a NUL after them; the caller frees them, whatever the result */
    size_t size;
    bool is_lost;  /* the child crashed or was killed, rather than giving this result */
    uint64_t step; /* the last that it began */
};

/* No process starts until the first call.  NULL if there is no memory. */
struct confined *confined_new(void);
void confined_free(struct confined *child); /* accepts NULL */
/* Returns what the function did, or else -ETIME or -ECHILD.  A NULL child means one for this call
 * alone. */
int confined_call(struct confined *child, const struct confined_call *call,
                  struct confined_reply *reply, struct why *why);
/* Makes the present call and all later ones fail at once.  Any thread may call this. */
void confined_cancel(struct confined *child);

/* 0 if none is running.  Any thread may call this too. */
pid_t confined_pid(const struct confined *child);

/* The rest are for the function. */
bool confined_is_child(void);
/* Says what it is about to work on, which starts the deadline afresh if that has changed. */
void confined_step(uint64_t step);
/* Returns what the parent's answer function does. */
int confined_ask(const void *question, size_t size);

#endif
