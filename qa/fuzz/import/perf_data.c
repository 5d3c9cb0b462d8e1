/* perf.data in both forms, with the tracing data inside it. */
#include "fuzz/import/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_import(data, size,
                       starts_with(data, size, "PERFILE2") || starts_with(data, size, "2ELIFREP"));
}
