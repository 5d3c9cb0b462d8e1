/* process.h - small things that everything which forks needs. */
#ifndef KTRACE_CLIENT_PROCESS_PROCESS_H
#define KTRACE_CLIENT_PROCESS_PROCESS_H

#include <sys/types.h>

/* Makes this process a bystander: it adopts orphans, has every signal blocked, and keeps only the
 * descriptor link, with /dev/null as the standard three. */
void process_stand_by(int link);
/* Flushes and closes the standard output, so the agent leaves out no calls of those who read it. */
void process_give_up_output(void);
/* The status as a shell gives it: 128 and the signal's number for a process that was killed. */
int process_status(int wait_status);
/* Waits for a child, and returns that status. */
int process_wait(pid_t pid);

#endif
