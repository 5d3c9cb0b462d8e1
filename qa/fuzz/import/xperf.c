/* xperf's dumps. */
#include "fuzz/import/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_reader(data, size, &xperf_reader);
}
