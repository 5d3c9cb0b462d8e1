/* set.h - the archives that are read as one, in order of time, with their metadata. */
#ifndef KTRACE_LIBPCP_EVENT_ARCHIVE_SET_H
#define KTRACE_LIBPCP_EVENT_ARCHIVE_SET_H

#include "libpcp_event/archive/files.h"
#include "libpcp_event/archive/meta.h"

struct member {
    char *name;
    int version, lowest, highest;
    uint64_t start;
    uint64_t last_size; /* of the last volume before the metadata was read, as both may grow */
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

struct index_entry {
    uint64_t nsec, offset;
    int volume;
};

/* Call set_clear() even if this fails. */
int set_open(struct archive_set *set, const char *names, char error[PMEV_ERROR_SIZE]);
void set_clear(struct archive_set *set);
/* Opens one of a member's files, and reads past its label. */
int set_input(struct archive_set *set, const struct member *member, int volume, struct input *input,
              char error[PMEV_ERROR_SIZE]);
/* Finds the last entry before nsec.  The index is optional, so there are no errors. */
bool set_look_up(struct archive_set *set, const struct member *member, uint64_t nsec,
                 struct index_entry *found);

#endif
