#include "source/objects/interrupts.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

void interrupts_read_heading(struct interrupts *table, const char *line)
{
    table->columns = table->cpus = 0;
    for (; (line = strstr(line, "CPU")); table->columns++) {
        line += strlen("CPU");
        unsigned long cpu = strtoul(line, NULL, 10);
        if (cpu > INTERRUPTS_CPUS_MAX)
            cpu = INTERRUPTS_CPUS_MAX;
        if (table->columns < INTERRUPTS_CPUS_MAX)
            table->cpu_of_column[table->columns] = (uint32_t)cpu;
        if (cpu < INTERRUPTS_CPUS_MAX && cpu >= table->cpus)
            table->cpus = cpu + 1;
    }
}

static char *skip_blanks(char *text)
{
    return text + strspn(text, " \t");
}

int interrupts_read_line(struct interrupts *table, char *line)
{
    char *at = strchr(line, ':');
    char *end;

    if (!at)
        return 0;
    *at++ = '\0';
    at[strcspn(at, "\n")] = '\0';
    table->label = skip_blanks(line);
    unsigned long irq = strtoul(table->label, &end, 10);
    table->irq = end > table->label && !*end && irq <= INT_MAX ? (int)irq : -1;
    table->total = 0;
    memset(table->counts, 0, table->cpus * sizeof(*table->counts));

    size_t column = 0;
    for (; column < table->columns && isdigit((unsigned char)*skip_blanks(at)); column++) {
        uint64_t count = strtoull(at, &at, 10);
        table->total += count;
        if (column < INTERRUPTS_CPUS_MAX && table->cpu_of_column[column] < table->cpus)
            table->counts[table->cpu_of_column[column]] = count;
    }
    table->ncounts = column == table->columns ? table->cpus : 0;
    table->description = skip_blanks(at);
    return column > 0;
}
