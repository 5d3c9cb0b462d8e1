/* interrupts.h - the text of /proc/interrupts, a line at a time.  No I/O. */
#ifndef KTRACE_SOURCE_OBJECTS_INTERRUPTS_H
#define KTRACE_SOURCE_OBJECTS_INTERRUPTS_H

#include <stddef.h>
#include <stdint.h>

#define INTERRUPTS_CPUS_MAX 2048 /* those beyond are only in the total */

struct interrupts {
    /* From the heading.  A CPU that is offline has no column. */
    uint32_t cpu_of_column[INTERRUPTS_CPUS_MAX];
    size_t columns, cpus;

    /* From the latest line, which the texts point into. */
    const char *label, *description;
    int irq; /* -1 if the label is not a number */
    uint64_t total, counts[INTERRUPTS_CPUS_MAX];
    size_t ncounts; /* 0 for a line such as ERR, which has only a total */
};

void interrupts_read_heading(struct interrupts *table, const char *line);
/* Cuts the line up.  Returns 0 if it is not that of an interrupt. */
int interrupts_read_line(struct interrupts *table, char *line);

#endif
