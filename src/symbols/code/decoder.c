#include "symbols/code/decoders.h"

#include <elf.h>
#include <stdlib.h>

static bool open_capstone(struct decoder *decoder)
{
    return (decoder->calls = capstone_load(&(struct why){ 0 })) &&
           decoder->calls->cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->capstone) == CS_ERR_OK &&
           decoder->calls->cs_option(decoder->capstone, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK &&
           (decoder->decoded = decoder->calls->cs_malloc(decoder->capstone));
}

struct decoder *decoder_new(int machine)
{
    struct decoder *decoder = calloc(1, sizeof(*decoder));

    if (decoder && (machine == EM_AARCH64 || (machine == EM_X86_64 && open_capstone(decoder)))) {
        decoder->machine = machine;
        return decoder;
    }
    decoder_free(decoder);
    return NULL;
}

void decoder_free(struct decoder *decoder)
{
    if (decoder && decoder->decoded)
        decoder->calls->cs_free(decoder->decoded, 1);
    if (decoder && decoder->capstone)
        decoder->calls->cs_close(&decoder->capstone);
    free(decoder);
}

bool decoder_next(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
                  struct instruction *out)
{
    *out = (struct instruction){ .address = address };
    if (decoder->machine == EM_X86_64)
        return x86_decode(decoder, bytes, size, out);
    return arm64_decode(decoder, bytes, size, out);
}
