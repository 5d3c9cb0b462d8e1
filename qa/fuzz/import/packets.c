/* pcapng's blocks, and the headers of the packets in them. */
#include "fuzz/import/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_import(data, size, starts_with(data, size, "\n\r\r\n"));
}
