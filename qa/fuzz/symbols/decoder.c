/* Any bytes are instructions that lie within them, or are refused. */
#include "symbols/code/decoder.h"

#include <elf.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void decode(int machine, const uint8_t *bytes, size_t size)
{
    struct decoder *decoder = decoder_new(machine);
    struct instruction out;

    for (size_t at = 0; at < size && decoder_next(decoder, bytes + at, size - at, at, &out);
         at += out.size)
        if (!out.size || out.size > size - at)
            abort();
    decoder_free(decoder);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    decode(EM_X86_64, bytes, size);
    decode(EM_AARCH64, bytes, size);
    return 0;
}
