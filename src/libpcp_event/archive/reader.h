/* reader.h - a reader; shared by reader.c, which walks the records, and the files named like it. */
#ifndef KTRACE_LIBPCP_EVENT_ARCHIVE_READER_H
#define KTRACE_LIBPCP_EVENT_ARCHIVE_READER_H

#include "libpcp_event/archive/repeats.h"
#include "libpcp_event/archive/set.h"
#include "libpcp_event/compact/compact.h"

/* How far the blocks of the current member have come. */
struct block_tally {
    uint64_t ordinal; /* that the next should have */
    bool is_known;    /* or else that is only a guess, for after damage at the very start */
    bool can_guess;
    bool damaged; /* since the last one */
    bool is_open; /* one has come that was not the last */
};

#define READER_STACK_STREAMS 64

/* The stacks that one event metric has had. */
struct stack_stream {
    pmID pmid;
    struct pmev_stacks *received;
    enum { RECALLED_NOTHING, RECALLED_VOLUME, RECALLED_ALL } recalled; /* of the current member */
};

struct pmev_reader {
    struct archive_set set;
    struct pmev_label label;
    const struct member *member; /* the end of the set, at the end */
    int volume;                  /* the one that is open, or is to be opened next */
    struct input input;
    struct buffer sets;
    struct repeats repeats;
    uint64_t wanted, latest; /* the time that was sought, and that of the last record seen */
    bool begun, broken;      /* a result has been given; something has been passed over since */
    bool jumped;             /* on the word of the index, which no record has borne out yet */
    bool holding;
    struct pmev_result held; /* it follows the mark that was just given */
    int damage;
    char error[PMEV_ERROR_SIZE];

    pmev_choose_fn *choose; /* of the current call; NULL takes all */
    void *choice;
    struct block_tally tally;
    unsigned mends;                /* in this volume */
    bool unfinished;               /* the set ends with events that were lost */
    struct pmev_block *held_block; /* it follows what is held */
    struct pmev_block *expanding;
    uint64_t sought, given; /* the time of the last seek, and of the last result */
    void *array;            /* PMEV_ARRAY_MAX bytes, once there has been a block */
    pmValueSet events, *events_list[1];

    bool has_stacks;
    struct stack_stream stacks[READER_STACK_STREAMS];
};

void reader_note_damage(struct pmev_reader *reader, int code, const char *error);
/* Whether the result is part of a block. */
bool reader_is_block(const struct pmev_result *result);
/* Reads the block that starts with *result, and replaces that with any gap before it. */
int reader_take_block(struct pmev_reader *reader, struct pmev_result *result,
                      char error[PMEV_ERROR_SIZE]);
/* After damage in a compact archive: goes to the next record that looks whole, if there is one. */
bool reader_mend(struct pmev_reader *reader);

bool reader_has_stacks(const struct pmev_reader *reader); /* by its metadata */
/* Call this whenever reading goes on from another place. */
void reader_doubt_stacks(struct pmev_reader *reader);
/* Points a set of the current record at an array whose stacks are whole, if they were not. */
int reader_restore_stacks(struct pmev_reader *reader, pmValueSet *set, char *error);
void reader_free_stacks(struct pmev_reader *reader);

#endif
