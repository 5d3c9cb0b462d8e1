/* files.h - small files that are read whole, and replaced at one instant. */
#ifndef KTRACE_BASE_FILES_H
#define KTRACE_BASE_FILES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* Returns the bytes and a zero for the caller to free, or NULL. */
char *file_read(const char *path, size_t *size);

/* These two return false, with errno set, if they fail.  Unless given_up is NULL, the bytes are
 * synced first, and are put in place only if it is still clear then. */
bool file_replace(const char *path, const char *bytes, size_t size, const atomic_bool *given_up);
bool file_sync_directory(const char *directory, const char *name);

#endif
