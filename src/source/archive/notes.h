/* notes.h - what the archives that we write say about their own records. */
#ifndef KTRACE_SOURCE_ARCHIVE_NOTES_H
#define KTRACE_SOURCE_ARCHIVE_NOTES_H

#include "schema/shapes.h"

#include <pcp/event_archive.h>

struct notes {
    bool are_ours;         /* we wrote every one of the archives */
    bool lists_all_shapes; /* otherwise only the records can tell */
    bool may_have_spans, has_blocks;
    const char *spec; /* that all of them were recorded with, or NULL */
    struct note *formats, *devices;
};

/* Borrows the reader's texts, and adds the shapes that are listed.  Call notes_clear() even if
 * this fails. */
int notes_read(struct notes *notes, const struct pmev_reader *reader, struct shapes *shapes);
void notes_clear(struct notes *notes);
/* Each returns NULL if there is none.  A device is known by "MAJOR:MINOR". */
const char *notes_format(const struct notes *notes, const char *probe);
const char *notes_device(const struct notes *notes, const char *number);

#endif
