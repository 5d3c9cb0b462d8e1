/* printer.h - turns arrays of event records into text or JSON Lines.  Only whole records reach the
 * output, and a gap is never shown as earlier than the record before it. */
#ifndef KTRACE_PRINTER_H
#define KTRACE_PRINTER_H

#include "pmktrace/print/listing.h"
#include "pmktrace/print/object_events.h"
#include "pmktrace/print/tables.h"

struct printer {
    struct output output; /* the caller writes it out and empties it */
    uint64_t events, missed;
    uint64_t spans, objects;          /* how many of the events were */
    uint64_t event_limit, time_limit; /* the caller may lower these */
    struct tables tables;             /* whose first few members the caller may set */
    bool of_dump; /* the caller sets it to have the end of a dump count as a limit */
    bool dump_ended;
    bool has_recorded_tables; /* the caller sets it if its tables are read from an archive */
    struct object_events *object_events; /* the caller may set it, to be given each object */

    struct plans plans;
    struct listing listing;
    struct pmev_param host; /* of the last event */
    size_t host_width;      /* of the column; the caller may set it, and it grows */
    size_t time_end;        /* in the output, for the line that is being made */
    struct output gap_host; /* whose the next gap is, if a note has just said so */
    uint64_t last_nsec, clock_second;
    char clock[PUT_NUMBER_MAX]; /* clock_second, as text up to its decimal point */
    size_t clock_length;
};

void printer_init(struct printer *printer, bool json, struct glossary glossary);
void printer_clear(struct printer *printer);
/* Returns 1 if a limit has been reached, 0 if not, or an error. */
int printer_print(struct printer *printer, const pmValueSet *values);
/* Prints the objects that are held back, and the tables that have not been printed. */
void printer_finish(struct printer *printer);
/* The same, and forgets them and all names, for events from another agent. */
void printer_restart(struct printer *printer);

#endif
