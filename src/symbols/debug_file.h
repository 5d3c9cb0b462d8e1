/* debug_file.h - finds the file that holds what was stripped from a program.
 * The question comes from the program's own bytes, so it names a place and never a whole path. */
#ifndef KTRACE_SYMBOLS_DEBUG_FILE_H
#define KTRACE_SYMBOLS_DEBUG_FILE_H

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

enum debug_place {
    DEBUG_BY_BUILD_ID, /* /usr/lib/debug/.build-id/NAME */
    DEBUG_SHARED,      /* /usr/lib/debug/.dwz/NAME */
    DEBUG_BESIDE,      /* DIRECTORY/NAME; this and the rest are for .gnu_debuglink */
    DEBUG_BELOW,       /* DIRECTORY/.debug/NAME */
    DEBUG_MIRRORED,    /* /usr/lib/debug/DIRECTORY/NAME */
    DEBUG_PLACES
};

struct debug_question {
    uint32_t place;
    char name[NAME_MAX + 1];
};

/* The program that the question is about. */
struct debug_owner {
    pid_t viewer;
    ino_t inode;
    char path[PATH_MAX];
};

void debug_owner_of(int fd, pid_t viewer, struct debug_owner *out);

/* A confined_answer_fn whose context is a struct debug_owner.  It opens only programs and
 * libraries, as the viewer sees them or from our own /usr/lib/debug, and waits only so long. */
int debug_file_answer(void *owner, uint64_t step, const void *question, size_t size);

#endif
