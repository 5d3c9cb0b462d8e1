/* library_path.h - the directories in which a program's own libraries will be sought: its RPATH or
 * RUNPATH, those of the libraries found there, and LD_LIBRARY_PATH.  Files are read in a confined
 * child.  Not thread-safe. */
#ifndef KTRACE_SYMBOLS_LIBRARY_PATH_H
#define KTRACE_SYMBOLS_LIBRARY_PATH_H

#include <sys/types.h>

struct library_path;

/* For programs that the process runs.  NULL if there is no memory. */
struct library_path *library_path_new(pid_t pid);
void library_path_free(struct library_path *libraries);

/* Borrows the program.  Gives found a descriptor, or an error, for each directory. */
void library_path_search(struct library_path *libraries, int program, const char *name,
                         void (*found)(void *context, int fd), void *context);

#endif
