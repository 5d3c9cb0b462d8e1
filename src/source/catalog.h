/* catalog.h - the live probes that are in use, whichever source made them, each with its layout and
 * the PMIDs of its fields.  Thread-safe. */
#ifndef KTRACE_SOURCE_CATALOG_H
#define KTRACE_SOURCE_CATALOG_H

#include "schema/format/format.h"
#include "schema/probe.h"

/* Gives out the PMIDs of fields, to any thread.  An acquire that succeeds is matched by a release.
 */
struct catalog_namer {
    void *context;
    const pmID *common;
    int (*acquire)(void *context, struct pmev_field *field, struct why *why);
    void (*release)(void *context, const struct pmev_field *field);
    named_find_fn *find_spans; /* may be NULL */
};

struct catalog_entry { /* the first member of a source's own struct */
    struct probe probe;
    const struct catalog_kind *kind;
    /* Set it if the probe has left the kernel.  Its key will then find a new one. */
    atomic_bool gone;
};

struct catalog;

/* One kind of entry.  Only clear may be slow, as the others hold up the whole catalog. */
struct catalog_kind {
    size_t size;
    /* Fills in a zeroed entry, by way of catalog_lay_out(). */
    int (*make)(struct catalog *catalog, struct catalog_entry *entry, const void *argument,
                struct why *why);
    bool (*is_current)(const struct catalog_entry *entry); /* may be NULL */
    void (*clear)(struct catalog_entry *entry);            /* may be NULL; also if make fails */
};

int catalog_new(const struct catalog_namer *namer, struct catalog **out, struct why *why);
/* The same for the probes of another boot.  Takes over addresses, where NULL means no memory. */
struct addresses;
int catalog_new_with(const struct catalog_namer *namer, struct addresses *addresses,
                     struct catalog **out, struct why *why);
void catalog_free(struct catalog *catalog); /* accepts NULL; no probe may still be held */
const struct catalog_namer *catalog_namer(const struct catalog *catalog);

/* Calls found with the probe that has this key, which is first made from argument if need be. */
int catalog_find(struct catalog *catalog, const struct catalog_kind *kind, const char *key,
                 const void *argument, probe_found_fn *found, void *context, struct why *why);
/* Names the format's fields, and sets the entry's layout, id and echo. */
int catalog_lay_out(struct catalog *catalog, struct catalog_entry *entry, const char *name,
                    struct format *format, struct why *why);
/* The same from the text of a format file, which it frees.  NULL means that there is none. */
int catalog_lay_out_text(struct catalog *catalog, struct catalog_entry *entry, const char *name,
                         char *text, struct why *why);

/* Frees one probe that nobody holds.  Returns false if there was none. */
bool catalog_collect_one(struct catalog *catalog);

#endif
