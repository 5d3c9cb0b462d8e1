/* The input is read as the table of a Go program's functions. */
#include "symbols/go_table.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct go_function function, found;
    struct go_table table;
    int line;

    if (!go_table_find(data, size, 0x1000, &table))
        return 0;
    for (size_t i = 0; i < table.count && i < 64; i++) {
        if (!go_table_function(&table, i, &function))
            continue;
        assert(strlen(function.name) < size);
        uint64_t last = function.address + go_function_size(&table, &function) - 1;
        const char *file = go_function_line(&table, &function, last, &line);
        assert(!file || strlen(file) < size);
        go_function_frame_size(&table, &function, last);
        go_function_argument_bytes(&table, &function);
        go_function_has_plain_frame(&table, &function);
        assert(!go_table_function_at(&table, last, &found) || strlen(found.name) < size);
    }
    return 0;
}
