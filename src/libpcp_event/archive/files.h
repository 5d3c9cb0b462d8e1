/* files.h - which files make an archive, and reading one whether or not it is compressed.
 */
#ifndef KTRACE_LIBPCP_EVENT_ARCHIVE_FILES_H
#define KTRACE_LIBPCP_EVENT_ARCHIVE_FILES_H

#include "libpcp_event/archive/archive.h"

#include <limits.h>
#include <stdio.h>
#include <sys/types.h>

/* If path ends as an archive's file does (".meta", ".0.xz"), gives its volume, which may be
 * VOLUME_META or VOLUME_INDEX, and returns the length of the archive's name.  Otherwise 0. */
size_t files_split(const char *path, int *volume);
/* Returns false if it does not fit. */
bool files_path(char path[PATH_MAX], const char *name, int volume);
/* Returns how many of the archive's files exist, and gives the range of its data volumes from
 * least on. */
int files_survey(const char *name, int least, int *lowest, int *highest);

struct input { /* all zeros when it is closed */
    FILE *file;
    pid_t decompressor;
    uint64_t offset; /* of the next byte */
    uint64_t record; /* the offset of the record last asked for */
    uint64_t limit;  /* the file is taken to end here */
    char path[PATH_MAX];
};

int input_open(struct input *input, const char *name, int volume, char error[PMEV_ERROR_SIZE]);
void input_close(struct input *input);
size_t input_read(struct input *input, void *bytes, size_t size);
/* Goes forward only.  Returns false if the file ends first. */
bool input_skip_to(struct input *input, uint64_t offset);
/* Returns 1 and lends the next record's payload from buffer, or 0 at the end of the file. */
int input_record(struct input *input, struct buffer *buffer, struct scan *payload,
                 char error[PMEV_ERROR_SIZE]);
/* Passes over a record, of which it reads only the lengths. */
int input_skip_record(struct input *input, char error[PMEV_ERROR_SIZE]);
/* Goes to the first place after the start of the last record that looks like a result from start
 * on.  Returns false if there is none, or the file is compressed. */
bool input_find_record(struct input *input, uint64_t start);
/* Says that the last record "is " what, and where.  Returns PM_ERR_LOGREC. */
int input_blame(const struct input *input, const char *what, char error[PMEV_ERROR_SIZE]);

#endif
