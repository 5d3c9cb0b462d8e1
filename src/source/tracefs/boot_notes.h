/* boot_notes.h - what a reserved buffer does not keep, in a directory that is named for its
 * recorder: the spec, that boot's formats and symbols, the wall clock and the tasks. */
#ifndef KTRACE_SOURCE_TRACEFS_BOOT_NOTES_H
#define KTRACE_SOURCE_TRACEFS_BOOT_NOTES_H

#include "source/capture/capture.h"
#include "source/source.h"

#include <limits.h>

/* The head of the file of tasks, which a roster follows. */
struct boot_moment {
    uint64_t taken; /* on the boot clock */
    struct wallclock clock;
    int32_t agent, pmcd;
};

struct boot_tasks { /* that file as it was last written; all zero to start with */
    char *bytes;
    size_t size;
};

/* These two return once the files are on the disk.  The second writes only after a change. */
int boot_notes_write(const struct source_run *run, const struct lifecycle *lifecycle,
                     struct why *why);
int boot_notes_update(const char *directory, struct capture *capture, struct boot_tasks *noted,
                      struct why *why);
void boot_notes_remove(const char *directory);
const char *boot_notes_recorder(const char *directory); /* lends its name */

enum boot_notes_age { BOOT_NOTES_NONE, BOOT_NOTES_CURRENT, BOOT_NOTES_EARLIER };
enum boot_notes_age boot_notes_age(const char *directory);

/* No recorder starts between the first two, while those of the last boot are being saved. */
void boot_notes_hold(void);
void boot_notes_let_go(void);
void boot_notes_await(void);

struct boot_notes {
    const char *spec, *strings; /* the second is the text of printk_formats */
    const char *probes;         /* a name, its format, and so on, up to an empty name */
    char symbols[PATH_MAX];     /* a file in the form of /proc/kallsyms, if any format needs one */
    struct boot_moment moment;
    struct roster *roster; /* sorted */
    char *text;
};

/* Call boot_notes_clear() afterwards even if this fails. */
int boot_notes_read(const char *directory, struct boot_notes *notes, struct why *why);
void boot_notes_clear(struct boot_notes *notes);
/* The string that follows another in notes->probes. */
const char *boot_notes_next(const char *string);

#endif
