#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

uint64_t clock_boot_offset, clock_monotonic_offset;

/* A line is "boottime SECONDS NANOSECONDS". */
void clock_learn_offsets(void)
{
    FILE *file = fopen("/proc/self/timens_offsets", "re");

    for (char line[128], *rest; file && fgets(line, sizeof(line), file);) {
        uint64_t offset = (uint64_t)strtoll(line + strcspn(line, " "), &rest, 10) * CLOCK_SEC;

        offset += strtoull(rest, NULL, 10);
        *(line[0] == 'b' ? &clock_boot_offset : &clock_monotonic_offset) = offset;
    }
    if (file)
        fclose(file);
}
