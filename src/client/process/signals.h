/* signals.h - Ctrl-C and its kin.  They are blocked except in the calls below, so that none is
 * missed and libpcp is never interrupted. */
#ifndef KTRACE_CLIENT_PROCESS_SIGNALS_H
#define KTRACE_CLIENT_PROCESS_SIGNALS_H

#include "client/process/child.h"

#include <signal.h>
#include <stdint.h>

#define SIGNALS_FOREVER UINT64_MAX

/* child is NULL, or is passed each signal that the terminal did not send it too. */
void signals_catch(const struct child *child);
/* Has the end of that process count as a signal. */
void signals_await_end(pid_t pid);
/* How many have come. */
int signals_count(void);
/* Sleeps until a signal comes, nsec have passed, or fd (which may be -1) is readable.
 * Returns whether it is. */
bool signals_wait(int fd, uint64_t nsec);
/* As write(2), which a signal may cut short. */
ssize_t signals_write(int fd, const void *bytes, size_t size);
/* Goes on after a signal.  Returns 0 or -errno. */
int signals_write_all(int fd, const char *bytes, size_t size);

/* For work that waits for nothing, use one of these instead of all the above. */
/* A signal sets what this points to. */
const volatile sig_atomic_t *signals_flag(void);
/* A signal removes that file, unless it is NULL, and ends the program.  Borrows path. */
void signals_remove_file(const char *path);

#endif
