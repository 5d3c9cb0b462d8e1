/* tables.h - gathers a stream's tables from their records, and prints them when they are due: those
 * of a period when it is over, and the rest at the end.  Several hosts' tables become one. */
#ifndef KTRACE_TABLES_H
#define KTRACE_TABLES_H

#include "pmktrace/print/table.h"

struct tables {    /* starts as all zeros, but for what the caller sets */
    bool in_place; /* each is drawn over the last, on the terminal */
    size_t nhosts; /* how many to wait for at the end of a period, if there are several */
    enum table_keys_as keys_as;
    bool ignores_top; /* of a partial table */
    const char *host; /* borrowed; what the key "host" shows when there is one */
    /* Unless it is NULL, this gets each table in place of the output. */
    void (*take_table)(void *context, const struct table *table);
    void *context;

    uint64_t events;  /* counted in all of them so far */
    uint64_t missed;  /* of those that have been printed */
    bool was_crowded; /* an overflow row has outweighed another */
    bool hides_lists; /* the caller may set it, to find them with tables_get() */
    size_t lines_drawn;
    struct table_slot *slots; /* one for each host's each table */
    size_t nslots, nlists;    /* the latter are being gathered */
    struct table combined;
    uint64_t past_events, nsec;
    bool has_hosts, has_printed;
};

/* Reads the rest of a record of the kind RECORD_ROW.  Returns 0 or an error, as does the next. */
int tables_take(struct tables *tables, struct plans *plans, const struct pmev_param *common,
                struct pmev_cursor *cursor, struct output *output);
/* Offers the lines of an event, from start to the end of output, while nlists is not 0.  Returns 1
 * if they belonged to a list, and have been taken out. */
int tables_take_lines(struct tables *tables, const struct pmev_param *host, size_t start, bool json,
                      struct output *output);
/* There is a gap, so nothing that has begun can be finished. */
void tables_break(struct tables *tables);
/* One of several hosts was lost, and will count from nothing.  What it has counted stays in the
 * sums. */
void tables_retire(struct tables *tables, const char *host, size_t size);
/* One of several hosts has stopped, perhaps in a period that the others will see out. */
void tables_end_host(struct tables *tables, const struct pmev_param *host);
/* Lends the last whole copy of a table until the next call, or returns NULL. */
const struct table *tables_get(struct tables *tables, size_t index);
/* Prints all that has not been, and forgets it. */
void tables_finish(struct tables *tables, bool json, struct output *output);
void tables_clear(struct tables *tables);

#endif
