/* blktrace's records. */
#include "fuzz/import/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_import(data, size,
                       starts_with(data, size, "\atae") || starts_with(data, size, "eat\a"));
}
