/* ra's text. */
#include "fuzz/import/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_reader(data, size, &argus_text_reader);
}
