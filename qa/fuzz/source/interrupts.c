/* The input is read as /proc/interrupts. */
#include "source/objects/interrupts.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size), *rest = text;
    struct interrupts table;

    interrupts_read_heading(&table, strsep(&rest, "\n"));
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (interrupts_read_line(&table, line)) {
            assert(table.ncounts <= INTERRUPTS_CPUS_MAX && table.irq >= -1);
            assert(strlen(table.label) + strlen(table.description) < size);
        }
    }
    free(text);
    return 0;
}
