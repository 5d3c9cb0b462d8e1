/* importer.h - other tools' traces, as probes and one stream of events in wall-clock order.
 * Read every file, place them in time, then take the items.  Not thread-safe. */
#ifndef KTRACE_IMPORT_IMPORTER_H
#define KTRACE_IMPORT_IMPORTER_H

#include "base/why.h"
#include "import/choices.h"
#include "import/input.h"

#include <pcp/event.h>

struct importer;

struct importer_host {
    void *context;
    const char *folder; /* for scratch files */
    size_t memory;      /* for sorting */
    /* Something that the user should know about a file, or about all of them if name is NULL. */
    void (*note)(void *context, const char *name, const char *text);
    /* Called every few megabytes.  Returning false stops the reading. */
    bool (*progress)(void *context, const char *name, size_t done, size_t size);
    struct import_choices choices;
};

struct import_span {
    uint64_t duration, id, parent; /* the last two may be 0 */
};

struct import_probe {
    char *name;
    struct pmev_layout *layout; /* without PMIDs */
    const char *format;         /* the text of its tracefs format file, or NULL */
    /* If its events are spans, they start with this many words of a struct import_span, which are
     * its first fields.  The time of such an event is that of its start. */
    unsigned span_words;
    void *user; /* for the caller */
    struct import_probe *next, *in_bucket;
    struct import_probe *same; /* this one, or its twin from an earlier file */
};

struct import_item {
    struct import_probe *probe; /* NULL for a gap, of which only event.nsec is set */
    struct pmev_event event;
    uint64_t end; /* items come in the order of these */
    uint64_t missed;
};

struct import_summary {
    struct import_probe *probes; /* a list of those that events have */
    uint64_t events, first, last;
    uint64_t origin;  /* what was added to the files' own times, or 0 if that differs */
    int cpus;         /* one more than the highest that an event names */
    bool damaged;     /* some file was read only in part */
    const char *host; /* that a file names, or NULL */
};

/* On success the caller owns *out. */
int importer_new(const struct importer_host *host, struct importer **out, struct why *why);
void importer_free(struct importer *importer); /* accepts NULL */

/* Recognises the format by content.  A file that is damaged after its start is no error. */
int importer_read(struct importer *importer, const struct import_input *input, struct why *why);
/* Ends the reading.  start is NULL, or the time of the first event of those files that have no
 * wall-clock time; if all have, of the first event of all.  Lends the summary. */
const struct import_summary *importer_place(struct importer *importer, const uint64_t *start);
/* Lends an item until the next call.  Returns 1, 0 at the end, or an error. */
int importer_next(struct importer *importer, struct import_item *item, struct why *why);

#endif
