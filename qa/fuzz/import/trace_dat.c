/* The header of trace.dat.  With no descriptor to read, libtracecmd is not reached. */
#include "fuzz/import/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_import(data, size, starts_with(data, size, "\027\010Dtracing"));
}
