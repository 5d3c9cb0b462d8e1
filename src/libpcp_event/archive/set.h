/* set.h - the archives that are read as one, in order of time, with their metadata. */
#ifndef KTRACE_LIBPCP_EVENT_ARCHIVE_SET_H
#define KTRACE_LIBPCP_EVENT_ARCHIVE_SET_H

#include "libpcp_event/archive/files.h"
#include "libpcp_event/archive/meta.h"

struct index_entry {
    uint64_t nsec, offset;
    int volume;
};

struct member {
    char *name;
    int version, lowest, highest;
    bool is_compact, is_growing;
    uint64_t start;
    uint64_t last_size;  /* of the last volume before the metadata was read, as both may grow */
    struct buffer index; /* its entries, from before last_size; the index is optional */
    char label[3][ARCHIVE_LABEL_TEXT]; /* host, zone and zoneinfo */
    int damage;                        /* to the metadata, of which what came before is used */
    char error[PMEV_ERROR_SIZE];
};

struct archive_set { /* starts as all zeros */
    struct member *members;
    size_t count;
    struct meta meta;
    struct buffer record;
};

/* Call set_clear() even if this fails. */
int set_open(struct archive_set *set, const char *names, char error[PMEV_ERROR_SIZE]);
void set_clear(struct archive_set *set);
/* Opens one of a member's files, and reads past its label. */
int set_input(struct archive_set *set, const struct member *member, int volume, struct input *input,
              char error[PMEV_ERROR_SIZE]);
/* The last entry before nsec, or NULL. */
const struct index_entry *set_look_up(const struct member *member, uint64_t nsec);
/* Returns an error if the index knows of more than a volume has, which has ended with a record of
 * the time latest. */
int set_check_end(const struct member *member, int volume, const struct input *input,
                  uint64_t latest, char error[PMEV_ERROR_SIZE]);

#endif
